/* SPDX-License-Identifier: GPL-2.0 */
/* One of the kernel's recorders, from which the crossings of its threads are read. */
#ifndef XPERF_RECORDER_H
#define XPERF_RECORDER_H

#include <math.h>
#include <signal.h>

#include "machine/kernel.h"

#define FOREVER	INFINITY

struct recorder {
	int fd;
	void (*take)(const struct xperf_crossing *crossing);
	struct xperf_finish end;	/* once it has finished */
};

/* A ring holds @records, a power of two, or fewer if memory is short.  Exits if refused. */
void recorder_open(struct recorder *recorder, uint32_t records,
		   void (*take)(const struct xperf_crossing *crossing));

/* Takes what the rings hold now. */
void recorder_drain(const struct recorder *recorder);

/*
 * Sleeps with no signal blocked, until one comes, a ring fills, @other can be
 * read or @seconds have passed.  Then it drains, and returns whether @other can
 * be read.  @other may be -1, and @recorder NULL.
 */
bool recorder_wait(const struct recorder *recorder, int other, double seconds);

/* Ends the recording, takes what is left, and closes it. */
void recorder_finish(struct recorder *recorder);

/* Why the calling thread cannot be followed, from XPERF_OP_FOLLOW's error */
const char *recorder_refusal(int error);

#endif
