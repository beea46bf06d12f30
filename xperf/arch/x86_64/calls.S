/* SPDX-License-Identifier: GPL-2.0 */
/* arch_call_loop(): syscalls with next to no user code between them. */
	.text
	.balign	64
	.globl	arch_call_loop
arch_call_loop:
	mov	%edi, %eax
	syscall
	dec	%rsi
	jnz	arch_call_loop
	ret

	.section .note.GNU-stack, "", %progbits
