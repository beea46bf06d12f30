/* SPDX-License-Identifier: GPL-2.0 */
/* A counter, and what one of its units means. */
#ifndef XPERF_CLOCK_H
#define XPERF_CLOCK_H

#include "arch/arch.h"
#include "stats/sample.h"

#define CLOCK_TRAPS_REASON	"reading the counter is forbidden to this process (PR_SET_TSC)"
#define CLOCK_TRAPS_REMEDY	"start xperf outside the sandbox or recording debugger that set it"

/* A counter read takes tens of nanoseconds; one that traps, far more. */
#define TRAPPED_READ_NS		300

enum clock_mode { MODE_AUTO, MODE_EXACT, MODE_EMULATED };
enum unit { UNIT_TICKS, UNIT_CYCLES, UNIT_INSTRUCTIONS, UNIT_EMULATED };

struct clock {
	const struct counter *counter;
	enum unit unit;
	double hz;		/* 0 unless the unit is ticks */
	double step;		/* how far the counter moves when it moves */
	double bracket;		/* what a stub reads with no crossing in it */
	double inner_bracket;	/* the same between two of the kernel's fenced stamps */
	double empty_span;	/* the same with a hook's store and load between them */
	uint32_t per_unit;	/* counts in a unit: not 1 only for instructions */
	uint32_t dither;	/* spin turns that cover a few steps, or 0 */
};

extern const char * const unit_names[];

bool clock_traps(void);

/* Counts in a second of CLOCK_MONOTONIC_RAW */
double clock_measure_hz(const struct counter *counter);

/* How long one read of @counter takes, by the fixed-frequency counter */
double clock_read_ns(const struct counter *counter);

/*
 * Measures all but the brackets.  Exits if @mode is exact and the counter is
 * not, or if it is a cycle counter whose reads trap.
 */
void clock_calibrate(struct clock *clock, const struct counter *counter, enum clock_mode mode);

/* Waits a random time, so that the next sample starts anywhere within a step. */
void clock_dither(const struct clock *clock);

const char *clock_describe(const struct clock *clock);

/* Whether figures are latencies at all */
static inline bool clock_is_real(const struct clock *clock)
{
	return clock->unit == UNIT_TICKS || clock->unit == UNIT_CYCLES;
}

static inline void clock_to_units(const struct clock *clock, struct sample *sample)
{
	if (clock->per_unit <= 1)
		return;
	for_each_span(span, sample->spans)
		sample->value[span] /= clock->per_unit;
	for (unsigned int i = 0; i < sample->point_count; i++)
		for (int figure = 0; figure < POINT_FIGURES; figure++)
			sample->points[i].figure[figure] /= (int64_t)clock->per_unit;
}

static inline double clock_ns(const struct clock *clock, double ticks)
{
	return ticks * 1e9 / clock->hz;
}

#endif
