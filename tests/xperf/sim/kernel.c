// SPDX-License-Identifier: GPL-2.0
/*
 * The simulated kernel, linked in with --wrap.
 *
 *	SIM_ROOT		the folder that holds proc/ and sys/
 *	SIM_STATUS		xperf_info.status; without it, a stock kernel
 *	SIM_FLAGS, SIM_COUNTER	likewise for those fields
 *	SIM_ARM_ERRNO		how arming fails
 *	SIM_CACHES_ERRNO	how turning the caches off fails
 *	SIM_EARLIER_SERIES	it lacks the flags that the current series always sets
 *	SIM_KERNEL_HZ		the counter's rate as the kernel believes it
 *	SIM_JIFFY_NS		the step of its clock
 *	SIM_AFFINITY_ERRNO	how pinning fails
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>

#include <linux/xperf_point.h>

#include "sim.h"
#include "util.h"

#define WRAP(type, name, ...) \
	type __real_##name(__VA_ARGS__); \
	type __wrap_##name(__VA_ARGS__); \
	type __wrap_##name(__VA_ARGS__)

#define CURRENT_SERIES	(XPERF_INFO_MORE_FLAGS | XPERF_INFO_INTERRUPTS | XPERF_INFO_FIRST_FENCED)

struct xperf_probe sim_armed;
uint32_t sim_seq;
static double caches_off_until;

double sim_setting(const char *name, double otherwise)
{
	return getenv(name) ? atof(getenv(name)) : otherwise;
}

static int fail(int error)
{
	errno = error;
	return error ? -1 : 0;
}

bool sim_caches_are_off(void)
{
	return sim_now < caches_off_until;
}

static int describe(struct xperf_info *info)
{
	info->version = XPERF_ABI_VERSION;
	info->status = sim_setting("SIM_STATUS", 0);
	info->counter = sim_setting("SIM_COUNTER", XPERF_COUNTER_TSC);
	info->flags = sim_setting("SIM_FLAGS", 0);
	if (!getenv("SIM_EARLIER_SERIES"))
		info->flags |= CURRENT_SERIES;
	info->hz = sim_setting("SIM_KERNEL_HZ", sim_setting("SIM_HZ", 1e9));
	if (sim_caches_are_off())
		info->flags |= XPERF_INFO_DCACHE_OFF | XPERF_INFO_ICACHE_OFF;
	return 0;
}

WRAP(int, prctl, int option, unsigned long op, void *argument)
{
	if (option != PR_XPERF || !getenv("SIM_STATUS"))
		return fail(EINVAL);
	switch (op) {
	case XPERF_OP_INFO:
		return describe(argument);
	case XPERF_OP_ARM:
		if (fail(sim_setting("SIM_ARM_ERRNO", 0)))
			return -1;
		sim_armed = *(struct xperf_probe *)argument;
		sim_seq = 0;
		return 0;
	case XPERF_OP_DISARM:
		sim_armed.event = 0;
		return 0;
	case XPERF_OP_DELAY:
		return 0;
	case XPERF_OP_SITE:
		return fail(ENOENT);
	default:
		if (fail(sim_setting("SIM_CACHES_ERRNO", 0)))
			return -1;
		caches_off_until = sim_now + 1e6 * ((struct xperf_caches_off *)argument)->limit_ms;
		return open("/dev/null", O_RDONLY | O_CLOEXEC);
	}
}

WRAP(int, clock_gettime, clockid_t clock, struct timespec *now)
{
	static double jiffy;
	double ns;

	if (clock != CLOCK_MONOTONIC_RAW)
		return __real_clock_gettime(clock, now);
	sim_now += 200;
	jiffy = jiffy ?: sim_setting("SIM_JIFFY_NS", 1);
	ns = sim_now - fmod(sim_now, jiffy);
	*now = (struct timespec){ ns / NSEC_PER_SEC, fmod(ns, NSEC_PER_SEC) };
	return 0;
}

WRAP(long, syscall, long number)
{
	(void)number;
	return fail(ENOSYS);
}

void arch_call_loop(long nr, uint64_t count)
{
	while (count--)
		arch_syscall(nr, (const long[SYSCALL_ARGS]){ 0 });
}

/* The clock is read 30 ns after the call, and 50 ns before it returns. */
long arch_syscall(long nr, const long arg[SYSCALL_ARGS])
{
	if (nr != SYS_clock_gettime)
		return 0;
	sim_now += 30;
	__wrap_clock_gettime(arg[0], (struct timespec *)arg[1]);
	sim_now += 50;
	return 0;
}

WRAP(int, sched_setaffinity, pid_t pid, size_t size, const cpu_set_t *mask)
{
	return fail(sim_setting("SIM_AFFINITY_ERRNO", 0)) ?:
	       __real_sched_setaffinity(pid, size, mask);
}

WRAP(FILE *, fopen, const char *path, const char *mode)
{
	return __real_fopen(format("%s%s", getenv("SIM_ROOT"), path), mode);
}

WRAP(int, scandir, const char *path, struct dirent ***names, void *filter, void *compare)
{
	return __real_scandir(format("%s%s", getenv("SIM_ROOT"), path), names, filter, compare);
}
