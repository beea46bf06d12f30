// SPDX-License-Identifier: GPL-2.0
/* The list of checks, and those of the clock and the stamps' places.  See docs/check.md. */
#include "check/verdict.h"

#define RATE_PERCENT		1
/* Of a delay or a round trip, on a real clock.  Counts must be exact. */
#define TOLERANCE		0.1
/* A bracket whose read trapped would hold a whole crossing. */
#define BRACKET_INSTRUCTIONS	16
/* Stamps that only an armed crossing takes, outside the span "instrument" */
#define ARMED_STAMPS		3
/* The hooks' other work takes no more than this. */
#define HOOK_INSTRUCTIONS	96
/* Entry and exit hold more of a hook than the store and load that a bracket has. */
#define HOOKED_SPANS		2

const char * const verdict_names[] = { "passed", "failed", "skipped" };

static struct check check_order(const struct run *run)
{
	uint64_t kept = 0, tried = 0, disordered = 0;
	struct check check;

	for (unsigned int i = 0; i < run->settings.probe_count; i++) {
		const struct probe_result *result = &run->results[i];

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

static struct check check_rate(const struct run *run)
{
	const struct clock *clock = &run->clock;
	double stated = run->machine.support.info.hz, apart;
	const char *said;

	if (clock->counter->id == XPERF_COUNTER_PMCCNTR)
		return needless("the cycle counter has no fixed rate");
	if (!stated)
		return failed("the kernel has not calibrated the counter");

	apart = 100 * ((clock->hz ?: clock_measure_hz(clock->counter)) / stated - 1);
	said = format("the measured rate is %.2f%% from the kernel's (limit %d%%)", fabs(apart),
		      RATE_PERCENT);
	if (clock->hz)
		said = format("%s: %.3f and %.3f MHz", said, clock->hz / 1e6, stated / 1e6);
	return judge(apart, 0, RATE_PERCENT, "%", said);
}

static struct check check_read(const struct run *run)
{
	const struct clock *clock = &run->clock;
	bool real = clock_is_real(clock);
	double cost = real ? clock_read_ns(clock->counter) : clock->bracket;
	double limit = real ? TRAPPED_READ_NS : BRACKET_INSTRUCTIONS;
	const char *unit = real ? "ns" : unit_names[clock->unit];

	return judge(cost, 0, limit, unit,
		     format("a read of the counter takes %s %s; over %.0f, it traps",
			    amount(clock, cost), unit, limit));
}

/* Returns why the trials cannot be judged, or NULL. */
static const char *lacks_samples(const struct run *run, enum trial a, enum trial b)
{
	if (has_samples(run, a, b) && has_samples(run, TRIAL_LOOP_SHORT, TRIAL_LOOP_LONG))
		return NULL;
	return ALL_DROPPED;
}

static struct estimate delay_size(const struct run *run)
{
	return trial_growth(run, TRIAL_LOOP_SHORT, TRIAL_LOOP_LONG, SPAN_TOTAL);
}

/* The delay must lengthen @target by its own size, and no other span. */
static struct check check_delay(const struct run *run, enum trial without, enum trial with,
				enum span target)
{
	const struct clock *clock = &run->clock;
	const char *lack = lacks_samples(run, without, with), *unit = unit_names[clock->unit];
	struct estimate size, growth;
	double error = 0, stray = 0;
	enum span strayed = target;
	struct check check;

	if (lack)
		return skipped(lack);
	size = delay_size(run);
	growth = trial_growth(run, without, with, target);
	if (clock_is_real(clock))
		error = TOLERANCE * size.value + hypot(size.margin, growth.margin);
	check = judge(growth.value, size.value, error, unit,
		      format("a delay of %s %s adds %s to %s (error %s)", amount(clock, size.value),
			     unit, amount(clock, growth.value), span_names[target],
			     amount(clock, error)));

	for_each_span(span, run->results[with].summary.spans & ~(BIT(target) | BIT(SPAN_TOTAL))) {
		growth = trial_growth(run, without, with, span);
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

static struct check check_u2k(const struct run *run)
{
	return check_delay(run, TRIAL_UNDELAYED, TRIAL_BEFORE, SPAN_U2K);
}

static struct check check_k2u(const struct run *run)
{
	return check_delay(run, TRIAL_UNDELAYED, TRIAL_AFTER, SPAN_K2U);
}

static struct check check_handler(const struct run *run)
{
	return check_delay(run, TRIAL_KERNEL_SHORT, TRIAL_KERNEL_LONG, SPAN_HANDLER);
}

static struct check check_round_trip(const struct run *run)
{
	const struct clock *clock = &run->clock;
	const struct net *net = &run->results[TRIAL_ARMED].net;
	const char *lack = lacks_samples(run, TRIAL_UNARMED, TRIAL_ARMED);
	const char *unit = unit_names[clock->unit];
	double unarmed, armed, error;

	if (lack)
		return skipped(lack);
	if (clock_is_real(clock)) {
		armed = net->span[SPAN_TOTAL].value;
		unarmed = run->results[TRIAL_UNARMED].net.span[SPAN_TOTAL].value;
		error = HOOKED_SPANS * net_slack(net, SPAN_TOTAL) + TOLERANCE * unarmed;
	} else {
		armed = trial_span(run, TRIAL_ARMED, SPAN_TOTAL).value -
			trial_span(run, TRIAL_ARMED, SPAN_INSTRUMENT).value -
			ARMED_STAMPS * clock->inner_bracket;
		unarmed = trial_span(run, TRIAL_UNARMED, SPAN_TOTAL).value;
		error = HOOK_INSTRUCTIONS;
	}
	return judge(armed, unarmed, error, unit,
		     format("getppid takes %s %s less the instrument, and %s unarmed (error %s)",
			    amount(clock, armed), unit, amount(clock, unarmed),
			    amount(clock, error)));
}

/* What a check needs: stamps, a clock that is no emulator's, and a CPU that is no emulator */
#define STAMPS	BIT(0)
#define TIME	BIT(1)
#define SILICON	BIT(2)

static const struct {
	const char *name;
	unsigned int needs;
	struct check (*run)(const struct run *run);
} checks[] = {
	{ "order",	STAMPS,				check_order },
	{ "rate",	STAMPS | TIME,			check_rate },
	{ "read",	TIME,				check_read },
	{ "u2k",	STAMPS | TIME,			check_u2k },
	{ "handler",	STAMPS | TIME,			check_handler },
	{ "k2u",	STAMPS | TIME,			check_k2u },
	{ "round-trip",	STAMPS | TIME,			check_round_trip },
	{ "waits",	STAMPS | TIME | SILICON,	check_waits },
	{ "first",	STAMPS | TIME | SILICON,	check_first },
	{ "inner",	STAMPS | TIME | SILICON,	check_inner },
	{ "net",	STAMPS | TIME | SILICON,	check_net },
};

const struct check *check_instrument(const struct run *prepared)
{
	struct check *list = zalloc((ARRAY_SIZE(checks) + 1) * sizeof(*list));
	struct run trials = *prepared;
	const char *no_stamps = prepared->no_split;

	if (no_stamps && prepared->split_remedy)
		no_stamps = format("%s; %s", no_stamps, prepared->split_remedy);
	if (prepared->clock.counter && !no_stamps)
		trials_run(&trials);

	for (size_t i = 0; i < ARRAY_SIZE(checks); i++) {
		if (run_stop)
			list[i] = skipped("interrupted");
		else if (!prepared->clock.counter && (checks[i].needs & STAMPS))
			list[i] = skipped(CLOCK_TRAPS_REASON);
		else if (!prepared->clock.counter)
			list[i] = failed(CLOCK_TRAPS_REASON "; " CLOCK_TRAPS_REMEDY);
		else if ((checks[i].needs & STAMPS) && no_stamps)
			list[i] = skipped(no_stamps);
		else if ((checks[i].needs & TIME) && prepared->clock.unit == UNIT_EMULATED)
			list[i] = skipped("an emulator's time proves nothing; see --clock exact");
		else if ((checks[i].needs & SILICON) && !clock_is_real(&prepared->clock))
			list[i] = needless("an emulator runs one instruction at a time");
		else
			list[i] = checks[i].run(&trials);
		list[i].name = checks[i].name;
	}
	return list;
}
