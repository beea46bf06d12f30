// SPDX-License-Identifier: GPL-2.0
/*
 * The user's calls that are refused without a trial, because the trial itself
 * would leave its mark: rename() is seen to work only once after it has worked.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ipc.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "collect/own_call.h"
#include "os/syscalls.h"
#include "util.h"

/* In place of an argument's index */
#define NONE	-1

static const char never_return[] =
	"clone clone3 fork vfork execve execveat exit exit_group rt_sigreturn";

/* Each makes or destroys something that outlives the process, and works once or piles up. */
static const char change_the_machine[] =
	"mount umount2 move_mount pivot_root swapon swapoff reboot vhangup acct "
	"init_module finit_module delete_module kexec_load kexec_file_load "
	"removexattr lremovexattr fremovexattr removexattrat mq_open mq_unlink "
	"msgget semget shmget msgsnd msgrcv semop semtimedop";

static const struct {
	const char *names;
	int argument;
} send_signals[] = {
	{ "kill tkill rt_sigqueueinfo pidfd_send_signal", 1 },
	{ "tgkill rt_tgsigqueueinfo", 2 },
};

/* Calls that would act on too long a stretch of memory before a trial could see it */
static const struct {
	const char *names;
	int pointer, length;
} lengths[] = {
	{ "read write pread64 pwrite64 sendto mq_timedsend", 1, 2 },
	{ "setxattr lsetxattr fsetxattr", 2, 3 },
	{ "sethostname setdomainname", 0, 1 },
	{ "mmap munmap mremap mprotect pkey_mprotect madvise mlock mlock2 mseal", 0, 1 },
};

enum effect { REMOVES, CREATES, OPENS };

static const struct path_call {
	const char *names;
	enum effect effect;
	int folder, path;
} path_calls[] = {
	{ "unlink rmdir rename",		REMOVES, NONE, 0 },
	{ "unlinkat renameat renameat2",	REMOVES, 0, 1 },
	{ "mkdir mknod",			CREATES, NONE, 0 },
	{ "mkdirat mknodat",			CREATES, 0, 1 },
	{ "link symlink",			CREATES, NONE, 1 },
	{ "symlinkat",				CREATES, 1, 2 },
	{ "linkat",				CREATES, 2, 3 },
	{ "open",				OPENS, NONE, 0 },
	{ "openat",				OPENS, 0, 1 },
};

static bool is_among(const struct own_call *call, const char *names)
{
	return strstr(format(" %s ", names), format(" %s ", syscall_name(call->probe.nr, false)));
}

/* A process that does not handle one of these goes on as before. */
static bool is_harmless(int signal)
{
	return !signal || signal == SIGCHLD || signal == SIGURG || signal == SIGWINCH;
}

static __attribute__((noreturn)) void refuse(const struct own_call *call, const char *why)
{
	die(EXIT_USAGE, "%.200s cannot be repeated, and was not tried: %s", call->probe.call, why);
}

void own_call_check_text(const struct own_call *call)
{
	const long *arg = call->probe.arg;

	if (is_among(call, never_return))
		die(EXIT_USAGE, "%s does not return once to its caller, so it is no probe; "
		    "see 'xperf record'", syscall_name(call->probe.nr, false));
	if (is_among(call, change_the_machine))
		refuse(call, "it leaves the machine changed; see 'xperf record'");
	if (is_among(call, "setxattr lsetxattr fsetxattr") && (arg[4] & XATTR_CREATE))
		refuse(call, "with XATTR_CREATE it works only once");
	if ((is_among(call, "msgctl shmctl") && arg[1] == IPC_RMID) ||
	    (is_among(call, "semctl") && arg[2] == IPC_RMID))
		refuse(call, "with IPC_RMID it works only once");
	for (size_t i = 0; i < ARRAY_SIZE(send_signals); i++)
		if (is_among(call, send_signals[i].names) &&
		    !is_harmless(arg[send_signals[i].argument]))
			refuse(call, "the signal could end a process; send 0, or use --probe signal");
	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		const struct own_memory *memory = &call->memory[lengths[i].pointer];
		size_t length = arg[lengths[i].length];

		if (is_among(call, lengths[i].names) && memory->start && length > memory->size)
			die(EXIT_USAGE, "%.200s names %zu bytes, but its argument %d holds only %zu; "
			    "use buf:%zu", call->probe.call, length, lengths[i].pointer + 1,
			    memory->size, length);
	}
}

static void check_path(const struct own_call *call, const struct path_call *rule)
{
	const long *arg = call->probe.arg;
	const char *path = call->memory[rule->path].start;
	int folder = rule->folder == NONE ? AT_FDCWD : arg[rule->folder];
	struct stat status;
	bool exists;

	if (!path)
		return;
	/* Exchanging two names can go on for ever, and so can an open that is not exclusive. */
	if (is_among(call, "renameat2") && (arg[4] & RENAME_EXCHANGE))
		return;
	if (rule->effect == OPENS && (~arg[rule->path + 1] & (O_CREAT | O_EXCL)))
		return;

	/* One that is bound to fail changes nothing, and its error can be timed. */
	exists = !fstatat(folder, path, &status, AT_SYMLINK_NOFOLLOW);
	if (rule->effect == REMOVES && exists)
		refuse(call, format("after one call, '%s' would be gone", path));
	if (rule->effect != REMOVES && !exists && *path)
		refuse(call, format("after one call, '%s' would exist", path));
}

void own_call_check_files(const struct own_call *call)
{
	for (size_t i = 0; i < ARRAY_SIZE(path_calls); i++)
		if (is_among(call, path_calls[i].names))
			check_path(call, &path_calls[i]);
}
