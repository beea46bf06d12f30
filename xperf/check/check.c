// SPDX-License-Identifier: GPL-2.0
/* The verdicts.  docs/check.md gives the reason for each limit. */
#include <math.h>

#include "check/check.h"
#include "check/trials.h"
#include "util.h"

#define RATE_PERCENT		1
/* Of a delay or a round trip, on a real clock.  Counts must be exact. */
#define TOLERANCE		0.1
/* A bracket whose read trapped would hold a whole crossing. */
#define BRACKET_INSTRUCTIONS	16
/* Stamps that only an armed crossing takes, outside the span "instrument" */
#define ARMED_STAMPS		3
/* The hooks' other work is under 96 instructions, and a turn is 3, or 3 cycles or more. */
#define HOOK_TURNS		32

const char * const verdict_names[] = { "passed", "failed", "skipped" };

struct evidence {
	struct run run;		/* with the trials' results, if there are stamps */
	unsigned int turns;
};

static struct check skipped(const char *why)
{
	return (struct check){ .verdict = VERDICT_SKIPPED, .text = why };
}

static struct check failed(const char *why)
{
	return (struct check){ .verdict = VERDICT_FAILED, .text = why };
}

static struct check judge(double value, double expected, double error, const char *unit,
			  const char *text)
{
	return (struct check){
		.verdict = fabs(value - expected) <= error ? VERDICT_PASSED : VERDICT_FAILED,
		.value = value, .expected = expected, .error = error, .unit = unit, .text = text,
	};
}

static const char *amount(const struct clock *clock, double value)
{
	return format("%.*f", clock_is_real(clock), value);
}

static struct check check_order(const struct evidence *e)
{
	uint64_t kept = 0, tried = 0, disordered = 0;
	struct check check;

	for (unsigned int i = 0; i < e->run.settings.probe_count; i++) {
		const struct probe_result *result = &e->run.results[i];

		if (!result->probe->event)
			continue;
		kept += result->summary.samples;
		for (int drop = 0; drop < DROP_COUNT; drop++)
			tried += result->summary.dropped[drop];
		disordered += result->summary.dropped[DROP_DISORDERED];
	}
	tried += kept;
	check = judge(disordered, 0, 0, "samples",
		      format("%.0f of %.0f samples have stamps out of order", (double)disordered,
			     (double)tried));
	if (kept <= tried / 2) {
		check.verdict = VERDICT_FAILED;
		check.text = format("%s, and only %.0f are usable", check.text, (double)kept);
	}
	return check;
}

static struct check check_rate(const struct evidence *e)
{
	const struct clock *clock = &e->run.clock;
	double stated = e->run.machine.support.info.hz, apart;
	const char *said;

	if (clock->counter->id == XPERF_COUNTER_PMCCNTR)
		return (struct check){ .verdict = VERDICT_SKIPPED, .needless = true,
				       .text = "the cycle counter has no fixed rate" };
	if (!stated)
		return failed("the kernel has not calibrated the counter");

	apart = 100 * ((clock->hz ?: clock_measure_hz(clock->counter)) / stated - 1);
	said = format("the measured rate is %.2f%% from the kernel's (limit %d%%)", fabs(apart),
		      RATE_PERCENT);
	if (clock->hz)
		said = format("%s: %.3f and %.3f MHz", said, clock->hz / 1e6, stated / 1e6);
	return judge(apart, 0, RATE_PERCENT, "%", said);
}

static struct check check_read(const struct evidence *e)
{
	const struct clock *clock = &e->run.clock;
	bool real = clock_is_real(clock);
	double cost = real ? clock_read_ns(clock->counter) : clock->bracket;
	double limit = real ? TRAPPED_READ_NS : BRACKET_INSTRUCTIONS;
	const char *unit = real ? "ns" : unit_names[clock->unit];

	return judge(cost, 0, limit, unit,
		     format("a read of the counter takes %s %s; over %.0f, it traps",
			    amount(clock, cost), unit, limit));
}

/* Returns why the trials cannot be judged, or NULL. */
static const char *lacks_samples(const struct evidence *e, enum trial a, enum trial b)
{
	const struct probe_result *results = e->run.results;

	if (results[a].summary.samples && results[b].summary.samples &&
	    results[TRIAL_LOOP_SHORT].summary.samples && results[TRIAL_LOOP_LONG].summary.samples)
		return NULL;
	return "every sample was dropped";
}

static struct estimate delay_size(const struct evidence *e)
{
	return trial_growth(&e->run, TRIAL_LOOP_SHORT, TRIAL_LOOP_LONG, SPAN_TOTAL);
}

/* The delay must lengthen @target by its own size, and no other span. */
static struct check check_delay(const struct evidence *e, enum trial without, enum trial with,
				enum span target)
{
	const struct clock *clock = &e->run.clock;
	const char *lack = lacks_samples(e, without, with), *unit = unit_names[clock->unit];
	struct estimate size, growth;
	double error = 0, stray = 0;
	enum span strayed = target;
	struct check check;

	if (lack)
		return skipped(lack);
	size = delay_size(e);
	growth = trial_growth(&e->run, without, with, target);
	if (clock_is_real(clock))
		error = TOLERANCE * size.value + hypot(size.margin, growth.margin);
	check = judge(growth.value, size.value, error, unit,
		      format("a delay of %s %s adds %s to %s (error %s)", amount(clock, size.value),
			     unit, amount(clock, growth.value), span_names[target],
			     amount(clock, error)));

	for_each_span(span, e->run.results[with].summary.spans & ~(BIT(target) | BIT(SPAN_TOTAL))) {
		growth = trial_growth(&e->run, without, with, span);
		if (fabs(growth.value) > fmax(fabs(stray), error + growth.margin)) {
			stray = growth.value;
			strayed = span;
		}
	}
	if (strayed != target) {
		check.verdict = VERDICT_FAILED;
		check.text = format("%s, but %s to %s", check.text, amount(clock, stray),
				    span_names[strayed]);
	}
	return check;
}

static struct check check_u2k(const struct evidence *e)
{
	return check_delay(e, TRIAL_UNDELAYED, TRIAL_BEFORE, SPAN_U2K);
}

static struct check check_k2u(const struct evidence *e)
{
	return check_delay(e, TRIAL_UNDELAYED, TRIAL_AFTER, SPAN_K2U);
}

static struct check check_handler(const struct evidence *e)
{
	return check_delay(e, TRIAL_KERNEL_SHORT, TRIAL_KERNEL_LONG, SPAN_HANDLER);
}

static struct check check_round_trip(const struct evidence *e)
{
	const struct clock *clock = &e->run.clock;
	const char *lack = lacks_samples(e, TRIAL_UNARMED, TRIAL_ARMED);
	const char *unit = unit_names[clock->unit];
	double stamp = clock->inner_bracket;
	double unarmed, armed, error;

	if (lack)
		return skipped(lack);
	unarmed = trial_span(&e->run, TRIAL_UNARMED, SPAN_TOTAL).value;
	armed = trial_span(&e->run, TRIAL_ARMED, SPAN_TOTAL).value -
		trial_span(&e->run, TRIAL_ARMED, SPAN_INSTRUMENT).value - ARMED_STAMPS * stamp;
	error = HOOK_TURNS * delay_size(e).value / e->turns;
	if (clock_is_real(clock))
		error += stamp + TOLERANCE * unarmed +
			 trial_growth(&e->run, TRIAL_UNARMED, TRIAL_ARMED, SPAN_TOTAL).margin;
	return judge(armed, unarmed, error, unit,
		     format("getppid takes %s %s less the instrument, and %s unarmed (error %s)",
			    amount(clock, armed), unit, amount(clock, unarmed),
			    amount(clock, error)));
}

static const struct {
	const char *name;
	bool needs_stamps, needs_time;
	struct check (*run)(const struct evidence *e);
} checks[] = {
	{ "order",	true,	false,	check_order },
	{ "rate",	true,	true,	check_rate },
	{ "read",	false,	true,	check_read },
	{ "u2k",	true,	true,	check_u2k },
	{ "handler",	true,	true,	check_handler },
	{ "k2u",	true,	true,	check_k2u },
	{ "round-trip",	true,	true,	check_round_trip },
};

const struct check *check_instrument(const struct run *prepared)
{
	struct check *list = zalloc((ARRAY_SIZE(checks) + 1) * sizeof(*list));
	struct evidence e = { .run = *prepared };
	const char *no_stamps = prepared->no_split;

	if (no_stamps && prepared->split_remedy)
		no_stamps = format("%s; %s", no_stamps, prepared->split_remedy);
	if (prepared->clock.counter && !no_stamps)
		e.turns = trials_run(&e.run);

	for (size_t i = 0; i < ARRAY_SIZE(checks); i++) {
		if (run_stop)
			list[i] = skipped("interrupted");
		else if (!prepared->clock.counter && checks[i].needs_stamps)
			list[i] = skipped(CLOCK_TRAPS_REASON);
		else if (!prepared->clock.counter)
			list[i] = failed(CLOCK_TRAPS_REASON "; " CLOCK_TRAPS_REMEDY);
		else if (checks[i].needs_stamps && no_stamps)
			list[i] = skipped(no_stamps);
		else if (checks[i].needs_time && prepared->clock.unit == UNIT_EMULATED)
			list[i] = skipped("an emulator's time proves nothing; see --clock exact");
		else
			list[i] = checks[i].run(&e);
		list[i].name = checks[i].name;
	}
	return list;
}
