// SPDX-License-Identifier: GPL-2.0
/* subject MODE [ARGUMENT...]: a program to record, whose calls and faults are known. */
#include <err.h>
#include <errno.h>
#include <linux/capability.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "probe.h"

#define NOBODY		65534
#define SERVICE_THREADS	3
#define BATCH_CALLS	512

static void repeat(long count, long nr, long argument)
{
	while (count--)
		syscall(nr, argument);
}

static void *thread(void *unused)
{
	repeat(100, SYS_getppid, 0);
	return unused;
}

static void family(char *self)
{
	pthread_t threads[2];

	for (int i = 0; i < 2; i++)
		pthread_create(&threads[i], NULL, thread, NULL);
	for (int i = 0; i < 2; i++)
		pthread_join(threads[i], NULL);
	repeat(7, SYS_fchdir, -1);
	for (int i = 0; i < 3; i++)
		usleep(2000);
	if (!fork()) {
		repeat(50, SYS_getpgid, 0);
		execl(self, self, "getsid", "25", NULL);
		err(1, "exec");
	}
	wait(NULL);
}

static void touch(long pages)
{
	while (pages--)
		*(volatile char *)new_page(PROT_READ | PROT_WRITE) = 1;
}

/* With the recorder stopped, its buffers overflow. */
static void flood(long count)
{
	kill(getppid(), SIGSTOP);
	repeat(count, SYS_getsid, 0);
	kill(getppid(), SIGCONT);
}

static void leave_with_9(int number)
{
	(void)number;
	_exit(9);
}

/* The signal comes from another process, and goes to the recorder. */
static void await_signal(void)
{
	pid_t recorder = getppid();

	signal(SIGTERM, leave_with_9);
	if (!fork())
		_exit(kill(recorder, SIGTERM));
	sleep(60);
}

static pid_t start(char **command)
{
	pid_t child = fork();

	if (!child)
		_exit(execv(command[0], command));
	return child;
}

static int status_of(pid_t child)
{
	int status;

	waitpid(child, &status, 0);
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static char *as_text(int number)
{
	char *text;

	return asprintf(&text, "%d", number) < 0 ? NULL : text;
}

static bool is_recorded(void)
{
	struct xperf_asleep asleep;

	return xperf(XPERF_OP_ASLEEP, &asleep, sizeof(asleep)) == -EBUSY;
}

/* Each of the service's threads writes a byte to this once it has made its calls. */
static int served[2];

static void *serve(void *unused)
{
	while (!is_recorded())
		usleep(20000);
	repeat(100, SYS_getsid, 0);
	if (write(served[1], "", 1) == 1)
		pause();
	return unused;
}

static pid_t start_service(void)
{
	pthread_t threads[SERVICE_THREADS - 1];
	pid_t service;

	if (pipe(served))
		err(1, "pipe");
	service = fork();
	if (service)
		return service;
	for (int i = 0; i < SERVICE_THREADS - 1; i++)
		pthread_create(&threads[i], NULL, serve, NULL);
	serve(NULL);
	_exit(1);
}

static void await_service(void)
{
	char byte;

	for (int i = 0; i < SERVICE_THREADS; i++)
		if (read(served[0], &byte, 1) != 1)
			errx(1, "no recording");
}

/*
 * Run @command with a service's number for its last word.  Once the service is
 * recorded, @target ("xperf", "service" or "nobody") gets SIGTERM.
 */
static int with_service(const char *target, char **command, char **last)
{
	pid_t service = start_service(), recorder;
	int status;

	*last = as_text(service);
	recorder = start(command);
	if (strcmp(target, "nobody")) {
		await_service();
		kill(strcmp(target, "xperf") ? service : recorder, SIGTERM);
	}
	status = status_of(recorder);
	if (strcmp(target, "service") && waitpid(service, NULL, WNOHANG))
		errx(1, "the service has ended");
	kill(service, SIGKILL);
	return status;
}

/* Run @command while a service is recorded beside it. */
static int beside(char **command)
{
	pid_t service = start_service();
	pid_t recorder = start((char *[]){ command[0], "record", "--pid", as_text(service), NULL });
	int status;

	await_service();
	status = status_of(start(command));
	kill(service, SIGKILL);
	return status_of(recorder) ?: status;
}

/* As timeout -k does to a program that takes no notice of SIGTERM. */
static void kill_recorder(void)
{
	pid_t recorder = getppid();

	signal(SIGTERM, SIG_IGN);
	repeat(40, SYS_getsid, 0);
	if (!fork())
		_exit(kill(recorder, SIGTERM));
	usleep(500000);
	kill(recorder, SIGKILL);
}

/* Run @command with both of its outputs on a pipe that nobody reads. */
static int unread(char **command)
{
	int ends[2];

	if (pipe(ends) || close(ends[0]) || dup2(ends[1], 1) < 0 || dup2(ends[1], 2) < 0)
		err(1, "pipe");
	return status_of(start(command));
}

/* A child goes on, with all the descriptors that it was given. */
static void leave_child(void)
{
	if (!fork())
		for (;;)
			usleep(100000);
}

static void show(const char *path)
{
	FILE *file = fopen(path, "r");
	int byte;

	if (!file)
		err(1, "%s", path);
	while ((byte = getc(file)) != EOF)
		putchar(byte);
	fclose(file);
}

static void *nothing(void *unused)
{
	return unused;
}

static void make_threads(long count)
{
	pthread_t other;

	while (count--) {
		pthread_create(&other, NULL, nothing, NULL);
		pthread_join(other, NULL);
	}
}

static double nanoseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1e9 + now.tv_nsec;
}

/* Prints the least time of a call, and the mean with all else that ran on the CPU. */
static void time_calls(long batches)
{
	double least = 1e18, first = nanoseconds(), before = first;

	for (long i = 0; i < batches; i++) {
		double now;

		repeat(BATCH_CALLS, SYS_getppid, 0);
		now = nanoseconds();
		if (now - before < least)
			least = now - before;
		before = now;
	}
	printf("%.1f %.1f\n", least / BATCH_CALLS, (before - first) / batches / BATCH_CALLS);
}

static void become_nobody(bool perfmon, char **command)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	__u32 bit = CAP_TO_MASK(CAP_PERFMON);
	struct __user_cap_data_struct data[2] = { [1] = { bit, bit, bit } };

	if (prctl(PR_SET_KEEPCAPS, 1UL) || setuid(NOBODY) || syscall(SYS_capset, &header, data) ||
	    (perfmon && prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_PERFMON, 0UL, 0UL)))
		err(1, "becoming nobody");
	execv(command[0], command);
	err(1, "exec");
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";
	long number = argc > 2 ? atol(argv[2]) : 0;

	if (!strcmp(mode, "family"))
		family(argv[0]);
	else if (!strcmp(mode, "getsid"))
		repeat(number, SYS_getsid, 0);
	else if (!strcmp(mode, "touch"))
		touch(number);
	else if (!strcmp(mode, "flood"))
		flood(number);
	else if (!strcmp(mode, "raise"))
		raise(number);
	else if (!strcmp(mode, "await"))
		await_signal();
	else if (!strcmp(mode, "nobody") || !strcmp(mode, "perfmon"))
		become_nobody(!strcmp(mode, "perfmon"), argv + 2);
	else if (!strcmp(mode, "beside"))
		return beside(argv + 2);
	else if (!strcmp(mode, "service"))
		return with_service(argv[2], argv + 3, argv + argc - 1);
	else if (!strcmp(mode, "stubborn"))
		kill_recorder();
	else if (!strcmp(mode, "unread"))
		return unread(argv + 2);
	else if (!strcmp(mode, "leave"))
		leave_child();
	else if (!strcmp(mode, "show"))
		show(argv[2]);
	else if (!strcmp(mode, "threads"))
		make_threads(number);
	else if (!strcmp(mode, "time"))
		time_calls(number);
	else if (!strcmp(mode, "childless"))
		return wait(NULL) != -1;
	else if (!strcmp(mode, "chmod"))
		return chmod(argv[3], strtol(argv[2], NULL, 8));
	else if (!strcmp(mode, "say"))
		return printf("out as %d\n", geteuid()), fputs("err\n", stderr), number;
	else
		errx(2, "no such mode");
	return 0;
}
