/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The compiler reads this before each of xperf's files.  In the timed stubs, it
 * turns the syscall instruction into a jump to the chosen variant's entry.
 */
#ifdef __ASSEMBLER__
#ifdef __x86_64__

.macro syscall
	lea	.Lreturn_\@(%rip), %rcx
	jmp	*stand_in_entry(%rip)
.Lreturn_\@:
.endm

#else

.macro svc ignored
	adr	x17, .Lreturn_\@
	adrp	x16, stand_in_entry
	ldr	x16, [x16, :lo12:stand_in_entry]
	br	x16
.Lreturn_\@:
.endm

#endif
#endif
