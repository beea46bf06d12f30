// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>
#include <sys/klog.h>
#include <sys/prctl.h>
#include <sys/utsname.h>

#include "machine/machine.h"
#include "machine/path.h"
#include "os/cpus.h"
#include "os/sysfs.h"
#include "util.h"

#define CLOCKSOURCE	"/sys/devices/system/clocksource/clocksource0"
#define LOG_READ_ALL	3
#define LOG_SIZE	10
#define PREEMPT_CHOSEN	"Dynamic Preempt: "

static struct vulnerability *read_vulnerabilities(void)
{
	char **names = sysfs_list(SYS_CPU "/vulnerabilities");
	struct vulnerability *list;
	size_t count = 0;

	while (names[count])
		count++;
	list = zalloc((count + 1) * sizeof(*list));
	for (size_t i = 0; i < count; i++) {
		list[i].name = names[i];
		list[i].state = or_unknown(sysfs_read(SYS_CPU "/vulnerabilities/%s", names[i]));
	}
	free(names);
	return list;
}

/* Each cpufreq driver has its own switch. */
static enum tristate read_boost(int cpu)
{
	const char *no_turbo = sysfs_read(SYS_CPU "/intel_pstate/no_turbo");
	const char *boost = sysfs_read(SYS_CPU "/cpu%d/cpufreq/boost", cpu);

	if (no_turbo)
		return text_is(no_turbo, "0");
	if (!boost)
		boost = sysfs_read(SYS_CPU "/cpufreq/boost");
	return boost ? text_is(boost, "1") : UNKNOWN;
}

/* Only debugfs has it otherwise.  The kernel logs the model at boot, and at each change. */
static const char *read_preempt(void)
{
	int size = klogctl(LOG_SIZE, NULL, 0);
	const char *model = NULL;
	char *log;

	if (size <= 0)
		return NULL;
	log = zalloc(size + 1);
	klogctl(LOG_READ_ALL, log, size);
	for (const char *at = log; (at = strstr(at, PREEMPT_CHOSEN));) {
		at += strlen(PREEMPT_CHOSEN);
		if (!strncmp(at, "unsupported", strlen("unsupported")))
			continue;
		model = format("%.*s", (int)strcspn(at, "\n"), at);
	}
	free(log);
	return model;
}

static enum tristate control_bit(const struct kernel_support *support, uint64_t flag)
{
	return support->patched ? !!(support->info.flags & flag) : UNKNOWN;
}

void machine_read(struct machine *m, int cpu)
{
	const char *load = sysfs_read("/proc/loadavg");
	struct utsname names;

	*m = (struct machine){ .cpu = cpu };
	if (!uname(&names)) {
		m->kernel = format("%s", names.release);
		m->kernel_build = format("%s", names.version);
		m->hostname = format("%s", names.nodename);
	}
	m->cmdline = sysfs_read("/proc/cmdline");
	m->boot_id = sysfs_read("/proc/sys/kernel/random/boot_id");
	m->clocksource = sysfs_read(CLOCKSOURCE "/current_clocksource");
	/* A dynamic kernel says only PREEMPT in 5.15, and PREEMPT_RT if it is that too. */
	m->preempt = strstr(m->kernel_build ?: "", "PREEMPT") ? read_preempt() : NULL;
	m->vulnerabilities = read_vulnerabilities();
	m->pcid = arch_has_pcid();
	m->seccomp = prctl(PR_GET_SECCOMP, 0UL, 0UL, 0UL, 0UL) > 0;
	m->load = load ? atof(load) : -1;

	arch_identify(cpu, &m->identity);
	m->governor = sysfs_read(SYS_CPU "/cpu%d/cpufreq/scaling_governor", cpu);
	m->boost = read_boost(cpu);
	m->smt_siblings = sysfs_read(SYS_CPU "/cpu%d/topology/thread_siblings_list", cpu);
	m->isolated = cpus_contain(sysfs_read(SYS_CPU "/isolated"), cpu);
	m->nohz_full = cpus_contain(sysfs_read(SYS_CPU "/nohz_full"), cpu);
	m->path = path_describe(m);
	machine_ask_kernel(m);
}

void machine_ask_kernel(struct machine *m)
{
	kernel_query(&m->support);
	m->dcache_off = control_bit(&m->support, XPERF_INFO_DCACHE_OFF);
	m->icache_off = control_bit(&m->support, XPERF_INFO_ICACHE_OFF);
	m->pcid_enabled = arch_timer.id == XPERF_COUNTER_TSC ?
			  control_bit(&m->support, XPERF_INFO_PCID) : UNKNOWN;
}

const char *machine_vulnerability(const struct machine *m, const char *name)
{
	for (const struct vulnerability *v = m->vulnerabilities; v->name; v++)
		if (!strcmp(v->name, name))
			return v->state;
	return NULL;
}
