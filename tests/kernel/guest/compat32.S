/* SPDX-License-Identifier: GPL-2.0 */
/* A 32-bit task, without libc.  It exits with INFO's status if ARM is refused. */
#include <linux/xperf.h>

#define NR_EXIT		1
#define NR_PRCTL	172
#define EOPNOTSUPP	95

#ifdef __i386__
.macro request op, size
	mov	$NR_PRCTL, %eax
	mov	$PR_XPERF, %ebx
	mov	$\op, %ecx
	mov	%esp, %edx
	mov	$\size, %esi
	xor	%edi, %edi
	int	$0x80
.endm

	.globl	_start
_start:
	sub	$32, %esp
	request	XPERF_OP_INFO, 32
	request	XPERF_OP_ARM, 24
	mov	$100, %ebx
	cmp	$-EOPNOTSUPP, %eax
	cmove	4(%esp), %ebx
	mov	$NR_EXIT, %eax
	int	$0x80
#else
.macro request op, size
	mov	r7, #NR_PRCTL
	ldr	r0, =PR_XPERF
	mov	r1, #\op
	mov	r2, sp
	mov	r3, #\size
	mov	r4, #0
	svc	#0
.endm

	.globl	_start
_start:
	sub	sp, sp, #32
	request	XPERF_OP_INFO, 32
	request	XPERF_OP_ARM, 24
	cmn	r0, #EOPNOTSUPP
	ldreq	r0, [sp, #4]
	movne	r0, #100
	mov	r7, #NR_EXIT
	svc	#0
#endif

	.section .note.GNU-stack, "", %progbits
