// SPDX-License-Identifier: GPL-2.0
/* A child that stops its parent at both ends of every syscall, as strace does, and no more. */
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "conditions/conditions.h"
#include "os/cpus.h"
#include "os/process.h"
#include "util.h"

#define SYSCALL_STOP	(SIGTRAP | 0x80)

struct tracer {
	atomic_bool allowed, stopped_a_call;
	atomic_int error;
};

static pid_t child;

static __attribute__((noreturn)) void trace(pid_t tracee, struct tracer *tracer)
{
	int status;

	while (!tracer->allowed && getppid() == tracee)
		usleep(1000);
	if (ptrace(PTRACE_SEIZE, tracee, 0L, (long)PTRACE_O_TRACESYSGOOD) ||
	    ptrace(PTRACE_INTERRUPT, tracee, 0L, 0L)) {
		tracer->error = errno;
		_exit(0);
	}
	while (waitpid(tracee, &status, 0) > 0 && WIFSTOPPED(status)) {
		bool event = status >> 16 == PTRACE_EVENT_STOP;
		long signal = WSTOPSIG(status);

		if (signal == SYSCALL_STOP)
			tracer->stopped_a_call = true;
		/* Under job control, it stays stopped until SIGCONT. */
		ptrace(event && signal != SIGTRAP ? PTRACE_LISTEN : PTRACE_SYSCALL, tracee, 0L,
		       event || signal == SYSCALL_STOP ? 0L : signal);
	}
	_exit(0);
}

void tracer_follow(void)
{
	if (child)
		cpus_share(child);
}

const char *tracer_start(void)
{
	struct tracer *tracer = map_shared(sizeof(*tracer));
	pid_t self = getpid();
	/* File capabilities make a process undumpable, and then not even its child may attach. */
	bool shielded = prctl(PR_GET_DUMPABLE, 0UL, 0UL, 0UL, 0UL) != 1 && getuid() == geteuid() &&
			getgid() == getegid();

	/* The kernel still keeps out any tracer that has fewer capabilities. */
	if (shielded)
		prctl(PR_SET_DUMPABLE, 1UL, 0UL, 0UL, 0UL);
	child = fork_helper();
	if (!child)
		trace(self, tracer);
	/* Only Yama asks for this, and it fails without. */
	prctl(PR_SET_PTRACER, (long)child, 0UL, 0UL, 0UL);
	tracer->allowed = true;
	while (!tracer->stopped_a_call && !waitpid(child, NULL, WNOHANG))
		usleep(1000);
	if (shielded)
		prctl(PR_SET_DUMPABLE, 0UL, 0UL, 0UL, 0UL);
	return tracer->stopped_a_call ? NULL :
	       format("a child cannot trace xperf: %s; is it traced already?",
		      strerror(tracer->error));
}
