/* SPDX-License-Identifier: GPL-2.0 */
/* Fetching the kernel's log of passes after each crossing of a block. */
#ifndef XPERF_POINT_LOG_H
#define XPERF_POINT_LOG_H

#include "machine/kernel.h"
#include "stats/sample.h"

struct point_log {
	struct xperf_passes *latest;
	long result;		/* of the call that filled it */
	struct xperf_passes of_sample[BLOCK_SAMPLES];
};

/* Returns NULL if the kernel has no points.  Exits if it has too many. */
struct point_log *point_log_open(void);

/* Returns where the passes will be, once the chores have run. */
struct xperf_passes *point_log_read(struct point_log *log, unsigned int sample);

#endif
