// SPDX-License-Identifier: GPL-2.0
/* xperf info: look at the machine, and change nothing. */
#include <stdlib.h>

#include "commands.h"
#include "options.h"
#include "output/output.h"
#include "util.h"

static void usage(void)
{
	puts("Usage: xperf info [--cpu LIST] [--json]\n"
	     "\n"
	     "Say whether this machine is fit to measure on, and how to fix each finding.\n"
	     "It changes nothing.\n"
	     "\n"
	     "  -c, --cpu LIST   CPUs to look at, such as 3 or 0,4-7 (default: all allowed)\n"
	     "      --json       print the findings as JSON\n"
	     "  -h, --help\n"
	     "\n"
	     "Example:\n"
	     "  xperf info --cpu 1");
}

int cmd_info(int argc, char **argv)
{
	static const struct option options[] = {
		{ "cpu",  required_argument, NULL, 'c' },
		{ "json", no_argument,	     NULL, 'j' },
		{ "help", no_argument,	     NULL, 'h' },
		{ 0 }
	};
	const struct settings settings = { .counter = COUNTER_TIMER };
	const char *wanted = "all";
	struct cpu_list cpus;
	bool json = false;
	struct run *runs;
	int option;

	while ((option = option_next(argc, argv, "c:h", options)) >= 0) {
		if (option == 'c') {
			wanted = optarg;
		} else if (option == 'j') {
			json = true;
		} else {
			usage();
			return 0;
		}
	}
	option_expect_no_more(argc, argv);
	option_cpus(wanted, &cpus);

	runs = zalloc(cpus.count * sizeof(*runs));
	for (int i = 0; i < cpus.count; i++)
		run_prepare(&runs[i], &settings, cpus.cpu[i]);
	(json ? info_json : info_text)(stdout, runs, cpus.count);
	free(runs);
	return 0;
}
