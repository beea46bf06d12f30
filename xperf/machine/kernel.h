/* SPDX-License-Identifier: GPL-2.0 */
/* The kernel's side of xperf: every use of PR_XPERF. */
#ifndef XPERF_KERNEL_H
#define XPERF_KERNEL_H

#include <stdbool.h>

#include "arch/stubs.h"

#define CACHES_OFF_MAX_SECONDS	(XPERF_CACHES_OFF_MAX_MS / 1000)

struct kernel_support {
	bool patched;		/* then @info is valid */
	struct xperf_info info;
	/* It has XPERF_OP_DELAY, and so the fence after its inner stamps: they came together. */
	bool fenced;
	const char *reason;	/* why there are no stamps, or NULL if there are */
	const char *remedy;
};

/* Describes the calling thread and the CPU that it is on. */
void kernel_query(struct kernel_support *support);

void kernel_arm(const struct stub *stub, uint32_t event, uint32_t flags);
void kernel_disarm(void);

/* Returns a descriptor whose closing ends it early.  Exits if it is refused. */
int kernel_caches_off(double seconds);
bool kernel_caches_are_off(void);

#endif
