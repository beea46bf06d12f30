// SPDX-License-Identifier: GPL-2.0
/* A recording as a table, with a line for each syscall. */
#include <inttypes.h>
#include <math.h>

#include "output/output.h"
#include "record/recording.h"
#include "util.h"

static const enum span columns[] = { SPAN_ENTRY, SPAN_HANDLER, SPAN_EXIT };

static void print_rows(FILE *out, const struct run *run)
{
	const struct row *rows = run->recording->rows, *end = rows + run->recording->row_count;
	double all = 0;

	for (const struct row *row = rows; row < end; row++)
		all += recording_time(run, row, ~0U);
	fprintf(out, "%s%-22s", style(out, STYLE_BOLD), unit_names[run->clock.unit]);
	for (size_t i = 0; i < ARRAY_SIZE(columns); i++)
		fprintf(out, " %17s", span_names[columns[i]]);
	fprintf(out, " %9s\n%6s %8s %6s", "asleep", "% time", "calls", "errors");
	for (size_t i = 0; i < ARRAY_SIZE(columns); i++)
		fprintf(out, " %8s %8s", "p50", "p99");
	fprintf(out, " %9s%s\n", "p50", style(out, STYLE_PLAIN));

	for (const struct row *row = rows; row < end; row++) {
		const struct summary *s = &row->summary;

		print_cell(out, 5, 1, 100 * recording_time(run, row, ~0U) / all);
		fprintf(out, " %8" PRIu64 " %6" PRIu64, row->calls, row->errors);
		for (size_t i = 0; i < ARRAY_SIZE(columns); i++) {
			print_cell(out, 8, 0, s->samples ? (double)s->span[columns[i]].p50 : NAN);
			print_cell(out, 8, 0, s->samples ? (double)s->span[columns[i]].p99 : NAN);
		}
		print_cell(out, 9, 0,
			   s->spans & BIT(SPAN_ASLEEP) ? (double)s->span[SPAN_ASLEEP].p50 : NAN);
		fprintf(out, "  %s\n", row->name);
	}
}

static void print_fixed(FILE *out, const struct run *run, uint32_t event)
{
	uint32_t assembly = FIXED_SPANS & ~(BIT(SPAN_U2K) | BIT(SPAN_K2U));
	int decimals = clock_is_real(&run->clock) ? 1 : 0;

	fprintf(out, "  %-20s", recording_probe(run, event)->probe->name);
	print_cell(out, 8, decimals, recording_fixed(run, event, BIT(SPAN_U2K)));
	print_cell(out, 14, decimals, recording_fixed(run, event, assembly));
	print_cell(out, 8, decimals, recording_fixed(run, event, BIT(SPAN_K2U)));
	fputc('\n', out);
}

static void print_count(FILE *out, uint64_t count, const char *text)
{
	if (count)
		fprintf(out, "%sWarning:%s %s: %" PRIu64 ".\n", style(out, STYLE_WARNING),
			style(out, STYLE_PLAIN), text, count);
}

void recording_table(FILE *out, const struct run *run)
{
	const struct recording *recording = run->recording;

	print_header(out, run);
	print_rows(out, run);
	fprintf(out, "\nEach crossing also has a fixed part, measured by a probe and not in the program:\n"
		"%-22s %8s %14s %8s\n", "", "u2k", "last assembly", "k2u");
	print_fixed(out, run, XPERF_EVENT_SYSCALL);
	print_fixed(out, run, XPERF_EVENT_FAULT);
	fputc('\n', out);
	if (!isnan(recording_share(run)))
		fprintf(out, "Crossing took %.1f%% of the program's kernel time, %s the instrument's share.\n",
			100 * recording_share(run), clock_is_real(&run->clock) ? "less" : "with");
	fprintf(out, "Lost records: %" PRIu64 ".\n", recording->lost);
	print_count(out, recording->privileged, "execs that gained privilege, and were not followed");
	print_count(out, recording->unsupported, "32-bit programs, which were not followed");
	print_notes(out, run);
}
