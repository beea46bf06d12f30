/* SPDX-License-Identifier: GPL-2.0 */
/* The verdicts that a check can return.  Each check is given a run of the trials. */
#ifndef XPERF_VERDICT_H
#define XPERF_VERDICT_H

#include <math.h>

#include "check/check.h"
#include "check/trials.h"
#include "util.h"

#define ALL_DROPPED	"every sample was dropped"

static inline struct check skipped(const char *why)
{
	return (struct check){ .verdict = VERDICT_SKIPPED, .text = why };
}

/* Skipped, and the figures do not depend on it. */
static inline struct check needless(const char *why)
{
	return (struct check){ .verdict = VERDICT_SKIPPED, .needless = true, .text = why };
}

static inline struct check failed(const char *why)
{
	return (struct check){ .verdict = VERDICT_FAILED, .text = why };
}

static inline struct check judge(double value, double expected, double error, const char *unit,
				 const char *text)
{
	return (struct check){
		.verdict = fabs(value - expected) <= error ? VERDICT_PASSED : VERDICT_FAILED,
		.value = value, .expected = expected, .error = error, .unit = unit, .text = text,
	};
}

static inline const char *amount(const struct clock *clock, double value)
{
	return format("%.*f", clock_is_real(clock), value);
}

/* These are in fences.c, and need a real clock. */
struct check check_first(const struct run *run);
struct check check_waits(const struct run *run);
struct check check_inner(const struct run *run);
struct check check_net(const struct run *run);

#endif
