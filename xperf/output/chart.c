// SPDX-License-Identifier: GPL-2.0
/* Distributions as bars of text. */
#include <inttypes.h>
#include <math.h>

#include "output/output.h"
#include "util.h"

#define ROWS		20
#define BAR_WIDTH	50
/* The chart ends here, or one interrupt would squeeze the rest into a row. */
#define LAST_PERMILLE	995

static void print_bar(FILE *out, const char *label, uint64_t count, uint64_t tallest,
		      uint64_t total)
{
	/* Rounding up keeps a rare second mode in sight. */
	int length = ceil((double)BAR_WIDTH * count / tallest);

	fprintf(out, "%18s %6.2f%% |", label, 100.0 * count / total);
	while (length--)
		fputc('#', out);
	fputc('\n', out);
}

static void print_chart(FILE *out, const struct clock *clock, const struct span_summary *s,
			uint64_t total)
{
	int64_t first = bins_quantile(s->bins, s->bin_count, 1000 - LAST_PERMILLE);
	int64_t last = bins_quantile(s->bins, s->bin_count, LAST_PERMILLE);
	/* Rows hold whole steps, centred on the levels, or the counter would draw a comb. */
	double width = clock->step * ceil((last - first + clock->step) / clock->step / ROWS);
	double start = clock->step * (round(first / clock->step) - 0.5);
	int rows = fmin(ROWS, floor((last - start) / width) + 1);
	uint64_t counts[ROWS] = { 0 }, below = 0, above = 0, tallest = 0;

	for (const struct bin *bin = s->bins; bin < s->bins + s->bin_count; bin++) {
		double row = floor((bin->value - start) / width);
		uint64_t *count = row < 0 ? &below : row < rows ? &counts[(int)row] : &above;

		*count += bin->count;
		if (*count > tallest)
			tallest = *count;
	}
	if (below)
		print_bar(out, "less", below, tallest, total);
	for (int row = 0; row < rows; row++) {
		int64_t low = ceil(start + row * width), high = ceil(start + (row + 1) * width) - 1;
		const char *label = low == high ? format("%" PRId64, low) :
						  format("%" PRId64 " to %" PRId64, low, high);

		print_bar(out, label, counts[row], tallest, total);
	}
	if (above)
		print_bar(out, "more", above, tallest, total);
}

void run_charts(FILE *out, const struct run *run)
{
	for (unsigned int i = 0; i < run->settings.probe_count; i++) {
		const struct probe_result *result = &run->results[i];
		const struct summary *summary = &result->summary;

		for_each_span(span, summary->spans) {
			fprintf(out, "\n%s%s/%s%s, %s\n", style(out, STYLE_BOLD),
				result->probe->name, span_names[span], style(out, STYLE_PLAIN),
				unit_names[run->clock.unit]);
			print_chart(out, &run->clock, &summary->span[span], summary->samples);
		}
	}
}
