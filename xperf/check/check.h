/* SPDX-License-Identifier: GPL-2.0 */
/* The instrument's test of itself, on the machine at hand. */
#ifndef XPERF_CHECK_H
#define XPERF_CHECK_H

#include "collect/run.h"

enum verdict { VERDICT_PASSED, VERDICT_FAILED, VERDICT_SKIPPED };

/* It passes if @value is within @error of @expected. */
struct check {
	const char *name;
	enum verdict verdict;
	bool needless;		/* skipped, but nothing is left unproven by that */
	const char *text;	/* the figures in words, or why it was skipped */
	const char *unit;	/* NULL if nothing was measured */
	double value, expected, error;
};

extern const char * const verdict_names[];

/* @prepared comes from run_prepare().  The list ends with a NULL name. */
const struct check *check_instrument(const struct run *prepared);

#endif
