// SPDX-License-Identifier: GPL-2.0
/* Turns the range checks on, and says when one of the transforms has caused an oops. */
#define pr_fmt(fmt) "krx: " fmt

#include <linux/init.h>
#include <linux/kdebug.h>
#include <linux/moduleparam.h>
#include <linux/notifier.h>
#include <linux/printk.h>
#include <linux/string.h>
#include <linux/uaccess.h>

#include <asm/ptrace.h>

#include "krx.h"

/* Until then, the boot patches and decodes code from too many places to list. */
bool krx_enforcing __ro_after_init;

unsigned long krx_false_alarms;
module_param_named(false_alarms, krx_false_alarms, ulong, 0444);

/* The files that may read code call this for memcmp(), which is checked. */
int krx_memcmp(const void *one, const void *other, size_t size)
{
	const u8 *a = one, *b = other;

	for (; size; size--, a++, b++)
		if (*a != *b)
			return *a - *b;
	return 0;
}

static bool is_after_tripwire(unsigned long ip)
{
	static const u8 start[] = { 0x41, 0xbb, 0xcc };
	u8 code[sizeof(start)];

	return !copy_from_kernel_nofault(code, (u8 *)ip - sizeof(code), sizeof(code)) &&
	       !krx_memcmp(code, start, sizeof(code));
}

static int explain(struct notifier_block *block, unsigned long event, void *data)
{
	struct die_args *args = data;

	if (event != DIE_OOPS)
		return NOTIFY_DONE;
	if (args->regs->ip == (unsigned long)krx_violation || !strcmp(args->str, "bounds"))
		pr_alert("stopped a read of the kernel's code\n");
	else if (!strcmp(args->str, "int3") && is_after_tripwire(args->regs->ip))
		pr_alert("a return hit a tripwire\n");
	return NOTIFY_DONE;
}

static int __init krx_init(void)
{
	static struct notifier_block block = { .notifier_call = explain };

	pr_info("%s, for measuring only\n", CONFIG_KRX_TRANSFORMS);
	krx_enforcing = true;
	return register_die_notifier(&block);
}
late_initcall(krx_init);
