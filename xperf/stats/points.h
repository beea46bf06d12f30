/* SPDX-License-Identifier: GPL-2.0 */
/* All the samples of a probe's points, and what they come to. */
#ifndef XPERF_STATS_POINTS_H
#define XPERF_STATS_POINTS_H

#include "stats/estimator.h"
#include "stats/histogram.h"

/* All zero is a point that has no samples. */
struct point_series {
	uint64_t outcomes[POINT_OUTCOMES];
	/* The rest describes the samples that passed it once. */
	uint64_t in_span[SPAN_COUNT];
	struct histogram raw, corrected;
};

struct point_summary {
	unsigned int point;	/* the kernel's order */
	uint64_t outcomes[POINT_OUTCOMES];
	enum point_outcome usual;
	/* The rest is known only if that is POINT_ONCE. */
	enum span span;
	struct estimate raw, corrected;
};

void point_series_add(struct point_series *series, const struct point_sample *sample);

/*
 * Returns @count summaries: in the order in which the crossing passes their
 * points, and then those that have no place.  With @exact, an estimate is a median.
 */
struct point_summary *points_summarize(const struct point_series *series, unsigned int count,
				       const struct estimator *estimator, bool exact);

#endif
