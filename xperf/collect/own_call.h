/* SPDX-License-Identifier: GPL-2.0 */
/* Probes that the user spells out: sys:NAME(ARG,...) */
#ifndef XPERF_OWN_CALL_H
#define XPERF_OWN_CALL_H

#include "collect/probe.h"

#define OWN_CALL_PREFIX	"sys:"

struct own_call {
	struct probe probe;
	const char *paths[SYSCALL_ARGS];	/* of the arguments that are open files */
	struct own_memory {			/* of those that are buffers or strings */
		char *start;
		size_t size;
		char *beyond;			/* the page after it, which no call may touch */
	} memory[SYSCALL_ARGS];
};

/* Reads one from @text on, and leaves @text after it.  Exits if it is bad; calls nothing. */
const struct probe *own_call_parse(const char **text);

/* own_rules.c: these exit for a call that must not even be tried, anywhere or here and now. */
void own_call_check_text(const struct own_call *call);
void own_call_check_files(const struct own_call *call);

/* own_trial.c: learns how the call behaves, and exits if it cannot be repeated. */
void own_call_try(struct own_call *call);

#endif
