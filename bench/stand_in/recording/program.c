// SPDX-License-Identifier: GPL-2.0
/*
 * The program that xperf records in the stand-in, which has no other process:
 *
 *	xperf record -- true VARIANT TWIN TURNS
 *
 * It calls getppid through VARIANT, and multiplies TURNS times after each call.
 * Before and after that it times the same through TWIN, which has no stamps, and
 * prints the ticks of one round.  That is the truth.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>

#include "collect/own_call.h"
#include "record/program.h"
#include "record/rows.h"

#define GROUPS		128
#define GROUP_ROUNDS	128

static const struct clock *the_clock;

/* A busy sibling thread slows a chain of multiplications far less than an empty loop. */
static void multiply(long turns)
{
	unsigned long chain = 1;

	while (turns--) {
		asm volatile("" : "+r" (chain));
		chain *= chain;
	}
	asm volatile("" : : "r" (chain));
}

static void run_group(long turns)
{
	if (!turns) {
		arch_call_loop(SYS_getppid, GROUP_ROUNDS);
		return;
	}
	for (int i = 0; i < GROUP_ROUNDS; i++) {
		arch_call_loop(SYS_getppid, 1);
		multiply(turns);
	}
}

/* Returns the median time of a group, which no preemption moves. */
static double run_through(const char *variant, long turns)
{
	const char *name = format(OWN_CALL_PREFIX "%s", variant);
	const struct probe *probe = own_call_parse(&name);
	struct series *times = zalloc(sizeof(*times));
	struct sample samples[GROUPS] = { 0 };
	struct summary summary;
	struct frame frame;

	probe_load(probe, &frame);
	probe->begin(&frame);
	for (int i = 0; i < GROUPS; i++) {
		uint64_t start;

		clock_dither(the_clock);
		start = arch_timer.read();
		run_group(turns);
		samples[i].value[SPAN_TOTAL] = arch_timer.read() - start;
		samples[i].spans = BIT(SPAN_TOTAL);
	}
	probe->end();
	for (int i = 0; i < GROUPS; i++)
		series_count(times, &samples[i]);
	series_summarize(times, true, &summary);
	return summary.span[SPAN_TOTAL].p50;
}

void __real_rows_start(const struct clock *clock);
void __wrap_rows_start(const struct clock *clock);
void __wrap_rows_start(const struct clock *clock)
{
	the_clock = clock;
	__real_rows_start(clock);
}

void __wrap_program_start(const struct program *program, const struct recorder *recorder);
void __wrap_program_start(const struct program *program, const struct recorder *recorder)
{
	const char *variant = program->argv[1], *twin = program->argv[2];
	long turns = atol(program->argv[3]);
	double before = run_through(twin, turns), after;

	kernel_follow(recorder->fd, 0, 0);
	run_through(variant, turns);
	after = run_through(twin, turns);
	printf("%f\n", (before + after) / 2 / GROUP_ROUNDS);
}

bool __wrap_program_wait(const struct program *program, const struct recorder *recorder,
			 int *status);
bool __wrap_program_wait(const struct program *program, const struct recorder *recorder,
			 int *status)
{
	(void)program;
	(void)recorder;
	*status = 0;
	return true;
}
