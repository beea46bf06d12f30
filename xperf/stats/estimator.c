// SPDX-License-Identifier: GPL-2.0
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "stats/estimator.h"
#include "util.h"

/*
 * The fewer halves count, the shorter the quiet spell that is enough.  A coarse
 * counter needs more, to bring its rounding down to this share of the total.
 */
#define MIN_HALVES	8
#define ROUNDING_SHARE	0.001

static int64_t elapsed(const struct sample *s)
{
	return s->value[SPAN_TOTAL] + s->walks;
}

static int64_t in_brackets(const struct sample *s)
{
	int64_t sum = s->point_overhead;

	for (int bracket = 0; bracket < BRACKET_COUNT; bracket++)
		sum += s->brackets[bracket];
	return sum;
}

/* Quickselect; reorders @v. */
static int64_t median(int64_t *v, int count)
{
	int low = 0, high = count - 1, middle = high / 2;

	while (low < high) {
		int64_t pivot = v[middle];
		int i = low, j = high;

		while (i <= j) {
			while (v[i] < pivot)
				i++;
			while (v[j] > pivot)
				j--;
			if (i <= j) {
				int64_t swap = v[i];

				v[i++] = v[j];
				v[j--] = swap;
			}
		}
		if (j < middle)
			low = i;
		if (i > middle)
			high = j;
	}
	return v[middle];
}

static struct half half_at(const struct estimator *e, unsigned int i)
{
	struct half half = { 0 };

	memcpy(&half, e->heap + i * e->half_size, e->half_size);
	return half;
}

static void put_half(struct estimator *e, unsigned int i, struct half half)
{
	memcpy(e->heap + i * e->half_size, &half, e->half_size);
}

static void keep_if_quiet(struct estimator *e, const struct half *half)
{
	unsigned int i;

	if (e->kept < ESTIMATOR_HALVES) {
		for (i = e->kept++; i && half_at(e, (i - 1) / 2).noise < half->noise; i = (i - 1) / 2)
			put_half(e, i, half_at(e, (i - 1) / 2));
	} else if (half->noise < half_at(e, 0).noise) {
		unsigned int child;

		for (i = 0; (child = 2 * i + 1) < e->kept; i = child) {
			if (child + 1 < e->kept && half_at(e, child + 1).noise > half_at(e, child).noise)
				child++;
			if (half_at(e, child).noise <= half->noise)
				break;
			put_half(e, i, half_at(e, child));
		}
	} else {
		return;
	}
	put_half(e, i, *half);
}

static double block_pace(const struct sample *block, unsigned int count, double step)
{
	int64_t paces[BLOCK_SAMPLES] = { 0 };
	unsigned int taken = 0, kept = 0;
	double fence, sum = 0;

	for (unsigned int i = 0; i < count; i++)
		if (block[i].pace)
			paces[taken++] = block[i].pace;
	fence = FENCE * (median(paces, taken) + step);
	for (unsigned int i = 0; i < taken; i++) {
		if (paces[i] <= fence) {
			sum += paces[i];
			kept++;
		}
	}
	return kept ? sum / kept : 0;
}

static void add_points(struct half *half, const struct sample *s)
{
	for_each_span(span, s->spans)
		half->points_cost[span] += s->points_cost[span];
	for (unsigned int i = 0; i < s->point_count; i++) {
		if (s->points[i].outcome != POINT_ONCE)
			continue;
		half->points[i].count++;
		for (int figure = 0; figure < POINT_FIGURES; figure++)
			half->points[i].sum[figure] += s->points[i].figure[figure];
	}
}

void estimator_add(struct estimator *e, const struct sample *block, unsigned int count, double step)
{
	int64_t totals[BLOCK_SAMPLES] = { 0 }, walks[BLOCK_SAMPLES] = { 0 };
	int64_t brackets[BLOCK_SAMPLES] = { 0 };
	double total_fence, walk_fence, bracket_fence, time[2] = { 0 };
	struct half halves[2] = { 0 };

	for (unsigned int i = 0; i < count; i++) {
		totals[i] = block[i].value[SPAN_TOTAL];
		walks[i] = block[i].walks;
		brackets[i] = in_brackets(&block[i]);
	}
	e->step = step;
	if (!e->half_size)
		e->half_size = block->point_count ? sizeof(struct half) :
						    offsetof(struct half, points_cost);
	halves[0].pace = block_pace(block, count, step);
	halves[1].pace = halves[0].pace;
	total_fence = FENCE * (median(totals, count) + step);
	walk_fence = FENCE * (median(walks, count) + step);
	bracket_fence = FENCE * (median(brackets, count) + BRACKET_COUNT * step);

	for (unsigned int i = 0; i < count; i++) {
		const struct sample *s = &block[i];
		/* The Thue-Morse sequence: alternates, but in step with no period. */
		int side = __builtin_parity(i);

		if (s->value[SPAN_TOTAL] > total_fence || s->walks > walk_fence ||
		    in_brackets(s) > bracket_fence)
			continue;
		halves[side].count++;
		time[side] += elapsed(s);
		for_each_span(span, s->spans | BIT(SPAN_TOTAL))
			halves[side].sum[span] += s->value[span];
		for (int bracket = 0; bracket < BRACKET_COUNT; bracket++)
			halves[side].brackets[bracket] += s->brackets[bracket];
		add_points(&halves[side], s);
	}
	for (int side = 0; side < 2; side++) {
		/* A stump of a block proves nothing, and counts only if all else is one. */
		bool judged = halves[!side].count >= BLOCK_SAMPLES / 4;

		halves[side].noise = judged ? time[!side] / halves[!side].count : INFINITY;
		if (halves[side].count)
			keep_if_quiet(e, &halves[side]);
	}
}

static int by_noise(const void *left, const void *right)
{
	const struct half *a = left, *b = right;

	return (a->noise > b->noise) - (a->noise < b->noise);
}

/* Student's t for a two-sided 95% interval, to within 0.3% from 3 degrees of freedom */
static double student_t(unsigned int freedom)
{
	return 1.96 + 2.4 / freedom + 3.8 / (freedom * freedom);
}

static unsigned int halves_to_use(const struct estimator *e)
{
	double sum = 0, count = 0, samples;

	for (unsigned int i = 0; i < e->kept; i++) {
		sum += half_at(e, i).sum[SPAN_TOTAL];
		count += half_at(e, i).count;
	}
	/* Rounding gives one sample a deviation of at most half a step. */
	samples = pow(e->step / 2 / (ROUNDING_SHARE * sum / count), 2);
	return fmin(e->kept, fmax(MIN_HALVES, samples / (BLOCK_SAMPLES / 2)));
}

/* The caller frees it. */
static struct half *quietest_first(const struct estimator *e)
{
	struct half *quiet = zalloc(ESTIMATOR_HALVES * sizeof(*quiet));

	for (unsigned int i = 0; i < e->kept; i++)
		quiet[i] = half_at(e, i);
	qsort(quiet, e->kept, sizeof(*quiet), by_noise);
	return quiet;
}

double estimator_pace(const struct estimator *e)
{
	unsigned int used = halves_to_use(e), count = 0;
	struct half *quiet = quietest_first(e);
	double sum = 0;

	for (unsigned int i = 0; i < used; i++) {
		sum += quiet[i].pace;
		count += quiet[i].pace > 0;
	}
	free(quiet);
	return count ? sum / count : NAN;
}

static double half_sum(const struct half *half, const struct formula *formula)
{
	double sum = 0;

	for_each_span(span, formula->spans)
		sum += half->sum[span];
	if (formula->less_points)
		for_each_span(span, formula->spans)
			sum -= half->points_cost[span];
	for (int bracket = 0; bracket < BRACKET_COUNT; bracket++)
		sum += formula->brackets[bracket] * half->brackets[bracket];
	return sum;
}

struct tally {
	double sum, count;
};

/* Samples of one block are not independent, so the halves are the replicates. */
static struct estimate mean_of(const struct tally *halves, unsigned int used)
{
	struct estimate result = { .margin = NAN };
	double sum = 0, count = 0, squares = 0;

	for (unsigned int i = 0; i < used; i++) {
		sum += halves[i].sum;
		count += halves[i].count;
	}
	result.value = sum / count;

	for (unsigned int i = 0; i < used; i++)
		squares += pow(halves[i].sum - result.value * halves[i].count, 2);
	if (used > 3)
		result.margin = student_t(used - 1) * sqrt(squares * used / (used - 1)) / count;
	return result;
}

struct estimate estimator_result(const struct estimator *e, struct formula formula)
{
	unsigned int used = halves_to_use(e);
	struct half *quiet = quietest_first(e);
	struct tally tallies[ESTIMATOR_HALVES] = { 0 };

	for (unsigned int i = 0; i < used; i++)
		tallies[i] = (struct tally){ half_sum(&quiet[i], &formula), quiet[i].count };
	free(quiet);
	return mean_of(tallies, used);
}

struct estimate estimator_point(const struct estimator *e, unsigned int point,
				enum point_figure figure)
{
	unsigned int used = halves_to_use(e);
	struct half *quiet = quietest_first(e);
	struct tally tallies[ESTIMATOR_HALVES] = { 0 };

	for (unsigned int i = 0; i < used; i++) {
		tallies[i].sum = quiet[i].points[point].sum[figure];
		tallies[i].count = quiet[i].points[point].count;
	}
	free(quiet);
	return mean_of(tallies, used);
}
