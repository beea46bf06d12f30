// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/process.h"
#include "os/sysfs.h"
#include "record/service.h"
#include "util.h"

/* The kernel may miss a thread that is being created, so xperf asks again, ever less often. */
#define FIRST_RESCAN_SECONDS	0.001
#define LAST_RESCAN_SECONDS	2

#define MOST_WORDS	256

static const int ending[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGALRM };
static volatile sig_atomic_t interrupted;

static char * const *read_command(pid_t pid)
{
	static char *words[MOST_WORDS + 1];
	FILE *file = fopen(format("/proc/%d/cmdline", pid), "re");
	int count = 0;

	while (file && count < MOST_WORDS) {
		char *word = NULL;
		size_t size = 0;

		if (getdelim(&word, &size, '\0', file) < 0)
			break;
		words[count++] = word;
	}
	if (file)
		fclose(file);
	/* A process that has set its title pads it with empty words. */
	while (count && !*words[count - 1])
		words[--count] = NULL;
	if (!count)
		words[0] = format("process %d", pid);
	return words;
}

void service_find(struct service *service, pid_t pid)
{
	int pidfd = syscall(SYS_pidfd_open, pid, 0U);

	if (pidfd < 0 && errno == ESRCH)
		die(EXIT_USAGE, "there is no process %d", pid);
	if (pidfd < 0 && (errno == EINVAL || errno == ENOENT))
		die(EXIT_USAGE, "%d is a thread; give its process, which is Tgid in /proc/%d/status",
		    pid, pid);
	if (pidfd < 0)
		die(EXIT_UNSUPPORTED, "cannot open process %d: %s", pid, strerror(errno));
	*service = (struct service){ .pid = pid, .pidfd = pidfd, .command = read_command(pid) };
}

static __attribute__((noreturn)) void refuse_untraceable(pid_t pid)
{
	const char *scope = sysfs_read("/proc/sys/kernel/yama/ptrace_scope");

	if (scope && atoi(scope))
		die(EXIT_UNSUPPORTED, "xperf has no right to trace process %d, with "
		    "kernel.yama.ptrace_scope=%s; up to 2, CAP_SYS_PTRACE gives it", pid, scope);
	die(EXIT_UNSUPPORTED, "xperf has no right to trace process %d; that takes CAP_SYS_PTRACE, "
	    "or the same user and a process that is dumpable", pid);
}

static void on_signal(int signal)
{
	(void)signal;
	interrupted = true;
}

/* They come in only during recorder_wait(), so none is missed and none cuts the saving short. */
static void end_on_signals(void)
{
	sigset_t set;

	sigemptyset(&set);
	for (size_t i = 0; i < ARRAY_SIZE(ending); i++) {
		signal_catch(ending[i], on_signal);
		sigaddset(&set, ending[i]);
	}
	sigprocmask(SIG_BLOCK, &set, NULL);
}

void service_attach(const struct service *service, const struct recorder *recorder)
{
	int added, pid = service->pid;

	end_on_signals();
	added = kernel_follow(recorder->fd, service->pidfd, XPERF_FOLLOW_PROCESS);
	if (added > 0)
		return;
	switch (added ? errno : ESRCH) {
	case ESRCH:
		die(EXIT_USAGE, "process %d has ended", pid);
	case EINVAL:
		die(EXIT_USAGE, "process %d is a kernel thread, or xperf itself", pid);
	case EACCES:
		refuse_untraceable(pid);
	case EBUSY:
		die(EXIT_UNSUPPORTED, "process %d has another recorder, or a probe of its own",
		    pid);
	default:
		die(EXIT_UNSUPPORTED, "cannot record process %d: %s", pid, strerror(errno));
	}
}

enum service_end service_watch(const struct service *service, const struct recorder *recorder,
			       double seconds)
{
	double start = seconds_now(), rescan = FIRST_RESCAN_SECONDS, passed = 0;

	while (passed < seconds) {
		if (recorder_wait(recorder, service->pidfd, fmin(seconds, rescan) - passed))
			return SERVICE_ENDED;
		if (interrupted)
			return SERVICE_INTERRUPTED;
		passed = seconds_now() - start;
		if (passed < rescan)
			continue;
		/* What a refusal leaves out, the recorder reports by itself. */
		kernel_follow(recorder->fd, service->pidfd, XPERF_FOLLOW_PROCESS);
		rescan = passed < LAST_RESCAN_SECONDS ? 2 * passed : FOREVER;
	}
	return SERVICE_TIME_IS_UP;
}
