/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A stand-in for the way into and out of a syscall on arm64, by the route that
 * has no trampoline.  It saves and clears the registers and restores them, as a
 * kernel does.  It has no mitigation, and nothing that needs privilege.
 *
 * The macros that begin with xperf_ are the series' own.
 */
#include "variant.h"
#include "entry-xperf.S"

/* struct pt_regs, and above it the thread pointer and the stamp's scratch word */
#define FRAME_SP	(31 * 8)
#define FRAME_PC	(32 * 8)
#define FRAME_THREAD	(34 * 8)
#define FRAME_SIZE	(36 * 8)

.macro LOAD reg:req, variable:req
	adrp	\reg, \variable
	ldr	\reg, [\reg, :lo12:\variable]
.endm

/* The first 30 registers, to or from the frame */
.macro PAIRS move:req
	.irp	pair, "x0, x1", "x2, x3", "x4, x5", "x6, x7", "x8, x9", "x10, x11", "x12, x13", \
		"x14, x15", "x16, x17", "x18, x19", "x20, x21", "x22, x23", "x24, x25", \
		"x26, x27", "x28, x29"
	\move	\pair, [sp, #.Loffset]
	.set	.Loffset, .Loffset + 16
	.endr
	.set	.Loffset, 0
.endm
	.set	.Loffset, 0

/* Absent, it is a NOP, as an alternative would leave it. */
.macro BARRIER present:req
	.if	\present
	isb
	.else
	nop
	.endif
.endm

/*
 * The chain runs through SP, so that most of what follows has to wait for it.
 * The branch keeps what follows at the same alignment whatever the chain's length.
 */
.macro PLANT multiplications:req
	.if	PLANTED
	BARRIER	WORK_IS_FENCED
	mov	x16, #1
	.rept	\multiplications
	mul	x16, x16, x16
	.endr
	sub	x16, x16, #1
	add	sp, sp, x16
	BARRIER	WORK_IS_FENCED
	b	.Lgo_on_\@
	.balign	64
.Lgo_on_\@:
	.endif
.endm

	.text
	.balign	64
	.fill	SHIFT
/* X17 holds the return address, and X16 is free. */
entry:
	/* The CPU's part: it changes stacks, and keeps the user's. */
	PLANT	WORK_U2K
	LOAD	x16, kernel_stack_top
	str	x17, [x16, #FRAME_PC - FRAME_SIZE]
	mov	x17, sp
	str	x17, [x16, #FRAME_SP - FRAME_SIZE]
	mrs	x17, tpidr_el0
	str	x17, [x16, #FRAME_THREAD - FRAME_SIZE]
	mov	sp, x16
	.if	CROSSING_WAITS
	isb
	.endif
	xperf_direct_branch 64, sync, .Lvector
.Lvector:
	sub	sp, sp, #FRAME_SIZE
	BARRIER	BARRIER_ENTRY
	PLANT_BETWEEN_POINTS entry, WORK_ENTRY
	PAIRS	stp
	str	x30, [sp, #30 * 8]
	.irp	n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,29
	mov	x\n, xzr
	.endr
	LOAD	tsk, kernel_exit_flags
	mov	x0, sp
	bl	OWN(stand_in_syscall)

	PLANT_BETWEEN_POINTS exit, WORK_EXIT
	ldr	x0, [sp, #FRAME_THREAD]
	msr	tpidr_el0, x0
	xperf_exit_consume x22, 0
	PAIRS	ldp
	ldr	x30, [sp, #30 * 8]
	ldp	x16, x17, [sp, #FRAME_SP]
	BARRIER	BARRIER_EXIT
	xperf_exit_last
	mov	sp, x16
	isb
	PLANT	WORK_K2U
	br	x17

	.balign	64
	.globl	OWN(stand_in_getppid)
OWN(stand_in_getppid):
	PLANT_BETWEEN_POINTS handler, WORK_HANDLER
	mov	x0, #1
	ret

	REGISTER_VARIANT entry
