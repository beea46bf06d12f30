// SPDX-License-Identifier: GPL-2.0
/* A recording as one sentence and a table, with a line for each syscall. */
#include <inttypes.h>
#include <math.h>

#include "output/output.h"
#include "record/recording.h"
#include "util.h"

#define CELL	9

static const enum span columns[] = { SPAN_TOTAL, SPAN_ENTRY, SPAN_HANDLER, SPAN_EXIT };

/* An emulated counter's ticks never become nanoseconds. */
static double shown(const struct clock *clock, double value)
{
	return clock_is_real(clock) ? clock_ns(clock, value) : value;
}

static const char *shown_unit(const struct clock *clock)
{
	return clock_is_real(clock) ? "ns" : unit_names[clock->unit];
}

static void print_figure(FILE *out, const struct clock *clock, double value)
{
	value = shown(clock, value);
	print_cell(out, CELL, clock_is_real(clock) && fabs(value) < 1e4 ? 1 : 0, value);
}

static const char *amount(const struct clock *clock, double value)
{
	if (!clock_is_real(clock))
		return format("%.0f %s", value, unit_names[clock->unit]);
	value = clock_ns(clock, value);
	if (value < NSEC_PER_SEC)
		return format("%.2f ms on a CPU", value / 1e6);
	return format("%.2f s on a CPU", value / NSEC_PER_SEC);
}

static double whole(const struct totals *totals)
{
	return totals->user + totals->kernel + totals->crossing;
}

static void print_sentence(FILE *out, const struct run *run)
{
	const struct totals *totals = &run->recording->totals;
	double percent = whole(totals) / 100;

	if (!(percent > 0)) {
		fputs("The program did not run while it was recorded.\n\n", out);
		return;
	}
	fprintf(out, "%sOf the program's %s (%s), %.1f%% was user code, %.1f%% kernel work and "
		"%.1f%% crossing.%s\n\n", style(out, STYLE_BOLD),
		amount(&run->clock, whole(totals)), totals->net ? "net" : "raw",
		totals->user / percent, totals->kernel / percent, totals->crossing / percent,
		style(out, STYLE_PLAIN));
}

static void print_row(FILE *out, const struct run *run, const struct row *row)
{
	const struct recording *recording = run->recording;
	const struct summary *summary = &row->summary;
	double share = recording_cost(recording, row) / whole(&recording->totals);
	bool lone_raw = recording->baselines.net && summary->samples &&
			isnan(recording_net_correction(recording, row, SPAN_TOTAL));

	print_cell(out, 5, 1, summary->samples ? 100 * share : NAN);
	fprintf(out, " %9" PRIu64 " %6" PRIu64, row->calls, row->errors);
	for (size_t i = 0; i < ARRAY_SIZE(columns); i++)
		print_figure(out, &run->clock, recording_mean(recording, row, columns[i]));
	print_figure(out, &run->clock,
		     summary->samples ? (double)summary->span[SPAN_TOTAL].p99 : NAN);
	print_figure(out, &run->clock, recording_mean(recording, row, SPAN_ASLEEP));
	fprintf(out, "  %s%s\n", row->name, lone_raw ? " (raw)" : "");
}

static void print_rows(FILE *out, const struct run *run)
{
	const struct rows *rows = &run->recording->rows;

	fprintf(out, "%s%-28s%-35s %*s %*s\n", style(out, STYLE_BOLD), shown_unit(&run->clock),
		run->recording->baselines.net ? "net mean of a call" : "raw mean of a call",
		CELL, "raw p99", CELL, "mean");
	fprintf(out, "%6s %9s %6s", "% time", "calls", "errors");
	for (size_t i = 0; i < ARRAY_SIZE(columns); i++)
		fprintf(out, " %*s", CELL, span_names[columns[i]]);
	fprintf(out, " %*s %*s%s\n", CELL, "stamped", CELL, "asleep", style(out, STYLE_PLAIN));
	for (const struct row *row = rows->list; row < rows->list + rows->count; row++)
		print_row(out, run, row);
}

static void print_unstamped(FILE *out, const struct clock *clock, const char *name,
			    const struct baseline *baseline)
{
	fprintf(out, "  %-21s", name);
	print_figure(out, clock, baseline->u2k);
	fprintf(out, "%4s", "");
	print_figure(out, clock, baseline->last_assembly);
	print_figure(out, clock, baseline->k2u);
	fputc('\n', out);
}

void recording_table(FILE *out, const struct run *run)
{
	const struct recording *recording = run->recording;

	if (run->no_split) {
		fprintf(out, "The program was only run: %s.\n", run->no_split);
		return;
	}
	print_sentence(out, run);
	print_header(out, run);
	print_rows(out, run);
	fprintf(out, "\nThe means include a fixed part that a recording cannot stamp, "
		"measured by probes:\n"
		"%-23s %*s %13s %*s\n", "", CELL, "u2k", "end of exit", CELL, "k2u");
	print_unstamped(out, &run->clock, "each syscall", &recording->baselines.syscall);
	print_unstamped(out, &run->clock, "each page fault", &recording->baselines.fault);
	fputs("\nThe work of ending a thread or a process is in no figure.", out);
	fprintf(out, "\nLost records: %" PRIu64 ".", recording->lost);
	print_notes(out, run);
}
