/* SPDX-License-Identifier: GPL-2.0 */
/* What a syscall could change in this process, so that it no longer measures or saves as asked. */
#ifndef XPERF_PROCESS_STATE_H
#define XPERF_PROCESS_STATE_H

#include <sched.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/types.h>

struct process_state {
	struct file_identity {
		dev_t device;
		ino_t inode;
	} folders[2], streams[3];
	uid_t users[4];
	gid_t groups[4];
	struct rlimit limits[RLIM_NLIMITS];
	cpu_set_t cpus[8];
	sigset_t blocked;
};

void process_state_read(struct process_state *state);

/* Names the first thing that is no longer as in @before, or returns NULL. */
const char *process_state_changed(const struct process_state *before);

#endif
