// SPDX-License-Identifier: GPL-2.0
/*
 * Wherever a crossing is preempted, the other thread's time is in no span of a
 * sample that looks sound.  With an argument it only makes the calls, for a recorder.
 *
 * It needs exact mode, in which an interrupt can come at any instruction.
 */
#include <pthread.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>

#include "probe.h"

/* In exact mode with highres=on */
#define NS_PER_INSTRUCTION	16
#ifdef __aarch64__
#define COUNTS_PER_INSTRUCTION	1
#else
#define COUNTS_PER_INSTRUCTION	16
#endif

#define PREEMPTIONS	1500
/* No interrupt takes so many instructions, and each turn of the hog's loop takes several. */
#define HOG_TURNS	30000

static volatile bool done;

static void *hog(void *unused)
{
	struct sched_param high = { .sched_priority = 50 };

	pthread_setschedparam(pthread_self(), SCHED_FIFO, &high);
	for (int i = 0; i < PREEMPTIONS; i++) {
		struct timespec nap = { .tv_nsec = (10000 + rand() % 2000) * NS_PER_INSTRUCTION };

		nanosleep(&nap, NULL);
		for (volatile int turn = 0; turn < HOG_TURNS; turn++)
			continue;
	}
	done = true;
	return unused;
}

int main(int argc, char **argv)
{
	struct crossing crossing = { .nr = SYS_getppid, .sp = new_stack() };
	uint32_t longest_exit = 0;
	int torn = 0;
	pthread_t thread;

	(void)argv;
	pthread_create(&thread, NULL, hog, NULL);
	if (argc == 1)
		arm(XPERF_EVENT_SYSCALL, XPERF_PROBE_AWAKE);

	while (!done) {
		uint32_t exit_span;

		cross(XPERF_EVENT_SYSCALL, &crossing);
		exit_span = (uint32_t)(crossing.dead[0] - crossing.dead[4]) / COUNTS_PER_INSTRUCTION;
		if (crossing.receipt & XPERF_RECEIPT_TORN)
			torn++;
		else if (crossing.receipt && exit_span > longest_exit)
			longest_exit = exit_span;
	}
	if (argc > 1)
		return 0;

	check(torn > 0 && torn < PREEMPTIONS / 10);
	check(longest_exit > 0 && longest_exit < HOG_TURNS);
	return finish();
}
