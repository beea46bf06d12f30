// SPDX-License-Identifier: GPL-2.0
/* A process that stops this one at both ends of every syscall, as strace does, and no more. */
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "conditions/conditions.h"
#include "os/cpus.h"
#include "os/process.h"
#include "util.h"

#define SYSCALL_STOP	(SIGTRAP | 0x80)
#define DESCENDANTS	(PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK)
#define POLL_MICROSECONDS 1000

struct tracer {
	atomic_bool allowed, stopped_a_call;
	atomic_int error;
};

static pid_t child;

static void resume(pid_t stopped, int status)
{
	int event = status >> 16;
	long signal = WSTOPSIG(status);

	/* Under job control, it stays stopped until SIGCONT. */
	if (event == PTRACE_EVENT_STOP && signal != SIGTRAP)
		ptrace(PTRACE_LISTEN, stopped, 0L, 0L);
	else
		ptrace(PTRACE_SYSCALL, stopped, 0L, event || signal == SYSCALL_STOP ? 0L : signal);
}

/* It ends with xperf, which is its parent, or once it has nobody left to trace. */
static __attribute__((noreturn))
void trace(pid_t tracee, pid_t parent, long options, struct tracer *tracer)
{
	pid_t stopped;
	int status;

	prctl(PR_SET_PDEATHSIG, (long)SIGKILL, 0UL, 0UL, 0UL);
	while (!tracer->allowed && getppid() == parent)
		usleep(POLL_MICROSECONDS);
	if (ptrace(PTRACE_SEIZE, tracee, 0L, options | PTRACE_O_TRACESYSGOOD) ||
	    ptrace(PTRACE_INTERRUPT, tracee, 0L, 0L)) {
		tracer->error = errno;
		_exit(0);
	}
	while ((stopped = waitpid(-1, &status, __WALL)) > 0) {
		if (!WIFSTOPPED(status))
			continue;
		if (WSTOPSIG(status) == SYSCALL_STOP)
			tracer->stopped_a_call = true;
		resume(stopped, status);
	}
	_exit(0);
}

void tracer_follow(void)
{
	if (child)
		cpus_share(child);
}

/* A program must not find a child that it has not made, so its tracer is a sibling. */
static pid_t fork_sibling(void)
{
	pid_t sibling = syscall(SYS_clone, CLONE_PARENT | SIGCHLD, 0L, 0L, 0L, 0L);

	if (!sibling) {
		become_helper();
		/* A pipe that the program closes must be seen to close. */
		syscall(SYS_close_range, 0U, ~0U, 0U);
	}
	return sibling;
}

static const char *start(bool for_program)
{
	struct tracer *tracer = map_shared(sizeof(*tracer));
	pid_t self = getpid(), parent = for_program ? getppid() : self;
	/* File capabilities make a process undumpable, and then not even its child may attach. */
	bool shielded = prctl(PR_GET_DUMPABLE, 0UL, 0UL, 0UL, 0UL) != 1 && getuid() == geteuid() &&
			getgid() == getegid();

	/* The kernel still keeps out any tracer that has fewer capabilities. */
	if (shielded)
		prctl(PR_SET_DUMPABLE, 1UL, 0UL, 0UL, 0UL);
	child = for_program ? fork_sibling() : fork_helper();
	if (child < 0)
		return format("cannot start a process: %s", strerror(errno));
	if (!child)
		trace(self, parent, for_program ? DESCENDANTS : 0, tracer);
	/* Only Yama asks for this, and it fails without. */
	prctl(PR_SET_PTRACER, (long)child, 0UL, 0UL, 0UL);
	tracer->allowed = true;
	/* A sibling cannot be waited for, but it leaves its error behind. */
	while (!tracer->stopped_a_call && !tracer->error && waitpid(child, NULL, WNOHANG) <= 0)
		usleep(POLL_MICROSECONDS);
	if (shielded)
		prctl(PR_SET_DUMPABLE, 0UL, 0UL, 0UL, 0UL);
	if (tracer->stopped_a_call)
		return NULL;
	return format("a child cannot trace xperf: %s; is it traced already?",
		      strerror(tracer->error));
}

const char *tracer_start(void)
{
	return start(false);
}

const char *tracer_start_for_program(void)
{
	return start(true);
}
