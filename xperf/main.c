// SPDX-License-Identifier: GPL-2.0
/* xperf: what it costs to cross between user mode and the kernel. */
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "commands.h"
#include "output/output.h"
#include "util.h"

static const struct {
	char *name;
	int (*run)(int argc, char **argv);
} commands[] = {
	{ "run",	cmd_run },
	{ "info",	cmd_info },
	{ "check",	cmd_check },
	{ "caches-off",	cmd_caches_off },
};

static int dispatch(int argc, char **argv)
{
	if (argc < 2 || argv[1][0] == '-') {
		argv[0] = commands[0].name;
		return commands[0].run(argc, argv);
	}
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (!strcmp(argv[1], commands[i].name))
			return commands[i].run(argc - 1, argv + 1);
	die(EXIT_USAGE, "unknown command '%s'; the commands are run, info, check and caches-off",
	    argv[1]);
}

int main(int argc, char **argv)
{
	int status;

	/* A closed pipe or a file size limit gets a message, like any failed write. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	status = dispatch(argc, argv);
	if (!stdout_flush() && !status)
		status = EXIT_FAILED;

	/* A shell stops its loop only if the signal is seen to end the program. */
	if (run_stop) {
		signal(run_stop, SIG_DFL);
		raise(run_stop);
	}
	return status;
}
