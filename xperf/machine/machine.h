/* SPDX-License-Identifier: GPL-2.0 */
/* The state of the machine, as seen from one CPU.  Reading it changes nothing. */
#ifndef XPERF_MACHINE_H
#define XPERF_MACHINE_H

#include "arch/arch.h"
#include "machine/kernel.h"

enum tristate { UNKNOWN = -1, NO, YES };

struct vulnerability {
	const char *name, *state;
};

/* Text that could not be read is NULL. */
struct machine {
	const char *kernel, *kernel_build, *cmdline, *boot_id, *hostname, *clocksource, *preempt;
	struct vulnerability *vulnerabilities;	/* ends with a NULL name */
	bool pcid, seccomp;
	bool seccomp_wanted;			/* then a filter is nothing to warn of */
	double load;				/* negative if unknown */

	int cpu;
	struct cpu_identity identity;
	const char *governor;
	const char *smt_siblings;		/* includes this CPU */
	const char *path;			/* the work that the kernel adds to a crossing */
	bool isolated, nohz_full;
	enum tristate boost, pcid_enabled, dcache_off, icache_off;
	struct kernel_support support;
};

/* The caller is pinned to @cpu. */
void machine_read(struct machine *machine, int cpu);

/* Reads again only what a patched kernel tells. */
void machine_ask_kernel(struct machine *machine);

const char *machine_vulnerability(const struct machine *machine, const char *name);

static inline const char *or_unknown(const char *text)
{
	return text ? text : "unknown";
}

#endif
