// SPDX-License-Identifier: GPL-2.0
/*
 * The scout follows a program with ptrace, which no kernel can be built without.
 * Before a syscall looks a path up, it has the host's file put in place.
 *
 * Where the kernel has seccomp filters, one spares all other syscalls the stop.
 */
#include "init.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __x86_64__
#define NATIVE_ARCH	AUDIT_ARCH_X86_64
#else
#define NATIVE_ARCH	AUDIT_ARCH_AARCH64
#endif

/* A C library's headers may be older than these, whose numbers all architectures share. */
#define NR_OPENAT2	437
#define NR_FACCESSAT2	439
#define NR_FCHMODAT2	452

/* These stand in place of the argument that has a path's folder. */
#define CWD		(-1)
#define SOCKET		(-2)
#define NO_PATH		(-3)

/* The host hears of each rise by so many KiB. */
#define MEMORY_STEP	(16 << 10)

/* A file that a call changes goes back whole, and so it needs its contents. */
static const struct call {
	unsigned int number;
	int folder, path;
	enum need need;
} calls[] = {
	{ SYS_openat,		0,	 1, NEED_CONTENTS },
	{ NR_OPENAT2,		0,	 1, NEED_CONTENTS },
	{ SYS_newfstatat,	0,	 1, NEED_NAME },
	{ SYS_statx,		0,	 1, NEED_NAME },
	{ SYS_statfs,		CWD,	 0, NEED_NAME },
	{ SYS_faccessat,	0,	 1, NEED_NAME },
	{ NR_FACCESSAT2,	0,	 1, NEED_NAME },
	{ SYS_readlinkat,	0,	 1, NEED_NAME },
	{ SYS_execve,		CWD,	 0, NEED_PROGRAM },
	{ SYS_execveat,		0,	 1, NEED_PROGRAM },
	{ SYS_chdir,		CWD,	 0, NEED_NAME },
	{ SYS_chroot,		CWD,	 0, NEED_NAME },
	{ SYS_mkdirat,		0,	 1, NEED_NAME },
	{ SYS_mknodat,		0,	 1, NEED_NAME },
	{ SYS_symlinkat,	1,	 2, NEED_NAME },
	{ SYS_linkat,		0,	 1, NEED_CONTENTS },
	{ SYS_linkat,		2,	 3, NEED_NAME },
	{ SYS_unlinkat,		0,	 1, NEED_NAME },
	{ SYS_renameat,		0,	 1, NEED_TREE },
	{ SYS_renameat,		2,	 3, NEED_CONTENTS },
	{ SYS_renameat2,	0,	 1, NEED_TREE },
	{ SYS_renameat2,	2,	 3, NEED_CONTENTS },
	{ SYS_truncate,		CWD,	 0, NEED_CONTENTS },
	{ SYS_fchmodat,		0,	 1, NEED_CONTENTS },
	{ NR_FCHMODAT2,		0,	 1, NEED_CONTENTS },
	{ SYS_fchownat,		0,	 1, NEED_CONTENTS },
	{ SYS_utimensat,	0,	 1, NEED_CONTENTS },
	{ SYS_getxattr,		CWD,	 0, NEED_NAME },
	{ SYS_lgetxattr,	CWD,	 0, NEED_NAME },
	{ SYS_listxattr,	CWD,	 0, NEED_NAME },
	{ SYS_llistxattr,	CWD,	 0, NEED_NAME },
	{ SYS_setxattr,		CWD,	 0, NEED_CONTENTS },
	{ SYS_lsetxattr,	CWD,	 0, NEED_CONTENTS },
	{ SYS_removexattr,	CWD,	 0, NEED_CONTENTS },
	{ SYS_lremovexattr,	CWD,	 0, NEED_CONTENTS },
	{ SYS_inotify_add_watch, CWD,	 1, NEED_NAME },
	{ SYS_mount,		CWD,	 1, NEED_NAME },
	{ SYS_bind,		SOCKET,	 1, NEED_NAME },
	{ SYS_connect,		SOCKET,	 1, NEED_NAME },
	{ SYS_ptrace,		NO_PATH, 0, NEED_NAME },
#ifdef __x86_64__
	{ SYS_open,		CWD,	 0, NEED_CONTENTS },
	{ SYS_creat,		CWD,	 0, NEED_CONTENTS },
	{ SYS_stat,		CWD,	 0, NEED_NAME },
	{ SYS_lstat,		CWD,	 0, NEED_NAME },
	{ SYS_access,		CWD,	 0, NEED_NAME },
	{ SYS_readlink,		CWD,	 0, NEED_NAME },
	{ SYS_mkdir,		CWD,	 0, NEED_NAME },
	{ SYS_mknod,		CWD,	 0, NEED_NAME },
	{ SYS_symlink,		CWD,	 1, NEED_NAME },
	{ SYS_link,		CWD,	 0, NEED_CONTENTS },
	{ SYS_link,		CWD,	 1, NEED_NAME },
	{ SYS_unlink,		CWD,	 0, NEED_NAME },
	{ SYS_rmdir,		CWD,	 0, NEED_CONTENTS },
	{ SYS_rename,		CWD,	 0, NEED_TREE },
	{ SYS_rename,		CWD,	 1, NEED_CONTENTS },
	{ SYS_chmod,		CWD,	 0, NEED_CONTENTS },
	{ SYS_chown,		CWD,	 0, NEED_CONTENTS },
	{ SYS_lchown,		CWD,	 0, NEED_CONTENTS },
	{ SYS_utime,		CWD,	 0, NEED_CONTENTS },
	{ SYS_utimes,		CWD,	 0, NEED_CONTENTS },
	{ SYS_futimesat,	0,	 1, NEED_CONTENTS },
#endif
};

static bool filtered;

/* The boot option lets the tests take the way of a kernel that has no filters. */
void scout_begin(void)
{
	filtered = prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, NULL) && errno == EFAULT &&
		   !on_command_line(" xperf-lab.unfiltered");
	window_open();
}

static void install_filter(void)
{
	struct sock_filter code[ARRAY_SIZE(calls) + 3], *next = code;
	const struct sock_fprog filter = { .len = ARRAY_SIZE(code), .filter = code };

	*next++ = (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
					       offsetof(struct seccomp_data, nr));
	for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
		*next++ = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, calls[i].number,
						       ARRAY_SIZE(calls) - i, 0);
	*next++ = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
	*next = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRACE);
	if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
		die("seccomp");
}

/* The child stops until scout_follow() has taken hold of it. */
void scout_prepare_child(void)
{
	raise(SIGSTOP);
	if (filtered)
		install_filter();
}

void scout_follow(pid_t child)
{
	const long options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACESECCOMP | PTRACE_O_TRACEEXIT |
			     PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE;
	siginfo_t stopped;

	waitid(P_PID, child, &stopped, WSTOPPED | WEXITED | WNOWAIT);
	if (stopped.si_code == CLD_STOPPED && ptrace(PTRACE_SEIZE, child, NULL, options))
		die("ptrace");
	kill(child, SIGCONT);
}

/* The words are aligned, so that none reaches from the string's page into an unmapped one. */
static bool read_path(pid_t pid, uint64_t address, char *path, size_t room)
{
	size_t skipped = address % sizeof(long), length = 0;

	for (address -= skipped; ; address += sizeof(long), skipped = 0) {
		char bytes[sizeof(long)];
		long word;

		errno = 0;
		word = ptrace(PTRACE_PEEKDATA, pid, address, NULL);
		if (errno)
			return false;
		memcpy(bytes, &word, sizeof(word));
		for (size_t i = skipped; i < sizeof(word); i++) {
			path[length] = length < room - 1 ? bytes[i] : '\0';
			if (!path[length++])
				return length > 1;
		}
	}
}

static void serve(pid_t pid, const struct call *call, const uint64_t *args)
{
	const size_t family_size = offsetof(struct sockaddr_un, sun_path);
	uint64_t address = args[call->path];
	enum need need = call->need;
	char path[PATH_MAX];
	size_t room = sizeof(path);

	if (call->folder == NO_PATH) {
		fclose(window_ask(TELL_TRACER, ""));
		return;
	}
	if (call->folder == SOCKET) {
		if ((sa_family_t)ptrace(PTRACE_PEEKDATA, pid, address, NULL) != AF_UNIX ||
		    args[2] <= family_size || args[2] > sizeof(struct sockaddr_un))
			return;
		address += family_size;
		room = args[2] - family_size + 1;
	}
	/* Only an empty folder can be removed, so what the host has in it matters. */
	if (call->number == SYS_unlinkat && (args[2] & AT_REMOVEDIR))
		need = NEED_CONTENTS;
	if (read_path(pid, address, path, room))
		lookup(pid, call->folder < 0 ? AT_FDCWD : (int)args[call->folder], path, need);
}

static void at_syscall(pid_t pid)
{
	struct __ptrace_syscall_info info = { 0 };

	if (ptrace(PTRACE_GET_SYSCALL_INFO, pid, sizeof(info), &info) < 0 ||
	    info.op == PTRACE_SYSCALL_INFO_EXIT || info.arch != NATIVE_ARCH)
		return;
	/* A seccomp stop has the number and the arguments in the same place as an entry. */
	for (size_t i = 0; i < ARRAY_SIZE(calls); i++) {
		if (calls[i].number == info.entry.nr)
			serve(pid, &calls[i], (const uint64_t *)info.entry.args);
	}
}

void scout_stopped(pid_t pid, int status)
{
	int event = status >> 16, number = WSTOPSIG(status);
	long delivered = 0;

	if (event == PTRACE_EVENT_STOP && number != SIGTRAP) {
		ptrace(PTRACE_LISTEN, pid, NULL, NULL);
		return;
	}
	if (event == PTRACE_EVENT_SECCOMP || number == (SIGTRAP | 0x80))
		at_syscall(pid);
	else if (event == PTRACE_EVENT_EXIT)
		scout_watch_memory();
	else if (!event)
		delivered = number;
	ptrace(filtered ? PTRACE_CONT : PTRACE_SYSCALL, pid, NULL, delivered);
}

/* Tell the host how many KiB are in use, and how many the kernel has promised. */
void scout_watch_memory(void)
{
	static long most_used, most_promised;
	long total = 0, available = 0, promised = 0;
	FILE *file = fopen("/proc/meminfo", "re");
	char line[128];

	if (!file)
		return;
	while (fgets(line, sizeof(line), file)) {
		sscanf(line, "MemTotal: %ld", &total);
		sscanf(line, "MemAvailable: %ld", &available);
		sscanf(line, "Committed_AS: %ld", &promised);
	}
	fclose(file);
	if (most_used && total - available < most_used + MEMORY_STEP &&
	    promised < most_promised + MEMORY_STEP)
		return;
	if (total - available > most_used)
		most_used = total - available;
	if (promised > most_promised)
		most_promised = promised;
	snprintf(line, sizeof(line), "%ld %ld", most_used, most_promised);
	fclose(window_ask(TELL_MEMORY, line));
}
