/* SPDX-License-Identifier: GPL-2.0 */
/* Running a program as a shell would have, with xperf as its parent. */
#ifndef XPERF_PROGRAM_H
#define XPERF_PROGRAM_H

#include "conditions/conditions.h"
#include "os/cpus.h"
#include "record/recorder.h"

struct program {
	const char *path;		/* from program_find() */
	char * const *argv;
	const struct cpu_list *cpus;
	const struct conditions *with;	/* conditions_prepare_program() has been called */
};

/* Searches PATH now, so that a wrong name is refused at once.  Exits if there is none. */
const char *program_find(const char *name);

/* From now on, signals go to the program.  With a NULL @recorder it is only run. */
void program_start(const struct program *program, const struct recorder *recorder);

/*
 * Returns true and the wait status once it has ended, or exits if it could not
 * start.  Returns false each time that xperf has passed on a request to end, which
 * SIGKILL may soon follow.
 */
bool program_wait(const struct program *program, const struct recorder *recorder, int *status);

#endif
