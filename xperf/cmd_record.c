// SPDX-License-Identifier: GPL-2.0
/* xperf record: split every syscall and page fault of a program. */
#include <string.h>
#include <sys/resource.h>

#include "check/check.h"
#include "commands.h"
#include "options.h"
#include "output/output.h"
#include "record/program.h"
#include "record/recording.h"
#include "util.h"

/* For each of the two probes */
#define FIXED_PART_SECONDS	0.1

static void usage(void)
{
	puts("Usage: xperf record [OPTION...] -- PROGRAM [ARGUMENT...]\n"
	     "\n"
	     "Split every syscall and page fault of PROGRAM, its threads and its children into\n"
	     "entry, handler and exit. The table goes to standard error, and the exit status\n"
	     "is PROGRAM's. It takes CAP_PERFMON, and a patched kernel with tracepoints.\n"
	     "\n"
	     "  -c, --cpu LIST       keep PROGRAM on these CPUs\n"
	     "      --clock MODE     auto, exact (count instructions in QEMU) or emulated\n"
	     "      --check          run 'xperf check' first, and keep its verdicts\n"
	     "      --json           print the result file after PROGRAM's output, and no table\n"
	     "  -o, --output FILE    save the result file; - is standard output\n"
	     "      --table FILE     write the table to FILE in place of standard error\n"
	     "  -h, --help\n"
	     "\n"
	     "Example:\n"
	     "  xperf record -o ls.json -- ls -lR /usr >/dev/null");
}

static void no_core_dump(void)
{
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
}

static void print_table(FILE *out, const struct run *runs, int count)
{
	(void)count;
	recording_table(out, runs);
}

int cmd_record(int argc, char **argv)
{
	static const struct option options[] = {
		{ "cpu",    required_argument, NULL, 'c' },
		{ "clock",  required_argument, NULL, 'k' },
		{ "check",  no_argument,       NULL, 'C' },
		{ "json",   no_argument,       NULL, 'j' },
		{ "output", required_argument, NULL, 'o' },
		{ "table",  required_argument, NULL, 'T' },
		{ "help",   no_argument,       NULL, 'h' },
		{ 0 }
	};
	const char *output = NULL, *table = NULL, *path;
	bool json = false, dash = false, check = false, saved;
	struct settings settings = { 0 };
	int option, cpu = cpus_default();
	static struct cpu_list cpus;
	static struct run run;

	cpus_allowed(&cpus);
	while ((option = option_next(argc, argv, "c:o:h", options)) >= 0) {
		switch (option) {
		case 'c':
			option_cpus(optarg, &cpus);
			cpu = cpus.cpu[cpus.count - 1];
			break;
		case 'k':
			settings.mode = option_choice("--clock", optarg, mode_names);
			break;
		case 'C':
			check = true;
			break;
		case 'j':
			json = true;
			break;
		case 'o':
			option_output(optarg, &output, &dash);
			break;
		case 'T':
			table = optarg;
			break;
		default:
			usage();
			return 0;
		}
	}
	if (optind == argc)
		die(EXIT_USAGE, "record needs a program; see 'xperf record --help'");
	path = program_find(argv[optind]);
	if (output)
		file_check(output);
	if (table)
		file_check(table);

	recording_settings(&settings);
	run_prepare(&run, &settings, cpu);
	recording_require(&run);
	if (check)
		run.checks = check_instrument(&run);
	if (clock_is_real(&run.clock))
		run.settings.seconds = FIXED_PART_SECONDS;
	run_measure(&run, NULL);
	run.recording = recording_make(&run, path, argv + optind, &cpus);

	saved = result_save(output, &run, 1);
	if (json || dash || !saved) {
		result_json(stdout, &run, 1);
		fflush(stdout);
	}
	if (table && !file_print(table, print_table, &run, 1)) {
		recording_table(stderr, &run);
		saved = false;
	} else if (!table && !json) {
		recording_table(stderr, &run);
	}
	if (run.recording->unsupported) {
		complain("this kernel cannot follow 32-bit code, so the recording ends where that began");
		return EXIT_UNSUPPORTED;
	}
	/* The program's end by a signal becomes xperf's own. */
	run_stop = run.recording->signal;
	no_core_dump();
	return run.recording->status ?: saved ? 0 : EXIT_FAILED;
}
