/* SPDX-License-Identifier: GPL-2.0 */
/* The measurements that the checks judge: crossings with delays of known size in them. */
#ifndef XPERF_TRIALS_H
#define XPERF_TRIALS_H

#include "collect/run.h"

/* The test of the first stamp looks for a few cycles, so it averages several estimates. */
#define NULL_REPEATS	5

enum trial {
	TRIAL_LOOP_SHORT,	/* the delay loop with no crossing: one turn, and many */
	TRIAL_LOOP_LONG,
	TRIAL_ARMED,		/* getppid */
	TRIAL_UNARMED,
	TRIAL_FAULT,
	TRIAL_UNDELAYED,	/* a null syscall with one turn on either side */
	TRIAL_BEFORE,
	TRIAL_AFTER,
	TRIAL_KERNEL_SHORT,	/* XPERF_OP_DELAY */
	TRIAL_KERNEL_LONG,
	/* The rest need a CPU that runs instructions beside each other. */
	TRIAL_NULL,		/* a null syscall */
	/* The same with one more stamp, straight after the first */
	TRIAL_KEYED = TRIAL_NULL + NULL_REPEATS,
	/* A load with no crossing */
	TRIAL_LOAD_HIT = TRIAL_KEYED + NULL_REPEATS,
	TRIAL_LOAD_MISS,
	TRIAL_CALL_HIT,		/* a load, and a null syscall while it is outstanding */
	TRIAL_CALL_MISS,
	TRIAL_KERNEL_MISS,	/* a handler that returns while a load is outstanding */
	TRIAL_COUNT
};

/* Measures them all, interleaved, into run->results. */
void trials_run(struct run *run);

static inline struct estimate trial_span(const struct run *run, enum trial trial, enum span span)
{
	return run->results[trial].summary.span[span].estimate;
}

static inline bool has_samples(const struct run *run, enum trial a, enum trial b)
{
	return run->results[a].summary.samples && run->results[b].summary.samples;
}

/* How much longer @span is in one trial than in another */
struct estimate trial_growth(const struct run *run, enum trial from, enum trial to, enum span span);

#endif
