// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <linux/rseq.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "conditions/conditions.h"
#include "os/perf.h"
#include "os/sysfs.h"
#include "util.h"

const char * const condition_names[] = {
	[WITH_PTRACE] = "ptrace",
	[WITH_AUDIT] = "audit",
	[WITH_RSEQ] = "rseq",
	[WITH_SIGNAL_PENDING] = "signal-pending",
	[WITH_TRACEPOINTS] = "tracepoints",
	[WITH_SECCOMP] = "seccomp",
	[WITH_COUNT] = NULL,
};

static const uint32_t probe_flags[WITH_COUNT] = {
	[WITH_PTRACE] = XPERF_PROBE_TRACED | XPERF_PROBE_AWAKE,
	[WITH_RSEQ] = XPERF_PROBE_RSEQ,
	[WITH_SIGNAL_PENDING] = XPERF_PROBE_SIGPENDING,
};

uint32_t conditions_flags(const struct conditions *with)
{
	uint32_t flags = 0;

	for (int i = 0; i < WITH_COUNT; i++)
		flags |= with->set & BIT(i) ? probe_flags[i] : 0;
	return flags;
}

const char *conditions_describe(const struct conditions *with)
{
	const char *text = "";

	for (int i = 0; i < WITH_COUNT; i++)
		if (with->set & BIT(i))
			text = format("%s%s%s", text, *text ? ", " : "", condition_names[i]);
	return with->filter.len ? format("%s (%s)", text, seccomp_digest(&with->filter)) : text;
}

/* The C library may have registered an area already.  Each sample's record proves the rest. */
static const char *rseq_start(void)
{
	static struct rseq area;

	if (syscall(SYS_rseq, &area, 32, 0, 0) && errno != EINVAL)
		return format("rseq(): %s", strerror(errno));
	return NULL;
}

static const char *count_tracepoint(const char *name, bool inherit)
{
	const char *id = sysfs_read("/sys/kernel/tracing/events/raw_syscalls/%s/id", name) ?:
			 sysfs_read("/sys/kernel/debug/tracing/events/raw_syscalls/%s/id", name);
	struct perf_event_attr attr = { .type = PERF_TYPE_TRACEPOINT, .inherit = inherit };
	int fd;

	if (!id)
		return "cannot read /sys/kernel/tracing/events/raw_syscalls; that takes root, "
		       "a mounted tracefs and CONFIG_FTRACE_SYSCALLS";
	attr.config = atol(id);
	fd = perf_open(&attr, 0, -1);
	if (fd < 0)
		return format("cannot open raw_syscalls:%s: %s", name, strerror(errno));
	getppid();
	return perf_count(fd) ? NULL : format("raw_syscalls:%s does not fire", name);
}

static const char *tracepoints_start(bool inherit)
{
	return count_tracepoint("sys_enter", inherit) ?: count_tracepoint("sys_exit", inherit);
}

static const char *start(enum condition condition, const struct conditions *with,
			 const struct counter *counter)
{
	switch (condition) {
	case WITH_AUDIT:
		return audit_start();
	case WITH_PTRACE:
		return tracer_start();
	case WITH_RSEQ:
		return rseq_start();
	case WITH_TRACEPOINTS:
		return tracepoints_start(false);
	case WITH_SECCOMP:
		return seccomp_start(&with->filter, counter);
	default:
		return NULL;
	}
}

static void require(enum condition condition, const char *why_not)
{
	if (why_not)
		die(EXIT_UNSUPPORTED, "cannot measure with %s: %s", condition_names[condition],
		    why_not);
}

void conditions_start(const struct conditions *with, const struct counter *counter,
		      const char *no_split)
{
	for (int i = 0; i < WITH_COUNT; i++) {
		if (!(with->set & BIT(i)))
			continue;
		if (no_split && (probe_flags[i] & RAISED_WORK))
			require(i, format("it needs kernel stamps, but %s", no_split));
		require(i, start(i, with, counter));
	}
}

void conditions_prepare_program(const struct conditions *with)
{
	if (with->set & BIT(WITH_AUDIT))
		require(WITH_AUDIT, audit_start());
	if (with->set & BIT(WITH_RSEQ))
		require(WITH_RSEQ, rseq_start());
	if (with->set & BIT(WITH_TRACEPOINTS))
		require(WITH_TRACEPOINTS, tracepoints_start(true));
	if (with->set & BIT(WITH_SECCOMP))
		require(WITH_SECCOMP, seccomp_obstacle(&with->filter));
}
