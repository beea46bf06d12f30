// SPDX-License-Identifier: GPL-2.0
#include "collect/witness.h"

/*
 * The number gives each function code of its own.  So the linker cannot merge
 * them, and another program that has code at the same address is told apart.
 */
#define SIGN(name, number)					\
	__attribute__((noinline)) void witness_##name(void)	\
	{							\
		__asm__ volatile("" : : "r"(0x78706500 + (number)));	\
	}

SIGN(block, 1)
SIGN(skip, 2)
SIGN(keep, 3)
SIGN(program_starts, 4)
SIGN(end, 5)
