// SPDX-License-Identifier: GPL-2.0
#include <asm/unistd.h>

#include "os/syscalls.h"
#include "os/sysfs.h"
#include "util.h"

static const char * const from_headers[2][SYSCALL_LIMIT] = {
#include "syscall_names.h"
};

/*
 * The measured kernel is often newer than the compiler's headers.  A number
 * never changes its meaning, and from 424 on it is the same on every
 * architecture.  This list goes up to Linux 7.3.
 */
static const char * const recent[SYSCALL_LIMIT] = {
#ifdef __x86_64__
	[335] = "uretprobe",
	[336] = "uprobe",
#endif
	[424] = "pidfd_send_signal",
	[425] = "io_uring_setup",
	[426] = "io_uring_enter",
	[427] = "io_uring_register",
	[428] = "open_tree",
	[429] = "move_mount",
	[430] = "fsopen",
	[431] = "fsconfig",
	[432] = "fsmount",
	[433] = "fspick",
	[434] = "pidfd_open",
	[435] = "clone3",
	[436] = "close_range",
	[437] = "openat2",
	[438] = "pidfd_getfd",
	[439] = "faccessat2",
	[440] = "process_madvise",
	[441] = "epoll_pwait2",
	[442] = "mount_setattr",
	[443] = "quotactl_fd",
	[444] = "landlock_create_ruleset",
	[445] = "landlock_add_rule",
	[446] = "landlock_restrict_self",
	[447] = "memfd_secret",
	[448] = "process_mrelease",
	[449] = "futex_waitv",
	[450] = "set_mempolicy_home_node",
	[451] = "cachestat",
	[452] = "fchmodat2",
	[453] = "map_shadow_stack",
	[454] = "futex_wake",
	[455] = "futex_wait",
	[456] = "futex_requeue",
	[457] = "statmount",
	[458] = "listmount",
	[459] = "lsm_get_self_attr",
	[460] = "lsm_set_self_attr",
	[461] = "lsm_list_modules",
	[462] = "mseal",
	[463] = "setxattrat",
	[464] = "getxattrat",
	[465] = "listxattrat",
	[466] = "removexattrat",
	[467] = "open_tree_attr",
	[468] = "file_getattr",
	[469] = "file_setattr",
	[470] = "listns",
	[471] = "rseq_slice_yield",
	[472] = "fchroot",
};

static const char *name_or_null(long number, bool compat)
{
	if (number < 0 || number >= SYSCALL_LIMIT)
		return NULL;
	return from_headers[compat][number] ?: recent[number];
}

long syscall_number(const char *name)
{
	for (long number = 0; number < SYSCALL_LIMIT; number++)
		if (text_is(name_or_null(number, false), name))
			return number;
	return -1;
}

const char *syscall_name(long number, bool compat)
{
	return name_or_null(number, compat) ?: format("%ld", number);
}
