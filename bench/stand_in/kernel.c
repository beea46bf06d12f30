// SPDX-License-Identifier: GPL-2.0
/* The stand-in's one task and its stack, its boot, and the prctl() that reaches it. */
#include <sched.h>

#include <linux/xperf.h>

struct task_struct kernel_task __aligned(SMP_CACHE_BYTES);
struct task_struct *current = &kernel_task;
unsigned long jiffies;
u64 kernel_counter_hz;

/* It has room for a signal's frame. */
static char stack[65536] __aligned(PAGE_SIZE);
void *const kernel_stack_top = stack + sizeof(stack) - PAGE_SIZE / 4;

noinline unsigned long kernel_copy(void *to, const void *from, size_t size)
{
	memcpy(to, from, size);
	return 0;
}

u32 arch_xperf_init(bool cycles)
{
	return XPERF_STATUS_READY;
}

static __attribute__((constructor)) void boot(void)
{
	kernel_parse_option("on");
	xperf_init();
}

int __wrap_prctl(int option, unsigned long op, void *argument, size_t size);
int __wrap_prctl(int option, unsigned long op, void *argument, size_t size)
{
	struct xperf_probe probe;

	/* The jump that stands in for the syscall instruction is longer than that. */
	if (option == PR_XPERF && op == XPERF_OP_ARM) {
		probe = *(struct xperf_probe *)argument;
		probe.ip = probe.resume - XPERF_SYSCALL_INSN_SIZE;
		argument = &probe;
	}

	kernel_task.cpu = sched_getcpu();
	errno = option == PR_XPERF ? -xperf_prctl(op, argument, size, 0) : EINVAL;
	return errno ? -1 : 0;
}
