/* SPDX-License-Identifier: GPL-2.0 */
/* Signals and children.  What can fail exits, naming the cause. */
#ifndef XPERF_PROCESS_H
#define XPERF_PROCESS_H

#include <signal.h>
#include <sys/types.h>

/* Also unblocks it.  @flags are SA_*, and @old may be NULL. */
void signal_set(int signal, sighandler_t handler, int flags, struct sigaction *old);

/* Leaves it ignored if it is, as under nohup. */
void signal_catch(int signal, sighandler_t handler);

/* A child that can be waited for */
pid_t fork_child(void);

/* One that no signal to xperf or its group disturbs */
pid_t fork_helper(void);
void become_helper(void);

/* Zeroed memory that children share */
void *map_shared(size_t size);

#endif
