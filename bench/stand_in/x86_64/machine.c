// SPDX-License-Identifier: GPL-2.0
/* The storage and the functions that the x86-64 stamps need from their kernel. */
#include <linux/xperf.h>

static_assert(offsetof(struct tss_struct, xperf.rax) == TSS_xperf_rax);
static_assert(offsetof(struct tss_struct, xperf.first) == TSS_xperf_first);

struct entry_stack entry_stack __aligned(PAGE_SIZE);
struct tss_struct cpu_tss_rw __aligned(PAGE_SIZE) = { .x86_tss.sp0 = (u64)(&entry_stack + 1) };

void arch_xperf_info(struct xperf_info *info)
{
	info->counter = XPERF_COUNTER_TSC;
}

struct xperf_log *arch_xperf_log(void)
{
	return xperf_entry_stack() + XPERF_STACK_LOG;
}
