// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "collect/obstacles.h"
#include "util.h"

const char *probe_obstacle(const struct run *run, const struct probe *probe)
{
	uint64_t kernel = run->machine.support.info.flags;

	if (run->no_split && probe_needs_stamps(probe))
		return format("needs kernel stamps, but %s", run->no_split);
	if (probe->event == XPERF_EVENT_INTERRUPT && !(kernel & XPERF_INFO_INTERRUPTS))
		return "needs stamps in interrupts, which this kernel's xperf patches lack";
	if (!probe->event && (conditions_flags(&run->settings.with) & RAISED_WORK))
		return "has no split, and --with raises exit work only in a stamped crossing";
	return probe->prepare ? probe->prepare(probe) : NULL;
}

const char *probe_warning(const struct run *run, const struct probe *probe)
{
	const struct cpu_identity *identity = &run->machine.identity;
	uint32_t flags = probe->flags | conditions_flags(&run->settings.with);

	if (probe->call && probe->error)
		return format("times only an error: %s", strerror(probe->error));
	if ((flags & XPERF_PROBE_AWAKE) && (run->no_split || !probe->event))
		return "includes any time asleep, which only a split tells apart";
	if (ipi_shares_counter(run, probe))
		return "has no u2k and no total, as exact mode would count the sender in them";
	if (identity->emulator)
		return NULL;
	if (identity->undefined_exits && probe->event == XPERF_EVENT_TRAP)
		return "times the hypervisor, which intercepts an undefined instruction before "
		       "this kernel sees it; fault-null is an exception without that";
	if (probe->event == XPERF_EVENT_INTERRUPT && identity->hypervisor &&
	    strcmp(identity->hypervisor, "none"))
		return "times the hypervisor in u2k and total, unless the host delivers this "
		       "interrupt to the guest without an exit";
	if (identity->stamp_exits && run->machine.support.patched &&
	    run->machine.support.info.status != XPERF_STATUS_OFF)
		return "may time the hypervisor, which on this CPU can intercept the first stamp";
	return NULL;
}
