// SPDX-License-Identifier: GPL-2.0
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "collect/chores.h"
#include "collect/point_log.h"
#include "machine/points.h"
#include "os/syscalls.h"
#include "util.h"

struct point_log *point_log_open(void)
{
	static struct point_log *log;
	unsigned int count = kernel_point_count();

	if (count > MAX_POINTS)
		die(EXIT_UNSUPPORTED, "this kernel has %u points, and xperf can follow %d; "
		    "take some out of your patch", count, MAX_POINTS);
	if (count && !log) {
		/* A page fault here would count as one of a probe's. */
		log = map_small_pages(sizeof(*log), PROT_READ | PROT_WRITE);
		memset(log, 0, sizeof(*log));
		log->latest = log->of_sample;
	}
	return log;
}

struct xperf_passes *point_log_read(struct point_log *log, unsigned int sample)
{
	struct xperf_passes *passes = &log->of_sample[sample];

	if (syscall_error(log->result))
		die(EXIT_FAILED, "cannot read the points: %s", strerror(syscall_error(log->result)));

	passes->cursor = log->latest->cursor;
	log->latest = passes;
	chore_add((struct chore){
		.nr = SYS_prctl,
		.arg = { PR_XPERF, XPERF_OP_PASSES, (long)passes, sizeof(*passes) },
		.result = &log->result,
	});
	return passes;
}
