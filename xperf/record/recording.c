// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>

#include "record/recording.h"

void recording_require(const struct run *run)
{
	const struct xperf_info *info = &run->machine.support.info;

	run_require_split(run, "record");
	if (!info->tracepoint)
		die(EXIT_UNSUPPORTED, "record needs a kernel with tracepoints (CONFIG_EVENT_TRACING); "
		    "'xperf-lab record' builds one");
	if (!(info->flags & XPERF_INFO_RECORDER))
		die(EXIT_UNSUPPORTED, "this kernel's xperf patches have no recorder; "
		    "rebuild it with the patches that came with this xperf");
	if (info->counter == XPERF_COUNTER_PMCCNTR)
		die(EXIT_UNSUPPORTED, "the cycle counter does not follow a program; boot with xperf=on");
}

static const struct baseline *baseline_of(const struct recording *recording, const struct row *row)
{
	return row->event == XPERF_EVENT_FAULT ? &recording->baselines.fault :
						 &recording->baselines.syscall;
}

/* No probe makes a 32-bit call. */
static double correction(const struct recording *recording, const struct row *row, enum span span)
{
	if (row->compat || span == SPAN_ASLEEP)
		return NAN;
	return baseline_of(recording, row)->correction[span];
}

double recording_net_correction(const struct recording *recording, const struct row *row,
				enum span span)
{
	return recording->baselines.net ? correction(recording, row, span) : NAN;
}

double recording_mean(const struct recording *recording, const struct row *row, enum span span)
{
	double mean = row->summary.span[span].mean;

	if (!(row->summary.spans & BIT(span)))
		return NAN;
	if (isnan(correction(recording, row, SPAN_TOTAL)) || span == SPAN_ASLEEP)
		return mean;
	return mean + correction(recording, row, span);
}

double recording_cost(const struct recording *recording, const struct row *row)
{
	return row->summary.samples ? row->calls * recording_mean(recording, row, SPAN_TOTAL) : 0;
}

static int by_cost(const void *left, const void *right, void *recording)
{
	const struct row *a = left, *b = right;
	double more = recording_cost(recording, b) - recording_cost(recording, a);

	if (more)
		return more > 0 ? 1 : -1;
	return strcmp(a->name, b->name);
}

/* @between is the time between crossings, which holds the ends of each. */
static struct totals add_up(const struct recording *recording, double between)
{
	const struct rows *rows = &recording->rows;
	struct totals totals = { .net = recording->baselines.net };
	double gaps = recording->lost * recording->baselines.syscall.gap;

	for (const struct row *row = rows->list; row < rows->list + rows->count; row++) {
		double handlers;

		if (!isnan(baseline_of(recording, row)->gap))
			gaps += row->calls * baseline_of(recording, row)->gap;
		if (!row->summary.samples)
			continue;
		if (isnan(correction(recording, row, SPAN_TOTAL)))
			totals.net = false;
		handlers = row->calls * recording_mean(recording, row, SPAN_HANDLER);
		totals.kernel += handlers;
		totals.crossing += recording_cost(recording, row) - handlers;
	}
	/* A program that does nothing but cross comes out on either side of 0. */
	totals.user = between < gaps ? 0 : between - gaps;
	return totals;
}

void recording_update(struct recording *recording, const struct clock *clock,
		      const struct xperf_finish *end)
{
	struct rows *rows = &recording->rows;

	free(rows->list);
	*rows = rows_summarize();
	qsort_r(rows->list, rows->count, sizeof(*rows->list), by_cost, recording);
	if (end) {
		recording->lost = end->lost;
		recording->declined = end->declined;
	}
	recording->totals = add_up(recording, end ? (double)end->user / clock->per_unit : NAN);
}

const char *recording_cut_short(const struct recording *recording)
{
	if (recording->signal)
		return format("the program was ended by a signal (%s)",
			      strsignal(recording->signal));
	if (recording->rows.privileged)
		return "an exec gained privilege, and was not followed";
	if (recording->rows.unsupported)
		return "this kernel cannot follow 32-bit code, so the recording ends where that began";
	if (recording->declined)
		return "a thread had a probe or another recorder, and was not followed";
	if (recording->lost)
		return "records were lost, as xperf did not get to read them in time";
	return NULL;
}
