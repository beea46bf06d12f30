// SPDX-License-Identifier: GPL-2.0
/* CR0.CD goes on for every CPU, and always goes off again. */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "probe.h"

#define CPUS	2
#define LONG_MS	600000

#define CPU_FOLDER	"/sys/devices/system/cpu/"

static long caches_off(__u32 limit_ms, __u32 flags)
{
	struct xperf_caches_off request = { limit_ms, flags };

	return xperf(XPERF_OP_CACHES_OFF, &request, sizeof(request));
}

static int cpus_without_caches(void)
{
	struct xperf_info info;
	int count = 0;

	for (int cpu = 0; cpu < CPUS; cpu++) {
		pin(cpu);
		if (!xperf(XPERF_OP_INFO, &info, sizeof(info)))
			count += !!(info.flags & XPERF_INFO_DCACHE_OFF);
	}
	return count;
}

static void bad_requests(void)
{
	check(caches_off(0, 0) == -EINVAL);
	check(caches_off(XPERF_CACHES_OFF_MAX_MS + 1, 0) == -EINVAL);
	check(caches_off(1000, 1) == -EINVAL);
	check(xperf(XPERF_OP_CACHES_OFF, NULL, 8) == -EFAULT);
	check(xperf(XPERF_OP_CACHES_OFF, NULL, 7) == -EINVAL);
	check(cpus_without_caches() == 0);
}

static void back_on_close(void)
{
	int fd = caches_off(LONG_MS, 0);

	check(cpus_without_caches() == CPUS);
	check(caches_off(LONG_MS, 0) == -EBUSY);
	if (!fork())
		_exit(0);
	wait(NULL);
	check(cpus_without_caches() == CPUS);
	close(fd);
	check(cpus_without_caches() == 0);
}

static void back_at_the_limit(void)
{
	int expired = caches_off(300, 0), fd;

	check(expired >= 0);
	sleep(2);
	check(cpus_without_caches() == 0);

	/* The old descriptor has no say over a new request. */
	fd = caches_off(LONG_MS, 0);
	close(expired);
	check(cpus_without_caches() == CPUS);
	close(fd);
}

static void back_when_the_owner_dies(void)
{
	int ready[2];
	pid_t owner, heir = 0;

	check(pipe(ready) == 0);
	owner = fork();
	if (!owner) {
		caches_off(LONG_MS, 0);
		heir = fork();
		if (heir && write(ready[1], &heir, sizeof(heir)) < 0)
			_exit(1);
		for (;;)
			pause();
	}
	check(read(ready[0], &heir, sizeof(heir)) == sizeof(heir));
	check(cpus_without_caches() == CPUS);
	kill(owner, SIGKILL);
	waitpid(owner, NULL, 0);
	check(cpus_without_caches() == 0);
	kill(heir, SIGKILL);
}

static double seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec + now.tv_nsec / 1e9;
}

/* With threadirqs, a timer in a softirq would wait for this thread to give up the CPU. */
static void back_though_nothing_else_is_scheduled(void)
{
	struct sched_param highest = { .sched_priority = 99 }, normal = { 0 };
	struct xperf_info info;
	double start;
	int fd;

	pin(0);
	check(sched_setscheduler(0, SCHED_FIFO, &highest) == 0);
	fd = caches_off(100, 0);
	for (start = seconds(); seconds() - start < 0.6;)
		continue;
	check(fd >= 0 && !xperf(XPERF_OP_INFO, &info, sizeof(info)) &&
	      !(info.flags & XPERF_INFO_DCACHE_OFF));
	sched_setscheduler(0, SCHED_OTHER, &normal);
	close(fd);
}

/* An MTRR change turns the caches on.  A run that met one must not end with the bit set. */
static void not_off_again_behind_the_owners_back(void)
{
	int fd = caches_off(2000, 0), mtrr = open("/proc/mtrr", O_WRONLY);

	check(dprintf(mtrr, "base=0x100000000 size=0x1000 type=write-through\n") > 0);
	usleep(1700000);
	check(cpus_without_caches() == 0);
	close(mtrr);
	close(fd);
}

static bool write_number(const char *path, int number)
{
	int fd = open(path, O_WRONLY);
	bool written = dprintf(fd, "%d\n", number) > 0;

	close(fd);
	return written;
}

static int hotplug_state(const char *wanted)
{
	FILE *states = fopen(CPU_FOLDER "hotplug/states", "r");
	char name[80];
	int state, found = -1;

	while (states && fscanf(states, "%d: %79[^\n]", &state, name) == 2)
		if (!strcmp(name, wanted))
			found = state;
	if (states)
		fclose(states);
	return found;
}

/*
 * An offline CPU cannot be asked for its CR0.  So make a late step of its way
 * down fail, which leaves it online in the state that it would have parked in.
 */
static void back_before_a_cpu_parks(void)
{
	int fd = caches_off(LONG_MS, 0);

	pin(0);
	check(write_number(CPU_FOLDER "cpu1/hotplug/fail", hotplug_state("workqueue:online")));
	check(!write_number(CPU_FOLDER "cpu1/online", 0));
	check(cpus_without_caches() == CPUS - 1);
	pin(0);
	check(write_number(CPU_FOLDER "cpu1/online", 0) && write_number(CPU_FOLDER "cpu1/online", 1));
	close(fd);
	check(cpus_without_caches() == 0);
}

int main(void)
{
	bad_requests();
	back_on_close();
	back_at_the_limit();
	back_when_the_owner_dies();
	back_though_nothing_else_is_scheduled();
	back_before_a_cpu_parks();
	not_off_again_behind_the_owners_back();
	return finish();
}
