/* SPDX-License-Identifier: GPL-2.0 */
/* The crossings that can be measured.  A new one is a row here and in arch/stubs.h. */
#ifndef XPERF_PROBE_H
#define XPERF_PROBE_H

#include <stdbool.h>

#include "arch/arch.h"

struct probe {
	const char *name;
	const char *summary;
	enum stub_id stub;
	uint32_t event;		/* XPERF_EVENT_*, or 0 if it cannot be split */
	bool by_default;
	bool bracket;		/* there is no crossing in it */
	uint32_t flags;		/* XPERF_PROBE_* that it needs */
	bool faults;		/* each sample is one minor fault */
	int signal;		/* that it can raise, which its stub handles */
	int error;		/* that it should give, unless a seccomp filter prefers another */
	long nr, second_nr, arg[SYSCALL_ARGS];
	const char *call;	/* as the user spelt it, if it is not built in */

	/* Optional, before a run: returns what it needs that is not there, or NULL. */
	const char *(*prepare)(const struct probe *probe);

	/*
	 * All untimed and optional: around a block, and around a sample.  The
	 * two around a sample leave their syscalls to chore_add().
	 */
	void (*begin)(struct frame *frame);
	void (*before)(struct frame *frame);
	void (*after)(struct frame *frame);
	void (*end)(void);
};

#define CALL(number)	.event = XPERF_EVENT_SYSCALL, .nr = (number)

/* Past every table, and below the bit that selects x32 */
#define NR_NOTHING	0xfffff

#define MAX_PROBES	STUB_COUNT

/* Crossings at the head of each block that only warm the caches and predictors */
#define WARMUP_SAMPLES	8

extern const struct probe probes[];	/* ends with a NULL name */
extern const struct probe probe_empty, probe_fenced;

/* So many turns of an interrupt's loop, with no interrupt */
#define PROBE_LOOP_TURNS	16
extern const struct probe probe_loop;

/* Starts a frame afresh. */
void probe_load(const struct probe *probe, struct frame *frame);

/* Whether it measures nothing without stamps */
static inline bool probe_needs_stamps(const struct probe *probe)
{
	return (probe->flags & XPERF_PROBE_SKIP) || probe->event == XPERF_EVENT_INTERRUPT;
}

/* NULL if there is none of that name */
const struct probe *probe_find(const char *name);

#endif
