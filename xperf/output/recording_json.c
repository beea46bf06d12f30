// SPDX-License-Identifier: GPL-2.0
/* A recording's part of the result file. */
#include <math.h>

#include "output/documents.h"
#include "record/recording.h"

static void put_known(struct json *json, const char *key, double value)
{
	if (!isnan(value))
		json_number(json, key, value);
}

static void put_row(struct json *json, const struct run *run, const struct row *row)
{
	json_open(json, row->name, '{');
	json_number(json, "samples", row->summary.samples);
	json_number(json, "calls", row->calls);
	json_number(json, "errors", row->errors);
	put_dropped(json, &row->summary);
	json_open(json, "spans", '{');
	for_each_span(span, row->summary.spans) {
		const struct span_summary *s = &row->summary.span[span];
		double correction = recording_net_correction(run->recording, row, span);

		json_open(json, span_names[span], '{');
		put_known(json, "net_mean", s->mean + correction);
		put_figures(json, &run->clock, span, s,
			    (struct estimate){ s->estimate.value + correction, NAN });
		json_close(json, '}');
	}
	json_close(json, '}');
	json_close(json, '}');
}

void put_rows(struct json *json, const struct run *run)
{
	const struct rows *rows = &run->recording->rows;

	for (const struct row *row = rows->list; row < rows->list + rows->count; row++)
		put_row(json, run, row);
}

static void put_totals(struct json *json, const struct totals *totals)
{
	json_open_line(json, "totals", '{');
	if (totals->net) {
		put_known(json, "kernel", totals->kernel);
		put_known(json, "crossing", totals->crossing);
		put_known(json, "user", totals->user);
	}
	json_close(json, '}');
}

static void put_unstamped(struct json *json, const char *key, const struct baseline *baseline)
{
	json_open_line(json, key, '{');
	put_known(json, "u2k", baseline->u2k);
	put_known(json, "exit", baseline->last_assembly);
	put_known(json, "k2u", baseline->k2u);
	json_close(json, '}');
}

void put_recording(struct json *json, const struct run *run)
{
	const struct recording *recording = run->recording;
	const struct totals *totals = &recording->totals;
	double in_kernel = totals->kernel + totals->crossing;

	json_open(json, "recording", '{');
	json_open_line(json, "command", '[');
	for (char * const *word = recording->command; *word; word++)
		json_string(json, NULL, *word);
	json_close(json, ']');
	if (recording->pid) {
		json_number(json, "pid", recording->pid);
		json_number(json, "seconds", recording->seconds);
	}
	if (recording->status >= 0)
		json_number(json, "status", recording->status);
	if (run->partial)
		json_string(json, "cut_short", run->partial);
	put_totals(json, totals);
	json_number(json, "crossing_share", in_kernel ? totals->crossing / in_kernel : NAN);
	if (recording->baselines.net) {
		json_open(json, "unstamped", '{');
		put_unstamped(json, "syscall", &recording->baselines.syscall);
		put_unstamped(json, "fault", &recording->baselines.fault);
		json_close(json, '}');
	}
	json_number(json, "lost", recording->lost);
	json_number(json, "unfinished", recording->rows.unfinished);
	json_number(json, "privileged", recording->rows.privileged);
	json_number(json, "unsupported", recording->rows.unsupported);
	json_close(json, '}');
}
