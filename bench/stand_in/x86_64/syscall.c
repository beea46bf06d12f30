// SPDX-License-Identifier: GPL-2.0
/* The C half of the stand-in, with the hooks where the series puts them on x86-64. */
#include "variant.h"

static __always_inline void handle(struct pt_regs *regs, bool measured)
{
	test_for_work();
	if (measured)
		xperf_syscall_start();
	regs->ax = dispatch(regs);
	if (measured)
		xperf_syscall_end(regs);
	exit_to_user_mode();
	if (measured)
		xperf_deliver();

	/* The kernel would now choose between SYSRET and IRET. */
	if (regs->cx != regs->ip || regs->cs != __USER_CS || regs->ss != __USER_DS)
		__builtin_trap();
}

void OWN(stand_in_syscall)(struct pt_regs *regs)
{
	if (xperf_syscall_enter(regs))
		handle(regs, true);
	else
		handle(regs, false);
}
