/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What turns a recorded span into a net one.
 *
 * xperf makes the same two crossings twice: as probes, which see a whole crossing
 * and know their net figures, and under a recorder.  The difference holds both what
 * the recorder adds and what it cannot stamp.  docs/record.md has the reasoning.
 */
#ifndef XPERF_BASELINE_H
#define XPERF_BASELINE_H

#include "collect/run.h"

/* For a syscall or for a page fault.  Each figure is NAN if its probe kept no sample. */
struct baseline {
	double correction[SPAN_COUNT];	/* to add to a recorded entry, handler, exit or total */
	double u2k, last_assembly, k2u;	/* what cannot be stamped; the corrections hold it */
	double gap;			/* what passes for user code between two crossings */
};

struct baselines {
	bool net;	/* otherwise the corrections lead to the probes' raw figures */
	struct baseline syscall, fault;
};

/* Sets the two probes. */
void baseline_settings(struct settings *settings);

/* Once @run has been measured, and on its CPU */
void baseline_measure(const struct run *run, struct baselines *baselines);

#endif
