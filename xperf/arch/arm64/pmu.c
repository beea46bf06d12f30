// SPDX-License-Identifier: GPL-2.0
/*
 * The PMU's cycle counter.  User mode may read PMCCNTR_EL0 only while a perf
 * event of its own sits on that very counter and asks for user access.
 */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "arch/arch.h"
#include "os/cpus.h"
#include "os/perf.h"
#include "os/sysfs.h"
#include "util.h"

#define EVENT_SOURCES		"/sys/bus/event_source/devices"
#define EVENT_CPU_CYCLES	0x11
#define CONFIG1_LONG		BIT(0)
#define CONFIG1_USER_ACCESS	BIT(1)
#define INDEX_PMCCNTR		32

extern const struct stub pmccntr_stubs[];
uint64_t pmccntr_read(void);
uint32_t pmccntr_pace(void);
void pmccntr_brackets(uint32_t *times);

static const struct counter cycles = {
	"pmccntr", XPERF_COUNTER_PMCCNTR, pmccntr_read, pmccntr_pace, pmccntr_brackets, pmccntr_stubs
};
static int event_fd = -1;
static struct perf_event_mmap_page *event_page;

/* Each core type has a PMU of its own. */
static int pmu_type(int cpu)
{
	for (char **name = sysfs_list(EVENT_SOURCES); *name; name++) {
		const char *type = sysfs_read(EVENT_SOURCES "/%s/type", *name);

		if (type && sysfs_read(EVENT_SOURCES "/%s/format/rdpmc", *name) &&
		    cpus_contain(sysfs_read(EVENT_SOURCES "/%s/cpus", *name), cpu))
			return atoi(type);
	}
	die(EXIT_UNSUPPORTED, "CPU %d has no PMU that user mode can read; that takes Linux 5.17 "
	    "with CONFIG_HW_PERF_EVENTS, on bare metal", cpu);
}

/* On some CPUs, recent kernels count cycles on another counter even if this one is free. */
static void __attribute__((noreturn)) die_without_pmccntr(int cpu)
{
	const char *siblings = sysfs_read(SYS_CPU "/cpu%d/topology/thread_siblings_list", cpu);
	struct cpu_identity identity;

	arch_identify(cpu, &identity);
	if ((siblings && strpbrk(siblings, ",-")) || text_is(identity.core_type, "Olympus"))
		die(EXIT_UNSUPPORTED, "the kernel did not hand out the cycle counter, which Linux "
		    "7.3 avoids on purpose on SMT cores and on Olympus; use --counter timer");
	die(EXIT_UNSUPPORTED, "another event holds the cycle counter; "
	    "stop perf, or the watchdog with: sysctl kernel.nmi_watchdog=0");
}

/* Under KVM on Linux 6.1, the read is undefined even though the guest has allowed it. */
static void on_undefined_read(int number)
{
	(void)number;
	die(EXIT_UNSUPPORTED, "the kernel allows reading the cycle counter, yet it traps, as in a "
	    "KVM guest; use --counter timer, and boot with xperf=on");
}

const struct counter *arch_cycles_open(int cpu)
{
	struct perf_event_attr attr = {
		.type = pmu_type(cpu),
		.config = EVENT_CPU_CYCLES,
		.config1 = CONFIG1_LONG | CONFIG1_USER_ACCESS,
		.pinned = 1,
	};

	if (!text_is(sysfs_read("/proc/sys/kernel/perf_user_access"), "1"))
		die(EXIT_UNSUPPORTED, "user mode may not read the cycle counter; "
		    "allow it with: sysctl kernel.perf_user_access=1");
	event_fd = perf_open(&attr, 0, -1);
	if (event_fd < 0 && (errno == EACCES || errno == EPERM))
		die(EXIT_UNSUPPORTED, "not permitted to count the kernel's cycles; "
		    "run as root, or: sysctl kernel.perf_event_paranoid=1");
	if (event_fd < 0 && errno == EOPNOTSUPP)
		die_without_pmccntr(cpu);
	if (event_fd < 0)
		die(EXIT_UNSUPPORTED, "cannot open the cycle counter: %s", strerror(errno));
	event_page = mmap(NULL, page_size(), PROT_READ, MAP_SHARED, event_fd, 0);
	if (event_page == MAP_FAILED)
		die(EXIT_UNSUPPORTED, "cannot map the cycle counter: %s", strerror(errno));
	if (!event_page->cap_user_rdpmc || event_page->index != INDEX_PMCCNTR)
		die_without_pmccntr(cpu);
	signal(SIGILL, on_undefined_read);
	return &cycles;
}

void arch_cycles_close(void)
{
	if (event_fd < 0)
		return;
	munmap(event_page, page_size());
	close(event_fd);
	event_fd = -1;
}
