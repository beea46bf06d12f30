// SPDX-License-Identifier: GPL-2.0
#include <math.h>

#include "collect/net.h"
#include "util.h"

#define ENTRY_PARTS	(BIT(SPAN_ENTRY_PAGETABLE) | BIT(SPAN_ENTRY_TRAMPOLINE) | \
			 BIT(SPAN_ENTRY_ASM) | BIT(SPAN_ENTRY_C))
#define EXIT_PARTS	(BIT(SPAN_EXIT_C) | BIT(SPAN_EXIT_ASM) | BIT(SPAN_EXIT_PAGETABLE))

/* Which spans a probe has, and what else decides how many stamps lie in each */
struct shape {
	uint32_t spans;
	bool x86_exception;
};

/* Returns the finest spans that make up @span, without the instrument's own. */
static uint32_t parts_of(const struct shape *shape, enum span span)
{
	switch (span) {
	case SPAN_ENTRY:
		return (shape->spans & ENTRY_PARTS) ?: BIT(span);
	case SPAN_EXIT:
		return (shape->spans & EXIT_PARTS) ?: BIT(span);
	case SPAN_INSTRUMENT:
		return 0;
	case SPAN_TOTAL:
		return BIT(SPAN_U2K) | parts_of(shape, SPAN_ENTRY) | BIT(SPAN_HANDLER) |
		       parts_of(shape, SPAN_EXIT) | BIT(SPAN_K2U);
	default:
		return BIT(span);
	}
}

/* Where assembly lies on both sides of the page-table switch, its span is two stretches. */
static int stretches(const struct shape *shape, enum span part)
{
	if (part == SPAN_ENTRY_ASM && shape->x86_exception &&
	    (shape->spans & BIT(SPAN_ENTRY_PAGETABLE)))
		return 2;
	if (part == SPAN_EXIT_ASM && (shape->spans & BIT(SPAN_EXIT_PAGETABLE)))
		return 2;
	return 1;
}

static enum span opening_part(const struct shape *shape)
{
	if (shape->spans & BIT(SPAN_ENTRY_TRAMPOLINE))
		return SPAN_ENTRY_TRAMPOLINE;
	if ((shape->spans & BIT(SPAN_ENTRY_PAGETABLE)) && !shape->x86_exception)
		return SPAN_ENTRY_PAGETABLE;
	return SPAN_ENTRY_ASM;
}

/* Each stretch between two stamps holds one bracket of its own shape. */
static struct formula formula_of(const struct shape *shape, enum span span)
{
	struct formula formula = { .spans = parts_of(shape, span), .less_points = true };

	for_each_span(part, formula.spans) {
		if (part == SPAN_U2K || part == SPAN_K2U)
			formula.brackets[BRACKET_READ]--;
		else
			formula.brackets[BRACKET_SPAN] -= stretches(shape, part);
	}

	/* The stretch that opens entry begins with the first stamp, not with an inner one. */
	if (span == SPAN_ENTRY || span == SPAN_TOTAL || span == opening_part(shape)) {
		formula.brackets[BRACKET_SPAN]++;
		formula.brackets[BRACKET_ENTRY]--;
	}
	return formula;
}

/* An unarmed crossing takes the first stamp all the same. */
static struct estimate unarmed_trip(const struct probe *probe, const struct series *series)
{
	int crossings = probe->second_nr ? 2 : 1;

	return estimator_result(&series->estimator, (struct formula){
		.spans = BIT(SPAN_TOTAL),
		.brackets = { [BRACKET_EMPTY] = -1, [BRACKET_FIRST] = -crossings },
		.less_points = true,
	});
}

/*
 * What a hook adds to a bare read: a fence, a store and a load.  How much of that
 * runs beside the kernel's own code cannot be measured, so it limits every figure.
 */
static double hook_cost(const struct net *net)
{
	return fabs(net->brackets[BRACKET_SPAN] - net->brackets[BRACKET_READ]);
}

void net_unknown(struct net *net)
{
	for (int span = 0; span < SPAN_COUNT; span++)
		net->span[span] = NO_ESTIMATE;
	for (int point = 0; point < MAX_POINTS; point++)
		net->points[point] = NO_ESTIMATE;
	for (int bracket = 0; bracket < BRACKET_COUNT; bracket++)
		net->brackets[bracket] = NAN;
	net->error = NAN;
	net->bound = NAN;
}

void net_compute(struct net *net, const struct probe *probe, const struct counter *counter,
		 const struct series *series, const struct series *unarmed)
{
	const struct shape shape = {
		.spans = series->spans,
		.x86_exception = counter->id == XPERF_COUNTER_TSC &&
				 probe->event != XPERF_EVENT_SYSCALL,
	};
	struct estimate *total = &net->span[SPAN_TOTAL], trip;

	for (int bracket = 0; bracket < BRACKET_COUNT; bracket++) {
		struct formula alone = { 0 };

		alone.brackets[bracket] = 1;
		net->brackets[bracket] = estimator_result(&series->estimator, alone).value;
	}
	if (!probe->event) {
		*total = unarmed_trip(probe, series);
		return;
	}

	for_each_span(span, series->spans & (BIT(SPAN_TOTAL + 1) - 1))
		net->span[span] = estimator_result(&series->estimator, formula_of(&shape, span));
	for (unsigned int point = 0; point < series->point_count; point++)
		net->points[point] = estimator_point(&series->estimator, point, POINT_NET);
	if (!unarmed || !unarmed->samples)
		return;

	/* fmax() takes a margin that is unknown for none. */
	trip = unarmed_trip(probe, unarmed);
	net->error = total->value - trip.value;
	net->bound = fabs(net->error) + hook_cost(net) +
		     hypot(fmax(total->margin, 0), fmax(trip.margin, 0));
}

double net_slack(const struct net *net, enum span span)
{
	return hook_cost(net) + fmax(net->span[span].margin, 0);
}
