// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "machine/path.h"
#include "os/audit.h"
#include "os/sysfs.h"
#include "util.h"

/*
 * The files of sysfs's vulnerabilities folder.  A row applies if one of the
 * file's clauses begins with @clause.  A file with no @clause is known to have
 * its mitigation elsewhere: in microcode, at a task switch or on the way to a guest.
 */
static const struct mitigation {
	const char *file, *clause, *name;
} mitigations[] = {
	{ "meltdown",			"PTI",			"PTI" },
	{ "spectre_v1",			"usercopy/swapgs",	"SWAPGS barriers" },
	{ "spectre_v2",			"Retpolines",		"retpolines" },
	{ "spectre_v2",			"Full generic retpoline", "retpolines" },
	{ "spectre_v2",			"Full AMD retpoline",	"LFENCE before indirect branches" },
	{ "spectre_v2",			"LFENCE",		"LFENCE before indirect branches" },
	{ "spectre_v2",			"IBRS",			"IBRS" },
	{ "spectre_v2",			"Enhanced IBRS",	"enhanced IBRS" },
	{ "spectre_v2",			"Enhanced / Automatic IBRS", "enhanced IBRS" },
	{ "spectre_v2",			"BHI: SW loop",		"BHB clearing" },
	{ "spectre_v2",			"BHI SW loop",		"BHB clearing" },
	{ "spectre_v2",			"BHB",			"BHB clearing" },
	{ "spectre_v2",			"Branch predictor hardening", "branch predictor hardening" },
	{ "retbleed",			"untrained return thunk", "untrained return thunk" },
	{ "retbleed",			"IBPB",			"IBPB on entry" },
	{ "retbleed",			"IBRS",			"IBRS" },
	{ "retbleed",			"Stuffing",		"call depth tracking" },
	{ "spec_rstack_overflow",	"Safe RET",		"Safe RET" },
	{ "spec_rstack_overflow",	"IBPB",			"IBPB on entry" },
	{ "indirect_target_selection",	"Aligned branch",	"ITS thunks" },
	{ "indirect_target_selection",	"Retpolines",		"call depth tracking" },
	{ "mds",			"Clear CPU buffers",	"VERW" },
	{ "tsx_async_abort",		"Clear CPU buffers",	"VERW" },
	{ "mmio_stale_data",		"Clear CPU buffers",	"VERW" },
	{ "reg_file_data_sampling",	"Clear Register File",	"VERW" },
	{ "tsa",			"Clear CPU buffers",	"VERW" },
	{ .file = "gather_data_sampling" },
	{ .file = "ghostwrite" },
	{ .file = "itlb_multihit" },
	{ .file = "l1tf" },
	{ .file = "spec_store_bypass" },
	{ .file = "srbds" },
	{ .file = "vmscape" },
};

/* Clauses that begin as one above does, but are no work for a crossing from user mode */
static const char * const elsewhere[] = { "IBRS_FW", "IBPB on VMEXIT", "Clear CPU buffers VM" };

static const struct {
	const char *option, *name;
} built_in[] = {
	{ "TRACE_IRQFLAGS",	"IRQ flags tracing" },
	{ "DEBUG_ENTRY",	"entry debugging" },
	{ "DEBUG_RSEQ",		"rseq debugging" },
	{ "KASAN",		"KASAN" },
	{ "CFI_CLANG",		"CFI" },
	{ "CFI",		"CFI" },
	{ "SHADOW_CALL_STACK",	"shadow call stack" },
};

/* Each is a list with ", " before every item. */
struct path {
	const char *present, *unknown;
};

static void add(struct path *path, const char *name, enum tristate state)
{
	const char **list = state == YES ? &path->present : &path->unknown;

	if (state != NO && !strstr(format("%s,", *list), format(", %s,", name)))
		*list = format("%s, %s", *list, name);
}

static bool has_clause(const char *state, const char *wanted)
{
	char *rest = format("%s", state), *clause;

	/* "KVM: SW loop" and the like are one clause, so only the first colon divides. */
	rest += strcspn(rest, ":;");
	rest += strspn(rest, ":;");
	while ((clause = strsep(&rest, ";,+"))) {
		bool found;

		clause += strspn(clause, " ");
		found = !strncasecmp(clause, wanted, strlen(wanted));
		for (size_t i = 0; i < ARRAY_SIZE(elsewhere); i++)
			if (starts_with(clause, elsewhere[i]))
				found = false;
		if (found)
			return true;
	}
	return false;
}

static void add_mitigations(struct path *path, const struct machine *m)
{
	const struct mitigation *row, *end = mitigations + ARRAY_SIZE(mitigations);

	if (!m->vulnerabilities->name)
		add(path, "mitigations", UNKNOWN);
	for (const struct vulnerability *v = m->vulnerabilities; v->name; v++) {
		bool known = false;

		for (row = mitigations; row < end; row++) {
			if (strcmp(row->file, v->name))
				continue;
			known = true;
			if (row->clause && has_clause(v->state, row->clause))
				add(path, row->name, YES);
		}
		if (!known && starts_with(v->state, "Mitigation"))
			add(path, format("the mitigation of %s", v->name), UNKNOWN);
	}
}

/* All of @file, which @finish then closes, or NULL */
static const char *read_whole(FILE *file, int (*finish)(FILE *file))
{
	char *text = NULL;
	size_t size = 0;
	bool empty;

	if (!file)
		return NULL;
	empty = getdelim(&text, &size, '\0', file) <= 0;
	finish(file);
	return empty ? NULL : text;
}

/* The kernel's config, or NULL.  It is read once. */
static const char *read_config(const char *release)
{
	static const char *text;
	static bool tried;

	if (tried)
		return text;
	tried = true;
	text = read_whole(fopen(format("/boot/config-%s", or_unknown(release)), "re"), fclose);
	if (!text && sysfs_read("/proc/config.gz"))
		text = read_whole(popen("gzip -dc /proc/config.gz 2>/dev/null", "re"), pclose);
	return text;
}

static enum tristate configured(const struct machine *m, const char *option)
{
	const char *config = read_config(m->kernel);

	if (!config)
		return UNKNOWN;
	return strstr(config, format("\nCONFIG_%s=y", option)) ? YES : NO;
}

/* As the kernel reads a truth value */
static bool means_on(const char *value)
{
	return (*value && strchr("1yYtT", *value)) || !strncasecmp(value, "on", 2);
}

static enum tristate randomizes_stack(const struct machine *m)
{
	const char *option = boot_option("randomize_kstack_offset");

	if (!option)
		return configured(m, "RANDOMIZE_KSTACK_OFFSET_DEFAULT");
	if (configured(m, "RANDOMIZE_KSTACK_OFFSET") == NO &&
	    configured(m, "RANDOMIZE_KSTACK_OFFSET_DEFAULT") == NO)
		return NO;
	return means_on(option);
}

static enum tristate erases_stack(const struct machine *m)
{
	const char *setting = sysfs_read("/proc/sys/kernel/stack_erasing");

	if (setting)
		return means_on(setting);
	if (configured(m, "GCC_PLUGIN_STACKLEAK") == YES)
		return YES;
	return configured(m, "KSTACK_ERASE");
}

/* Only root may ask.  Others can still see what would have turned it on. */
static enum tristate audits(const struct machine *m)
{
	const struct audit_status *status = audit_answer;
	int fd = audit_open();
	bool answered = fd >= 0 && audit_request(fd, AUDIT_GET, NULL) == AUDIT_GET;

	/* A sandbox may refuse the socket although the kernel has it. */
	if (fd < 0 && !m->seccomp && (errno == EPROTONOSUPPORT || errno == EAFNOSUPPORT))
		return NO;
	if (fd >= 0)
		close(fd);
	if (answered)
		return status->enabled ? YES : NO;
	if (means_on(boot_option("audit") ?: "0") || sysfs_read("/run/auditd.pid"))
		return YES;
	return UNKNOWN;
}

const char *path_describe(const struct machine *m)
{
	const char *events = sysfs_read("/sys/kernel/tracing/events/raw_syscalls/enable");
	struct path path = { "", "" };
	const char *text;

	add_mitigations(&path, m);
	add(&path, "stack offset randomisation", randomizes_stack(m));
	add(&path, "stack erasing", erases_stack(m));
	add(&path, "audit", audits(m));
	add(&path, "seccomp", m->seccomp);
	add(&path, "context tracking", m->nohz_full);
	add(&path, "syscall tracepoints", events && !text_is(events, "0"));
	for (size_t i = 0; i < ARRAY_SIZE(built_in); i++)
		add(&path, built_in[i].name, configured(m, built_in[i].option) == YES);

	text = *path.present ? path.present + strlen(", ") : "no added work that xperf knows of";
	if (*path.unknown)
		text = format("%s; not known: %s", text, path.unknown + strlen(", "));
	return text;
}
