/* SPDX-License-Identifier: GPL-2.0 */
/* From the stamps of one crossing to its spans, if they pass every check. */
#ifndef XPERF_DECODE_H
#define XPERF_DECODE_H

#include <stdbool.h>

#include "arch/stubs.h"
#include "stats/sample.h"

struct expectation {
	uint32_t event;		/* 0 when the probe is not armed */
	uint32_t cpu;
	uint32_t seq;		/* of the last record seen; decode() advances it */
	uint32_t flags;		/* with which it is armed */
	bool trampoline;	/* the entry's page-table switch includes BHB clearing */
};

/* With every finer stamp, a crossing has fewer stretches than this. */
#define MAX_STRETCHES	16

/* A crossing, cut at its stamps.  Times leave out its absences. */
struct timeline {
	uint32_t origin;	/* the first user stamp */
	unsigned int count;
	struct {
		enum span span;
		int64_t end;	/* since @origin */
	} stretches[MAX_STRETCHES];
};

/* Values are in counts of the counter.  @asleep is zero unless the kernel gave it. */
enum drop decode(const struct frame *frame, const struct xperf_asleep *asleep,
		 struct expectation *expected, struct sample *sample, struct timeline *timeline);

#endif
