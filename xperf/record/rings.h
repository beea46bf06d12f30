/* SPDX-License-Identifier: GPL-2.0 */
/* The tracepoint's records for one process and its descendants, from a ring on each CPU. */
#ifndef XPERF_RINGS_H
#define XPERF_RINGS_H

#include <poll.h>
#include <signal.h>
#include <sys/types.h>

#include "machine/kernel.h"

struct rings {
	int count;
	int *fds;
	struct pollfd *events;	/* the same, but for those that have hung up */
	struct perf_event_mmap_page **pages;
	size_t offset;		/* of the crossing in a record's raw data */
	uint64_t received;
	void (*take)(const struct xperf_crossing *crossing);
};

/* Exits if it is refused. */
void rings_open(struct rings *rings, pid_t pid, const struct xperf_info *info);

/* Sleeps until a ring fills or a signal outside @blocked comes, then empties them all. */
void rings_wait(struct rings *rings, const sigset_t *blocked);

/* Takes what is left, and returns how many records were lost in all. */
uint64_t rings_close(struct rings *rings);

#endif
