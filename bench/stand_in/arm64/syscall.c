// SPDX-License-Identifier: GPL-2.0
/* The C half of the stand-in, with the hooks where the series puts them on arm64. */
#include "variant.h"

static noinline void invoke(struct pt_regs *regs)
{
	test_for_work();
	xperf_around_syscall(regs, regs->regs[0] = dispatch(regs));
}

static noinline void handle(struct pt_regs *regs)
{
	invoke(regs);
	exit_to_user_mode();
}

void OWN(stand_in_syscall)(struct pt_regs *regs)
{
	xperf_around_crossing(regs, handle(regs));
}
