/* SPDX-License-Identifier: GPL-2.0 */
/* The entry and exit work of real systems, put in force for xperf or for a program that it runs. */
#ifndef XPERF_CONDITIONS_H
#define XPERF_CONDITIONS_H

#include <linux/filter.h>

#include "arch/arch.h"
#include "machine/kernel.h"

/*
 * In the order in which they start.  The tracer must not inherit audit's pipe,
 * and a filter could forbid what the others need.
 */
enum condition {
	WITH_PTRACE, WITH_AUDIT, WITH_RSEQ, WITH_SIGNAL_PENDING, WITH_TRACEPOINTS, WITH_SECCOMP,
	WITH_COUNT
};

struct conditions {
	uint32_t set;			/* a bit for each */
	struct sock_fprog filter;	/* the user's own, if its length is not 0 */
};

/* Ends with NULL. */
extern const char * const condition_names[];

/*
 * Each is read back as in effect, or the program exits.  They end with it.  A
 * user's filter binds only the calls that the stubs of @counter time.
 */
void conditions_start(const struct conditions *with, const struct counter *counter,
		      const char *no_split);

/*
 * For a program, with its threads and children: all but the tracer and the filter,
 * which its own process must start.  Call it before the fork.  It exits if it fails.
 */
void conditions_prepare_program(const struct conditions *with);

/* The XPERF_PROBE_* flags that probes then need */
uint32_t conditions_flags(const struct conditions *with);

/* Such as "seccomp, audit" */
const char *conditions_describe(const struct conditions *with);

/* Reads a file of struct sock_filter, and exits if it is none. */
void seccomp_read(const char *path, struct sock_fprog *filter);

/* Tells users' filters apart. */
const char *seccomp_digest(const struct sock_fprog *filter);

/* These return why they failed, or NULL. */
const char *seccomp_obstacle(const struct sock_fprog *filter);
const char *seccomp_start(const struct sock_fprog *filter, const struct counter *counter);
const char *seccomp_bind_program(const struct sock_fprog *filter);
const char *audit_start(void);
const char *tracer_start(void);
const char *tracer_start_for_program(void);

/* Waking a tracer on another CPU is other work, so it moves with the probes. */
void tracer_follow(void);

#endif
