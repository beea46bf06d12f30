/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The untimed syscalls that prepare a sample or undo one.
 *
 * Under Safe RET, a function that returns after a syscall is mispredicted, and
 * that makes the next crossing dearer too: by a third for open on Zen 3.  So a
 * probe's hook only lists its calls, and the timed loop makes them itself.
 */
#ifndef XPERF_CHORES_H
#define XPERF_CHORES_H

#include "arch/arch.h"

/* One for each argument of a sample's call, one for the points, and two to spare */
#define MAX_CHORES	(SYSCALL_ARGS + 3)

struct chore {
	long nr;
	long arg[SYSCALL_ARGS];
	long *result;		/* where to store it, or NULL */
};

extern struct chores {
	unsigned int count;
	struct chore list[MAX_CHORES];
} chores;

static inline void chore_add(struct chore chore)
{
	chores.list[chores.count++] = chore;
}

/* It must be inlined, or it would be just such a function. */
static inline __attribute__((always_inline)) void chores_run(void)
{
	for (struct chore *chore = chores.list; chore < chores.list + chores.count; chore++) {
		long result = arch_syscall(chore->nr, chore->arg);

		if (chore->result)
			*chore->result = result;
	}
	chores.count = 0;
}

#endif
