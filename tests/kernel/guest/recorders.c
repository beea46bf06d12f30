// SPDX-License-Identifier: GPL-2.0
/* The recorder's ABI, used and misused, and the lives of the threads that it follows. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "probe.h"

#define NOBODY		65534
#define RECORDS		1024
#define THREADS		4
#define STORM_ROUNDS	40
#define KTHREADD	2

/* A target writes a byte to the first when it is ready, and waits for one on the second. */
static int ready[2], go[2];

struct outcome {
	struct xperf_finish end;
	long records, getsid, getpgid, privileged;
};

static long create(uint32_t records, uint32_t flags)
{
	return xperf(XPERF_OP_RECORDER, &(struct xperf_rings){ records, flags }, 8);
}

static long follow(int recorder, int pidfd, uint32_t flags)
{
	return xperf(XPERF_OP_FOLLOW, &(struct xperf_follow){ recorder, pidfd, flags, 0 }, 16);
}

static long attach(int recorder, pid_t pid)
{
	int pidfd = syscall(SYS_pidfd_open, pid, 0);
	long result = follow(recorder, pidfd, XPERF_FOLLOW_PROCESS);

	close(pidfd);
	return result;
}

static long end(int recorder, struct xperf_finish *totals)
{
	*totals = (struct xperf_finish){ .recorder = recorder };
	return xperf(XPERF_OP_FINISH, totals, sizeof(*totals));
}

static struct outcome conclude(int recorder)
{
	struct outcome outcome = { 0 };
	struct xperf_crossing crossing;

	end(recorder, &outcome.end);
	while (read(recorder, &crossing, sizeof(crossing)) > 0) {
		outcome.records++;
		outcome.getsid += crossing.nr == SYS_getsid;
		outcome.getpgid += crossing.nr == SYS_getpgid;
		outcome.privileged += !!(crossing.flags & XPERF_CROSSING_PRIVILEGED);
	}
	close(recorder);
	return outcome;
}

static bool is_recorded(void)
{
	struct xperf_asleep asleep;

	return xperf(XPERF_OP_ASLEEP, &asleep, sizeof(asleep)) == -EBUSY;
}

static void repeat(long count, long nr)
{
	while (count--)
		syscall(nr, 0);
}

static void put(const int *ends, int count)
{
	while (count--)
		if (write(ends[1], "", 1) != 1)
			err(1, "write");
}

static void get(const int *ends, int count)
{
	char byte;

	while (count--)
		if (read(ends[0], &byte, 1) != 1)
			err(1, "read");
}

static void pause_for_parent(void)
{
	put(ready, 1);
	get(go, 1);
}

/* Returns once @threads of it are ready. */
static pid_t start(int (*body)(void), int threads)
{
	pid_t child;

	fflush(stdout);
	child = fork();
	if (!child)
		_exit(body());
	get(ready, threads);
	return child;
}

static int status_of(pid_t child)
{
	int status;

	waitpid(child, &status, 0);
	return status;
}

static void stop(pid_t child)
{
	kill(child, SIGKILL);
	status_of(child);
}

static void bad_requests(void)
{
	struct xperf_crossing crossing;
	struct xperf_finish totals;
	int recorder = create(RECORDS, 0);

	check(fcntl(recorder, F_GETFD) == FD_CLOEXEC);
	check(create(0, 0) == -EINVAL && create(RECORDS + 1, 0) == -EINVAL);
	check(create(XPERF_RING_MIN_RECORDS / 2, 0) == -EINVAL);
	check(create(XPERF_RING_MAX_RECORDS * 2, 0) == -EINVAL && create(RECORDS, 1) == -EINVAL);
	check(create(XPERF_RING_MAX_RECORDS, 0) == -ENOMEM);
	for (int op = XPERF_OP_RECORDER; op <= XPERF_OP_FINISH; op++)
		check(xperf(op, NULL, 32) == -EFAULT && xperf(op, &totals, 7) == -EINVAL);

	check(follow(-1, 0, 0) == -EBADF && follow(ready[0], 0, 0) == -EBADF);
	check(follow(recorder, 1, 0) == -EINVAL && follow(recorder, 0, 0x100) == -EINVAL);
	check(follow(recorder, 0, XPERF_FOLLOW_PROCESS | XPERF_FOLLOW_SIGPENDING) == -EINVAL);
	check(follow(recorder, ready[0], XPERF_FOLLOW_PROCESS) == -EBADF);
	check(attach(recorder, getpid()) == -EINVAL && attach(recorder, KTHREADD) == -EINVAL);
	check(end(ready[0], &totals) == -EBADF);
	check(read(recorder, &crossing, sizeof(crossing)) < 0 && errno == EAGAIN);

	check(follow(recorder, 0, 0) == 1 && follow(recorder, 0, 0) == -EBUSY);
	check(xperf(XPERF_OP_RECORD, NULL, 0) == -EBUSY);
	check(read(recorder, &crossing, sizeof(crossing) - 1) < 0 && errno == EINVAL);
	check(read(recorder, new_page(PROT_READ), sizeof(crossing)) < 0 && errno == EFAULT);
	check(end(recorder, &totals) == 0 && !is_recorded() && end(recorder, &totals) == 0);
	check(follow(recorder, 0, 0) == -EPIPE);
	check(conclude(recorder).records > 4);
}

static void too_many(void)
{
	int recorders[XPERF_MAX_RECORDERS];

	for (int i = 0; i < XPERF_MAX_RECORDERS; i++)
		recorders[i] = create(XPERF_RING_MIN_RECORDS, 0);
	check(recorders[XPERF_MAX_RECORDERS - 1] >= 0 && create(RECORDS, 0) == -ENOSPC);
	for (int i = 0; i < XPERF_MAX_RECORDERS; i++)
		close(recorders[i]);
}

static void full_ring(void)
{
	int recorder = create(XPERF_RING_MIN_RECORDS, 0);
	struct pollfd event = { .fd = recorder, .events = POLLIN };
	struct outcome outcome;

	check(poll(&event, 1, 0) == 0);
	follow(recorder, 0, 0);
	repeat(1000, SYS_getsid);
	check(poll(&event, 1, 0) == 1);
	outcome = conclude(recorder);
	check(outcome.getsid <= 2 * XPERF_RING_MIN_RECORDS);
	check(outcome.getsid + outcome.end.lost >= 1000 && outcome.end.lost < 1000);
}

/* The released way: the thread is recorded for as long as the tracepoint has a listener. */
static void tracepoint_alone(void)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_TRACEPOINT, .size = sizeof(attr) };
	struct xperf_info info;
	uint64_t count = 0;
	int event;

	xperf(XPERF_OP_INFO, &info, sizeof(info));
	attr.config = info.tracepoint;
	event = syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);
	check(xperf(XPERF_OP_RECORD, NULL, 0) == 0);
	repeat(100, SYS_getsid);
	check(read(event, &count, sizeof(count)) > 0 && count >= 99 && count < 110);
	close(event);
	check(!is_recorded());
}

static int calls_getsid(void)
{
	pause_for_parent();
	repeat(30, SYS_getsid);
	return 0;
}

static int calls_getpgid(void)
{
	pause_for_parent();
	repeat(20, SYS_getpgid);
	return 0;
}

static void two_recorders(void)
{
	pid_t one = start(calls_getsid, 1), other = start(calls_getpgid, 1);
	int first = create(RECORDS, 0), second = create(RECORDS, 0);
	struct outcome ones, others;

	check(attach(first, one) == 1 && attach(second, other) == 1);
	check(attach(first, one) == 0 && attach(second, one) == -EBUSY);
	put(go, 2);
	check(status_of(one) == 0 && status_of(other) == 0);
	ones = conclude(first);
	others = conclude(second);
	check(ones.getsid == 30 && ones.getpgid == 0);
	check(others.getsid == 0 && others.getpgid == 20);
}

/* Any signal, and any stop by a tracer, would end this wait with EINTR. */
static void *wait_and_call(void *unused)
{
	struct timespec while_attached = { .tv_nsec = 300000000 };
	sigset_t none;

	sigemptyset(&none);
	put(ready, 1);
	if (sigtimedwait(&none, NULL, &while_attached) >= 0 || errno != EAGAIN)
		_exit(1);
	get(go, 1);
	repeat(25, SYS_getsid);
	pause();
	return unused;
}

/* Its first thread ends, and is a zombie from then on. */
static int has_threads(void)
{
	pthread_t thread;

	for (int i = 0; i < THREADS; i++)
		pthread_create(&thread, NULL, wait_and_call, NULL);
	syscall(SYS_exit, 0);
	return 1;
}

static void all_threads(void)
{
	pid_t target = start(has_threads, THREADS);
	int recorder = create(RECORDS, 0);

	check(attach(recorder, target) >= THREADS);
	put(go, THREADS);
	sleep(2);
	/* Each is asleep for good, and yet its last call has been published. */
	check(conclude(recorder).getsid == THREADS * 25);
	check(waitpid(target, NULL, WNOHANG) == 0);
	stop(target);
}

static int reports_whether_recorded(void)
{
	pause_for_parent();
	if (!is_recorded())
		return 1;
	pause_for_parent();
	getppid();
	return is_recorded();
}

static pid_t victim;

static int records_victim(void)
{
	if (attach(create(RECORDS, 0), victim) == 1)
		put(ready, 1);
	return pause();
}

static void recorder_dies(void)
{
	pid_t recorder;

	victim = start(reports_whether_recorded, 1);
	/* The first dies before the thread has come to join it. */
	stop(start(records_victim, 1));
	recorder = start(records_victim, 1);
	put(go, 1);
	get(ready, 1);
	stop(recorder);
	put(go, 1);
	check(status_of(victim) == 0);
}

static int spins(void)
{
	put(ready, 1);
	for (;;)
		continue;
	return 0;
}

static void never_crosses(void)
{
	pid_t target = start(spins, 1);
	int recorder = create(RECORDS, 0);
	struct xperf_info info;

	xperf(XPERF_OP_INFO, &info, sizeof(info));
	check(attach(recorder, target) == 1);
	sleep(3);
	/* That is longer than a stamp takes to wrap. */
	check(conclude(recorder).end.user > 2 * info.hz);
	stop(target);
}

static int has_a_probe(void)
{
	arm(XPERF_EVENT_SYSCALL, 0);
	pause_for_parent();
	return 0;
}

static int ends_at_once(void)
{
	put(ready, 1);
	return 0;
}

static void unfit_targets(void)
{
	pid_t armed = start(has_a_probe, 1), ended = start(ends_at_once, 1);
	int recorder = create(RECORDS, 0), pidfd = syscall(SYS_pidfd_open, ended, 0);
	siginfo_t info;

	check(attach(recorder, armed) == -EBUSY);
	waitid(P_PID, ended, &info, WEXITED | WNOWAIT);
	check(attach(recorder, ended) == 0);
	status_of(ended);
	check(follow(recorder, pidfd, XPERF_FOLLOW_PROCESS) == -ESRCH);
	stop(armed);
	close(pidfd);
	close(recorder);
}

static void become_nobody(bool perfmon)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	__u32 bit = perfmon ? CAP_TO_MASK(CAP_PERFMON) : 0;
	struct __user_cap_data_struct data[2] = { [1] = { bit, bit, 0 } };

	if (prctl(PR_SET_KEEPCAPS, 1UL) || setgid(NOBODY) || setuid(NOBODY) ||
	    syscall(SYS_capset, &header, data))
		err(1, "becoming nobody");
}

static int is_root(void)
{
	put(ready, 1);
	return pause();
}

static int is_undumpable(void)
{
	become_nobody(false);
	return is_root();
}

static int is_nobody(void)
{
	become_nobody(false);
	prctl(PR_SET_DUMPABLE, 1UL);
	return is_root();
}

static void rights(void)
{
	pid_t root = start(is_root, 1), undumpable = start(is_undumpable, 1);
	pid_t nobody = start(is_nobody, 1);

	for (int perfmon = 0; perfmon < 2; perfmon++) {
		int recorder = create(RECORDS, 0);
		pid_t child;

		fflush(stdout);
		child = fork();
		if (child) {
			check(status_of(child) == 0);
			close(recorder);
			continue;
		}
		become_nobody(perfmon);
		if (perfmon) {
			check(attach(recorder, root) == -EACCES);
			check(attach(recorder, undumpable) == -EACCES);
			check(attach(create(RECORDS, 0), nobody) == 1);
		} else {
			check(create(RECORDS, 0) == -EPERM && follow(recorder, 0, 0) == -EPERM);
			check(attach(recorder, nobody) == -EPERM);
		}
		exit(finish());
	}
	stop(root);
	stop(undumpable);
	stop(nobody);
}

static char *self;

static int gains_privilege(void)
{
	become_nobody(false);
	pause_for_parent();
	return execl(self, self, "unrecorded", NULL);
}

/* The invitation comes when the thread is inside the exec, and has yet to join. */
static void invited_during_exec(void)
{
	pid_t target = start(gains_privilege, 1);
	struct __ptrace_syscall_info call = { 0 };
	int recorder = create(RECORDS, 0);
	struct outcome outcome;

	chmod(self, S_ISUID | 0755);
	ptrace(PTRACE_SEIZE, target, 0L, (long)PTRACE_O_TRACESYSGOOD);
	ptrace(PTRACE_INTERRUPT, target, 0L, 0L);
	status_of(target);
	put(go, 1);
	while (call.op != PTRACE_SYSCALL_INFO_ENTRY || call.entry.nr != SYS_execve) {
		ptrace(PTRACE_SYSCALL, target, 0L, 0L);
		status_of(target);
		if (ptrace(PTRACE_GET_SYSCALL_INFO, target, sizeof(call), &call) < 0)
			err(1, "ptrace");
	}
	check(attach(recorder, target) == 1);
	ptrace(PTRACE_DETACH, target, 0L, 0L);
	check(status_of(target) == 0);
	outcome = conclude(recorder);
	check(outcome.privileged == 1 && outcome.records == 1);
	chmod(self, 0755);
}

static void *live_briefly(void *unused)
{
	repeat(20, SYS_getsid);
	return unused;
}

static void *churn(void *execs)
{
	pthread_t thread;

	for (int i = 0; !execs || i < 10; i++) {
		pthread_create(&thread, NULL, live_briefly, NULL);
		if (!fork())
			_exit(0);
		wait(NULL);
		pthread_join(thread, NULL);
	}
	/* This thread is not the first, so the exec changes its number. */
	_exit(execl(self, self, "churn", NULL));
}

static int churns(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, churn, self);
	return !churn(NULL);
}

static int starts_churning(void)
{
	put(ready, 1);
	return churns();
}

static void set_second_cpu(bool online)
{
	int fd = open("/sys/devices/system/cpu/cpu1/online", O_WRONLY);

	dprintf(fd, "%d\n", online);
	close(fd);
}

/* Recorders come and go while threads are made, exec and die, and a CPU goes and comes. */
static void storm(void)
{
	pid_t target = start(starts_churning, 1);
	long seen = 0, refused = 0;

	for (int round = 0; round < STORM_ROUNDS; round++) {
		int recorder = create(RECORDS, 0);

		for (int i = 0; i < 8; i++) {
			long result = attach(recorder, target);

			/* For a moment in such an exec, the process's number leads nowhere. */
			refused += result < 0 && result != -ESRCH;
			usleep(rand() % 3000);
		}
		if (round % 5 == 0)
			set_second_cpu(round % 10);
		if (round % 2)
			close(recorder);
		else
			seen += conclude(recorder).getsid;
	}
	check(seen > 0 && refused == 0);
	check(waitpid(target, NULL, WNOHANG) == 0);
	stop(target);
}

int main(int argc, char **argv)
{
	self = argv[0];
	if (argc > 1)
		return strcmp(argv[1], "churn") ? geteuid() || is_recorded() : churns();
	if (pipe(ready) || pipe(go))
		err(1, "pipe");

	bad_requests();
	too_many();
	full_ring();
	tracepoint_alone();
	two_recorders();
	all_threads();
	recorder_dies();
	never_crosses();
	unfit_targets();
	rights();
	invited_during_exec();
	storm();
	return finish();
}
