/* SPDX-License-Identifier: GPL-2.0 */
/* What the transformed code needs, and that must not be transformed itself. */
#include <linux/init.h>
#include <linux/linkage.h>
#include <asm/page_types.h>

	.section .noinstr.text, "ax"

/* The low half of the address in R11 looks like the code's.  Changes only the flags. */
SYM_FUNC_START(__krx_alarm)
	cmpq	$__START_KERNEL_map, %r11
	jb	.Lfalse_alarm
	cmpb	$0, krx_enforcing(%rip)
	je	.Lreturn
SYM_INNER_LABEL(krx_violation, SYM_L_GLOBAL)
	ud2
.Lfalse_alarm:
	incq	krx_false_alarms(%rip)
.Lreturn:
	RET
SYM_FUNC_END(__krx_alarm)

	__INIT

/* No function that is live now will ever return.  The keys need only differ. */
SYM_FUNC_START(krx_draw_keys)
	rdtsc
	movabsq	$6364136223846793005, %rdx
	leaq	__krx_keys_start(%rip), %rdi
	jmp	.Ltest
.Ldraw:
	imulq	%rdx, %rax
	incq	%rax
	movq	%rax, (%rdi)
	addq	$8, %rdi
.Ltest:
	cmpq	$__krx_keys_end, %rdi
	jb	.Ldraw
	RET
SYM_FUNC_END(krx_draw_keys)
