/* SPDX-License-Identifier: GPL-2.0 */
/* The kernel's side of xperf: every use of PR_XPERF. */
#ifndef XPERF_KERNEL_H
#define XPERF_KERNEL_H

#include <stdbool.h>

#include <linux/xperf_point.h>

#include "arch/stubs.h"

#define CACHES_OFF_MAX_SECONDS	(XPERF_CACHES_OFF_MAX_MS / 1000)

/* The probe flags with which the kernel raises exit work.  A record echoes them. */
#define RAISED_WORK	(XPERF_PROBE_SIGPENDING | XPERF_PROBE_RSEQ)
_Static_assert(RAISED_WORK == (XPERF_RECORD_SIGPENDING | XPERF_RECORD_RSEQ), "flags");

struct kernel_support {
	bool patched;		/* then @info is valid */
	struct xperf_info info;
	const char *reason;	/* why there are no stamps, or NULL if there are */
	const char *remedy;
};

/* Describes the calling thread and the CPU that it is on. */
void kernel_query(struct kernel_support *support);

void kernel_arm(const struct stub *stub, uint32_t event, uint32_t flags);
void kernel_disarm(void);
void kernel_asleep(struct xperf_asleep *asleep);

/* Gets the name of a point's site.  Returns false past the last one. */
bool kernel_site(unsigned int site, char name[XPERF_POINT_NAME_SIZE]);

/* These three return what the kernel does, and -1 with errno set if it refuses. */
int kernel_recorder(uint32_t records);
int kernel_follow(int recorder, int pidfd, uint32_t flags);
int kernel_finish(struct xperf_finish *finish);

/* Returns a descriptor whose closing ends it early.  Exits if it is refused. */
int kernel_caches_off(double seconds);
bool kernel_caches_are_off(void);

#endif
