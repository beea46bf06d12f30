/* SPDX-License-Identifier: GPL-2.0 */
/* The arm64 part of kernel.h. */
#ifndef STAND_IN_MACHINE_H
#define STAND_IN_MACHINE_H

#define JUMP			"b"

/* User mode can write no other system register.  entry.S saves and restores this one. */
#define contextidr_el1		tpidr_el0

#define PSR_MODE32_BIT		0x10

#ifdef __ASSEMBLER__

#define SYM_CODE_START_LOCAL(name)	name:
#define SYM_CODE_END(name)

/* Here tsk points straight at that field. */
tsk	.req	x28
#define TSK_XPERF_EXIT_FLAGS	0

/* With xperf=on, the kernel leaves each site as it was assembled. */
.macro alternative_cb ignored:vararg
.endm
.macro alternative_cb_end
.endm
.macro altinstruction_entry ignored:vararg
.endm

#else

struct pt_regs {
	unsigned long regs[31], sp, pc, pstate;
};

struct alt_instr;

#define PSR_BTYPE_MASK			0xc00
#define PSR_V_BIT			(1 << 28)
#define PSR_C_BIT			(1 << 29)
#define PSR_Z_BIT			(1 << 30)
#define _TIF_SINGLESTEP			1

#define ALTERNATIVE_CB(code, ...)	code
#define DECLARE_PER_CPU(type, name)	extern type name
#define per_cpu(name, cpu)		(name)
#define cpus_have_final_cap(cap)	false
#define current_thread_info()		current
#define user_mode(regs)			true
#define compat_user_mode(regs)		false
#define instruction_pointer(frame)	((frame)->pc)
#define regs_return_value(frame)	((frame)->regs[0])

#define read_sysreg(name) ({						\
	unsigned long value;						\
	asm volatile("mrs %0, " __stringify(name) : "=r" (value));	\
	value;								\
})

/* A syscall's number, and what prctl() passes on */
#define SYSCALL_NR(frame)		((frame)->regs[8])
#define SYSCALL_ARGS_2_TO_5(frame)	\
	(frame)->regs[1], (void *)(frame)->regs[2], (frame)->regs[3], (frame)->regs[4]

#endif /* __ASSEMBLER__ */
#endif
