// SPDX-License-Identifier: GPL-2.0
/*
 * The timed loop only crosses and stores.  Checks and arithmetic wait until the
 * block is over, so that they leave the caches and predictors to the crossing.
 */
#include <sched.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "collect/block.h"
#include "collect/chores.h"
#include "collect/decode.h"
#include "collect/passes.h"
#include "collect/witness.h"
#include "machine/kernel.h"
#include "os/process.h"
#include "os/syscalls.h"
#include "util.h"

#define PACE_EVERY	16

static struct crossing {
	struct frame frame;
	struct xperf_asleep asleep;
	struct walks walks;
	uint32_t pace;
	uint32_t brackets[BRACKET_COUNT];
	struct xperf_passes *passes;	/* or NULL */
} crossings[BLOCK_SAMPLES];

/* The thread's counts of page faults after the warm-up, and at the end */
static struct rusage usage_before, usage_after;

static void count_faults(struct rusage *usage)
{
	chore_add((struct chore){ .nr = SYS_getrusage, .arg = { RUSAGE_THREAD, (long)usage } });
}

/* The first go reloads what the crossing took from the TLB and the caches. */
static uint32_t take_pace(const struct counter *counter)
{
	counter->pace();
	return counter->pace();
}

/*
 * A busy sibling thread or a change of clock rate moves a stamp's cost by more
 * than some spans are long.  So what is subtracted is timed with each sample,
 * after a first go as for the pace.
 */
static void take_brackets(const struct counter *counter, uint32_t *times)
{
	counter->brackets(times);
	counter->brackets(times);
}

/*
 * Returns how many samples it took: fewer than @count only if told to stop.  The
 * warm-up is in the same loop, since a return would disturb the next crossing.
 */
static unsigned int cross(const struct bench *bench, const struct probe *probe,
			  struct frame *frame, int count)
{
	const struct counter *counter = bench->clock->counter;
	bool paced = clock_is_real(bench->clock) && !probe->bracket;
	bool awake = (bench->flags | probe->flags) & XPERF_PROBE_AWAKE;
	int i;

	for (i = -WARMUP_SAMPLES; i < count && !*bench->stop; i++) {
		struct crossing *c = &crossings[i < 0 ? 0 : i];

		if (probe->faults && i == 0)
			count_faults(&usage_before);
		if (probe->before)
			probe->before(frame);
		chores_run();
		clock_dither(bench->clock);
		counter->stubs[probe->stub].run(frame);
		if (bench->working_set.pages && !probe->bracket)
			c->walks = working_set_walk(&bench->working_set, counter);
		c->pace = paced && i % PACE_EVERY == PACE_EVERY / 2 ? take_pace(counter) : 0;
		if (bench->brackets && !probe->bracket)
			take_brackets(counter, c->brackets);
		c->asleep = (struct xperf_asleep){ 0 };
		if (awake && (frame->receipt & XPERF_RECEIPT_SCHEDULED))
			kernel_asleep(&c->asleep);
		c->passes = NULL;
		if (bench->points && !probe->bracket)
			c->passes = point_log_read(bench->points, c - crossings);
		if (frame->receipt)
			frame->result = frame->record.result;
		if (probe->after)
			probe->after(frame);
		chores_run();
		c->frame = *frame;
	}
	return i < 0 ? 0 : i;
}

static enum drop check(const struct bench *bench, const struct probe *probe,
		       const struct crossing *c,
		       struct expectation *expected, struct block *block)
{
	struct sample *sample = &block->samples[block->kept];
	struct timeline timeline;
	enum drop drop = decode(&c->frame, &c->asleep, expected, sample, &timeline);
	int error = syscall_error(c->frame.result);

	if (drop)
		return drop;
	if ((probe->nr || probe->event == XPERF_EVENT_SYSCALL) && !error != !probe->error) {
		block->error = error;
		return DROP_CALL_FAILED;
	}
	sample->pace = c->pace;
	if (bench->brackets && !probe->bracket)
		memcpy(sample->brackets, c->brackets, sizeof(sample->brackets));
	if (bench->working_set.pages && !probe->bracket) {
		sample->spans |= BIT(SPAN_REFILL);
		sample->value[SPAN_REFILL] = (int64_t)c->walks.cold - c->walks.warm;
		sample->walks = (int64_t)c->walks.cold + c->walks.warm;
	}
	if (c->passes)
		drop = passes_decode(kernel_points(), c->passes, &timeline, sample);
	clock_to_units(bench->clock, sample);
	return drop;
}

void block_take(const struct bench *bench, const struct probe *probe, unsigned int count,
		struct block *block)
{
	const struct stub *stub = &bench->clock->counter->stubs[probe->stub];
	struct expectation expected = {
		.event = bench->stamps ? probe->event : 0,
		.cpu = bench->cpu,
		.flags = bench->flags | probe->flags,
		.trampoline = bench->kernel_flags & XPERF_INFO_SWITCH_BHB,
	};
	enum drop whole_block = DROP_NONE;
	struct sigaction old_action;
	struct frame frame;
	long faults = 0;

	memset(block, 0, offsetof(struct block, samples));
	probe_load(probe, &frame);
	if (probe->begin)
		probe->begin(&frame);
	/* The handler may never return, so it must not block its own signal. */
	if (probe->signal)
		signal_set(probe->signal, (sighandler_t)stub->handler, SA_NODEFER, &old_action);
	if (expected.event) {
		if ((bench->flags & XPERF_PROBE_DETAIL) &&
		    (bench->kernel_flags & XPERF_INFO_SWITCH))
			frame.key = XPERF_DETAIL_KEY;
		kernel_arm(stub, probe->event, expected.flags);
	}

	witness_block();
	count = cross(bench, probe, &frame, count);
	block->taken = count;
	if (probe->faults && count) {
		getrusage(RUSAGE_THREAD, &usage_after);
		faults = usage_after.ru_minflt - usage_before.ru_minflt;
	}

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

		block->spans[i] = drop ? 0 : block->samples[block->kept].spans;
		if (drop)
			block->dropped[drop]++;
		else
			block->kept++;
	}
}

void block_attest(const struct block *block, const struct series *series)
{
	for (int i = -WARMUP_SAMPLES; i < (int)block->taken; i++) {
		if (i >= 0 && block->spans[i] && block->spans[i] == series->spans)
			witness_keep();
		else
			witness_skip();
	}
}
