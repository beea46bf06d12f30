// SPDX-License-Identifier: GPL-2.0
/* Times here are counts since the crossing's first user stamp, as in struct timeline. */
#include "collect/passes.h"
#include "util.h"

struct pass {
	int point;
	int64_t start, end;
};

static bool holds(const struct timeline *t, unsigned int stretch, const struct pass *pass)
{
	int64_t start = stretch ? t->stretches[stretch - 1].end : 0;

	return start <= pass->start && pass->end <= t->stretches[stretch].end;
}

/*
 * Returns the stretch in which a pass lies, or -1.  On a coarse counter it can
 * share one value with the stamp between two stretches.  It then goes to the
 * span in which its point was last seen beyond doubt.
 */
static int stretch_of(const struct timeline *t, const struct pass *pass)
{
	static enum span last_seen[MAX_POINTS];
	int found = -1, candidates = 0;

	for (unsigned int i = 0; i < t->count; i++) {
		if (!holds(t, i, pass))
			continue;
		if (!candidates++ || t->stretches[i].span == last_seen[pass->point])
			found = i;
	}
	if (candidates == 1 && t->stretches[found].span != SPAN_TOTAL)
		last_seen[pass->point] = t->stretches[found].span;
	return found;
}

/*
 * What the series' own stamps add between the first one and a place in @stretch.
 * As in net.c, each stretch holds one bracket of its own shape.
 */
static int64_t hooks_before(const struct timeline *t, int stretch, const struct sample *sample)
{
	int64_t sum = 0;

	if (t->stretches[stretch].span == SPAN_U2K)
		return 0;
	for (int i = 1; i <= stretch; i++) {
		enum span span = t->stretches[i].span;

		if (span == SPAN_INSTRUMENT)
			sum += sample->value[SPAN_INSTRUMENT];
		else if (span == SPAN_K2U)
			sum += sample->brackets[BRACKET_READ];
		else
			sum += sample->brackets[i == 1 ? BRACKET_ENTRY : BRACKET_SPAN];
	}
	return sum;
}

/* Returns whether the log reaches back to the start of the crossing. */
static bool is_whole(const struct xperf_passes *log, const struct timeline *t)
{
	if (!(log->flags & XPERF_PASSES_LOST))
		return true;
	return log->count && (int32_t)(log->pass[log->count - 1].end - t->origin) <= 0;
}

/* Books a pass.  @cost is that of the crossing's passes so far. */
static void note(struct sample *sample, const struct timeline *t, int stretch,
		 const struct pass *pass, int64_t cost)
{
	struct point_sample *point = &sample->points[pass->point];

	point->outcome = point->outcome == POINT_MISSED ? POINT_ONCE : POINT_REPEATED;
	point->span = span_whole(t->stretches[stretch].span);
	point->figure[POINT_RAW] = pass->start - t->stretches[0].end;
	point->figure[POINT_CORRECTED] = point->figure[POINT_RAW] - cost;
	point->figure[POINT_NET] = point->figure[POINT_CORRECTED] - hooks_before(t, stretch, sample);
}

enum drop passes_decode(const struct points *points, const struct xperf_passes *log,
			const struct timeline *t, struct sample *sample)
{
	int64_t cost = 0, now = 0, length = t->stretches[t->count - 1].end;

	if (!is_whole(log, t))
		return DROP_TOO_MANY_POINTS;

	for (int i = log->count - 1; i >= 0; i--) {
		const struct pass pass = {
			.point = points->of_site[log->pass[i].site],
			.start = (int32_t)(log->pass[i].start - t->origin),
			.end = (int32_t)(log->pass[i].end - t->origin),
		};
		int64_t own = pass.end - pass.start + log->overhead;
		int stretch;

		if (pass.point == NO_POINT || pass.end <= 0 || pass.start >= length)
			continue;
		/* An interrupt that passes points, or an absence, came between its two stamps. */
		stretch = stretch_of(t, &pass);
		if (stretch < 0 || pass.start < now || pass.end < pass.start)
			return DROP_DISORDERED;
		now = pass.end;
		if (t->stretches[stretch].span == SPAN_INSTRUMENT)
			continue;

		note(sample, t, stretch, &pass, cost);
		sample->points_cost[t->stretches[stretch].span] += own;
		cost += own;
	}

	/* Distances begin at the first stamp, so the passes before that are none of their cost. */
	for (unsigned int i = 0; i < points->count; i++) {
		sample->points[i].figure[POINT_CORRECTED] += sample->points_cost[SPAN_U2K];
		sample->points[i].figure[POINT_NET] += sample->points_cost[SPAN_U2K];
	}
	sample->point_overhead = log->overhead;
	sample->point_count = sample->spans & BIT(SPAN_ENTRY) ? points->count : 0;
	return DROP_NONE;
}
