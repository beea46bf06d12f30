// SPDX-License-Identifier: GPL-2.0
/*
 * The timed loop only crosses and stores.  Checks and arithmetic wait until the
 * block is over, so that they leave the caches and predictors to the crossing.
 */
#include <sched.h>
#include <string.h>
#include <sys/resource.h>

#include "collect/block.h"
#include "collect/decode.h"
#include "machine/kernel.h"
#include "util.h"

#define MAX_ERRNO	4095
#define PACE_EVERY	16

static struct crossing {
	struct frame frame;
	struct walks walks;
	uint32_t pace;
} crossings[BLOCK_SAMPLES];

static long minor_faults(void)
{
	struct rusage usage = { 0 };

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_minflt;
}

/* The first go reloads what the crossing took from the TLB and the caches. */
static uint32_t take_pace(const struct counter *counter)
{
	counter->pace();
	return counter->pace();
}

/* Returns how many it made: fewer than @count only if told to stop. */
static unsigned int cross(const struct bench *bench, const struct probe *probe,
			  struct frame *frame, unsigned int count)
{
	const struct counter *counter = bench->clock->counter;
	bool paced = clock_is_real(bench->clock) && !probe->bracket;
	unsigned int i;

	for (i = 0; i < count && !*bench->stop; i++) {
		if (probe->before)
			probe->before(frame);
		clock_dither(bench->clock);
		counter->stubs[probe->stub].run(frame);
		if (bench->working_set.pages && !probe->bracket)
			crossings[i].walks = working_set_walk(&bench->working_set, counter);
		crossings[i].pace = paced && i % PACE_EVERY == PACE_EVERY / 2 ?
				    take_pace(counter) : 0;
		if (frame->receipt)
			frame->result = frame->record.result;
		if (probe->after)
			probe->after(frame);
		crossings[i].frame = *frame;
	}
	return i;
}

static enum drop check(const struct bench *bench, const struct probe *probe,
		       const struct crossing *c,
		       struct expectation *expected, struct block *block)
{
	struct sample *sample = &block->samples[block->kept];
	enum drop drop = decode(&c->frame, expected, sample);
	long result = c->frame.result;
	int error = result < 0 && result >= -MAX_ERRNO ? -result : 0;

	if (drop)
		return drop;
	if (probe->nr && !!error != probe->fails) {
		block->error = error;
		return DROP_CALL_FAILED;
	}
	sample->pace = c->pace;
	if (bench->working_set.pages && !probe->bracket) {
		sample->spans |= BIT(SPAN_REFILL);
		sample->value[SPAN_REFILL] = (int64_t)c->walks.cold - c->walks.warm;
		sample->walks = (int64_t)c->walks.cold + c->walks.warm;
	}
	if (bench->clock->per_unit > 1)
		for_each_span(span, sample->spans)
			sample->value[span] /= bench->clock->per_unit;
	return DROP_NONE;
}

/* The handler never returns, so it must not block its own signal. */
static void handle_at(int signal, const void *resume, struct sigaction *old)
{
	struct sigaction action = { .sa_handler = (void (*)(int))resume, .sa_flags = SA_NODEFER };
	sigset_t set;

	sigaction(signal, &action, old);
	sigemptyset(&set);
	sigaddset(&set, signal);
	sigprocmask(SIG_UNBLOCK, &set, NULL);
}

void block_take(const struct bench *bench, const struct probe *probe, unsigned int count,
		struct block *block)
{
	const struct stub *stub = &bench->clock->counter->stubs[probe->stub];
	struct frame frame = { .nr = probe->nr, .second_nr = probe->second_nr };
	struct expectation expected = {
		.event = bench->stamps ? probe->event : 0,
		.cpu = bench->cpu,
		.detail = bench->detail,
		.trampoline = bench->kernel_flags & XPERF_INFO_SWITCH_BHB,
	};
	enum drop whole_block = DROP_NONE;
	struct sigaction old_action;
	long faults = 0;

	memset(block, 0, offsetof(struct block, samples));
	if (probe->begin)
		probe->begin(&frame);
	if (probe->signal)
		handle_at(probe->signal, stub->resume, &old_action);
	if (expected.event) {
		if (bench->detail && (bench->kernel_flags & XPERF_INFO_SWITCH))
			frame.key = XPERF_DETAIL_KEY;
		kernel_arm(stub, probe->event, (probe->skip ? XPERF_PROBE_SKIP : 0) |
					       (bench->detail ? XPERF_PROBE_DETAIL : 0));
	}

	cross(bench, probe, &frame, WARMUP_SAMPLES);
	if (probe->faults)
		faults = minor_faults();
	count = cross(bench, probe, &frame, count);
	if (probe->faults)
		faults = minor_faults() - faults;

	if (expected.event)
		kernel_disarm();
	if (probe->signal)
		sigaction(probe->signal, &old_action, NULL);
	if (probe->end)
		probe->end();

	if (sched_getcpu() != bench->cpu)
		whole_block = DROP_MIGRATED;
	else if (probe->faults && faults != count)
		whole_block = DROP_FAULT_COUNT;
	else
		block->faults = faults;

	for (unsigned int i = 0; i < count; i++) {
		enum drop drop = whole_block ?:
				 check(bench, probe, &crossings[i], &expected, block);

		if (drop)
			block->dropped[drop]++;
		else
			block->kept++;
	}
}
