// SPDX-License-Identifier: GPL-2.0
/* Under lockdown=confidentiality, even root can only ask for the status. */
#include <errno.h>

#include "probe.h"

int main(void)
{
	struct xperf_probe probe = probe_for(XPERF_EVENT_SYSCALL, 0);
	struct xperf_delay miss = { .turns = 1, .flags = XPERF_DELAY_MISS };
	struct xperf_caches_off caches = { .limit_ms = 1 };
	struct xperf_info info;

	check(xperf(XPERF_OP_INFO, &info, sizeof(info)) == 0);
	check(xperf(XPERF_OP_ARM, &probe, sizeof(probe)) == -EPERM);
	check(xperf(XPERF_OP_RECORD, 0, 0) == -EPERM);
	check(xperf(XPERF_OP_DELAY, &miss, sizeof(miss)) == -EPERM);
	check(xperf(XPERF_OP_CACHES_OFF, &caches, sizeof(caches)) == -EPERM);
	return finish();
}
