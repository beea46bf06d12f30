// SPDX-License-Identifier: GPL-2.0
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "stats/series.h"
#include "util.h"

void series_free(struct series *series)
{
	if (series)
		free(series->points);
	free(series);
}

void series_count(struct series *series, const struct sample *sample)
{
	series->spans = sample->spans;
	series->samples++;
	for_each_span(span, sample->spans)
		histogram_add(&series->histograms[span], sample->value[span]);

	if (sample->point_count && !series->points) {
		series->point_count = sample->point_count;
		series->points = zalloc(series->point_count * sizeof(*series->points));
	}
	for (unsigned int i = 0; i < sample->point_count; i++)
		point_series_add(&series->points[i], &sample->points[i]);
}

void series_add(struct series *series, struct sample *block, unsigned int count, double step)
{
	unsigned int kept = 0;

	for (unsigned int i = 0; i < count; i++) {
		if (!series->spans)
			series->spans = block[i].spans;
		/* Spans add up only if they all come from the same samples. */
		if (block[i].spans == series->spans)
			block[kept++] = block[i];
		else
			series->dropped[DROP_INCOMPLETE]++;
	}
	for (unsigned int i = 0; i < kept; i++)
		series_count(series, &block[i]);
	if (kept)
		estimator_add(&series->estimator, block, kept, step);
}

static void summarize_span(const struct histogram *h, struct span_summary *s)
{
	struct bin bins[HISTOGRAM_BINS];

	s->bin_count = histogram_bins(h, bins);
	s->bins = memcpy(zalloc(s->bin_count * sizeof(*bins)), bins, s->bin_count * sizeof(*bins));
	s->mean = histogram_mean(h);
	s->stddev = histogram_stddev(h);
	s->min = h->min;
	s->p50 = bins_quantile(bins, s->bin_count, 500);
	s->p90 = bins_quantile(bins, s->bin_count, 900);
	s->p99 = bins_quantile(bins, s->bin_count, 990);
	s->max = h->max;
}

void series_summarize(const struct series *series, bool exact, struct summary *summary)
{
	*summary = (struct summary){ .spans = series->spans, .samples = series->samples };
	memcpy(summary->dropped, series->dropped, sizeof(summary->dropped));
	summary->pace = estimator_pace(&series->estimator);
	for_each_span(span, series->spans) {
		struct span_summary *s = &summary->span[span];

		summarize_span(&series->histograms[span], s);
		if (exact)
			s->estimate = (struct estimate){ s->p50, NAN };
		else
			s->estimate = estimator_result(&series->estimator,
						       (struct formula){ .spans = BIT(span) });
	}
	summary->point_count = series->point_count;
	if (series->points)
		summary->points = points_summarize(series->points, series->point_count,
						   &series->estimator, exact);
}

void series_summarize_counted(const struct series *series, double step, struct summary *summary)
{
	series_summarize(series, true, summary);
	for_each_span(span, step ? series->spans : 0) {
		struct span_summary *s = &summary->span[span];
		double sum = 0, count = 0, fence = FENCE * (s->p50 + step);

		for (unsigned int i = 0; i < s->bin_count && s->bins[i].value <= fence; i++) {
			sum += (double)s->bins[i].value * s->bins[i].count;
			count += s->bins[i].count;
		}
		s->estimate.value = sum / count;
	}
}
