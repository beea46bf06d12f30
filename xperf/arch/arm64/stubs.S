/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The timed sequences on arm64, once for each counter.
 *
 * Between the two reads stands only what cannot stand anywhere else, since all
 * of it counts as u2k or k2u.  The same code runs with and without stamps.
 *
 *	x19	the frame		x21	first user stamp
 *	x20	the record		x22	second user stamp
 *	x14	the receipt		x15	detail key
 */
#include "arch/stubs.h"

#define STACK_SIZE	(XPERF_RECORD_SIZE + 48)

/* In a signal's frame: siginfo, the head of ucontext, the fault address, x0 to x30, sp, pc */
#define SIGFRAME_X(n)	(128 + 176 + 8 + 8 * (n))
#define SIGFRAME_PC	SIGFRAME_X(32)

.macro cross_none counter
.endm

.macro cross_fence counter
.endm

.macro cross_load counter
.endm

.macro cross_load_call counter
	svc	#0
.endm

.macro cross_delay counter
.endm

.macro cross_delay_call counter
	svc	#0
.endm

.macro delay turns
	mov	x6, #1
	.balign	16
1:	mul	x6, x6, x6
	subs	\turns, \turns, #1
	b.ne	1b
.endm

.macro cross_call counter
	svc	#0
.endm

.macro cross_libc counter
	bl	getppid
.endm

.macro cross_two_calls counter
	svc	#0
	mov	x8, x7
	svc	#0
.endm

.macro cross_store counter
	strb	wzr, [x0]
.endm

.macro cross_undefined counter
	udf	#0
.endm

.macro cross_sigreturn counter
	svc	#0
.endm

/* Raise a signal, and in its handler prepare a return to the resume point. */
.macro enter_handler name
	udf	#0
.Lhandler_\name:
	adr	x0, xperf_resume_\name
	str	x0, [sp, #SIGFRAME_PC]
.endm

/* Wherever an interrupt lands, the latest stamp is in x0. */
.macro cross_loop counter
1:	isb
	mrs	x0, \counter
	subs	x4, x4, #1
	b.ne	1b
.endm

/* An emulator runs one CPU at a time, and would not get to the sender without YIELD. */
.macro cross_yield_loop counter
	yield
	cross_loop \counter
.endm

.macro stub name, how, counter
	.text
	.balign	64
	.type	xperf_stub_\name, %function
xperf_stub_\name:
	sub	sp, sp, #STACK_SIZE
	stp	x29, x30, [sp, #XPERF_RECORD_SIZE]
	stp	x19, x20, [sp, #XPERF_RECORD_SIZE + 16]
	stp	x21, x22, [sp, #XPERF_RECORD_SIZE + 32]
	mov	x19, x0
	mov	x20, sp
	ldp	x8, x7, [x19, #FRAME_NR]
	ldp	x0, x1, [x19, #FRAME_ARG(0)]
	ldp	x2, x3, [x19, #FRAME_ARG(2)]
	ldp	x4, x5, [x19, #FRAME_ARG(4)]
	ldr	x15, [x19, #FRAME_KEY]
	mov	x14, xzr
	.ifc	\how, sigreturn
	enter_handler \name
	.else
	.set	.Lhandler_\name, xperf_resume_\name
	.endif

	/* One cache line holds the whole bracket. */
	.balign	64
	isb
	mrs	x21, \counter
	isb
	/* No ISB follows the load or the delay: the check is that the crossing itself waits. */
	.irp	loading, load, load_call
	.ifc	\how, \loading
	ldrb	w6, [x4]
	.endif
	.endr
	.irp	delayed, delay, delay_call
	.ifc	\how, \delayed
	delay	x4
	.endif
	.endr
	.irp	looped, loop, yield_loop
	.ifc	\how, \looped
	mov	x0, x21
	.endif
	.endr
	/* The first stamp reaches the resume point by way of the context that is restored. */
	.ifc	\how, sigreturn
	str	x21, [sp, #SIGFRAME_X(21)]
	.endif
	.globl	xperf_site_\name, xperf_resume_\name
xperf_site_\name:
	cross_\how \counter
xperf_resume_\name:
	.ifc	\how, delay_call
	delay	x5
	.endif
	isb
	mrs	x22, \counter
	isb
	/* A C function need not keep x14. */
	.ifc	\how, libc
	mov	x14, xzr
	.endif
	b	stub_finish
	.size	xperf_stub_\name, . - xperf_stub_\name

	.section .data.rel.ro, "aw"
	.quad	xperf_stub_\name, xperf_site_\name, xperf_resume_\name, .Lhandler_\name
.endm

.macro bracket_open counter
	.balign	64
	isb
	mrs	x1, \counter
.endm

/* Stores the time in the next element of the array at x0. */
.macro bracket_close counter
	mrs	x2, \counter
	isb
	sub	w2, w2, w1
	str	w2, [x0], #4
.endm

/* What the kernel's first stamp does after its read, but for the write to a system register */
.macro first_stamp_ends
	mov	w3, w1
	ldr	x3, [sp]
	isb
.endm

.macro brackets counter
	/* BRACKET_EMPTY */
	bracket_open \counter
	isb
	isb
	bracket_close \counter

	/* BRACKET_READ: one ISB, since the exception or the return stands for the other */
	bracket_open \counter
	isb
	bracket_close \counter

	/* BRACKET_ENTRY */
	bracket_open \counter
	first_stamp_ends
	isb
	bracket_close \counter

	/* BRACKET_SPAN: a hook stores its stamp, and loads from its task. */
	bracket_open \counter
	isb
	str	w1, [x0]
	ldr	x3, [sp]
	isb
	bracket_close \counter

	/* BRACKET_FIRST */
	bracket_open \counter
	first_stamp_ends
	bracket_close \counter
.endm

/* NAME_read(), NAME_pace(), NAME_brackets(), and the head of the table NAME_stubs[] */
.macro counter name
	.text
	.globl	\name\()_read, \name\()_stubs
\name\()_read:
	isb
	mrs	x0, \name\()_el0
	isb
	ret

	.balign	64
	.globl	\name\()_pace
\name\()_pace:
	isb
	mrs	x1, \name\()_el0
	isb
	.rept	PACE_STORES / 32
	.rept	32
	str	x1, [sp, #-16]!
	.endr
	add	sp, sp, #32 * 16
	.endr
	isb
	mrs	x0, \name\()_el0
	sub	w0, w0, w1
	ret

	.globl	\name\()_brackets
\name\()_brackets:
	brackets \name\()_el0
	ret

	.section .data.rel.ro, "aw"
	.balign	8
\name\()_stubs:
.endm

#define EMIT_TIMER(name, how)	stub name, how, cntvct_el0;
#define EMIT_CYCLES(name, how)	stub name##_cycles, how, pmccntr_el0;

	counter	cntvct
	FOR_EACH_STUB(EMIT_TIMER)
	counter	pmccntr
	FOR_EACH_STUB(EMIT_CYCLES)

	.text
/*
 * The resume point may have been entered as a signal handler.  That blocks no
 * signal and has nothing to restore, so going back to x20 simply leaves it.
 */
stub_finish:
	mov	sp, x20
	stp	x0, x14, [x19, #FRAME_RESULT]
	stp	w21, w22, [x19, #FRAME_BEFORE]
	stp	w13, w12, [x19, #FRAME_COPY_END]
	stp	w11, w10, [x19, #FRAME_SWITCH_START]
	str	w9, [x19, #FRAME_LAST]
	.set	offset, 0
	.rept	XPERF_RECORD_SIZE / 16
	ldp	x0, x1, [sp, #offset]
	stp	x0, x1, [x19, #FRAME_RECORD + offset]
	.set	offset, offset + 16
	.endr
	ldp	x29, x30, [sp, #XPERF_RECORD_SIZE]
	ldp	x19, x20, [sp, #XPERF_RECORD_SIZE + 16]
	ldp	x21, x22, [sp, #XPERF_RECORD_SIZE + 32]
	add	sp, sp, #STACK_SIZE
	ret

	.globl	arch_syscall
arch_syscall:
	mov	x8, x0
	ldp	x4, x5, [x1, #32]
	ldp	x2, x3, [x1, #16]
	ldp	x0, x1, [x1]
	svc	#0
	ret

	.balign	16
	.globl	arch_spin
arch_spin:
	subs	x0, x0, #1
	b.ne	arch_spin
	ret

	.globl	arch_flush
arch_flush:
	dc	civac, x0
	dsb	ish
	ret

	.globl	arch_relax
arch_relax:
	yield
	ret

/*
 * There is no .note.gnu.property, on purpose.  It would mark the program for
 * BTI and GCS, but a resume point is no landing pad, and stub_finish leaves a
 * signal handler without sigreturn.
 */
	.section .note.GNU-stack, "", %progbits
