/* SPDX-License-Identifier: GPL-2.0 */
/* The crossings that can be measured.  A new one is a row here and in arch/stubs.h. */
#ifndef XPERF_PROBE_H
#define XPERF_PROBE_H

#include <stdbool.h>

#include "arch/stubs.h"

struct probe {
	const char *name;
	const char *summary;
	enum stub_id stub;
	uint32_t event;		/* XPERF_EVENT_*, or 0 if it is not one crossing */
	bool by_default;
	bool bracket;		/* there is no crossing in it */
	bool skip;		/* the kernel skips the handler, which takes stamps */
	bool faults;		/* each sample is one minor fault */
	int signal;		/* that it can raise, handled at the resume point */
	bool fails;		/* with ENOSYS, or what a seccomp filter prefers */
	long nr, second_nr;

	/* All untimed and optional: around a block, and around a sample */
	void (*begin)(struct frame *frame);
	void (*before)(struct frame *frame);
	void (*after)(const struct frame *frame);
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

/* NULL if there is none of that name */
const struct probe *probe_find(const char *name);

#endif
