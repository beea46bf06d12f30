// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "record/recorder.h"
#include "util.h"

/* All rings together take at most so much, and at most that part of the memory. */
#define TOTAL_BYTES	(160 << 20)
#define MEMORY_DIVISOR	24

#define BATCH		1024
/* A program that fills its ring as fast as it is read must not keep xperf from its signals. */
#define MOST_BATCHES	256

static uint32_t affordable(uint32_t records)
{
	double bytes = fmin(TOTAL_BYTES, (double)get_phys_pages() * page_size() / MEMORY_DIVISOR);
	double most = bytes / get_nprocs_conf() / sizeof(struct xperf_crossing);

	while (records > most && records > XPERF_RING_MIN_RECORDS)
		records /= 2;
	return records;
}

void recorder_open(struct recorder *recorder, uint32_t records,
		   void (*take)(const struct xperf_crossing *crossing))
{
	int fd;

	records = affordable(records);
	while ((fd = kernel_recorder(records)) < 0 && errno == ENOMEM &&
	       records > XPERF_RING_MIN_RECORDS)
		records /= 2;
	if (fd < 0 && errno == ENOSPC)
		die(EXIT_UNSUPPORTED, "the kernel has its limit of %d recorders; wait until one ends",
		    XPERF_MAX_RECORDERS);
	if (fd < 0 && errno == ENOMEM)
		die(EXIT_UNSUPPORTED, "there is no memory for the rings: all recorders may take an "
		    "eighth of the machine's, and each counts against its cgroup's memory.max");
	if (fd < 0)
		die(EXIT_UNSUPPORTED, "the kernel refuses a recorder: %s", strerror(errno));
	*recorder = (struct recorder){ .fd = fd, .take = take };
}

/* Returns whether there may be more. */
static bool take_batch(const struct recorder *recorder)
{
	static struct xperf_crossing batch[BATCH];
	ssize_t bytes = read(recorder->fd, batch, sizeof(batch));

	if (bytes < 0 && errno != EAGAIN)
		die(EXIT_FAILED, "cannot read the recorder: %s", strerror(errno));
	for (ssize_t i = 0; i < bytes / (ssize_t)sizeof(*batch); i++)
		recorder->take(&batch[i]);
	return bytes == sizeof(batch);
}

void recorder_drain(const struct recorder *recorder)
{
	for (int i = 0; i < MOST_BATCHES; i++)
		if (!take_batch(recorder))
			break;
}

bool recorder_wait(const struct recorder *recorder, int other, double seconds)
{
	struct pollfd events[] = {
		{ .fd = other, .events = POLLIN },
		{ .fd = recorder ? recorder->fd : -1, .events = POLLIN },
	};
	struct timespec limit = { 0 };
	sigset_t none, before;

	if (seconds > 0 && seconds != FOREVER)
		limit = (struct timespec){ seconds, fmod(seconds, 1) * NSEC_PER_SEC };
	sigemptyset(&none);
	ppoll(events, ARRAY_SIZE(events), seconds == FOREVER ? NULL : &limit, &none);
	/* If a ring was ready, ppoll() has let no signal in. */
	sigprocmask(SIG_SETMASK, &none, &before);
	sigprocmask(SIG_SETMASK, &before, NULL);
	if (recorder)
		recorder_drain(recorder);
	return events[0].revents;
}

void recorder_finish(struct recorder *recorder)
{
	recorder->end = (struct xperf_finish){ .recorder = recorder->fd };
	if (kernel_finish(&recorder->end))
		die(EXIT_FAILED, "cannot end the recording: %s", strerror(errno));
	while (take_batch(recorder))
		continue;
	close(recorder->fd);
}

const char *recorder_refusal(int error)
{
	if (error == EBUSY)
		return "xperf is itself being recorded, and a thread can have only one recorder";
	return format("the kernel refuses to record: %s", strerror(error));
}
