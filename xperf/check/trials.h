/* SPDX-License-Identifier: GPL-2.0 */
/* The measurements that the checks judge: crossings with delays of known size in them. */
#ifndef XPERF_TRIALS_H
#define XPERF_TRIALS_H

#include "collect/run.h"

enum trial {
	TRIAL_LOOP_SHORT,	/* the delay loop with no crossing: one turn, and many */
	TRIAL_LOOP_LONG,
	TRIAL_ARMED,		/* getppid */
	TRIAL_UNARMED,
	TRIAL_FAULT,
	TRIAL_UNDELAYED,	/* a null syscall with one turn on either side */
	TRIAL_BEFORE,
	TRIAL_AFTER,
	TRIAL_KERNEL_SHORT,	/* XPERF_OP_DELAY, which a kernel may lack */
	TRIAL_KERNEL_LONG,
	TRIAL_COUNT
};

/* Measures them all, interleaved, into run->results.  Returns the turns that a long delay adds. */
unsigned int trials_run(struct run *run);

static inline struct estimate trial_span(const struct run *run, enum trial trial, enum span span)
{
	return run->results[trial].summary.span[span].estimate;
}

/* How much longer @span is in one trial than in another */
struct estimate trial_growth(const struct run *run, enum trial from, enum trial to, enum span span);

#endif
