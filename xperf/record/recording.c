// SPDX-License-Identifier: GPL-2.0
#include <math.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "collect/net.h"
#include "os/syscalls.h"
#include "record/program.h"
#include "record/recording.h"
#include "util.h"

#define AWAKE_SPANS	(BIT(SPAN_ENTRY) | BIT(SPAN_HANDLER) | BIT(SPAN_EXIT))
/* The first of the errors that only the kernel sees */
#define ERESTARTSYS	512

/* After the syscalls' own kinds.  Numbers past every table share one, which bounds the memory. */
enum { KIND_OTHER = SYSCALL_LIMIT, KIND_FAULT, KINDS };

/* By whether the call is a 32-bit one, its kind, and whether it slept */
static struct tally {
	struct row row;
	struct series series;
} *tallies[2][KINDS][2];

static struct recording recording;
static const struct clock *recording_clock;

void recording_settings(struct settings *settings)
{
	settings->probes[0] = probe_find("syscall");
	settings->probes[1] = probe_find("fault");
	settings->probe_count = 2;
	settings->detail = settings->net = true;
	settings->split = SPLIT_DEMANDED;
}

const struct probe_result *recording_probe(const struct run *run, uint32_t event)
{
	return event == XPERF_EVENT_FAULT ? &run->results[1] : &run->results[0];
}

void recording_require(const struct run *run)
{
	const struct xperf_info *info = &run->machine.support.info;

	run_require_split(run, "record");
	if (!info->tracepoint)
		die(EXIT_UNSUPPORTED, "record needs a kernel with tracepoints (CONFIG_EVENT_TRACING); "
		    "'xperf-lab record' builds one");
	if (info->counter == XPERF_COUNTER_PMCCNTR)
		die(EXIT_UNSUPPORTED, "the cycle counter does not follow a program; boot with xperf=on");
}

static struct tally *tally_of(const struct xperf_crossing *c)
{
	bool compat = c->flags & XPERF_CROSSING_COMPAT, slept = c->flags & XPERF_CROSSING_SLEPT;
	int kind = c->event == XPERF_EVENT_FAULT ? KIND_FAULT :
		   c->nr < 0 || c->nr >= SYSCALL_LIMIT ? KIND_OTHER : c->nr;
	struct tally **tally = &tallies[compat][kind][slept];

	if (!*tally) {
		const char *name = kind == KIND_FAULT ? "page-fault" :
				   format("sys%s:%s", compat ? "32" : "",
					  kind == KIND_OTHER ? "other" :
					  syscall_name(kind, compat));

		*tally = zalloc(sizeof(**tally));
		(*tally)->row = (struct row){
			.name = slept ? format("%s:slept", name) : name,
			.event = c->event,
			.compat = compat,
		};
		recording.row_count++;
	}
	return *tally;
}

static void add(struct tally *tally, const struct xperf_crossing *c)
{
	struct sample sample = {
		.spans = AWAKE_SPANS | BIT(SPAN_TOTAL) |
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
	clock_to_units(recording_clock, &sample);
	if (c->flags & XPERF_CROSSING_UNFINISHED)
		tally->series.dropped[DROP_INCOMPLETE]++;
	else if (c->entry < 0 || c->handler < 0 || c->exit < 0)
		tally->series.dropped[DROP_SCHEDULED]++;
	else
		series_count(&tally->series, &sample);
}

static void take(const struct xperf_crossing *c)
{
	/* A call that its task's death cut short is none, as for strace. */
	bool cut_short = (c->flags & XPERF_CROSSING_UNFINISHED) &&
			 syscall_error(c->result) >= ERESTARTSYS;

	if (c->flags & XPERF_CROSSING_PRIVILEGED)
		recording.privileged++;
	else if (c->flags & XPERF_CROSSING_UNSUPPORTED)
		recording.unsupported++;
	else if (cut_short)
		recording.unfinished++;
	else
		add(tally_of(c), c);
}

static int by_time(const void *left, const void *right)
{
	const struct summary *a = &((const struct row *)left)->summary;
	const struct summary *b = &((const struct row *)right)->summary;
	double more = b->span[SPAN_TOTAL].mean * b->samples - a->span[SPAN_TOTAL].mean * a->samples;

	return (more > 0) - (more < 0);
}

static void finish_rows(const struct clock *clock)
{
	struct tally **all = &tallies[0][0][0];
	struct row *row = zalloc((recording.row_count + 1) * sizeof(*row));

	recording.rows = row;
	for (size_t i = 0; i < sizeof(tallies) / sizeof(*all); i++) {
		if (!all[i])
			continue;
		*row = all[i]->row;
		series_summarize_counted(&all[i]->series, clock_is_real(clock) ? clock->step : 0,
					 &row++->summary);
		free(all[i]);
	}
	qsort(recording.rows, recording.row_count, sizeof(*row), by_time);
}

struct recording *recording_make(const struct run *run, const char *path, char * const *command,
				 const struct cpu_list *cpus)
{
	struct rings rings = { .take = take };
	int status;

	recording_clock = &run->clock;
	status = program_run(path, command, cpus, &run->machine.support.info, &rings);
	recording.lost = rings_close(&rings);
	recording.command = command;
	recording.signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
	recording.status = recording.signal ? 128 + recording.signal : WEXITSTATUS(status);
	finish_rows(&run->clock);
	return &recording;
}

double recording_fixed(const struct run *run, uint32_t event, uint32_t spans)
{
	const struct probe_result *probe = recording_probe(run, event);
	double sum = probe->summary.samples ? 0 : NAN;

	for_each_span(span, spans & probe->summary.spans) {
		double value = probe->net.span[span].value;

		sum += isnan(value) ? probe->summary.span[span].estimate.value : value;
	}
	return sum;
}

double recording_time(const struct run *run, const struct row *row, uint32_t spans)
{
	double own = isnan(run->clock.empty_span) ? 0 : run->clock.empty_span, sum = 0;

	for_each_span(span, spans & AWAKE_SPANS)
		sum += (row->summary.span[span].mean - own) * row->summary.samples;
	/* No probe makes a 32-bit call. */
	if ((spans & FIXED_SPANS) && !row->compat)
		sum += recording_fixed(run, row->event, spans & FIXED_SPANS) * row->summary.samples;
	return sum;
}

double recording_share(const struct run *run)
{
	const struct recording *made = run->recording;
	double all = 0, handlers = 0;

	for (const struct row *row = made->rows; row < made->rows + made->row_count; row++) {
		all += recording_time(run, row, ~0U);
		handlers += recording_time(run, row, BIT(SPAN_HANDLER));
	}
	return all ? 1 - handlers / all : NAN;
}
