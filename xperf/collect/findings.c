// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "collect/findings.h"
#include "os/sysfs.h"
#include "util.h"

#define BUSY_LOAD	1.0
#define SLOW_BRACKET_NS	(TRAPPED_READ_NS / 2)

const char * const level_names[] = { "ok", "note", "warning" };

static struct finding ok(const char *text)
{
	return (struct finding){ .level = LEVEL_OK, .text = text };
}

static struct finding note(const char *text, const char *remedy)
{
	return (struct finding){ .level = LEVEL_NOTE, .text = text, .remedy = remedy };
}

static struct finding warning(const char *text, const char *remedy)
{
	return (struct finding){ .level = LEVEL_WARNING, .text = text, .remedy = remedy };
}

static struct finding check_platform(const struct machine *m)
{
	const char *hypervisor = m->identity.hypervisor;

	if (m->identity.emulator)
		return note(format("emulated by %s: no figure is a latency", m->identity.emulator),
			    "count instructions with --clock exact, or measure on hardware");
	if (!hypervisor)
		return ok("no sign of a hypervisor");
	if (text_is(hypervisor, "none"))
		return ok("bare metal");
	return note(format("a guest of %s: the host's load and clock rate are out of sight",
			   hypervisor),
		    "measure on bare metal, or repeat the run and compare the runs");
}

static struct finding check_governor(const struct machine *m)
{
	if (!m->governor)
		return note("unknown: this CPU has no cpufreq driver", NULL);
	if (text_is(m->governor, "performance") || text_is(m->governor, "userspace"))
		return ok(m->governor);
	return warning(format("%s: the clock rate follows the load", m->governor),
		       format("echo performance > " SYS_CPU "/cpu%d/cpufreq/scaling_governor",
			      m->cpu));
}

static struct finding check_boost(const struct machine *m)
{
	if (m->boost == UNKNOWN)
		return note("unknown: the kernel has no switch for it", NULL);
	if (m->boost == NO)
		return ok("off");
	return warning("on: the clock rate follows heat and the other cores",
		       sysfs_read(SYS_CPU "/intel_pstate/no_turbo") ?
		       "echo 1 > " SYS_CPU "/intel_pstate/no_turbo" :
		       "echo 0 > " SYS_CPU "/cpufreq/boost");
}

static struct finding check_smt(const struct machine *m)
{
	if (!m->smt_siblings)
		return note("unknown", NULL);
	if (!strpbrk(m->smt_siblings, ",-"))
		return ok("no sibling is online");
	return warning(format("CPUs %s share this core", m->smt_siblings),
		       "keep the sibling idle, or: echo off > " SYS_CPU "/smt/control");
}

static struct finding check_isolation(const struct machine *m)
{
	if (m->isolated)
		return ok("isolated from the scheduler");
	return note("other tasks may run on this CPU", format("boot with isolcpus=%d", m->cpu));
}

static struct finding check_nohz_full(const struct machine *m)
{
	if (!m->nohz_full)
		return ok("off on this CPU");
	return warning("on: context tracking adds work to every crossing",
		       "measure on a CPU outside nohz_full=, unless that work is what you are after");
}

static struct finding check_seccomp(const struct machine *m)
{
	if (m->seccomp_wanted)
		return ok("a filter, as --with asks");
	if (!m->seccomp)
		return ok("no filter");
	return warning("on: the filter adds work to every syscall",
		       "run outside the container or sandbox");
}

static struct finding check_load(const struct machine *m)
{
	if (m->load < 0)
		return note("unknown", NULL);
	if (m->load < BUSY_LOAD)
		return ok(format("%.2f", m->load));
	return warning(format("%.2f: other work shares the caches and the power budget", m->load),
		       "stop the other work and wait a minute");
}

static struct finding check_clocksource(const struct machine *m)
{
	static const char * const sound[] = {
		"tsc", "tsc-early", "kvm-clock", "hyperv_clocksource_tsc_page", "arch_sys_counter",
	};

	if (!m->clocksource)
		return note("unknown", NULL);
	if (m->identity.emulator)
		return ok(m->clocksource);
	for (size_t i = 0; i < ARRAY_SIZE(sound); i++)
		if (text_is(m->clocksource, sound[i]))
			return ok(m->clocksource);
	return warning(format("%s: the kernel does not keep time by the counter", m->clocksource),
		       "see whether dmesg calls the counter unstable; if so, distrust the nanoseconds");
}

static struct finding check_core_type(const struct machine *m)
{
	if (text_is(m->identity.core_type, "efficiency"))
		return note("an efficiency core of a hybrid CPU",
			    "choose a performance core with --cpu");
	return m->identity.core_type ? ok(m->identity.core_type) : note("unknown", NULL);
}

static struct finding check_microcode(const struct machine *m)
{
	const char *revision = or_unknown(m->identity.microcode);

	for (const struct vulnerability *v = m->vulnerabilities; v->name; v++)
		if (strcasestr(v->state, "no microcode") ||
		    (text_is(v->name, "old_microcode") && starts_with(v->state, "Vulnerable")))
			return note(format("%s: too old, says %s", revision, v->name),
				    "update it: current microcode changes what the mitigations cost");
	return ok(revision);
}

static struct finding check_pcid(const struct machine *m)
{
	const char *meltdown = machine_vulnerability(m, "meltdown");
	const char *state = m->pcid ? "off (CR4.PCIDE=0)" : "absent";

	if (arch_timer.id != XPERF_COUNTER_TSC)
		return ok("ASIDs are always in use");
	if (m->pcid && m->pcid_enabled != NO)
		return ok(m->pcid_enabled == YES ? "on (CR4.PCIDE=1)" : "the CPU has it");
	if (!meltdown || !strstr(meltdown, "PTI"))
		return ok(format("%s, and PTI is not reported", state));
	return note(format("%s: with PTI, every crossing flushes the TLB", state),
		    "measure the refill with --working-set");
}

static struct finding check_path(const struct machine *m)
{
	return ok(m->path);
}

static struct finding check_delivery(const struct machine *m)
{
	if (m->identity.uses_fred)
		return ok("FRED");
	if (m->identity.has_fred)
		return note("the figures are for the IDT, though this CPU has FRED", NULL);
	return ok(arch_timer.id == XPERF_COUNTER_TSC ? "IDT" : "exception vectors");
}

static struct finding check_caches(const struct machine *m)
{
	const char *bits;

	if (m->dcache_off == UNKNOWN)
		return note("unknown: only a patched kernel shows the control register", NULL);
	bits = arch_timer.id == XPERF_COUNTER_TSC ? format("CR0.CD=%d", m->dcache_off) :
	       format("SCTLR_EL1.C=%d, SCTLR_EL1.I=%d", !m->dcache_off, !m->icache_off);
	if (!m->dcache_off && !m->icache_off)
		return ok(format("on (%s)", bits));
	return warning(format("off (%s)", bits),
		       "wait for the caches-off time limit, unless you mean it");
}

static struct finding check_stamps(const struct machine *m)
{
	return m->support.reason ? note(m->support.reason, m->support.remedy) : ok("available");
}

static struct finding check_counter(const struct machine *m, const struct clock *clock)
{
	const char *text = clock_describe(clock);

	if (clock->hz && m->dcache_off != YES && clock_ns(clock, clock->bracket) > SLOW_BRACKET_NS)
		return warning(format("%s: so slow that reads probably trap", text),
			       "on an arm64 host use --counter cycles; in a guest, let it read the counter directly");
	return ok(text);
}

static const struct {
	const char *name;
	struct finding (*run)(const struct machine *m);
} checks[] = {
	{ "platform",		check_platform },
	{ "governor",		check_governor },
	{ "boost",		check_boost },
	{ "smt",		check_smt },
	{ "isolation",		check_isolation },
	{ "nohz_full",		check_nohz_full },
	{ "seccomp",		check_seccomp },
	{ "load",		check_load },
	{ "clocksource",	check_clocksource },
	{ "core_type",		check_core_type },
	{ "microcode",		check_microcode },
	{ "pcid",		check_pcid },
	{ "delivery",		check_delivery },
	{ "path",		check_path },
	{ "caches",		check_caches },
	{ "stamps",		check_stamps },
};

struct finding *findings_make(const struct machine *m, const struct clock *clock)
{
	struct finding *list = zalloc((ARRAY_SIZE(checks) + 2) * sizeof(*list));
	size_t i;

	for (i = 0; i < ARRAY_SIZE(checks); i++) {
		list[i] = checks[i].run(m);
		list[i].check = checks[i].name;
	}
	if (clock->counter)
		list[i] = check_counter(m, clock);
	else
		list[i] = warning(CLOCK_TRAPS_REASON, CLOCK_TRAPS_REMEDY);
	list[i].check = "counter";
	return list;
}
