// SPDX-License-Identifier: GPL-2.0
/* Every bad request gets its own errno, and leaves the thread as it was. */
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <linux/capability.h>

#include "probe.h"

#define KERNEL_ADDRESS	0xffff800000001000UL

static long arm_with(struct xperf_probe probe)
{
	return xperf(XPERF_OP_ARM, &probe, sizeof(probe));
}

static bool sampled(void)
{
	struct crossing crossing = { .nr = SYS_getppid, .sp = new_stack() };

	cross_syscall(&crossing);
	return crossing.receipt;
}

static void operations(void)
{
	struct xperf_info info;

	check(xperf(0, NULL, 0) == -EINVAL);
	check(xperf(99, NULL, 0) == -EINVAL);
	check(xperf(XPERF_OP_DISARM, &info, 0) == -EINVAL);
	check(xperf(XPERF_OP_DISARM, NULL, 1) == -EINVAL);
	check(xperf(XPERF_OP_DISARM, NULL, 0) == 0);
	check(xperf(XPERF_OP_RECORD, &info, 0) == -EINVAL);
	check(xperf(XPERF_OP_ASLEEP, &info, sizeof(struct xperf_asleep) - 1) == -EINVAL);
	check(xperf(XPERF_OP_ASLEEP, NULL, sizeof(struct xperf_asleep)) == -EFAULT);
	check(prctl(PR_XPERF, 1UL, &info, sizeof(info), 1UL) == -1 && errno == EINVAL);
}

static void sizes(void)
{
	struct xperf_probe probe = probe_for(XPERF_EVENT_SYSCALL, 0);
	unsigned char big[64];

	memset(big, 0xff, sizeof(big));
	check(xperf(XPERF_OP_INFO, big, 31) == -EINVAL);
	check(xperf(XPERF_OP_INFO, big, 1UL << 40) == -E2BIG);
	check(xperf(XPERF_OP_INFO, big, 63) == 0 && big[sizeof(struct xperf_info)] == 0 &&
	      big[62] == 0);
	check(big[63] == 0xff);

	memcpy(big, &probe, sizeof(probe));
	memset(big + sizeof(probe), 0, 39 - sizeof(probe));
	check(xperf(XPERF_OP_ARM, big, 0) == -EINVAL);
	check(xperf(XPERF_OP_ARM, big, sizeof(probe) - 1) == -EINVAL);
	check(xperf(XPERF_OP_ARM, big, 63) == 0);
	check(xperf(XPERF_OP_ARM, big, 64) == -E2BIG);
}

static void pointers(void)
{
	check(xperf(XPERF_OP_INFO, NULL, 32) == -EFAULT);
	check(xperf(XPERF_OP_INFO, new_page(PROT_READ), 32) == -EFAULT);
	check(xperf(XPERF_OP_INFO, (void *)KERNEL_ADDRESS, 32) == -EFAULT);
	check(xperf(XPERF_OP_ARM, NULL, 24) == -EFAULT);
	check(xperf(XPERF_OP_ARM, (void *)KERNEL_ADDRESS, 24) == -EFAULT);
}

static void probes(void)
{
	const struct xperf_probe call = probe_for(XPERF_EVENT_SYSCALL, 0);
	const __u64 ip = call.ip, resume = call.resume;

	check(arm_with(call) == 0);
	check(arm_with(probe_for(XPERF_EVENT_FAULT, 0x80)) == -EINVAL);
	check(arm_with(probe_for(XPERF_EVENT_SYSCALL, XPERF_PROBE_SKIP)) == -EINVAL);
	check(arm_with((struct xperf_probe){ ip, resume, 0, 0 }) == -EINVAL);
	check(arm_with((struct xperf_probe){ ip, resume, 5, 0 }) == -EINVAL);
	check(arm_with((struct xperf_probe){ ip, resume + 4, XPERF_EVENT_SYSCALL, 0 }) == -EINVAL);
	check(arm_with((struct xperf_probe){ 0, resume, XPERF_EVENT_FAULT, 0 }) == -EINVAL);
	check(arm_with((struct xperf_probe){ ip, 0, XPERF_EVENT_FAULT, 0 }) == -EINVAL);
	check(arm_with((struct xperf_probe){ ip, ip, XPERF_EVENT_FAULT, 0 }) == -EINVAL);
	check(arm_with((struct xperf_probe){ KERNEL_ADDRESS, ip, XPERF_EVENT_TRAP, 0 }) == -EINVAL);
	check(arm_with((struct xperf_probe){ ip, KERNEL_ADDRESS, XPERF_EVENT_TRAP, 0 }) == -EINVAL);
	check(arm_with((struct xperf_probe){ ip, 1UL << 62, XPERF_EVENT_TRAP, 0 }) == -EINVAL);
	check(arm_with(probe_for(XPERF_EVENT_FAULT, XPERF_PROBE_JUMP)) == -EINVAL);
	check(arm_with(probe_for(XPERF_EVENT_INTERRUPT, XPERF_PROBE_SKIP)) == -EINVAL);
	check(arm_with((struct xperf_probe){ resume, ip, XPERF_EVENT_INTERRUPT, 0 }) == -EINVAL);
	check(sampled());
	check(xperf(XPERF_OP_DISARM, NULL, 0) == 0 && !sampled());
}

static void trapping_counter(void)
{
	struct xperf_info info;

	arm(XPERF_EVENT_SYSCALL, 0);
	/* Before Linux 6.12, a thread on arm64 cannot ask for this. */
	if (prctl(PR_SET_TSC, PR_TSC_SIGSEGV, 0, 0, 0))
		return;
	check(!sampled());
	check(xperf(XPERF_OP_INFO, &info, sizeof(info)) == 0);
	check(info.status == XPERF_STATUS_COUNTER_TRAPS);
	check(arm_with(probe_for(XPERF_EVENT_SYSCALL, 0)) == -EOPNOTSUPP);
	prctl(PR_SET_TSC, PR_TSC_ENABLE, 0, 0, 0);
	check(sampled());
}

static void keep_only(uint64_t capabilities)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct data[2] = {
		{ capabilities, capabilities, 0 },
		{ capabilities >> 32, capabilities >> 32, 0 },
	};

	check(syscall(SYS_capset, &header, data) == 0);
}

static long delay(__u32 turns, __u32 flags)
{
	struct xperf_delay request = { turns, flags };

	return xperf(XPERF_OP_DELAY, &request, sizeof(request));
}

/* The caller has given up its capabilities. */
static void delays(void)
{
	check(delay(1, 0) == 0 && delay(XPERF_DELAY_MAX_TURNS, 0) == 0);
	check(delay(0, 0) == -EINVAL);
	check(delay(XPERF_DELAY_MAX_TURNS + 1, 0) == -EINVAL);
	check(delay(1, XPERF_DELAY_MISS) == -EPERM);
	check(delay(1, XPERF_DELAY_MISS << 1) == -EINVAL);
	check(xperf(XPERF_OP_DELAY, NULL, 8) == -EFAULT);
	check(xperf(XPERF_OP_DELAY, NULL, 7) == -EINVAL);
}

static void privilege(void)
{
	struct xperf_caches_off caches = { .limit_ms = 1 };
	struct xperf_info info;
	long refusal;

	keep_only(1ULL << CAP_PERFMON);
	check(arm_with(probe_for(XPERF_EVENT_SYSCALL, 0)) == 0);
	check(delay(1, XPERF_DELAY_MISS) == 0);
	refusal = xperf(XPERF_OP_CACHES_OFF, &caches, sizeof(caches));
	check(refusal == -EPERM || refusal == -EOPNOTSUPP);

	keep_only(0);
	check(xperf(XPERF_OP_DISARM, NULL, 0) == 0);
	check(arm_with(probe_for(XPERF_EVENT_SYSCALL, 0)) == -EPERM && !sampled());
	check(xperf(XPERF_OP_RECORD, NULL, 0) == -EPERM);
	check(xperf(XPERF_OP_INFO, &info, sizeof(info)) == 0);
	check(info.version == XPERF_ABI_VERSION && info.status == XPERF_STATUS_READY);
}

int main(void)
{
	operations();
	sizes();
	pointers();
	probes();
	trapping_counter();
	privilege();
	delays();
	return finish();
}
