// SPDX-License-Identifier: GPL-2.0
/* A probe that forks, execs, exits, sleeps, is signalled, traced or stepped. */
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "probe.h"

static volatile sig_atomic_t signals;
static sigjmp_buf escape;

static uint64_t call(long nr, long arg0, long arg1, long arg2)
{
	struct crossing crossing = { .nr = nr, .args = { arg0, arg1, arg2 }, .sp = new_stack() };

	cross_syscall(&crossing);
	return crossing.receipt;
}

static bool sampled(void)
{
	return call(SYS_getppid, 0, 0, 0);
}

static int exit_status(void)
{
	int status;

	return wait(&status) > 0 && WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

static void *thread_sampled(void *result)
{
	*(bool *)result = sampled();
	return NULL;
}

static void children_are_unarmed(void)
{
	pid_t parent = getpid();
	bool in_thread = true;
	pthread_t thread;
	uint64_t receipt;

	arm(XPERF_EVENT_SYSCALL, 0);
	receipt = call(SYS_clone, SIGCHLD, 0, 0);
	if (getpid() != parent)
		_exit(receipt || sampled());
	check(exit_status() == 0);

	pthread_create(&thread, NULL, thread_sampled, &in_thread);
	pthread_join(thread, NULL);
	check(!in_thread);
	check(sampled());
}

/* The program is static, so the probe's address is the same after the exec. */
static void exec_disarms(char *self)
{
	char *argv[] = { self, "after-exec", NULL };

	if (!fork()) {
		arm(XPERF_EVENT_SYSCALL, 0);
		call(SYS_execve, (long)self, (long)argv, 0);
		_exit(2);
	}
	check(exit_status() == 0);
}

static void exit_at_the_probe(void)
{
	if (!fork()) {
		arm(XPERF_EVENT_SYSCALL, XPERF_PROBE_DETAIL);
		call(SYS_exit_group, 42, 0, 0);
		_exit(2);
	}
	check(exit_status() == 42);
}

static void disarm_at_the_probe(void)
{
	arm(XPERF_EVENT_SYSCALL, 0);
	check(!call(SYS_prctl, PR_XPERF, XPERF_OP_DISARM, 0));
	check(!sampled());
}

static void scheduling_is_flagged(void)
{
	struct timespec nap = { .tv_nsec = 5000000 };
	unsigned long second_cpu = 2;

	pin(0);
	arm(XPERF_EVENT_SYSCALL, 0);
	check((call(SYS_nanosleep, (long)&nap, 0, 0) & 0xff) ==
	      (XPERF_RECEIPT_VALID | XPERF_RECEIPT_SCHEDULED));
	if (sysconf(_SC_NPROCESSORS_ONLN) == 1)
		return;
	check(call(SYS_sched_setaffinity, 0, sizeof(second_cpu), (long)&second_cpu) &
	      XPERF_RECEIPT_MIGRATED);
}

static void count_signal(int number)
{
	signals++;
	if (number == SIGSEGV)
		siglongjmp(escape, 1);
}

static void signals_drop_the_sample(void)
{
	struct crossing fault = { .args = { (long)new_page(PROT_NONE) }, .sp = new_stack() };

	signal(SIGUSR1, count_signal);
	arm(XPERF_EVENT_SYSCALL, 0);
	check(!call(SYS_kill, getpid(), SIGUSR1, 0) && signals == 1);
	check(sampled());

	/* An armed fault that cannot be handled still raises its signal. */
	signal(SIGSEGV, count_signal);
	arm(XPERF_EVENT_FAULT, 0);
	if (!sigsetjmp(escape, 1))
		cross_fault(&fault);
	check(signals == 2 && !fault.receipt);
	signal(SIGSEGV, SIG_DFL);
}

static void sigreturn_at_the_probe(void)
{
	int status = 0;

	/* The frame is all zeros, so the thread dies.  The kernel must not. */
	if (!fork()) {
		arm(XPERF_EVENT_SYSCALL, 0);
		call(SYS_rt_sigreturn, 0, 0, 0);
		_exit(0);
	}
	wait(&status);
	check(WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV);
}

/* How many of the three events give a sample. */
static int samples_of_each(long step)
{
	int count = 0;

	for (int event = XPERF_EVENT_SYSCALL; event <= XPERF_EVENT_TRAP; event++) {
		struct crossing crossing = {
			.nr = SYS_getppid,
			.args = { (long)new_page(PROT_NONE) },
			.sp = new_stack(),
			.step = step,
		};

		arm(event, event == XPERF_EVENT_SYSCALL ? 0 : XPERF_PROBE_SKIP);
		cross(event, &crossing);
		count += !!crossing.receipt;
	}
	return count;
}

static int samples_when_traced(int request)
{
	pid_t child = fork();
	int status;

	if (!child) {
		ptrace(PTRACE_TRACEME, 0, NULL, NULL);
		raise(SIGSTOP);
		_exit(samples_of_each(0));
	}
	while (waitpid(child, &status, 0) == child && WIFSTOPPED(status))
		ptrace(request, child, NULL, NULL);
	return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

static void tracing_drops_the_sample(void)
{
	check(samples_of_each(0) == 3);
	check(samples_when_traced(PTRACE_CONT) == 0);
	check(samples_when_traced(PTRACE_SYSCALL) == 0);
	check(samples_when_traced(PTRACE_SINGLESTEP) == 0);
#ifdef __x86_64__
	signals = 0;
	signal(SIGTRAP, count_signal);
	check(samples_of_each(1) == 0 && signals > 0);
#endif
}

int main(int argc, char **argv)
{
	if (argc > 1)
		return sampled();

	children_are_unarmed();
	exec_disarms(argv[0]);
	exit_at_the_probe();
	disarm_at_the_probe();
	scheduling_is_flagged();
	signals_drop_the_sample();
	sigreturn_at_the_probe();
	tracing_drops_the_sample();
	return finish();
}
