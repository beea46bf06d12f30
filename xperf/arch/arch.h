/* SPDX-License-Identifier: GPL-2.0 */
/* All that the rest of the program knows about an architecture. */
#ifndef XPERF_ARCH_H
#define XPERF_ARCH_H

#include <stdbool.h>

#include "arch/stubs.h"

struct counter {
	const char *name;
	uint32_t id;			/* XPERF_COUNTER_* */
	uint64_t (*read)(void);		/* after all earlier instructions */
	uint32_t (*pace)(void);		/* times a fixed run of stores, in user mode */
	void (*brackets)(uint32_t *times);	/* times one of each enum bracket */
	const struct stub *stubs;	/* indexed by enum stub_id */
};

/* What the CPU says of itself; NULL where it does not. */
struct cpu_identity {
	const char *model;
	const char *microcode;
	const char *core_type;
	const char *hypervisor;
	const char *emulator;
	bool has_fred;
	bool uses_fred;		/* the kernel has turned it on */
	bool undefined_exits;	/* the hypervisor intercepts an undefined instruction */
	bool stamp_exits;	/* it may intercept the kernel's first stamp */
};

extern const char arch_name[];

/* The fixed-frequency counter, which every machine has. */
extern const struct counter arch_timer;

/* The PMU's cycle counter for this thread on @cpu.  Exits if there is none. */
const struct counter *arch_cycles_open(int cpu);
void arch_cycles_close(void);

/* Runs ARCH_SPIN_INSTRUCTIONS instructions a turn; @turns must not be 0. */
#define ARCH_SPIN_INSTRUCTIONS	2
void arch_spin(uint64_t turns);

/* A syscall that comes back as the stubs do.  An error is its number, negated. */
long arch_syscall(long nr, const long arg[SYSCALL_ARGS]);

/* Makes a syscall without arguments @count times, which must not be 0. */
void arch_call_loop(long nr, uint64_t count);

/* Takes the line at @address out of every cache, and waits until it is. */
void arch_flush(const void *address);

/* One turn of a wait for another CPU, in which an emulator runs that CPU */
void arch_relax(void);

/* The caller runs on @cpu. */
void arch_identify(int cpu, struct cpu_identity *identity);

/* Whether a page-table switch can keep the TLB: PCID, or arm64's ASIDs. */
bool arch_has_pcid(void);

#endif
