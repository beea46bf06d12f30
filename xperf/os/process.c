// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "os/process.h"
#include "util.h"

void signal_set(int signal, sighandler_t handler, int flags, struct sigaction *old)
{
	sigset_t set;

	sigaction(signal, &(struct sigaction){ .sa_handler = handler, .sa_flags = flags }, old);
	sigemptyset(&set);
	sigaddset(&set, signal);
	sigprocmask(SIG_UNBLOCK, &set, NULL);
}

void signal_catch(int number, sighandler_t handler)
{
	if (signal(number, SIG_IGN) != SIG_IGN)
		signal(number, handler);
}

pid_t fork_child(void)
{
	struct sigaction action;
	pid_t child;

	if (!sigaction(SIGCHLD, NULL, &action) && action.sa_handler == SIG_IGN)
		signal(SIGCHLD, SIG_DFL);
	child = fork();
	if (child < 0)
		die(EXIT_FAILED, "cannot start a process: %s", strerror(errno));
	return child;
}

void become_helper(void)
{
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	setsid();
}

pid_t fork_helper(void)
{
	pid_t child = fork_child();

	if (!child)
		become_helper();
	return child;
}

void *map_shared(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		die(EXIT_FAILED, "cannot map %zu bytes: %s", size, strerror(errno));
	return memory;
}
