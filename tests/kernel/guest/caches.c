// SPDX-License-Identifier: GPL-2.0
/* CR0.CD goes on for every CPU, and always goes off again. */
#include <errno.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "probe.h"

#define CPUS	2
#define LONG_MS	600000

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

int main(void)
{
	bad_requests();
	back_on_close();
	back_at_the_limit();
	back_when_the_owner_dies();
	return finish();
}
