/* SPDX-License-Identifier: GPL-2.0 */
/* The names of syscalls. */
#ifndef XPERF_SYSCALLS_H
#define XPERF_SYSCALLS_H

#include <stdbool.h>

/* Past every table */
#define SYSCALL_LIMIT	1024

/* -1 if there is none of that name */
long syscall_number(const char *name);

/* The number itself, if it has no name.  @compat is for a 32-bit syscall. */
const char *syscall_name(long number, bool compat);

/* The error that a syscall's raw result stands for, or 0 */
static inline int syscall_error(long result)
{
	return result < 0 && result >= -4095 ? -result : 0;
}

#endif
