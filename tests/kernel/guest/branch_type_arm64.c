// SPDX-License-Identifier: GPL-2.0
/* A probe that is reached by an indirect branch resumes at an address that is no landing pad. */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "probe.h"

#define INSN_RET	0xd65f03c0

int main(void)
{
	uint32_t *guarded = new_page(PROT_READ | PROT_WRITE);
	struct xperf_probe probe = probe_for(XPERF_EVENT_TRAP, XPERF_PROBE_SKIP);
	register uint64_t receipt asm("x14");

	*guarded = INSN_RET;
	__builtin___clear_cache((char *)guarded, (char *)(guarded + 1));
	check(mprotect(guarded, getpagesize(), PROT_READ | PROT_EXEC | PROT_BTI) == 0);
	probe.resume = (uintptr_t)guarded;
	check(xperf(XPERF_OP_ARM, &probe, sizeof(probe)) == 0);

	/* With the branch's type still in PSTATE, the RET would raise SIGILL. */
	asm volatile("mov x14, xzr\n sub sp, sp, %2\n str xzr, [sp]\n blr %1\n add sp, sp, %2"
		     : "=&r" (receipt) : "r" (site_trap), "i" (XPERF_RECORD_SIZE)
		     : "x9", "x10", "x11", "x12", "x13", "x30", "memory");
	check(receipt & XPERF_RECEIPT_VALID);
	return finish();
}
