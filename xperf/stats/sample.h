/* SPDX-License-Identifier: GPL-2.0 */
/* What collecting hands to statistics. */
#ifndef XPERF_SAMPLE_H
#define XPERF_SAMPLE_H

#include <stdint.h>

/* Probes take turns in blocks of so many samples. */
#define BLOCK_SAMPLES	128

/* In the order in which they are shown */
enum span {
	SPAN_U2K,
	SPAN_ENTRY,
	SPAN_ENTRY_PAGETABLE,
	SPAN_ENTRY_TRAMPOLINE,
	SPAN_ENTRY_ASM,
	SPAN_ENTRY_C,
	SPAN_HANDLER,
	SPAN_INSTRUMENT,
	SPAN_EXIT,
	SPAN_EXIT_C,
	SPAN_EXIT_ASM,
	SPAN_EXIT_PAGETABLE,
	SPAN_K2U,
	SPAN_TOTAL,
	SPAN_ASLEEP,
	SPAN_REFILL,
	SPAN_BOUND_IN,
	SPAN_BOUND_OUT,
	SPAN_COUNT
};

enum drop {
	DROP_NONE,
	DROP_UNSTAMPED,
	DROP_WRONG_EVENT,
	DROP_MIGRATED,
	DROP_SCHEDULED,
	DROP_DISORDERED,
	DROP_INCOMPLETE,
	DROP_CALL_FAILED,
	DROP_FAULT_COUNT,
	DROP_NO_INTERRUPT,
	DROP_NO_WORK,
	DROP_TOO_MANY_POINTS,
	DROP_COUNT
};

/* Pairs of reads with no crossing between them.  Each has the shape of some span's two stamps. */
enum bracket {
	BRACKET_EMPTY,	/* a stub's two, as around a whole round trip */
	BRACKET_READ,	/* one fence, as in u2k and k2u */
	BRACKET_ENTRY,	/* the kernel's first stamp and an inner one */
	BRACKET_SPAN,	/* two inner stamps and a hook */
	BRACKET_FIRST,	/* what the first stamp adds to every crossing */
	BRACKET_COUNT
};

#define MAX_POINTS	16

/* How often a crossing passed a point */
enum point_outcome { POINT_MISSED, POINT_ONCE, POINT_REPEATED, POINT_OUTCOMES };

/* Distances from the first stamp */
enum point_figure {
	POINT_RAW,
	POINT_CORRECTED,	/* less the cost of the points before it */
	POINT_NET,		/* less the hooks too, if the sample has brackets */
	POINT_FIGURES
};

struct point_sample {
	enum point_outcome outcome;
	enum span span;		/* the rest is valid with POINT_ONCE */
	int64_t figure[POINT_FIGURES];
};

struct sample {
	uint32_t spans;		/* a bit for each that was measured */
	int64_t walks;		/* time spent on the working set, besides total */
	uint32_t pace;		/* of the core just afterwards, or 0 if not taken */
	uint32_t brackets[BRACKET_COUNT];	/* likewise */
	int64_t value[SPAN_COUNT];

	/* All zero on a kernel without points */
	int64_t points_cost[SPAN_COUNT];	/* in each of the finest spans */
	uint32_t point_overhead;		/* a bracket that is part of each pass's cost */
	unsigned int point_count;		/* 0 without a first stamp */
	struct point_sample points[MAX_POINTS];
};

#define for_each_span(span, mask) \
	for (int span = 0; span < SPAN_COUNT; span++) \
		if ((mask) >> span & 1)

/* Returns the span of which --detail's @span is a part, or else @span. */
static inline enum span span_whole(enum span span)
{
	if (span > SPAN_ENTRY && span < SPAN_HANDLER)
		return SPAN_ENTRY;
	if (span > SPAN_EXIT && span < SPAN_K2U)
		return SPAN_EXIT;
	return span;
}

extern const char * const span_names[SPAN_COUNT];
extern const char * const bracket_names[BRACKET_COUNT];
extern const char * const drop_names[DROP_COUNT];
extern const char * const drop_causes[DROP_COUNT];
extern const char * const point_outcome_names[POINT_OUTCOMES];

#endif
