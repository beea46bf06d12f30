/* SPDX-License-Identifier: GPL-2.0 */
/* The x86-64 part of kernel.h. */
#ifndef STAND_IN_MACHINE_H
#define STAND_IN_MACHINE_H

#define CONFIG_X86
#define JUMP			"jmp"
#define __USER_CS		0x33
#define __USER_DS		0x2b

/* Unlike the kernel's, it has room for a signal's frame. */
#define SIZEOF_entry_stack	65536

#define TSS_sp0			0
#define TSS_sp2			8
#define TSS_xperf_rax		64
#define TSS_xperf_rdx		72
#define TSS_xperf_first		80
#define TSS_xperf_switch_start	84
#define TSS_xperf_switch_end	88

#ifdef __ASSEMBLER__

/* A process's GS base is 0, so the prefix stays and changes no address. */
#define PER_CPU_VAR(name)	%gs:name

/* Each alternative is assembled as it is once the kernel has booted with xperf=on. */
#define X86_FEATURE_XPERF	1
#define ALT_NOT(feature)	0

.macro ALTERNATIVE old, new, present
	.if \present
	\new
	.else
	\old
	.endif
.endm

#else

#include <stdint.h>

struct pt_regs {
	unsigned long r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
	unsigned long orig_ax, ip, cs, flags, sp, ss;
};

struct entry_stack {
	char bytes[SIZEOF_entry_stack];
};

struct tss_struct {
	struct {
		uint64_t sp0, sp2;
	} x86_tss;
	struct {
		uint64_t rax, rdx;
		uint32_t first, switch_start, switch_end;
	} xperf __attribute__((aligned(TSS_xperf_rax)));
};

extern struct tss_struct cpu_tss_rw;

#define ALTERNATIVE(old, new, feature)	new
#define X86_EFLAGS_TF			0x100
#define tsc_khz				(kernel_counter_hz / 1000)
#define cpu_feature_enabled(feature)	false
#define raw_cpu_read(variable)		READ_ONCE(variable)
#define user_mode(regs)			((regs)->cs & 3)
#define instruction_pointer(regs)	((regs)->ip)
#define regs_return_value(regs)		((regs)->ax)
#define clflush(address)		asm volatile("clflush (%0)" : : "r" (address) : "memory")
#define mb()				asm volatile("mfence" : : : "memory")

/* A syscall's number, and what prctl() passes on */
#define SYSCALL_NR(regs)		((regs)->orig_ax)
#define SYSCALL_ARGS_2_TO_5(regs)	(regs)->si, (void *)(regs)->dx, (regs)->r10, (regs)->r8

#endif /* __ASSEMBLER__ */
#endif
