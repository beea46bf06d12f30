/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A stand-in for the way into and out of a syscall on x86-64.  It changes
 * stacks, saves and clears the registers and restores them, as a kernel does.
 * It has no mitigation, and nothing that needs privilege.
 *
 * The macros that begin with XPERF_ are the series' own.
 */
#include "variant.h"
#include "xperf_64.S"

/* Absent, it is a NOP of the same length, as an alternative would leave it. */
.macro BARRIER present:req
	.if	\present
	lfence
	.else
	nopl	(%rax)
	.endif
.endm

/*
 * The chain runs through RSP, so that most of what follows has to wait for it.
 * The jump keeps what follows at the same alignment whatever the chain's length.
 */
.macro PLANT multiplications:req
	.if	PLANTED
	BARRIER	WORK_IS_FENCED
	.rept	\multiplications
	imul	$1, %rsp, %rsp
	.endr
	BARRIER	WORK_IS_FENCED
	jmp	.Lgo_on_\@
	.balign	64
.Lgo_on_\@:
	.endif
.endm

	.text
	.balign	64
	.fill	SHIFT
/* RCX holds the return address, and R11 is free, as after SYSCALL. */
entry:
	PLANT	WORK_U2K
	.if	CROSSING_WAITS
	lfence
	.endif
	XPERF_SYSCALL_FIRST
	movq	%rsp, PER_CPU_VAR(cpu_tss_rw + TSS_sp2)
	BARRIER	BARRIER_ENTRY
	XPERF_SYSCALL_SWITCHED
	movq	PER_CPU_VAR(kernel_stack_top), %rsp
	PLANT_BETWEEN_POINTS entry, WORK_ENTRY

	/* struct pt_regs, from the top */
	pushq	$__USER_DS
	pushq	PER_CPU_VAR(cpu_tss_rw + TSS_sp2)
	pushq	$0
	pushq	$__USER_CS
	.irp	reg, rcx, rax, rdi, rsi, rdx, rcx, rax, r8, r9, r10, r11, rbx, rbp, r12, r13, r14, r15
	pushq	%\reg
	.endr
	.irp	reg, esi, edx, ecx, r8d, r9d, r10d, r11d, ebx, ebp, r12d, r13d, r14d, r15d
	xorl	%\reg, %\reg
	.endr
	movq	%rsp, %rdi
	call	OWN(stand_in_syscall)

	PLANT_BETWEEN_POINTS exit, WORK_EXIT
	.irp	reg, r15, r14, r13, r12, rbp, rbx, r11, r10, r9, r8, rax, rcx, rdx, rsi
	popq	%\reg
	.endr

	/* The user's RSP and RDI move to the entry stack. */
	movq	%rsp, %rdi
	movq	PER_CPU_VAR(cpu_tss_rw + TSS_sp0), %rsp
	pushq	5 * 8(%rdi)
	pushq	(%rdi)
	XPERF_EXIT_SWITCHING words=2
	BARRIER	BARRIER_EXIT
	XPERF_EXIT_CONSUME words=2
	popq	%rdi
	popq	%rsp
	XPERF_EXIT_LAST_STAMP
	lfence
	PLANT	WORK_K2U
	jmp	*%rcx

/* By this label, a point knows that the way out is over. */
__switch_to_asm:
	.balign	64
	.globl	OWN(stand_in_getppid)
OWN(stand_in_getppid):
	PLANT_BETWEEN_POINTS handler, WORK_HANDLER
	movl	$1, %eax
	ret

	REGISTER_VARIANT entry
