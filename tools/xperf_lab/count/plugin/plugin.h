/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A QEMU plugin that counts the instructions of crossings.
 *
 *	qemu.c		speaks to QEMU, and is the only file that knows its API
 *	code.c		knows the guest's code, and finds the landmarks in it
 *	follow.c	follows each task in and out of the kernel and of interrupts
 *	paths.c		keeps the distinct paths of xperf's probes
 *	tally.c		adds up the crossings of a recorded program
 *
 * It knows no instruction set and reads no register: landmarks.py tells it which
 * addresses and bytes matter.  A counting QEMU runs all CPUs in one thread, so
 * nothing is locked.
 */
#ifndef XPERF_PLUGIN_H
#define XPERF_PLUGIN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#define MOST_CPUS		64
#define MOST_INSTRUCTIONS	512	/* in one block, by QEMU's own limit */
#define LONGEST_INSTRUCTION	16

/* What a landmark means.  landmarks.py explains each, and has them in the same order. */
enum role {
	/* In xperf */
	ROLE_OPEN,
	ROLE_OPEN_LOOP,
	ROLE_CLOSE,
	ROLE_STORE,
	ROLE_BLOCK,
	ROLE_SKIP,
	ROLE_KEEP,
	ROLE_PROGRAM,
	ROLE_END,
	/* In the kernel, by their bytes */
	ROLE_CALL,
	ROLE_RETURN,
	ROLE_SWITCH,
	/* In the kernel, by their address */
	ROLE_INTERRUPT,
	ROLE_USER_INTERRUPT,
	ROLE_FAULT,
	ROLE_TRAP,
	ROLE_SLEEP,
	ROLE_WAKE,
	ROLE_BIRTH,
	ROLE_DYING,
	ROLE_DEATH,
	ROLE_ENTRY_WORK,
	ROLE_HANDLER,
	ROLE_EXIT,
	ROLE_KIND,
	ROLE_NAME,
	ROLE_OWN,
	ROLE_THUNK,
};

/* A landmark within a block */
struct mark {
	unsigned int index;	/* of its instruction */
	enum role role;
	uint32_t value;
};

/* Instructions that QEMU runs in a row, unless one of them faults */
struct block {
	uint64_t address;
	unsigned int length;	/* in instructions */
	unsigned int size;	/* in bytes */
	uint8_t *sizes;
	uint8_t *bytes;
	bool kernel;
	bool marked;		/* whether the next three are filled in */
	uint32_t roles;		/* a bit for the role of each mark */
	unsigned int mark_count;
	struct mark *marks;
	uint32_t number;	/* in the output, or 0 if it is not there yet */
};

/* The first @count instructions of a block, and how many all CPUs had run before them */
struct step {
	struct block *block;
	unsigned int count;
	uint64_t time;
};

enum span { SPAN_ENTRY, SPAN_HANDLER, SPAN_EXIT, SPAN_COUNT };

#define MOST_RETURNS	64

/* The crossing that a recorded task is in */
struct crossing {
	bool open;
	bool dying;
	bool named;		/* its row is final */
	uint32_t row;
	enum span span;
	uint64_t counts[SPAN_COUNT];
	bool own[2];		/* outside and inside a nested exception */
	uint64_t after_entry;	/* where ROLE_ENTRY_WORK returns to */
	bool uncalled;		/* the handler has no return, and lasts until ROLE_EXIT */
	/* Where the calls that led to the handler will return to */
	unsigned int return_count;
	uint64_t returns[MOST_RETURNS];
};

struct task {
	uint64_t key;		/* an address within its task_struct */
	bool in_kernel;
	bool user_interrupt;	/* that is what brought it into the kernel */
	unsigned int depth;	/* of exceptions and interrupts within the kernel */
	unsigned int interrupt_depth;	/* at which the outermost interrupt began, or 0 */
	bool recorded;
	bool ends_runs;		/* it is the xperf that measures */
	struct crossing crossing;
};

static inline bool has_role(const struct block *block, enum role role)
{
	return block->roles >> role & 1;
}

#define for_each_mark(mark, step)						\
	for (const struct mark *mark = (step)->block->marks;			\
	     mark < (step)->block->marks + (step)->block->mark_count &&		\
	     mark->index < (step)->count; mark++)

/* code.c */
bool code_read_landmarks(const char *path);
bool code_matters(uint64_t address);
int code_find_switch(const struct block *block);
struct block *code_block(const struct block *translated);
bool code_is_sign(const struct block *translated);
void code_mark(struct block *block);
uint64_t code_slide(void);

/* follow.c */
bool follow_start(const char *output);
void follow_block(unsigned int cpu, struct block *block, uint64_t count);
void follow_switch(unsigned int cpu, uint64_t key);

/* paths.c */
void paths_limit(size_t steps);
void paths_mark(const struct task *task, const struct mark *mark, uint64_t time);
void paths_enter(const struct task *task);
void paths_switch(const struct task *task);
void paths_user_interrupt(const struct task *task);
void paths_step(const struct task *task, const struct step *step);
void paths_write(FILE *out);

/* tally.c */
void tally_start(struct task *task);
bool tally_is_program(const struct task *task);
void tally_enter(struct task *task);
void tally_step(struct task *task, const struct step *step);
void tally_leave(struct task *task);
void tally_end(struct task *task);
void tally_write(FILE *out);

/* memory.c: these end QEMU if memory runs out. */
void *resized(void *old, size_t size);
void *copied(const void *data, size_t size);

#endif
