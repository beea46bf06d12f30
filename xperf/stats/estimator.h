/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The cost of a crossing while nothing disturbs it.
 *
 * A mean is unbiased on a coarse counter, where a median moves by whole steps,
 * but it takes in every disturbance.  So the estimate is the mean over the
 * quietest blocks.  Choosing blocks by the very samples that are then averaged
 * would choose lucky rounding too; instead each block is halved, and one half
 * decides whether the other counts.  All spans are averaged over the same
 * samples, so their estimates add up.
 */
#ifndef XPERF_ESTIMATOR_H
#define XPERF_ESTIMATOR_H

#include <math.h>
#include <stdbool.h>
#include <stddef.h>

#include "stats/sample.h"

#define ESTIMATOR_HALVES	512

/* Past this many times its block's median, a sample was interrupted. */
#define FENCE		4

/* The sums over half of a block */
struct half {
	float noise;		/* the other half's mean time */
	float pace;		/* the whole block's, or 0 */
	unsigned int count;
	double sum[SPAN_COUNT];
	double brackets[BRACKET_COUNT];
	/* The rest is most of its size, and is stored only if the kernel has points. */
	double points_cost[SPAN_COUNT];
	struct {
		unsigned int count;	/* of the samples that passed it once */
		double sum[POINT_FIGURES];
	} points[MAX_POINTS];
};

/* All zero is an estimator that has seen nothing. */
struct estimator {
	double step;
	unsigned int kept;
	size_t half_size;
	/* The quietest halves, with the noisiest of them first */
	char heap[ESTIMATOR_HALVES * sizeof(struct half)];
};

struct estimate {
	double value;
	double margin;		/* of the 95% interval, or NAN from too few samples */
};

#define NO_ESTIMATE	((struct estimate){ NAN, NAN })

/* A sum of spans, plus so many of each bracket.  To subtract one, count it as -1. */
struct formula {
	uint32_t spans;
	int brackets[BRACKET_COUNT];
	bool less_points;	/* what points cost in those spans is subtracted */
};

/* @step is the counter's; there are 1 to BLOCK_SAMPLES samples, all with the same spans. */
void estimator_add(struct estimator *e, const struct sample *block, unsigned int count,
		   double step);

struct estimate estimator_result(const struct estimator *e, struct formula formula);

/* Over those of the same samples that passed @point once */
struct estimate estimator_point(const struct estimator *e, unsigned int point,
				enum point_figure figure);

/* The core's pace during the blocks that the estimate comes from, or NAN */
double estimator_pace(const struct estimator *e);

#endif
