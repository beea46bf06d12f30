// SPDX-License-Identifier: GPL-2.0
/*
 * Whether each stamp waits for what precedes it, and holds back what follows.
 *
 * A long delay cannot show that: only its last few instructions could escape a
 * stamp.  A load that misses the caches is one instruction, and escapes whole.
 */
#include "check/verdict.h"

/* No two misses take the same time, so the limit lies well between none and all. */
#define ESCAPED_SHARE	0.25
/* A shorter miss could hide behind the code around it. */
#define LEAST_MISS_READS 1.5

/* The miss starts in @span, and must not lengthen the spans after it. */
static struct check check_miss(const struct run *run, enum trial hit, enum trial miss,
			       enum span span, const char *where)
{
	const struct clock *clock = &run->clock;
	const char *unit = unit_names[clock->unit];
	double size, escaped = 0, limit;

	if (!has_samples(run, hit, miss) || !has_samples(run, TRIAL_LOAD_HIT, TRIAL_LOAD_MISS))
		return skipped(ALL_DROPPED);
	size = trial_growth(run, TRIAL_LOAD_HIT, TRIAL_LOAD_MISS, SPAN_TOTAL).value;
	if (size < LEAST_MISS_READS * clock->bracket)
		return skipped(format("a cache miss takes only %s %s, too little to test with",
				      amount(clock, size), unit));

	for_each_span(later, run->results[miss].summary.spans)
		if (later > (int)span && later < SPAN_TOTAL)
			escaped += trial_growth(run, hit, miss, later).value;
	limit = ESCAPED_SHARE * size;
	return judge(fmax(escaped, 0), 0, limit, unit,
		     format("of a cache miss of %s %s %s, %s land after %s (limit %s)",
			    amount(clock, size), unit, where, amount(clock, fmax(escaped, 0)),
			    span_names[span], amount(clock, limit)));
}

struct check check_waits(const struct run *run)
{
	return check_miss(run, TRIAL_CALL_HIT, TRIAL_CALL_MISS, SPAN_U2K, "before the crossing");
}

struct check check_inner(const struct run *run)
{
	return check_miss(run, TRIAL_KERNEL_SHORT, TRIAL_KERNEL_MISS, SPAN_HANDLER,
			  "in the handler");
}

/* The mean, over the repeats of a trial, of entry's net and of two of its brackets */
struct entry_means {
	double net, stamp, fence;
};

static struct entry_means entry_means(const struct run *run, enum trial first)
{
	struct entry_means mean = { 0 };

	for (int i = 0; i < NULL_REPEATS; i++) {
		const struct net *net = &run->results[first + i].net;
		const double *brackets = net->brackets;

		mean.net += net->span[SPAN_ENTRY].value / NULL_REPEATS;
		mean.stamp += brackets[BRACKET_ENTRY] / NULL_REPEATS;
		mean.fence += (brackets[BRACKET_ENTRY] - brackets[BRACKET_FIRST]) / NULL_REPEATS;
	}
	return mean;
}

/*
 * The key makes x86's entry code take one more stamp straight after the first.
 * That should cost one stamp.  If the first has no fence, it also uncovers the
 * code that had been running beside it.
 */
struct check check_first(const struct run *run)
{
	struct entry_means plain = entry_means(run, TRIAL_NULL);
	struct entry_means keyed = entry_means(run, TRIAL_KEYED);
	const struct clock *clock = &run->clock;
	const char *unit = unit_names[clock->unit];
	double cost = keyed.net - plain.net, uncovered = fmax(cost - keyed.stamp, 0);

	if (run->machine.support.info.flags & XPERF_INFO_SWITCH)
		return needless("the page-table switch follows the first stamp, and waits for it");
	if (isnan(cost))
		return skipped(ALL_DROPPED);
	if (clock->counter->id != XPERF_COUNTER_TSC || cost < keyed.stamp / 2)
		return needless("this way in has no second stamp to test the first with");
	return judge(uncovered, 0, keyed.fence, unit,
		     format("a stamp just after the first uncovers %s %s of entry (limit %s)",
			    amount(clock, uncovered), unit, amount(clock, keyed.fence)));
}

/* The null syscall and the null fault have the shortest spans that there are. */
struct check check_net(const struct run *run)
{
	static const enum trial shortest[] = { TRIAL_NULL, TRIAL_FAULT };
	const struct clock *clock = &run->clock;
	const char *unit = unit_names[clock->unit];
	const struct net *worst = NULL;
	double lowest = INFINITY, limit;
	enum span where = SPAN_TOTAL;

	for (size_t i = 0; i < ARRAY_SIZE(shortest); i++) {
		const struct net *net = &run->results[shortest[i]].net;

		for_each_span(span, ~BIT(SPAN_INSTRUMENT)) {
			if (net->span[span].value < lowest) {
				lowest = net->span[span].value;
				where = span;
				worst = net;
			}
		}
	}
	if (!worst)
		return skipped(ALL_DROPPED);

	limit = net_slack(worst, where);
	return judge(fmin(lowest, 0), 0, limit, unit,
		     format("the shortest net span, %s, is %s %s (limit -%s)", span_names[where],
			    amount(clock, lowest), unit, amount(clock, limit)));
}
