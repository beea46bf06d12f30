// SPDX-License-Identifier: GPL-2.0
/* The storage and the functions that the arm64 stamps need from their kernel. */
#include <linux/xperf.h>

u32 xperf_switch_end;
u32 xperf_point_mode = BIT(XPERF_POINT_ON);
struct xperf_log xperf_log;
u32 *const kernel_exit_flags = &kernel_task.xperf.exit_flags;

void arch_xperf_info(struct xperf_info *info)
{
	info->counter = XPERF_COUNTER_CNTVCT;
}

u64 arch_xperf_hz(void)
{
	return kernel_counter_hz;
}

bool arch_xperf_counter_traps(void)
{
	return false;
}

struct xperf_log *arch_xperf_log(void)
{
	return &xperf_log;
}
