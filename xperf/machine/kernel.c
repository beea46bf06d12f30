// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/prctl.h>

#include "arch/arch.h"
#include "machine/kernel.h"
#include "os/sysfs.h"
#include "util.h"

#define GET_THE_PATCHES	"boot a kernel with the xperf patches: see 'xperf-lab run' and 'xperf-lab box'"
#define LOCKED_DOWN	"the kernel's lockdown is at 'confidentiality'"
#define LIFT_LOCKDOWN	"boot with lockdown=integrity or none, or build a kernel that does not force it"

static const struct {
	const char *reason, *remedy;
} refusals[] = {
	[XPERF_STATUS_OFF] = {
		"the kernel was booted without xperf=on",
		"add xperf=on to the kernel command line" },
	[XPERF_STATUS_FRED] = {
		"the kernel uses FRED, and its series has no hooks for that",
		"add fred=off to the kernel command line" },
	[XPERF_STATUS_XEN_PV] = {
		"in a Xen PV guest every crossing goes through the hypervisor",
		"use a PVH or HVM guest, or bare metal" },
	[XPERF_STATUS_SEV_ES] = {
		"in an SEV-ES guest an exception could overwrite the entry stamp",
		"use a guest without SEV-ES or SEV-SNP" },
	[XPERF_STATUS_TDX] = {
		"in a TDX guest an exception could overwrite the entry stamp",
		"use a guest without TDX" },
	[XPERF_STATUS_COMPAT] = {
		"32-bit tasks get no stamps",
		"use a 64-bit build of xperf" },
	[XPERF_STATUS_COUNTER_TRAPS] = {
		"reading the counter from user mode traps into the kernel",
		"undo PR_SET_TSC in the parent process; on arm64 with a timer erratum, boot with xperf=cycles" },
	[XPERF_STATUS_NO_COUNTER] = {
		"the kernel has no counter for the stamps",
		"on x86-64 remove notsc; on arm64 boot with xperf=on instead of xperf=cycles" },
};

static int xperf_call(unsigned long op, const void *argument, size_t size)
{
	return prctl(PR_XPERF, op, argument, size, 0UL);
}

static int try_arm(const struct stub *stub, uint32_t event, uint32_t flags)
{
	struct xperf_probe probe = {
		.ip = (uintptr_t)stub->site,
		.resume = (uintptr_t)stub->resume,
		.event = event,
		.flags = flags,
	};

	return xperf_call(XPERF_OP_ARM, &probe, sizeof(probe));
}

static void refuse(struct kernel_support *support, const char *reason, const char *remedy)
{
	support->reason = reason;
	support->remedy = remedy;
}

/* An earlier series stamps in another way, for which this program's arithmetic is wrong. */
static bool series_is_current(const struct xperf_info *info)
{
	return info->flags & XPERF_INFO_FIRST_FENCED;
}

/* The file lists every level, with the one in force in brackets.  It leaves errno alone. */
static bool locked_down(void)
{
	int error = errno;
	const char *levels = sysfs_read("/sys/kernel/security/lockdown");
	/* A small system may not have mounted securityfs. */
	bool locked = levels ? strstr(levels, "[confidentiality]") != NULL :
			       text_is(boot_option("lockdown"), "confidentiality");

	errno = error;
	return locked;
}

void kernel_query(struct kernel_support *support)
{
	uint32_t status;

	*support = (struct kernel_support){ 0 };
	support->patched = !xperf_call(XPERF_OP_INFO, &support->info, sizeof(support->info));
	status = support->info.status;

	if (!support->patched && errno == EINVAL)
		refuse(support, "this kernel has no xperf stamps", GET_THE_PATCHES);
	else if (!support->patched)
		refuse(support, format("cannot ask the kernel for stamps: %s", strerror(errno)),
		       "run outside the sandbox that filters prctl()");
	else if (!series_is_current(&support->info))
		refuse(support, "this kernel's xperf patches measure by an earlier method",
		       "rebuild the kernel with the patches that came with this xperf");
	else if (status >= ARRAY_SIZE(refusals))
		refuse(support, format("the kernel refuses stamps with status %u", status),
		       "use the xperf that came with the kernel's patches");
	else if (status != XPERF_STATUS_READY)
		refuse(support, refusals[status].reason, refusals[status].remedy);
	else if (!try_arm(&arch_timer.stubs[STUB_syscall], XPERF_EVENT_SYSCALL, 0))
		kernel_disarm();
	else if (errno == EPERM && locked_down())
		refuse(support, LOCKED_DOWN, LIFT_LOCKDOWN);
	else if (errno == EPERM)
		refuse(support, "stamps need CAP_PERFMON",
		       "run as root, or: setcap cap_perfmon+ep PATH-TO-XPERF");
	else if (errno == EBUSY)
		refuse(support, "xperf is itself being recorded", "run it outside 'xperf record'");
	else
		refuse(support, format("the kernel refuses to arm: %s", strerror(errno)),
		       "use the xperf that came with the kernel's patches");
}

void kernel_arm(const struct stub *stub, uint32_t event, uint32_t flags)
{
	if (try_arm(stub, event, flags))
		die(EXIT_FAILED, "cannot arm the probe: %s", strerror(errno));
}

void kernel_disarm(void)
{
	xperf_call(XPERF_OP_DISARM, NULL, 0);
}

void kernel_asleep(struct xperf_asleep *asleep)
{
	xperf_call(XPERF_OP_ASLEEP, asleep, sizeof(*asleep));
}

int kernel_recorder(uint32_t records)
{
	struct xperf_rings rings = { .records = records };

	return xperf_call(XPERF_OP_RECORDER, &rings, sizeof(rings));
}

int kernel_follow(int recorder, int pidfd, uint32_t flags)
{
	struct xperf_follow follow = { .recorder = recorder, .pidfd = pidfd, .flags = flags };

	return xperf_call(XPERF_OP_FOLLOW, &follow, sizeof(follow));
}

int kernel_finish(struct xperf_finish *finish)
{
	return xperf_call(XPERF_OP_FINISH, finish, sizeof(*finish));
}

bool kernel_site(unsigned int site, char name[XPERF_POINT_NAME_SIZE])
{
	struct xperf_site request = { .site = site };

	if (xperf_call(XPERF_OP_SITE, &request, sizeof(request)))
		return false;
	memcpy(name, request.name, sizeof(request.name));
	return true;
}

int kernel_caches_off(double seconds)
{
	struct xperf_caches_off request = { .limit_ms = ceil(seconds * 1000) };
	int fd = xperf_call(XPERF_OP_CACHES_OFF, &request, sizeof(request));

	if (fd >= 0)
		return fd;
	switch (errno) {
	case EINVAL:
		die(EXIT_UNSUPPORTED, "this kernel cannot turn the caches off; " GET_THE_PATCHES);
	case EOPNOTSUPP:
		die(EXIT_UNSUPPORTED, "turning the caches off takes an x86-64 kernel "
		    "with CONFIG_XPERF_CACHES_OFF=y");
	case EPERM:
		if (locked_down())
			die(EXIT_UNSUPPORTED, "cannot turn the caches off: " LOCKED_DOWN "; "
			    LIFT_LOCKDOWN);
		die(EXIT_UNSUPPORTED, "turning the caches off needs CAP_SYS_ADMIN; run as root");
	case EBUSY:
		die(EXIT_UNSUPPORTED, "another process has the caches off; wait until it ends");
	default:
		die(EXIT_FAILED, "cannot turn the caches off: %s", strerror(errno));
	}
}

bool kernel_caches_are_off(void)
{
	struct xperf_info info = { 0 };

	return !xperf_call(XPERF_OP_INFO, &info, sizeof(info)) &&
	       (info.flags & XPERF_INFO_DCACHE_OFF);
}
