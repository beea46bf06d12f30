/* SPDX-License-Identifier: GPL-2.0 */
/* arch_call_loop(): syscalls with next to no user code between them. */
	.text
	.balign	64
	.globl	arch_call_loop
arch_call_loop:
	mov	x8, x0
1:	svc	#0
	subs	x1, x1, #1
	b.ne	1b
	ret

	.section .note.GNU-stack, "", %progbits
