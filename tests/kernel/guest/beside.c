// SPDX-License-Identifier: GPL-2.0
/*
 * beside COMMAND...
 *
 * Run a command while an armed process keeps crossing on the same CPUs.  The
 * last line on standard error says how many samples that process took.
 */
#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "probe.h"

static void cross_for_ever(volatile long *samples)
{
	struct crossing crossing = { .nr = SYS_getppid, .sp = new_stack() };

	crossing.key = XPERF_DETAIL_KEY;
	crossing.args[0] = (long)new_page(PROT_NONE);
	for (int n = 0; ; n++) {
		int event = XPERF_EVENT_SYSCALL + n % 3;

		arm(event, XPERF_PROBE_DETAIL | (n % 3 ? XPERF_PROBE_SKIP : 0));
		for (int i = 0; i < 20; i++) {
			cross(event, &crossing);
			*samples += !!crossing.receipt;
		}
		usleep(500);
	}
}

int main(int argc, char **argv)
{
	volatile long *samples = mmap(NULL, sizeof(*samples), PROT_READ | PROT_WRITE,
				      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pid_t crosser, command;
	int status;

	if (argc < 2 || samples == MAP_FAILED)
		errx(125, "usage: beside COMMAND...");

	crosser = fork();
	if (!crosser)
		cross_for_ever(samples);
	while (!*samples)
		if (usleep(1000) || waitpid(crosser, NULL, WNOHANG))
			errx(125, "the armed process ended");

	command = fork();
	if (!command) {
		execv(argv[1], argv + 1);
		err(125, "%s", argv[1]);
	}
	waitpid(command, &status, 0);
	if (waitpid(crosser, NULL, WNOHANG))
		errx(125, "the armed process ended");
	kill(crosser, SIGKILL);
	waitpid(crosser, NULL, 0);

	fprintf(stderr, "%ld\n", *samples);
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
