// SPDX-License-Identifier: GPL-2.0
/*
 * Chooses the variant of the stand-in that xperf's stubs jump to.
 *
 * The probe sys:NAME is getppid through the variant NAME, so that one run can
 * interleave several.  All other probes take the one that $STAND_IN names.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

#include "collect/clock.h"
#include "collect/own_call.h"
#include "util.h"

struct variant {
	const void *entry;
	const char *name;
	long has_stamps;
};

extern const struct variant __start_stand_in_variants[], __stop_stand_in_variants[];
extern uint64_t kernel_counter_hz;

const void *stand_in_entry;
static const void *usual_entry;

static const struct variant *variant_find(const char *name)
{
	const struct variant *variant = __start_stand_in_variants;

	/* cppcheck-suppress comparePointers */
	for (; variant < __stop_stand_in_variants; variant++)
		if (!strcmp(variant->name, name))
			return variant;
	die(EXIT_USAGE, "the stand-in has no variant '%s'", name);
}

static __attribute__((constructor)) void choose_usual(void)
{
	usual_entry = variant_find(getenv("STAND_IN") ?: "sound")->entry;
	stand_in_entry = usual_entry;
	kernel_counter_hz = clock_measure_hz(&arch_timer);
}

static void enter_variant(struct frame *frame)
{
	stand_in_entry = (const void *)frame->arg[0];
}

static void leave_variant(void)
{
	stand_in_entry = usual_entry;
}

const struct probe *__wrap_own_call_parse(const char **text);
const struct probe *__wrap_own_call_parse(const char **text)
{
	int length = strcspn(*text, ","), prefix = strlen(OWN_CALL_PREFIX);
	const char *name = format("%.*s", length - prefix, *text + prefix);
	const struct variant *variant = variant_find(name);
	struct probe *probe = zalloc(sizeof(*probe));

	*text += length;
	*probe = (struct probe){
		.name = name, .summary = "a stand-in, not a kernel",
		.stub = STUB_syscall, .nr = SYS_getppid, .arg = { (long)variant->entry },
		.event = variant->has_stamps ? XPERF_EVENT_SYSCALL : 0,
		.begin = enter_variant, .end = leave_variant,
	};
	return probe;
}

/* The stand-in has no page faults, so its null syscall serves for the null fault too. */
const struct probe *__real_probe_find(const char *name);
const struct probe *__wrap_probe_find(const char *name);
const struct probe *__wrap_probe_find(const char *name)
{
	return __real_probe_find(strcmp(name, "fault-null") ? name : "syscall-null");
}
