/* SPDX-License-Identifier: GPL-2.0 */
/* What the assembly and the plugin's output share with krx.c. */
#ifndef _X86_KRX_H
#define _X86_KRX_H

#include <linux/types.h>

extern char krx_violation[];
extern bool krx_enforcing;
extern unsigned long krx_false_alarms;

int krx_memcmp(const void *one, const void *other, size_t size);

#endif
