// SPDX-License-Identifier: GPL-2.0
/*
 * One recorder for the series' xperf_record.c.  Its descriptor is a file, which
 * gets the crossings at the end.
 *
 * A kernel keeps time off the CPU out of a recording, but nothing tells the
 * stand-in of a preemption.  So it leaves out whatever takes too long to be its own.
 */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "xperf_recorder.h"

#define RECORDS			65536
#define LONGEST_MICROSECONDS	3

struct xperf_recorder *xperf_recorders[XPERF_MAX_RECORDERS];

static struct xperf_crossing records[RECORDS];
static struct xperf_ring ring;
static struct xperf_recorder recorder = { .rings = &ring };
static u64 longest, user_so_far, kept_user, kept_stretches;

void xperf_recorder_push(struct xperf_recorder *to, const struct xperf_crossing *crossing)
{
	u64 user = ring.user - user_so_far;

	user_so_far = ring.user;
	if (user < longest) {
		kept_user += user;
		kept_stretches++;
	}
	if (ring.head == RECORDS)
		abort();
	records[ring.head] = *crossing;
	if (crossing->entry + crossing->handler + crossing->exit > longest)
		records[ring.head].exit = -1;
	ring.head++;
}

long xperf_recorder_create(void *arg, size_t size)
{
	memset(records, 0, sizeof(records));
	ring = (struct xperf_ring){ 0 };
	user_so_far = kept_user = kept_stretches = 0;
	longest = kernel_counter_hz * LONGEST_MICROSECONDS / 1000000;
	recorder.id += XPERF_MAX_RECORDERS;
	xperf_recorders[0] = &recorder;
	return 0;
}

int __real_kernel_recorder(u32 count);
int __wrap_kernel_recorder(u32 count);
int __wrap_kernel_recorder(u32 count)
{
	return __real_kernel_recorder(count) ?: memfd_create("recorder", 0);
}

long xperf_follow(void *arg, size_t size)
{
	xperf_record_start(recorder.id, 0);
	return 0;
}

long xperf_recorder_finish(void *arg, size_t size)
{
	struct xperf_finish *finish = arg;

	xperf_recorders[0] = NULL;
	if (kept_stretches)
		finish->user = kept_user * ring.head / kept_stretches;
	return pwrite(finish->recorder, records, ring.head * sizeof(*records), 0) < 0 ? -errno : 0;
}
