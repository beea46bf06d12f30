/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The syscall path is compiled once for each variant, with these macros:
 *
 *	VARIANT			a number, which keeps its symbols apart
 *	VARIANT_NAME		what probes.c looks it up by
 *	CONFIG_XPERF		if it has stamps
 *	SHIFT			the bytes by which its assembly is off a cache line
 *	PLANTED			1 if each span has a place for planted work
 *	WORK_U2K ... WORK_K2U	the multiplications there
 *	WORK_IS_FENCED		1 if nothing may run beside them
 *	POINTS			1 for a point on either side of that work
 *	BARRIER_ENTRY, BARRIER_EXIT	1 for a fence where page tables would be switched
 *	CROSSING_WAITS		0 if the way in does not wait for earlier instructions
 */
#ifndef STAND_IN_VARIANT_H
#define STAND_IN_VARIANT_H

#define __OWN(name, variant)	name##_##variant
#define _OWN(name, variant)	__OWN(name, variant)
#define OWN(name)		_OWN(name, VARIANT)

#ifdef __ASSEMBLER__

/* Planted work in a span that can have points */
.macro PLANT_BETWEEN_POINTS span:req multiplications:req
	.if	POINTS
	XPERF_POINT \span\()_from
	.endif
	PLANT	\multiplications
	.if	POINTS
	XPERF_POINT \span\()_to
	.endif
.endm

/* A row of struct variant */
.macro REGISTER_VARIANT entry:req
	.section .rodata
.Lname:	.asciz	VARIANT_NAME
	.section stand_in_variants, "aw"
	.balign	8
#ifdef CONFIG_XPERF
	.quad	\entry, .Lname, 1
#else
	.quad	\entry, .Lname, 0
#endif
	.section .note.GNU-stack, "", %progbits
.endm

#else

#include <linux/xperf.h>
#include <sys/syscall.h>

/* entry.S has the first, and calls the second. */
long OWN(stand_in_getppid)(void);
void OWN(stand_in_syscall)(struct pt_regs *regs);

/* xperf asks for the passes of points through a variant without stamps too. */
long xperf_prctl(unsigned long op, void *arg, size_t size, unsigned long unused);

/* Entry and exit code tests for work, such as a tracer or a signal, and here finds none. */
static __always_inline void test_for_work(void)
{
	if (unlikely(READ_ONCE(current->flags)))
		__builtin_trap();
}

static noinline void exit_to_user_mode(void)
{
	test_for_work();
	test_for_work();
}

static noinline long dispatch(struct pt_regs *regs)
{
	switch (SYSCALL_NR(regs)) {
	case SYS_getppid:
		return OWN(stand_in_getppid)();
	case SYS_prctl:
		return xperf_prctl(SYSCALL_ARGS_2_TO_5(regs));
	default:
		return -ENOSYS;
	}
}

#endif /* __ASSEMBLER__ */
#endif
