// SPDX-License-Identifier: GPL-2.0
/*
 * Upper bounds for the two directions, on a kernel without stamps.
 *
 * clock_gettime() by the raw syscall reads the counter inside the kernel, and
 * the vDSO reads the same clock outside.  From the read before to the one
 * inside lie u2k, entry and some of the clock's own work; likewise on the way out.
 */
#include <math.h>
#include <sched.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>

#include "collect/block.h"
#include "os/sysfs.h"
#include "util.h"

bool bounds_possible(const struct clock *clock, const char *clocksource)
{
	return clock->unit == UNIT_TICKS &&
	       (text_is(clocksource, "tsc") || text_is(clocksource, "kvm-clock") ||
		text_is(clocksource, "arch_sys_counter"));
}

static int64_t ticks_between(const struct clock *clock, const struct timespec *from,
			     const struct timespec *to)
{
	return llround((to->tv_sec - from->tv_sec + (to->tv_nsec - from->tv_nsec) / NSEC_PER_SEC) *
		       clock->hz);
}

void bounds_take(const struct bench *bench, unsigned int count, struct block *block)
{
	struct timespec times[WARMUP_SAMPLES + BLOCK_SAMPLES][3] = { 0 };
	bool migrated;

	memset(block, 0, offsetof(struct block, samples));
	for (unsigned int i = 0; i < WARMUP_SAMPLES + count; i++) {
		const long arg[SYSCALL_ARGS] = { CLOCK_MONOTONIC_RAW, (long)&times[i][1] };

		clock_dither(bench->clock);
		clock_gettime(CLOCK_MONOTONIC_RAW, &times[i][0]);
		arch_syscall(SYS_clock_gettime, arg);
		clock_gettime(CLOCK_MONOTONIC_RAW, &times[i][2]);
	}
	migrated = sched_getcpu() != bench->cpu;

	for (unsigned int i = WARMUP_SAMPLES; i < WARMUP_SAMPLES + count; i++) {
		int64_t in = ticks_between(bench->clock, &times[i][0], &times[i][1]);
		int64_t out = ticks_between(bench->clock, &times[i][1], &times[i][2]);

		if (migrated)
			block->dropped[DROP_MIGRATED]++;
		else if (in < 0 || out < 0 || in + out > INT32_MAX)
			block->dropped[DROP_DISORDERED]++;
		else
			block->samples[block->kept++] = (struct sample){
				.spans = BIT(SPAN_BOUND_IN) | BIT(SPAN_BOUND_OUT),
				.value = { [SPAN_BOUND_IN] = in, [SPAN_BOUND_OUT] = out,
					   [SPAN_TOTAL] = in + out },
			};
	}
}

void bounds_prune(struct summary *bounds, double round_trip)
{
	for_each_span(span, BIT(SPAN_BOUND_IN) | BIT(SPAN_BOUND_OUT))
		if (!(bounds->span[span].estimate.value < round_trip))
			bounds->spans &= ~BIT(span);
	if (!bounds->spans)
		bounds->samples = 0;
}
