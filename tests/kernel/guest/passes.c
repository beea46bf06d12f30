// SPDX-License-Identifier: GPL-2.0
/* The two calls that read points refuse what is wrong, and a full log says so. */
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <linux/xperf_point.h>

#include "probe.h"

#define NOBODY	65534

static struct xperf_passes passes;
static struct xperf_site site;

static long read_passes(void)
{
	return xperf(XPERF_OP_PASSES, &passes, sizeof(passes));
}

static void bad_requests(void)
{
	char *page = new_page(PROT_READ);

	check(xperf(XPERF_OP_SITE, &site, sizeof(site) - 1) == -EINVAL);
	check(xperf(XPERF_OP_SITE, NULL, sizeof(site)) == -EFAULT);
	check(xperf(XPERF_OP_SITE, page, sizeof(site)) == -EFAULT);
	check(xperf(XPERF_OP_SITE, &(struct xperf_site){ .site = -1 }, sizeof(site)) == -ENOENT);
	check(xperf(XPERF_OP_PASSES, &passes, sizeof(passes) - 1) == -EINVAL);
	check(xperf(XPERF_OP_PASSES, NULL, sizeof(passes)) == -EFAULT);
	check(xperf(XPERF_OP_PASSES, page, sizeof(passes)) == -EFAULT);

	/* A cursor from the future asks for 2^32 entries, less a few. */
	check(read_passes() == 0);
	passes.cursor += 1000;
	check(read_passes() == 0 && passes.flags == XPERF_PASSES_LOST);
}

static void full_log(void)
{
	check(read_passes() == 0 && read_passes() == 0 && !passes.flags && passes.overhead);
	syscall(SYS_getuid);
	check(read_passes() == 0 && passes.flags == XPERF_PASSES_LOST);
	check(passes.count > 100 && passes.count <= XPERF_MAX_PASSES);

	site.site = passes.pass[passes.count - 1].site;
	check(xperf(XPERF_OP_SITE, &site, sizeof(site)) == 0 && !strcmp(site.name, "looped"));
}

static void without_privilege(void)
{
	check(setuid(NOBODY) == 0);
	check(xperf(XPERF_OP_SITE, &site, sizeof(site)) == -EPERM);
	check(read_passes() == -EPERM);
}

int main(void)
{
	pin(0);
	bad_requests();
	full_log();
	without_privilege();
	return finish();
}
