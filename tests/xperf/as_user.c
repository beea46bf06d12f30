// SPDX-License-Identifier: GPL-2.0
/*
 * For a guest: as_user SYSCTL VALUE PROGRAM... sets kernel.SYSCTL, and then runs
 * PROGRAM as nobody, with CAP_PERFMON and no locked memory of its own.  It says
 * how much CPU time PROGRAM took.  With no arguments it only sleeps for a second.
 */
#include <err.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOBODY	65534

static void set_sysctl(const char *name, const char *value)
{
	int fd = openat(open("/proc/sys/kernel", O_PATH), name, O_WRONLY);

	if (fd < 0 || dprintf(fd, "%s\n", value) < 0)
		err(1, "%s", name);
}

static void become(char **command)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	__u32 bit = CAP_TO_MASK(CAP_PERFMON);
	struct __user_cap_data_struct data[2] = { [1] = { bit, bit, bit } };

	if (setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ 0 }) || prctl(PR_SET_KEEPCAPS, 1UL) ||
	    setuid(NOBODY) || syscall(SYS_capset, &header, data) ||
	    prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_PERFMON, 0UL, 0UL))
		err(1, "becoming nobody");
	execv(command[0], command);
	err(1, "%s", command[0]);
}

int main(int argc, char **argv)
{
	struct rusage usage;
	int status;

	if (argc < 4)
		return usleep(1000000);
	set_sysctl(argv[1], argv[2]);
	/* perf lets go of a program that its user may run but not read. */
	chmod("/bin/unreadable", 0711);
	if (!fork())
		become(argv + 3);
	wait4(-1, &status, 0, &usage);
	fprintf(stderr, "CPU: %ld ms\n", (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000 +
		(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1000);
	return WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}
