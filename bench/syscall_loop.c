// SPDX-License-Identifier: GPL-2.0
/*
 * A second opinion for precision.py: getppid back to back, timed by the wall
 * clock alone.  Prints the nanoseconds of one call in the quietest stretch of
 * 1,000.  CALL is the raw instruction, or with -DCALL=getppid libc's function.
 */
#include <stdio.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#ifndef CALL
#define CALL	raw_getppid
#endif
#define CALLS	1000

static inline void raw_getppid(void)
{
#ifdef __x86_64__
	long number = SYS_getppid;

	asm volatile("syscall" : "+a" (number) : : "rcx", "r11");
#else
	asm volatile("mov x8, %0; svc #0" : : "i" (SYS_getppid) : "x0", "x8");
#endif
}

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC_RAW, &time);
	return time.tv_sec * 1e9 + time.tv_nsec;
}

int main(void)
{
	double best = 1e18, end = now() + 5e8, start;

	while ((start = now()) < end) {
		double took;

		for (int i = 0; i < CALLS; i++)
			CALL();
		took = now() - start;
		if (took < best)
			best = took;
	}
	printf("%.1f\n", best / CALLS);
	return 0;
}
