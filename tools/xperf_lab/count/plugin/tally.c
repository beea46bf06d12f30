// SPDX-License-Identifier: GPL-2.0
/*
 * Adds up the crossings of a recorded program, by row and by span.
 *
 * The program is the task that xperf names, and each that is born after it and
 * reaches user mode.  The spans are cut as trace/spans.py cuts them at symbols:
 * the handler lasts from its call until it has returned.
 */
#include <inttypes.h>
#include <string.h>

#include "plugin.h"

#define MOST_ROWS	4096

/* Row 0 is for a crossing that passes no landmark with a name. */
static struct row {
	uint64_t calls;
	/* By span, and last for the whole crossing */
	uint64_t sums[SPAN_COUNT + 1];
	double squares[SPAN_COUNT + 1];
} rows[MOST_ROWS];

static bool started, in_program;
static uint64_t user, interrupts, thunks;
/* Tasks that were still alive at the end */
static unsigned int survivors;

/* xperf says so again if its first exec has failed. */
void tally_start(struct task *task)
{
	memset(rows, 0, sizeof(rows));
	in_program = false;
	user = 0;
	interrupts = 0;
	thunks = 0;
	started = true;
	task->recorded = true;
}

bool tally_is_program(const struct task *task)
{
	return task->recorded && in_program;
}

void tally_enter(struct task *task)
{
	if (task->recorded)
		task->crossing = (struct crossing){ .open = true };
}

static void add_to_row(struct row *row, int column, uint64_t count)
{
	row->sums[column] += count;
	row->squares[column] += (double)count * count;
}

static void tally_finish(struct task *task)
{
	struct crossing *crossing = &task->crossing;
	struct row *row = &rows[crossing->row % MOST_ROWS];
	uint64_t total = 0;

	if (!crossing->open || !task->recorded)
		return;
	crossing->open = false;
	for (int span = 0; span < SPAN_COUNT; span++)
		total += crossing->counts[span];
	if (task->user_interrupt) {
		interrupts += total;
		return;
	}
	/* Until its exec, the task is still xperf. */
	if (!in_program && !crossing->named)
		return;
	in_program = true;
	row->calls++;
	for (int span = 0; span < SPAN_COUNT; span++)
		add_to_row(row, span, crossing->counts[span]);
	add_to_row(row, SPAN_COUNT, total);
}

/* A thread of the kernel is born too, but never gets here. */
void tally_leave(struct task *task)
{
	task->recorded |= task->crossing.open;
	tally_finish(task);
}

/* The recording ends.  A call that has not returned is in no row, but an exit never returns. */
void tally_end(struct task *task)
{
	if (task->crossing.dying)
		tally_finish(task);
	else if (task->recorded)
		survivors++;
}

static void start_uncalled_handler(struct crossing *crossing)
{
	crossing->span = SPAN_HANDLER;
	crossing->uncalled = true;
}

/* If @address is where one of the entry's calls returns to, the handler cannot be running. */
static void note_return(struct crossing *crossing, uint64_t address)
{
	for (unsigned int i = 0; i < crossing->return_count; i++) {
		if (crossing->returns[i] != address)
			continue;
		crossing->return_count = i;
		if (crossing->span == SPAN_HANDLER)
			crossing->span = SPAN_EXIT;
		else if (address == crossing->after_entry)
			start_uncalled_handler(crossing);
	}
}

static void pass_mark(struct task *task, const struct block *block, const struct mark *mark)
{
	struct crossing *crossing = &task->crossing;
	bool entering = crossing->span == SPAN_ENTRY;

	switch (mark->role) {
	case ROLE_CALL:
		if (entering && crossing->return_count < MOST_RETURNS)
			crossing->returns[crossing->return_count++] = block->address + block->size;
		break;
	case ROLE_ENTRY_WORK:
		if (entering && crossing->return_count)
			crossing->after_entry = crossing->returns[crossing->return_count - 1];
		break;
	case ROLE_HANDLER:
		if (entering)
			crossing->span = SPAN_HANDLER;
		break;
	case ROLE_EXIT:
		if (entering || crossing->uncalled)
			crossing->span = SPAN_EXIT;
		break;
	case ROLE_DYING:
		start_uncalled_handler(crossing);
		crossing->dying = true;
		crossing->row = mark->value;
		break;
	case ROLE_DEATH:
		tally_finish(task);
		break;
	case ROLE_KIND:
	case ROLE_NAME:
		if (!crossing->named)
			crossing->row = mark->value;
		crossing->named |= mark->role == ROLE_NAME;
		break;
	default:
		break;
	}
}

static bool is_own(const struct task *task)
{
	return task->crossing.own[0] || (task->depth && task->crossing.own[1]);
}

static void add(struct task *task, int count)
{
	if (!is_own(task))
		task->crossing.counts[task->crossing.span] += count;
}

void tally_step(struct task *task, const struct step *step)
{
	struct crossing *crossing = &task->crossing;
	unsigned int done = 0;

	if (!step->block->kernel) {
		user += tally_is_program(task) ? step->count : 0;
		return;
	}
	if (started && has_role(step->block, ROLE_BIRTH))
		*crossing = (struct crossing){ .open = true, .span = SPAN_HANDLER, .uncalled = true };
	if (!crossing->open)
		return;
	if (task->interrupt_depth) {
		interrupts += task->recorded ? step->count : 0;
		return;
	}
	if (!task->depth && crossing->span != SPAN_EXIT)
		note_return(crossing, step->block->address);

	for_each_mark(mark, step) {
		add(task, mark->index - done);
		done = mark->index;
		if (mark->role == ROLE_OWN) {
			crossing->own[task->depth > 0] = mark->value;
		} else if (mark->role == ROLE_THUNK) {
			/* The jump to the thunk has just been counted. */
			add(task, -1);
			thunks += task->recorded && !is_own(task);
		} else if (!task->depth) {
			pass_mark(task, step->block, mark);
		}
	}
	add(task, step->count - done);
}

void tally_write(FILE *out)
{
	const char *separator = "";

	if (!started)
		return;
	fprintf(out, ",\"program\":{\"user\":%" PRIu64 ",\"interrupts\":%" PRIu64, user, interrupts);
	fprintf(out, ",\"thunks\":%" PRIu64 ",\"survivors\":%u,\"rows\":[", thunks, survivors);
	for (const struct row *row = rows; row < rows + MOST_ROWS; row++) {
		if (!row->calls)
			continue;
		fprintf(out, "%s{\"row\":%td,\"calls\":%" PRIu64, separator, row - rows, row->calls);
		for (int i = 0; i <= SPAN_COUNT; i++)
			fprintf(out, "%s%" PRIu64, i ? "," : ",\"sums\":[", row->sums[i]);
		for (int i = 0; i <= SPAN_COUNT; i++)
			fprintf(out, "%s%.0f", i ? "," : "],\"squares\":[", row->squares[i]);
		fputs("]}", out);
		separator = ",";
	}
	fputs("]}", out);
}
