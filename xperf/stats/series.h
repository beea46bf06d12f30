/* SPDX-License-Identifier: GPL-2.0 */
/* All the samples of one probe, and what they come to. */
#ifndef XPERF_SERIES_H
#define XPERF_SERIES_H

#include "stats/estimator.h"
#include "stats/histogram.h"
#include "stats/points.h"

/* All zero is an empty series.  Its size does not depend on the samples. */
struct series {
	uint32_t spans;
	uint64_t samples;
	uint64_t dropped[DROP_COUNT];
	struct histogram histograms[SPAN_COUNT];
	struct estimator estimator;
	unsigned int point_count;
	struct point_series *points;
};

struct span_summary {
	struct estimate estimate;
	double mean, stddev;
	int64_t min, p50, p90, p99, max;
	unsigned int bin_count;
	struct bin *bins;
};

struct summary {
	uint32_t spans;
	uint64_t samples;
	uint64_t dropped[DROP_COUNT];
	double pace;		/* NAN if it was not taken */
	struct span_summary span[SPAN_COUNT];
	unsigned int point_count;
	struct point_summary *points;
};

/* For a series from zalloc(), or NULL */
void series_free(struct series *series);

/* Overwrites @block. */
void series_add(struct series *series, struct sample *block, unsigned int count, double step);

/* With @exact, values are counts, and the estimate is their median. */
void series_summarize(const struct series *series, bool exact, struct summary *summary);

/*
 * For a program's own calls, which come in no blocks.  The estimate is the mean
 * of those within the fence, on a counter of that @step; with 0, it is the median.
 */
void series_count(struct series *series, const struct sample *sample);
void series_summarize_counted(const struct series *series, double step, struct summary *summary);

#endif
