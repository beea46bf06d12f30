/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The timed sequences on x86-64.
 *
 * Between the two RDTSCs stands only what cannot stand anywhere else, since all
 * of it counts as u2k or k2u.  The same code runs with and without stamps.
 *
 *	rbx	the frame		r12	first user stamp
 *	rbp	the record		r13	syscall number, then rax at resume
 *	r14	the receipt		r15	detail key
 */
#include "arch/stubs.h"

#define UCONTEXT_R12	72
#define UCONTEXT_RIP	168

/* RDTSC overwrites rax and rdx, so a call's number and third argument wait. */
.macro load_call
	mov	%r13d, %eax
	mov	%rcx, %rdx
.endm

.macro site name
	.globl	xperf_site_\name
xperf_site_\name:
.endm

.macro cross_none name
	load_call
	site	\name
.endm

/* The shape of the kernel's inner stamps */
.macro cross_fence name
	lfence
	site	\name
.endm

.macro cross_load name
	lfence
	movzbl	(%r8), %r11d
	site	\name
.endm

/* No fence follows the load: the check is that the crossing itself waits for it. */
.macro cross_load_call name
	lfence
	movzbl	(%r8), %r11d
	cross_call \name
.endm

.macro delay turns
	mov	$1, %r11d
	.balign	16
1:	imul	%r11, %r11
	dec	\turns
	jnz	1b
.endm

.macro cross_delay name
	lfence
	delay	%r8
	site	\name
.endm

/* No fence follows the delay: the check is that the crossing itself waits for it. */
.macro cross_delay_call name
	lfence
	delay	%r8
	cross_call \name
.endm

/* SYSCALL waits for earlier instructions by itself. */
.macro cross_call name
	load_call
	site	\name
	syscall
.endm

/* The C library's function, whose RET is the first one after the kernel's mitigations */
.macro cross_libc name
	site	\name
	call	getppid
.endm

.macro cross_two_calls name
	cross_call \name
	mov	%rax, %rdi
	mov	FRAME_SECOND_NR(%rbx), %eax
	syscall
.endm

/* Without the fence, the page walk could start before the counter is read. */
.macro cross_store name
	lfence
	site	\name
	movb	$1, (%rdi)
.endm

.macro cross_undefined name
	lfence
	site	\name
	ud2
.endm

/* The first stamp reaches the resume point by way of the context that is restored. */
.macro cross_sigreturn name
	mov	%eax, UCONTEXT_R12(%rsp)
	cross_call \name
.endm

/* Raise a signal, and in its handler prepare a return to the resume point. */
.macro enter_handler name
	xor	%eax, %eax
	ud2
.Lhandler_\name:
	pop	%rax
	lea	xperf_resume_\name(%rip), %rax
	mov	%rax, UCONTEXT_RIP(%rsp)
.endm

/* Wherever an interrupt lands, the latest stamp is in eax. */
.macro stamp_loop
1:	lfence
	rdtsc
	dec	%r8
	jnz	1b
.endm

.macro cross_loop name
	site	\name
	stamp_loop
.endm

/* An emulator runs one CPU at a time, and would not get to the sender without PAUSE. */
.macro cross_yield_loop name
	site	\name
	pause
	stamp_loop
.endm

.macro stub name, how
	.text
	.balign	64
	.type	xperf_stub_\name, @function
xperf_stub_\name:
	.irp	reg, rbx, rbp, r12, r13, r14, r15
	push	%\reg
	.endr
	sub	$XPERF_RECORD_SIZE + 8, %rsp
	mov	%rsp, %rbp
	mov	%rdi, %rbx
	mov	FRAME_NR(%rbx), %r13
	mov	FRAME_ARG(0)(%rbx), %rdi
	mov	FRAME_ARG(1)(%rbx), %rsi
	mov	FRAME_ARG(2)(%rbx), %rcx
	mov	FRAME_ARG(3)(%rbx), %r10
	mov	FRAME_ARG(4)(%rbx), %r8
	mov	FRAME_ARG(5)(%rbx), %r9
	mov	FRAME_KEY(%rbx), %r15
	xor	%r14d, %r14d
	.ifc	\how, sigreturn
	enter_handler \name
	.else
	.set	.Lhandler_\name, xperf_resume_\name
	.endif

	/* One cache line holds the whole bracket. */
	.balign	64
	lfence
	rdtsc
	mov	%eax, %r12d
	cross_\how \name
	.globl	xperf_resume_\name
xperf_resume_\name:
	.ifc	\how, delay_call
	delay	%r9
	.endif
	mov	%rax, %r13
	lfence
	rdtsc
	lfence
	jmp	stub_finish
	.size	xperf_stub_\name, . - xperf_stub_\name

	.section .data.rel.ro, "aw"
	.quad	xperf_stub_\name, xperf_site_\name, xperf_resume_\name, .Lhandler_\name
.endm

	.section .data.rel.ro, "aw"
	.balign	8
	.globl	tsc_stubs
tsc_stubs:
#define EMIT(name, how) stub name, how;
	FOR_EACH_STUB(EMIT)

	.text
/*
 * The resume point may have been entered as a signal handler.  That blocks no
 * signal and has nothing to restore, so going back to rbp simply leaves it.
 */
stub_finish:
	mov	%rbp, %rsp
	mov	%r12d, FRAME_BEFORE(%rbx)
	mov	%eax, FRAME_AFTER(%rbx)
	mov	%r13, FRAME_RESULT(%rbx)
	mov	%r14, FRAME_RECEIPT(%rbx)
	mov	%esi, FRAME_COPY_END(%rbx)
	mov	%r10d, FRAME_C_END(%rbx)
	mov	%r8d, FRAME_SWITCH_START(%rbx)
	mov	%r9d, FRAME_SWITCH_END(%rbx)
	mov	%r13d, FRAME_LAST(%rbx)
	.set	offset, 0
	.rept	XPERF_RECORD_SIZE / 8
	popq	FRAME_RECORD + offset(%rbx)
	.set	offset, offset + 8
	.endr
	add	$8, %rsp
	.irp	reg, r15, r14, r13, r12, rbp, rbx
	pop	%\reg
	.endr
	/*
	 * Not RET.  Mitigations leave the return predictor pointing elsewhere,
	 * and the front end runs ahead of LFENCE: on Zen 3 with Safe RET, a RET
	 * here makes the bracket itself a tenth longer.
	 */
	pop	%rcx
	jmp	*%rcx

	.globl	arch_syscall
arch_syscall:
	mov	%rdi, %rax
	mov	40(%rsi), %r9
	mov	32(%rsi), %r8
	mov	24(%rsi), %r10
	mov	16(%rsi), %rdx
	mov	(%rsi), %rdi
	mov	8(%rsi), %rsi
	syscall
	/* Not RET, as above. */
	pop	%rcx
	jmp	*%rcx

	.balign	16
	.globl	arch_spin
arch_spin:
	dec	%rdi
	jnz	arch_spin
	ret

	.globl	arch_flush
arch_flush:
	clflush	(%rdi)
	mfence
	ret

	.globl	arch_relax
arch_relax:
	pause
	ret

	.globl	tsc_read
tsc_read:
	lfence
	rdtsc
	lfence
	shl	$32, %rdx
	or	%rdx, %rax
	ret

	.balign	64
	.globl	tsc_pace
tsc_pace:
	lfence
	rdtsc
	lfence
	mov	%eax, %ecx
	.rept	PACE_STORES / 32
	.rept	32
	push	%rcx
	.endr
	add	$32 * 8, %rsp
	.endr
	lfence
	rdtsc
	sub	%ecx, %eax
	ret

.macro bracket_open
	.balign	64
	lfence
	rdtsc
	mov	%eax, %ecx
.endm

/*
 * Stores the time in the next element of the array at rdi.  The fence comes last:
 * on Zen 3, one straight after RDTSC delays the read by 8 cycles in some programs.
 */
.macro bracket_close
	rdtsc
	sub	%ecx, %eax
	mov	%eax, (%rdi)
	lfence
	add	$4, %rdi
.endm

/* What the kernel's first stamp does before its read, and after it */
.macro first_stamp_saves
	mov	%rax, -8(%rsp)
	mov	%rdx, -16(%rsp)
.endm

.macro first_stamp_ends
	mov	%eax, -24(%rsp)
	mov	-8(%rsp), %rax
	mov	-16(%rsp), %rdx
	lfence
.endm

	.globl	tsc_brackets
tsc_brackets:
	/* BRACKET_EMPTY */
	bracket_open
	mov	%esi, %eax
	mov	%rcx, %rdx
	mov	%rax, %r8
	lfence
	bracket_close

	/* BRACKET_READ, in which the fence plays the crossing */
	bracket_open
	lfence
	first_stamp_saves
	bracket_close

	/* BRACKET_ENTRY */
	bracket_open
	first_stamp_ends
	lfence
	bracket_close

	/* BRACKET_SPAN: a hook stores its stamp, and loads the pointer to its task. */
	bracket_open
	lfence
	mov	%eax, -24(%rsp)
	mov	-32(%rsp), %rdx
	lfence
	bracket_close

	/* BRACKET_FIRST */
	bracket_open
	first_stamp_ends
	first_stamp_saves
	bracket_close
	ret

/*
 * There is no .note.gnu.property, on purpose.  It would mark the program for
 * shadow stacks, which stub_finish breaks twice: it leaves a signal handler
 * without sigreturn, and returns without RET.
 */
	.section .note.GNU-stack, "", @progbits
