// SPDX-License-Identifier: GPL-2.0
/*
 * stress CROSSINGS
 *
 * An unarmed bystander on each of one or two CPUs watches its registers while armed
 * threads cross under signals, migration and CPU hotplug.  The host adds NMIs.
 * Under 'xperf record' nobody can arm, and the bystanders are recorded with the rest.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "probe.h"

#define ARMED_THREADS	3
#define BYSTANDERS	2
#define BLOCK		500
#define TURNS		100000

/* Shared with the bystanders, which are processes of their own. */
static struct {
	atomic_long crossings, rounds;
	atomic_int corrupted;
} *shared;
static atomic_long samples, flagged, wrong, signals, hotplugs, interrupts;
static atomic_bool done;
static bool recorded;
static long target;

static bool running(void)
{
	return shared->crossings < target && !shared->corrupted;
}

static void count_signal(int number)
{
	(void)number;
	signals++;
}

/* Fails while the CPU is offline, which is as it should be. */
static void try_to_move(pthread_t thread, int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	pthread_setaffinity_np(thread, sizeof(set), &set);
}

static void cross_a_block(int event, int flags, void *sp, char *page)
{
	const struct xperf_record *record = sp;
	bool real_fault = event == XPERF_EVENT_FAULT && !(flags & XPERF_PROBE_SKIP);
	/* Each real fault costs a TLB shootdown, which is slow under emulation. */
	int count = real_fault || event == XPERF_EVENT_INTERRUPT ? BLOCK / 25 : BLOCK;
	/* Few spins meet an interrupt, so one that misses is tried again. */
	int retries = event == XPERF_EVENT_INTERRUPT && !recorded ? BLOCK : 0;
	long result = event == XPERF_EVENT_SYSCALL ? getppid() : 0;

	if (!recorded)
		arm(event, flags);
	else if (flags & XPERF_PROBE_SKIP)
		return;
	for (int i = 0; i < count; i++) {
		struct crossing crossing = {
			.nr = SYS_getppid,
			.args = { (long)page, TURNS },
			.sp = sp,
			.key = flags & XPERF_PROBE_DETAIL ? XPERF_DETAIL_KEY : 0,
		};

		if (real_fault || (event == XPERF_EVENT_FAULT && !i))
			madvise(page, getpagesize(), MADV_DONTNEED);
		if (event == XPERF_EVENT_INTERRUPT)
			result = crossing.args[0] = crossing.nr;
		do {
			cross(event, &crossing);
		} while (!crossing.receipt && retries-- > 0);
		if (!crossing.receipt)
			continue;
		if (crossing.receipt & XPERF_RECEIPT_SCHEDULED)
			flagged++;
		else if (!stamps_in_order(&crossing) || record->event != (__u32)event ||
			 record->result != result)
			wrong++;
		else if (event == XPERF_EVENT_INTERRUPT)
			interrupts++;
		else
			samples++;
	}
	shared->crossings += count;
}

static void *armed(void *unused)
{
	static const int kinds[][2] = {
		{ XPERF_EVENT_SYSCALL, 0 },
		{ XPERF_EVENT_FAULT, 0 },
		{ XPERF_EVENT_FAULT, XPERF_PROBE_SKIP },
		{ XPERF_EVENT_SYSCALL, 0 },
		{ XPERF_EVENT_TRAP, XPERF_PROBE_SKIP },
		{ XPERF_EVENT_INTERRUPT, 0 },
		{ XPERF_EVENT_SYSCALL, XPERF_PROBE_AWAKE | XPERF_PROBE_SIGPENDING },
	};
	char *page = new_page(PROT_READ | PROT_WRITE);
	void *sp = new_stack();

	for (int n = 0; running(); n++)
		cross_a_block(kinds[n % 7][0], kinds[n % 7][1] | (n % 2 ? XPERF_PROBE_DETAIL : 0),
			      sp, page);
	/* Stay a valid target for signals. */
	while (!done)
		usleep(10000);
	return unused;
}

static void bystander(int cpu)
{
	if (mmap((void *)CANARY_PAGE, CANARY_LENGTH, PROT_READ | PROT_WRITE,
		 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == MAP_FAILED)
		err(1, "mmap");

	while (running()) {
		int changed;

		try_to_move(pthread_self(), cpu);
		changed = canary_watch(20);
		if (changed)
			shared->corrupted = changed;
		shared->rounds++;
		/* Each waking preempts an armed thread, wherever it is. */
		usleep(2000);
	}
	_exit(0);
}

static void *hotplug(void *unused)
{
	int fd;

	if (sysconf(_SC_NPROCESSORS_ONLN) == 1)
		return unused;

	fd = open("/sys/devices/system/cpu/cpu1/online", O_WRONLY);
	while (running()) {
		if (write(fd, "0", 1) != 1 || write(fd, "1", 1) != 1)
			err(1, "hotplug");
		hotplugs++;
		usleep(1000000);
	}
	close(fd);
	return unused;
}

static long nmis(void)
{
	FILE *file = fopen("/proc/interrupts", "r");
	long first = 0, second = 0;
	char row[256];

	while (file && fgets(row, sizeof(row), file))
		sscanf(row, " NMI: %ld %ld", &first, &second);
	if (file)
		fclose(file);
	return first + second;
}

int main(int argc, char **argv)
{
	pthread_t probes[ARMED_THREADS], plugger;
	struct xperf_asleep asleep;
	int status;

	if (argc != 2)
		errx(2, "usage: stress CROSSINGS");
	target = atol(argv[1]);
	recorded = xperf(XPERF_OP_ASLEEP, &asleep, sizeof(asleep)) == -EBUSY;
	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE,
		      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (shared == MAP_FAILED)
		err(1, "mmap");
	signal(SIGUSR1, count_signal);

	for (int cpu = 0; cpu < BYSTANDERS; cpu++)
		if (!fork())
			bystander(cpu);
	for (int i = 0; i < ARMED_THREADS; i++)
		pthread_create(&probes[i], NULL, armed, NULL);
	pthread_create(&plugger, NULL, hotplug, NULL);

	for (int n = 0; running(); n++) {
		pthread_kill(probes[n % ARMED_THREADS], SIGUSR1);
		if (n % 4 == 0)
			try_to_move(probes[n % ARMED_THREADS], n / 4 % 2);
		usleep(2000);
	}
	done = true;
	for (int i = 0; i < BYSTANDERS; i++)
		if (wait(&status) < 0 || status)
			errx(1, "a bystander died");
	for (int i = 0; i < ARMED_THREADS; i++)
		pthread_join(probes[i], NULL);
	pthread_join(plugger, NULL);

	printf("{\"crossings\": %ld, \"samples\": %ld, \"flagged\": %ld, \"wrong\": %ld, ",
	       shared->crossings, samples, flagged, wrong);
	printf("\"nmis\": %ld, \"interrupts\": %ld, ", nmis(), interrupts);
	printf("\"signals\": %ld, \"hotplugs\": %ld, \"rounds\": %ld, \"corrupted\": %d}\n",
	       signals, hotplugs, shared->rounds, shared->corrupted);
	return wrong || shared->corrupted;
}
