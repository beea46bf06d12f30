// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>

#include "stats/points.h"
#include "util.h"

void point_series_add(struct point_series *series, const struct point_sample *sample)
{
	series->outcomes[sample->outcome]++;
	if (sample->outcome != POINT_ONCE)
		return;
	series->in_span[sample->span]++;
	histogram_add(&series->raw, sample->figure[POINT_RAW]);
	histogram_add(&series->corrected, sample->figure[POINT_CORRECTED]);
}

static int commonest(const uint64_t *counts, int size)
{
	int best = 0;

	for (int i = 1; i < size; i++)
		if (counts[i] > counts[best])
			best = i;
	return best;
}

static struct estimate median(const struct histogram *histogram)
{
	struct bin bins[HISTOGRAM_BINS];
	unsigned int count = histogram_bins(histogram, bins);

	return (struct estimate){ bins_quantile(bins, count, 500), NAN };
}

static int by_place(const void *left, const void *right)
{
	const struct point_summary *a = left, *b = right;
	double first = isnan(a->raw.value) ? INFINITY : a->raw.value;
	double second = isnan(b->raw.value) ? INFINITY : b->raw.value;

	if (first != second)
		return first < second ? -1 : 1;
	return (int)a->point - (int)b->point;
}

struct point_summary *points_summarize(const struct point_series *series, unsigned int count,
				       const struct estimator *estimator, bool exact)
{
	struct point_summary *summaries = zalloc(count * sizeof(*summaries));

	for (unsigned int i = 0; i < count; i++) {
		struct point_summary *s = &summaries[i];

		s->point = i;
		memcpy(s->outcomes, series[i].outcomes, sizeof(s->outcomes));
		s->usual = commonest(s->outcomes, POINT_OUTCOMES);
		s->span = commonest(series[i].in_span, SPAN_COUNT);
		if (s->usual != POINT_ONCE) {
			s->raw = NO_ESTIMATE;
			s->corrected = NO_ESTIMATE;
		} else if (exact) {
			s->raw = median(&series[i].raw);
			s->corrected = median(&series[i].corrected);
		} else {
			s->raw = estimator_point(estimator, i, POINT_RAW);
			s->corrected = estimator_point(estimator, i, POINT_CORRECTED);
		}
	}
	qsort(summaries, count, sizeof(*summaries), by_place);
	return summaries;
}
