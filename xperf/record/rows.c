// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>

#include "os/syscalls.h"
#include "record/rows.h"

/* The first of the errors that only the kernel sees */
#define ERESTARTSYS	512

/* After the syscalls' own kinds.  Numbers past every table share one, which bounds the memory. */
enum { KIND_OTHER = SYSCALL_LIMIT, KIND_FAULT, KINDS };

/* By whether the call is a 32-bit one, its kind, and whether it slept */
static struct tally {
	struct row row;
	struct series series;
} *tallies[2][KINDS][2];

#define TALLY_COUNT	(sizeof(tallies) / sizeof(tallies[0][0][0]))

static struct rows taken;
static const struct clock *rows_clock;

void rows_start(const struct clock *clock)
{
	struct tally **all = &tallies[0][0][0];

	for (size_t i = 0; i < TALLY_COUNT; i++) {
		free(all[i]);
		all[i] = NULL;
	}
	taken = (struct rows){ 0 };
	rows_clock = clock;
}

static int kind_of(const struct xperf_crossing *c)
{
	if (c->event == XPERF_EVENT_FAULT)
		return KIND_FAULT;
	return c->nr < 0 || c->nr >= SYSCALL_LIMIT ? KIND_OTHER : c->nr;
}

static const char *name_of(int kind, bool compat)
{
	if (kind == KIND_FAULT)
		return "page-fault";
	return format("%s:%s", compat ? "sys32" : "sys",
		      kind == KIND_OTHER ? "other" : syscall_name(kind, compat));
}

static struct tally *tally_of(const struct xperf_crossing *c)
{
	bool compat = c->flags & XPERF_CROSSING_COMPAT, slept = c->flags & XPERF_CROSSING_SLEPT;
	int kind = kind_of(c);
	struct tally **tally = &tallies[compat][kind][slept];

	if (!*tally) {
		const char *name = name_of(kind, compat);

		*tally = zalloc(sizeof(**tally));
		(*tally)->row = (struct row){
			.name = slept ? format("%s:slept", name) : name,
			.event = c->event,
			.compat = compat,
		};
		taken.count++;
	}
	return *tally;
}

static void add(struct tally *tally, const struct xperf_crossing *c)
{
	struct sample sample = {
		.spans = STAMPED_SPANS | BIT(SPAN_TOTAL) |
			 (c->flags & XPERF_CROSSING_SLEPT ? BIT(SPAN_ASLEEP) : 0),
		.value = {
			[SPAN_ENTRY] = c->entry,
			[SPAN_HANDLER] = c->handler,
			[SPAN_EXIT] = c->exit,
			[SPAN_TOTAL] = c->handler + c->entry + c->exit,
			[SPAN_ASLEEP] = c->asleep,
		},
	};

	tally->row.calls++;
	if (syscall_error(c->result))
		tally->row.errors++;
	clock_to_units(rows_clock, &sample);
	if (c->flags & XPERF_CROSSING_UNFINISHED)
		tally->series.dropped[DROP_INCOMPLETE]++;
	else if (c->entry < 0 || c->handler < 0 || c->exit < 0)
		tally->series.dropped[DROP_SCHEDULED]++;
	else
		series_count(&tally->series, &sample);
}

void rows_take(const struct xperf_crossing *c)
{
	/* A call that its task's death cut short is none, as for strace. */
	bool cut_short = (c->flags & XPERF_CROSSING_UNFINISHED) &&
			 syscall_error(c->result) >= ERESTARTSYS;

	if (c->flags & XPERF_CROSSING_PRIVILEGED)
		taken.privileged++;
	else if (c->flags & XPERF_CROSSING_UNSUPPORTED)
		taken.unsupported++;
	else if (cut_short)
		taken.unfinished++;
	else
		add(tally_of(c), c);
}

struct rows rows_summarize(void)
{
	double step = clock_is_real(rows_clock) ? rows_clock->step : 0;
	struct tally **all = &tallies[0][0][0];
	struct rows rows = taken;
	struct row *row = zalloc((rows.count + 1) * sizeof(*row));

	rows.list = row;
	for (size_t i = 0; i < TALLY_COUNT; i++) {
		if (!all[i])
			continue;
		*row = all[i]->row;
		series_summarize_counted(&all[i]->series, step, &row->summary);
		row++;
	}
	return rows;
}
