// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <stdlib.h>
#include <sys/syscall.h>

#include "machine/points.h"
#include "record/baseline.h"
#include "record/recorder.h"
#include "record/rows.h"

/* The calls of a burst come in groups, each of which starts anywhere within the counter's step. */
#define GROUP_CALLS	120
#define REAL_GROUPS	128
#define RING_RECORDS	16384
/* An interrupt or a hypervisor can spoil a burst's gap, of which the kernel gives only the sum. */
#define REAL_BURSTS	3
#define REAL_FAULT_BLOCKS 16

/* What a recorder sees of one kind of crossing */
struct seen {
	double span[SPAN_COUNT];
	double gap;
};

void baseline_settings(struct settings *settings)
{
	settings->probes[0] = probe_find("syscall");
	settings->probes[1] = probe_find("fault");
	settings->probe_count = 2;
	settings->net = true;
	settings->split = SPLIT_DEMANDED;
}

static void make_calls(const struct clock *clock)
{
	for (int i = 0; i < (clock_is_real(clock) ? REAL_GROUPS : 2); i++) {
		clock_dither(clock);
		arch_call_loop(SYS_getppid, GROUP_CALLS);
	}
}

static void make_faults(const struct clock *clock)
{
	const struct probe *probe = probe_find("fault");
	struct frame frame;

	for (int i = 0; i < (clock_is_real(clock) ? REAL_FAULT_BLOCKS : 1); i++) {
		probe_load(probe, &frame);
		probe->begin(&frame);
		for (int j = 0; j < BLOCK_SAMPLES; j++) {
			probe->before(&frame);
			clock_dither(clock);
			clock->counter->stubs[probe->stub].run(&frame);
		}
	}
}

/* Records xperf itself, and returns the row with the most calls. */
static struct seen record_burst(const struct clock *clock, void (*make)(const struct clock *clock))
{
	const struct row *most;
	struct recorder recorder;
	struct seen seen = { 0 };
	struct rows rows;
	uint64_t calls;

	rows_start(clock);
	recorder_open(&recorder, RING_RECORDS, rows_take);
	if (kernel_follow(recorder.fd, 0, 0) < 0)
		die(EXIT_UNSUPPORTED, "%s", recorder_refusal(errno));
	make(clock);
	recorder_finish(&recorder);

	rows = rows_summarize();
	most = rows.list;
	calls = recorder.end.lost;
	for (const struct row *row = rows.list; row < rows.list + rows.count; row++) {
		calls += row->calls;
		if (row->calls > most->calls)
			most = row;
	}
	if (!most->summary.samples)
		die(EXIT_FAILED, "the kernel recorded none of xperf's own crossings");
	for_each_span(span, STAMPED_SPANS)
		seen.span[span] = most->summary.span[span].estimate.value;
	seen.gap = (double)recorder.end.user / clock->per_unit / calls;
	free(rows.list);
	return seen;
}

static int by_gap(const void *left, const void *right)
{
	const struct seen *a = left, *b = right;

	return (a->gap > b->gap) - (a->gap < b->gap);
}

static struct seen record_calls(const struct clock *clock)
{
	int count = clock_is_real(clock) ? REAL_BURSTS : 1;
	struct seen bursts[REAL_BURSTS] = { 0 };

	for (int i = 0; i < count; i++)
		bursts[i] = record_burst(clock, make_calls);
	qsort(bursts, count, sizeof(*bursts), by_gap);
	return bursts[count / 2];
}

static double probed(const struct probe_result *probe, enum span span, bool net)
{
	if (!probe->summary.samples)
		return NAN;
	return net ? probe->net.span[span].value : probe->summary.span[span].estimate.value;
}

static double unstamped(const struct baseline *baseline)
{
	return baseline->u2k + baseline->last_assembly + baseline->k2u;
}

/* @handler is the correction of a handler, which holds the instrument's share of any span. */
static struct baseline compare(const struct probe_result *probe, const struct seen *seen, bool net,
			       double handler)
{
	struct baseline baseline = {
		.correction = {
			[SPAN_ENTRY] = probed(probe, SPAN_ENTRY, net) - seen->span[SPAN_ENTRY],
			[SPAN_HANDLER] = handler,
			[SPAN_EXIT] = probed(probe, SPAN_EXIT, net) - seen->span[SPAN_EXIT],
		},
		.u2k = probed(probe, SPAN_U2K, net),
		.k2u = probed(probe, SPAN_K2U, net),
	};

	baseline.last_assembly = baseline.correction[SPAN_EXIT] - handler;
	baseline.correction[SPAN_TOTAL] = baseline.u2k + baseline.k2u;
	for_each_span(span, STAMPED_SPANS)
		baseline.correction[SPAN_TOTAL] += baseline.correction[span];
	return baseline;
}

void baseline_measure(const struct run *run, struct baselines *baselines)
{
	const struct probe_result *call_probe = &run->results[0], *fault_probe = &run->results[1];
	struct seen calls = record_calls(&run->clock), faults = { 0 };
	bool net = clock_is_real(&run->clock) && !kernel_point_count();
	/* A fault's handler varies by more than this correction is long, so a syscall's serves. */
	double handler = probed(call_probe, SPAN_HANDLER, net) - calls.span[SPAN_HANDLER];

	if (fault_probe->summary.samples)
		faults = record_burst(&run->clock, make_faults);
	baselines->net = net;
	baselines->syscall = compare(call_probe, &calls, net, handler);
	baselines->fault = compare(fault_probe, &faults, net, handler);
	baselines->syscall.gap = calls.gap;
	/* Faults cannot be made without user code between them. */
	baselines->fault.gap = calls.gap - unstamped(&baselines->syscall) +
			       unstamped(&baselines->fault);
}
