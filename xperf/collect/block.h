/* SPDX-License-Identifier: GPL-2.0 */
/* Taking one block of samples. */
#ifndef XPERF_BLOCK_H
#define XPERF_BLOCK_H

#include <signal.h>

#include "collect/clock.h"
#include "collect/point_log.h"
#include "collect/probe.h"
#include "collect/working_set.h"
#include "stats/series.h"

/* What all blocks of a run have in common */
struct bench {
	const struct clock *clock;
	int cpu;
	bool stamps;
	bool brackets;		/* time them after each crossing */
	uint32_t flags;		/* XPERF_PROBE_* for every probe */
	uint64_t kernel_flags;	/* XPERF_INFO_* */
	struct point_log *points;	/* NULL if there are none to read */
	struct working_set working_set;
	const volatile sig_atomic_t *stop;
};

struct block {
	unsigned int kept;
	unsigned int dropped[DROP_COUNT];
	unsigned int faults;	/* that the kernel counted, if the block was kept */
	int error;		/* of the last syscall that failed */
	unsigned int taken;	/* crossings after the warm-up */
	struct sample samples[BLOCK_SAMPLES];
	unsigned int spans[BLOCK_SAMPLES];	/* of each that was taken, or 0 if it was dropped */
};

void block_take(const struct bench *bench, const struct probe *probe, unsigned int count,
		struct block *block);

/* Tells a witness which crossings of the latest block went into @series. */
void block_attest(const struct block *block, const struct series *series);

/* Whether this kernel's clock can bound the two directions, and a block of such bounds */
bool bounds_possible(const struct clock *clock, const char *clocksource);
void bounds_take(const struct bench *bench, unsigned int count, struct block *block);

/* Each direction is part of @round_trip, so a bound that is no less says nothing, and goes. */
void bounds_prune(struct summary *bounds, double round_trip);

#endif
