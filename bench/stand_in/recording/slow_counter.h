/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Makes every RDTSC, the series' and xperf's, move in steps of 128 ticks.  Up to
 * 3.2 GHz, that is a counter of 25 MHz or slower.  The flags must not change.
 */
#ifdef __ASSEMBLER__

.pushsection .rodata
.Lwhole_steps: .long -128
.popsection

.macro rdtsc
	.byte	0x0f, 0x31
	pext	.Lwhole_steps(%rip), %eax, %eax
	pdep	.Lwhole_steps(%rip), %eax, %eax
.endm

#else

asm(".pushsection .rodata\n"
    ".Lwhole_steps: .long -128\n"
    ".popsection\n"
    ".macro rdtsc\n"
    "	.byte 0x0f, 0x31\n"
    "	pext .Lwhole_steps(%rip), %eax, %eax\n"
    "	pdep .Lwhole_steps(%rip), %eax, %eax\n"
    ".endm");

#endif
