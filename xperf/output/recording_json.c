// SPDX-License-Identifier: GPL-2.0
/* A recording's part of the result file. */
#include <math.h>

#include "output/documents.h"
#include "record/recording.h"

static void put_row(struct json *json, const struct clock *clock, const struct row *row)
{
	json_open(json, row->name, '{');
	json_number(json, "samples", row->summary.samples);
	json_number(json, "calls", row->calls);
	json_number(json, "errors", row->errors);
	put_dropped(json, &row->summary);
	json_open(json, "spans", '{');
	for_each_span(span, row->summary.spans) {
		const struct span_summary *s = &row->summary.span[span];
		/* Each of the three spans holds one stamp's worth of the instrument. */
		double stamps = span == SPAN_TOTAL ? 3 : span == SPAN_ASLEEP ? NAN : 1;

		json_open(json, span_names[span], '{');
		put_figures(json, clock, span, s,
			    (struct estimate){ s->estimate.value - stamps * clock->empty_span, NAN });
		json_close(json, '}');
	}
	json_close(json, '}');
	json_close(json, '}');
}

void put_recording(struct json *json, const struct run *run)
{
	const struct recording *recording = run->recording;

	json_open(json, "recording", '{');
	json_open_line(json, "command", '[');
	for (char * const *word = recording->command; *word; word++)
		json_string(json, NULL, *word);
	json_close(json, ']');
	json_number(json, "status", recording->status);
	json_number(json, "crossing_share", recording_share(run));
	json_number(json, "lost", recording->lost);
	json_number(json, "unfinished", recording->unfinished);
	json_number(json, "privileged", recording->privileged);
	json_number(json, "unsupported", recording->unsupported);
	json_close(json, '}');
}

void put_rows(struct json *json, const struct run *run)
{
	for (unsigned int i = 0; i < run->recording->row_count; i++)
		put_row(json, &run->clock, &run->recording->rows[i]);
}
