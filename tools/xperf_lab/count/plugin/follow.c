// SPDX-License-Identifier: GPL-2.0
/*
 * Follows each task in and out of the kernel, and of interrupts.
 *
 * A block is dealt with when its CPU begins the next.  Only then is it known how
 * much of it ran, and where it led.
 */
#include <inttypes.h>
#include <search.h>

#include "plugin.h"

static struct cpu {
	struct step step;	/* that it is running */
	struct task *task;
	uint64_t next_task;	/* the key of the task that it is switching to, or 0 */
} cpus[MOST_CPUS];

static struct cpu *latest;
/* The instructions of all CPUs, as the guest's own counter has them */
static uint64_t now;
static void *tasks;
static FILE *output;

bool follow_start(const char *path)
{
	output = fopen(path, "w");
	return output;
}

static int compare_tasks(const void *left, const void *right)
{
	const struct task *a = left, *b = right;

	return (a->key > b->key) - (a->key < b->key);
}

static struct task *task_of(uint64_t key)
{
	struct task wanted = { .key = key, .in_kernel = true };
	struct task **known = tfind(&wanted, &tasks, compare_tasks);

	if (!known)
		known = tsearch(copied(&wanted, sizeof(wanted)), &tasks, compare_tasks);
	return *known;
}

/* The switch loads the next task's registers from its task_struct, and so names it. */
void follow_switch(unsigned int cpu, uint64_t key)
{
	cpus[cpu].next_task = key;
}

static void end_crossing(const void *node, VISIT visit, int level)
{
	(void)level;
	if (visit == postorder || visit == leaf)
		tally_end(*(struct task * const *)node);
}

/* One line of JSON.  QEMU is killed and not asked to exit, so this cannot wait for that. */
static void write_counts(void)
{
	twalk(tasks, end_crossing);
	fprintf(output, "{\"slide\":%" PRIu64, code_slide());
	paths_write(output);
	tally_write(output);
	fputs("}\n", output);
	fflush(output);
}

/* A workload may start another xperf, whose runs are in no result. */
static void end_run(struct task *task)
{
	static bool has_ended;

	if (has_ended && !task->ends_runs)
		return;
	has_ended = true;
	task->ends_runs = true;
	write_counts();
}

static void leave(struct task *task)
{
	tally_leave(task);
	task->in_kernel = false;
	task->user_interrupt = false;
	task->depth = 0;
	task->interrupt_depth = 0;
}

static void user_step(struct task *task, const struct step *step)
{
	if (task->in_kernel)
		leave(task);
	for_each_mark(mark, step) {
		/* The recorded program may be another xperf, whose signs are not for us. */
		if (tally_is_program(task))
			break;
		if (mark->role == ROLE_PROGRAM)
			tally_start(task);
		else if (mark->role == ROLE_END)
			end_run(task);
		else
			paths_mark(task, mark, step->time + mark->index);
	}
	paths_step(task, step);
	tally_step(task, step);
}

/* The landmarks of vectors are reached only by an exception, and so begin their blocks. */
static void arrive(struct task *task, const struct block *block)
{
	bool interrupt = has_role(block, ROLE_INTERRUPT);
	bool from_user = !task->in_kernel;

	if (has_role(block, ROLE_BIRTH)) {
		/* The task_struct may have been another's. */
		*task = (struct task){ .key = task->key, .in_kernel = true };
	} else if (from_user) {
		task->in_kernel = true;
		paths_enter(task);
		tally_enter(task);
	} else if (interrupt || has_role(block, ROLE_FAULT) || has_role(block, ROLE_TRAP)) {
		task->depth++;
		if (interrupt && !task->interrupt_depth)
			task->interrupt_depth = task->depth;
	}
	if ((from_user && interrupt) || has_role(block, ROLE_USER_INTERRUPT)) {
		task->user_interrupt = true;
		paths_user_interrupt(task);
	}
}

static void depart(struct task *task)
{
	if (!task->depth) {
		leave(task);
		return;
	}
	if (task->depth == task->interrupt_depth)
		task->interrupt_depth = 0;
	task->depth--;
}

/* x86 also returns to the very next instruction, only to serialize. */
static bool returns(const struct step *step, const struct block *next)
{
	const struct block *block = step->block;

	return has_role(block, ROLE_RETURN) && step->count == block->length &&
	       next->address != block->address + block->size;
}

/* An instruction that faults has begun, but the guest's counter leaves it out. */
static bool faulted(const struct step *step, const struct block *next)
{
	if (step->block->kernel)
		return has_role(next, ROLE_FAULT) && !returns(step, next);
	/* A block that QEMU has cut short for a timer can end with the probe's store. */
	for_each_mark(mark, step)
		if (mark->role == ROLE_STORE && mark->index == step->count - 1)
			return true;
	return step->count < step->block->length;
}

static void finish_step(struct cpu *cpu, const struct block *next)
{
	struct step *step = &cpu->step;

	if (step->count && faulted(step, next)) {
		step->count--;
		now--;
	}
	if (!step->block->kernel) {
		user_step(cpu->task, step);
		return;
	}
	arrive(cpu->task, step->block);
	paths_step(cpu->task, step);
	tally_step(cpu->task, step);
	if (returns(step, next))
		depart(cpu->task);
}

/* A CPU begins @block.  The latest block to begin, on any CPU, got to @count instructions. */
void follow_block(unsigned int index, struct block *block, uint64_t count)
{
	struct cpu *cpu = &cpus[index];

	/* Nothing is followed until xperf gives its first sign. */
	if (!latest && !block->mark_count)
		return;
	if (latest) {
		latest->step.count += count;
		now += count;
	}
	latest = cpu;

	if (!block->marked)
		code_mark(block);
	if (cpu->step.block)
		finish_step(cpu, block);
	if (cpu->next_task && cpu->task)
		paths_switch(cpu->task);
	if (cpu->next_task || !cpu->task)
		cpu->task = task_of(cpu->next_task);
	cpu->next_task = 0;
	cpu->step = (struct step){ .block = block, .time = now };
}
