/* SPDX-License-Identifier: GPL-2.0 */
/* Stands in for the kernel's runtime.  A read of subject.c's CODE exits with 42. */
	.globl	__krx_alarm
__krx_alarm:
	pushq	%r11
	shrq	$32, %r11
	popq	%r11
	jnz	1f
	movl	$60, %eax
	movl	$42, %edi
	syscall
1:	ret

	.section .note.GNU-stack, "", @progbits
