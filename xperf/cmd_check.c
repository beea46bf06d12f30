// SPDX-License-Identifier: GPL-2.0
/* xperf check: have the instrument prove itself. */
#include "check/check.h"
#include "commands.h"
#include "options.h"
#include "output/output.h"
#include "util.h"

static void usage(void)
{
	puts("Usage: xperf check [--cpu N] [--counter NAME] [--clock MODE] [--json]\n"
	     "\n"
	     "Test the stamps on this machine: their order, their clock, that delays of known\n"
	     "size land in the right spans, that their fences work, and that the spans add up\n"
	     "to a plain round trip.\n"
	     "Exits 3 if a check fails or cannot run. It takes a few seconds.\n"
	     "\n"
	     "  -c, --cpu N          the CPU to test on\n"
	     "      --counter NAME   auto, timer, or cycles (the PMU of arm64)\n"
	     "      --clock MODE     auto, exact (count instructions in QEMU) or emulated\n"
	     "      --json           print the verdicts as JSON\n"
	     "  -h, --help\n"
	     "\n"
	     "Example:\n"
	     "  xperf check --cpu 1");
}

/* The first check that failed, or else the first that could not run */
static const struct check *culprit(const struct check *checks)
{
	const struct check *unproven = NULL;

	for (const struct check *check = checks; check->name; check++) {
		if (check->verdict == VERDICT_FAILED)
			return check;
		if (check->verdict == VERDICT_SKIPPED && !check->needless && !unproven)
			unproven = check;
	}
	return unproven;
}

int cmd_check(int argc, char **argv)
{
	static const struct option options[] = {
		{ "cpu",     required_argument, NULL, 'c' },
		{ "counter", required_argument, NULL, 'r' },
		{ "clock",   required_argument, NULL, 'k' },
		{ "json",    no_argument,	NULL, 'j' },
		{ "help",    no_argument,	NULL, 'h' },
		{ 0 }
	};
	struct cpu_list cpus = { .count = 1, .cpu = { cpus_default() } };
	struct settings settings = { 0 };
	const struct check *bad;
	static struct run run;
	bool json = false;
	int option;

	while ((option = option_next(argc, argv, "c:h", options)) >= 0) {
		switch (option) {
		case 'c':
			option_cpus(optarg, &cpus);
			if (cpus.count != 1)
				die(EXIT_USAGE, "check takes one CPU, not '%s'", optarg);
			break;
		case 'r':
			settings.counter = option_choice("--counter", optarg, counter_names);
			break;
		case 'k':
			settings.mode = option_choice("--clock", optarg, mode_names);
			break;
		case 'j':
			json = true;
			break;
		default:
			usage();
			return 0;
		}
	}
	option_expect_no_more(argc, argv);

	run_prepare(&run, &settings, cpus.cpu[0]);
	run.checks = check_instrument(&run);
	(json ? check_json : check_table)(stdout, &run);
	bad = culprit(run.checks);
	if (!bad)
		return 0;
	fflush(stdout);
	complain("the check '%s' %s: %s", bad->name,
		 bad->verdict == VERDICT_FAILED ? "failed" : "could not run", bad->text);
	return EXIT_UNSUPPORTED;
}
