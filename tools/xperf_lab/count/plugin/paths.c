// SPDX-License-Identifier: GPL-2.0
/*
 * The distinct paths of xperf's probes.
 *
 * A window is all that happens between a probe's two reads of the counter.  Its
 * path is what the probe's own task ran in the kernel, outside interrupts.  The
 * rest falls into the gaps between the steps, and is only counted.
 */
#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "plugin.h"

/* A step, so many times in a row.  One without a block is a way into the kernel. */
struct turns {
	struct block *block;
	uint32_t count;
	uint32_t times;
};

struct path {
	uint32_t probe;
	bool switched;		/* the task has left its CPU, perhaps within an interrupt */
	size_t length;
	struct turns *steps;
	unsigned int waiting;	/* windows that took it, and may yet be kept */
	/* All that follows is summed over the windows that took this path. */
	uint64_t windows;
	uint64_t *gaps;		/* before each step, and after the last */
	uint64_t interrupts;	/* the parts of the gaps that were interrupts */
	uint64_t others;	/* and other tasks or CPUs */
};

static struct window {
	const struct task *task;	/* or NULL if none is open */
	bool wants_interrupts;
	uint64_t time;			/* up to which it is accounted for */
	size_t stay;			/* the step at which the kernel was last entered */
	size_t room;
	struct path path;
} window;

struct gap {
	size_t before;	/* this step */
	uint64_t count;
};

/* The windows of this block, until xperf says which of them it has kept */
static struct closed {
	struct path *path;
	uint64_t interrupts;
	uint64_t others;
	size_t gap_count;
	struct gap *gaps;	/* those that are not empty */
} *closed;
static size_t closed_count, closed_next;

static void *distinct;
static size_t steps_held, most_steps;
static bool overflowed;
/* twalk() passes nothing to its callback. */
static FILE *output;
static const char *separator;
static uint32_t blocks_written;

/* The distinct paths may have so many steps in all. */
void paths_limit(size_t steps)
{
	most_steps = steps;
}

static void forget(void *node)
{
	struct path *path = node;

	steps_held -= path->length;
	free(path->steps);
	free(path->gaps);
	free(path);
}

static void open_window(const struct task *task, const struct mark *mark, uint64_t time)
{
	window.task = task;
	window.wants_interrupts = mark->role == ROLE_OPEN_LOOP;
	window.time = time;
	window.path = (struct path){
		.probe = mark->value,
		.steps = window.path.steps,
		.gaps = window.path.gaps ?: resized(NULL, sizeof(uint64_t)),
	};
	window.path.gaps[0] = 0;
}

static void pass_time(uint64_t time)
{
	window.path.gaps[window.path.length] += time - window.time;
	window.time = time;
}

static void append(struct turns step)
{
	struct path *path = &window.path;

	if (steps_held + path->length >= most_steps) {
		overflowed = true;
		window.task = NULL;
		return;
	}
	if (path->length == window.room) {
		window.room = 2 * window.room + 64;
		path->steps = resized(path->steps, window.room * sizeof(step));
		path->gaps = resized(path->gaps, (window.room + 1) * sizeof(uint64_t));
	}
	path->steps[path->length++] = step;
	path->gaps[path->length] = 0;
}

static int compare_paths(const void *left, const void *right)
{
	const struct path *a = left, *b = right;

	if (a->probe != b->probe)
		return a->probe < b->probe ? -1 : 1;
	if (a->switched != b->switched)
		return a->switched - b->switched;
	if (a->length != b->length)
		return a->length < b->length ? -1 : 1;
	return memcmp(a->steps, b->steps, a->length * sizeof(struct turns));
}

static struct path *remembered(const struct path *taken)
{
	struct path **known = tfind(taken, &distinct, compare_paths);
	struct path path = {
		.probe = taken->probe,
		.switched = taken->switched,
		.length = taken->length,
	};
	size_t gaps_size = (path.length + 1) * sizeof(uint64_t);

	if (!known) {
		path.steps = copied(taken->steps, path.length * sizeof(struct turns));
		path.gaps = memset(resized(NULL, gaps_size), 0, gaps_size);
		steps_held += path.length;
		known = tsearch(copied(&path, sizeof(path)), &distinct, compare_paths);
	}
	return *known;
}

static void close_window(uint64_t time)
{
	const struct path *taken = &window.path;
	struct closed one = { remembered(taken), taken->interrupts, taken->others, 0, NULL };

	pass_time(time);
	for (size_t i = 0; i <= taken->length; i++) {
		if (!taken->gaps[i])
			continue;
		one.gaps = resized(one.gaps, (one.gap_count + 1) * sizeof(struct gap));
		one.gaps[one.gap_count++] = (struct gap){ i, taken->gaps[i] };
	}
	one.path->waiting++;
	closed = resized(closed, (closed_count + 1) * sizeof(one));
	closed[closed_count++] = one;
	window.task = NULL;
}

static void decide_next(bool kept)
{
	struct closed *one = &closed[closed_next++];
	struct path *path = one->path;

	if (kept) {
		path->windows++;
		path->interrupts += one->interrupts;
		path->others += one->others;
		for (size_t i = 0; i < one->gap_count; i++)
			path->gaps[one->gaps[i].before] += one->gaps[i].count;
	}
	free(one->gaps);
	if (!--path->waiting && !path->windows) {
		tdelete(path, &distinct, compare_paths);
		forget(path);
	}
}

static void skip_the_rest(void)
{
	while (closed_next < closed_count)
		decide_next(false);
	closed_count = 0;
	closed_next = 0;
}

void paths_mark(const struct task *task, const struct mark *mark, uint64_t time)
{
	if (overflowed)
		return;
	if (mark->role == ROLE_OPEN || mark->role == ROLE_OPEN_LOOP)
		open_window(task, mark, time);
	else if (mark->role == ROLE_CLOSE && task == window.task)
		close_window(time);
	else if (mark->role == ROLE_BLOCK)
		skip_the_rest();
	else if ((mark->role == ROLE_KEEP || mark->role == ROLE_SKIP) && closed_next < closed_count)
		decide_next(mark->role == ROLE_KEEP);
}

void paths_enter(const struct task *task)
{
	if (task != window.task)
		return;
	window.stay = window.path.length;
	append((struct turns){ 0 });
}

void paths_switch(const struct task *task)
{
	if (task == window.task)
		window.path.switched = true;
}

/* This stay has turned out to be an interrupt, so its steps go back into the gap before it. */
void paths_user_interrupt(const struct task *task)
{
	struct path *path = &window.path;

	if (task != window.task || window.wants_interrupts)
		return;
	for (; path->length > window.stay; path->length--) {
		const struct turns *step = &path->steps[path->length - 1];
		uint64_t count = (uint64_t)step->count * step->times;

		path->gaps[path->length - 1] += path->gaps[path->length] + count;
		path->interrupts += count;
	}
}

/* An interrupt can preempt the probe.  The stamps leave that time out, and so must the gap. */
static void interrupt_step(const struct step *step)
{
	window.path.interrupts += step->count;
	for_each_mark(mark, step) {
		if (mark->role == ROLE_SLEEP)
			pass_time(step->time + mark->index);
		else if (mark->role == ROLE_WAKE)
			window.time = step->time + mark->index;
	}
}

void paths_step(const struct task *task, const struct step *step)
{
	struct path *path = &window.path;
	struct turns *last;

	if (!window.task || !step->count)
		return;
	if (task != window.task) {
		path->others += step->count;
		return;
	}
	if (!step->block->kernel)
		return;
	if (task->interrupt_depth || (task->user_interrupt && !window.wants_interrupts)) {
		interrupt_step(step);
		return;
	}
	pass_time(step->time);
	window.time += step->count;
	/* The way in is a step, so there is a last one. */
	last = &path->steps[path->length - 1];
	if (last->block == step->block && last->count == step->count)
		last->times++;
	else
		append((struct turns){ step->block, step->count, 1 });
}

static void write_hex(const uint8_t *bytes, size_t size)
{
	fputs(",\"", output);
	for (size_t i = 0; i < size; i++)
		fprintf(output, "%02x", bytes[i]);
	fputc('"', output);
}

static void write_blocks(const void *node, VISIT visit, int level)
{
	const struct path *path = *(struct path * const *)node;

	(void)level;
	for (size_t i = 0; (visit == postorder || visit == leaf) && i < path->length; i++) {
		struct block *block = path->steps[i].block;

		if (!block || block->number)
			continue;
		block->number = ++blocks_written;
		fprintf(output, "%s[%u,%" PRIu64, separator, block->number, block->address);
		write_hex(block->sizes, block->length);
		write_hex(block->bytes, block->size);
		fputc(']', output);
		separator = ",";
	}
}

static void write_path(const void *node, VISIT visit, int level)
{
	const struct path *path = *(struct path * const *)node;

	(void)level;
	if (visit != postorder && visit != leaf)
		return;
	fprintf(output, "%s{\"probe\":%u,\"windows\":%" PRIu64, separator, path->probe, path->windows);
	fprintf(output, ",\"switched\":%s", path->switched ? "true" : "false");
	fprintf(output, ",\"interrupts\":%" PRIu64 ",\"others\":%" PRIu64 ",\"steps\":[",
		path->interrupts, path->others);
	for (size_t i = 0; i < path->length; i++) {
		const struct turns *step = &path->steps[i];

		fprintf(output, "%" PRIu64 ",%u,%u,%u,", path->gaps[i],
			step->block ? step->block->number : 0, step->count, step->times);
	}
	fprintf(output, "%" PRIu64 "]}", path->gaps[path->length]);
	separator = ",";
}

/* Writes the paths, and the blocks that no earlier line has.  The next run starts afresh. */
void paths_write(FILE *out)
{
	output = out;
	if (overflowed) {
		fputs(",\"overflowed\":true", out);
		return;
	}
	skip_the_rest();
	fputs(",\"blocks\":[", out);
	separator = "";
	twalk(distinct, write_blocks);
	fputs("],\"paths\":[", out);
	separator = "";
	twalk(distinct, write_path);
	fputc(']', out);
	tdestroy(distinct, forget);
	distinct = NULL;
}
