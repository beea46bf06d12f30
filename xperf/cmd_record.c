// SPDX-License-Identifier: GPL-2.0
/* xperf record: split every syscall and page fault of a program. */
#include <limits.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "check/check.h"
#include "commands.h"
#include "options.h"
#include "output/output.h"
#include "record/program.h"
#include "record/recording.h"
#include "record/service.h"
#include "util.h"

/* For each of the two probes */
#define FIXED_PART_SECONDS	0.1
/* 10 MiB, which a program that does nothing but cross fills in about 50 ms */
#define RING_RECORDS		262144
#define MAX_SECONDS		(7 * 24 * 3600)

struct request {
	struct settings settings;
	struct cpu_list cpus;
	int cpu;		/* of the probes */
	char * const *command;	/* or else a pid */
	pid_t pid;
	double seconds;
	const char *output, *table;
	bool json, dash, check;
};

static void usage(void)
{
	puts("Usage: xperf record [OPTION...] -- PROGRAM [ARGUMENT...]\n"
	     "       xperf record [OPTION...] --pid PID [--time SECONDS]\n"
	     "\n"
	     "Say how much of a program is user code, kernel work and crossing, and split each\n"
	     "syscall and page fault of it, its threads and its children into entry, handler\n"
	     "and exit. The table goes to standard error, and the exit status is PROGRAM's.\n"
	     "It takes CAP_PERFMON, and a patched kernel with tracepoints.\n"
	     "\n"
	     "      --pid PID        record a process that is running, and leave it running;\n"
	     "                       this also takes the right to trace it\n"
	     "  -t, --time SECONDS   with --pid, end after so long (default: at Ctrl-C)\n"
	     "      --with LIST      run PROGRAM with seccomp, seccomp=FILE, audit, ptrace, rseq,\n"
	     "                       signal-pending or tracepoints\n"
	     "  -c, --cpu LIST       keep PROGRAM and xperf on these CPUs; with --pid, only xperf\n"
	     "      --clock MODE     auto, exact (count instructions in QEMU) or emulated\n"
	     "      --no-split       only run PROGRAM, for an emulator that counts by itself\n"
	     "      --check          run 'xperf check' first, and keep its verdicts\n"
	     "      --json           print the result file after PROGRAM's output, and no table\n"
	     "  -o, --output FILE    save the result file; - is standard output\n"
	     "      --table FILE     write the table to FILE in place of standard error\n"
	     "  -h, --help\n"
	     "\n"
	     "Examples:\n"
	     "  xperf record -o ls.json -- ls -lR /usr >/dev/null\n"
	     "  xperf record --with seccomp -o sandboxed.json -- ls -lR /usr >/dev/null\n"
	     "  xperf record --pid \"$(pidof -s nginx)\" --time 10");
}

static bool only_runs(const struct request *request)
{
	return request->settings.split == SPLIT_NEVER;
}

static void check_request(const struct request *request)
{
	if (!request->pid && !*request->command)
		die(EXIT_USAGE, "record needs a program, or --pid; see 'xperf record --help'");
	if (request->pid && *request->command)
		die(EXIT_USAGE, "give a program or --pid, but not both");
	if (request->pid && request->settings.with.set)
		die(EXIT_USAGE, "--with needs a program that xperf starts, and does not go with --pid");
	if (!request->pid && request->seconds != FOREVER)
		die(EXIT_USAGE, "--time goes with --pid; a program is recorded until it ends");
	if (only_runs(request) && (request->settings.mode != MODE_EXACT || request->pid ||
				   request->check))
		die(EXIT_USAGE, "--no-split takes --clock exact and a program, and no --check");
	if (only_runs(request) && (conditions_flags(&request->settings.with) & RAISED_WORK))
		die(EXIT_UNSUPPORTED, "--with rseq and signal-pending need kernel stamps");
	if (request->output)
		file_check(request->output);
	if (request->table)
		file_check(request->table);
}

/* Returns false if there is nothing more to do. */
static bool parse(int argc, char **argv, struct request *request)
{
	enum { PID = 256, WITH, CLOCK, NO_SPLIT, CHECK, JSON, TABLE };
	static const struct option options[] = {
		{ "pid",    required_argument, NULL, PID },
		{ "time",   required_argument, NULL, 't' },
		{ "with",   required_argument, NULL, WITH },
		{ "cpu",    required_argument, NULL, 'c' },
		{ "clock",  required_argument, NULL, CLOCK },
		{ "no-split", no_argument,     NULL, NO_SPLIT },
		{ "check",  no_argument,       NULL, CHECK },
		{ "json",   no_argument,       NULL, JSON },
		{ "output", required_argument, NULL, 'o' },
		{ "table",  required_argument, NULL, TABLE },
		{ "help",   no_argument,       NULL, 'h' },
		{ 0 }
	};
	int option;

	request->seconds = FOREVER;
	request->cpu = cpus_default();
	cpus_allowed(&request->cpus);
	while ((option = option_next(argc, argv, "t:c:o:h", options)) >= 0) {
		switch (option) {
		case PID:
			request->pid = option_count("--pid", optarg, INT_MAX);
			break;
		case 't':
			request->seconds = option_seconds("--time", optarg, MAX_SECONDS);
			break;
		case WITH:
			option_conditions(optarg, &request->settings.with);
			break;
		case 'c':
			option_cpus(optarg, &request->cpus);
			request->cpu = request->cpus.cpu[request->cpus.count - 1];
			break;
		case CLOCK:
			request->settings.mode = option_choice("--clock", optarg, mode_names);
			break;
		case NO_SPLIT:
			request->settings.split = SPLIT_NEVER;
			break;
		case CHECK:
			request->check = true;
			break;
		case JSON:
			request->json = true;
			break;
		case 'o':
			option_output(optarg, &request->output, &request->dash);
			break;
		case TABLE:
			request->table = optarg;
			break;
		default:
			usage();
			return false;
		}
	}
	request->command = argv + optind;
	check_request(request);
	return true;
}

static void measure_baseline(const struct request *request, struct run *run,
			     struct recording *recording)
{
	recording_require(run);
	if (request->check)
		run->checks = check_instrument(run);
	if (clock_is_real(&run->clock))
		run->settings.seconds = FIXED_PART_SECONDS;
	run_measure(run, NULL);
	baseline_measure(run, &recording->baselines);
}

/* The conditions are the program's, so the probes run without them. */
static void prepare(const struct request *request, struct run *run, struct recording *recording)
{
	struct settings settings = { .mode = request->settings.mode, .split = SPLIT_NEVER };

	if (!only_runs(request))
		baseline_settings(&settings);
	run_prepare(run, &settings, request->cpu);
	if (!only_runs(request))
		measure_baseline(request, run, recording);
	rows_start(&run->clock);
	run->settings.with = request->settings.with;
	run->recording = recording;
}

static void finish(struct run *run, struct recording *recording, struct recorder *recorder)
{
	if (recorder) {
		recorder_finish(recorder);
		recording_update(recording, &run->clock, &recorder->end);
	}
	run->partial = recording_cut_short(recording);
}

/* The whole result replaces this one, unless xperf is killed first. */
static void save_so_far(const char *path, struct run *run, struct recording *recording)
{
	if (!path || file_is_special(path))
		return;
	recording_update(recording, &run->clock, NULL);
	run->partial = "xperf was killed while the program ran";
	file_print(path, result_json, run, 1);
}

static void record_program(const struct request *request, struct run *run,
			   struct recording *recording)
{
	const struct program program = {
		.path = program_find(request->command[0]),
		.argv = request->command,
		.cpus = &request->cpus,
		.with = &request->settings.with,
	};
	struct recorder opened = { 0 }, *recorder = only_runs(request) ? NULL : &opened;
	int status;

	recording->command = request->command;
	prepare(request, run, recording);
	conditions_prepare_program(program.with);
	if (recorder)
		recorder_open(recorder, RING_RECORDS, rows_take);
	program_start(&program, recorder);
	while (!program_wait(&program, recorder, &status))
		save_so_far(request->output, run, recording);

	recording->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
	recording->status = recording->signal ? 128 + recording->signal : WEXITSTATUS(status);
	finish(run, recording, recorder);
	if (recording->signal == SIGSYS && program.with->filter.len)
		complain("the seccomp filter has killed the program, which makes a call that it forbids");
}

static void record_service(const struct request *request, struct run *run,
			   struct recording *recording)
{
	struct recorder recorder;
	struct service service;
	enum service_end end;
	double start;

	service_find(&service, request->pid);
	recording->command = service.command;
	recording->pid = service.pid;
	prepare(request, run, recording);
	cpus_use(&request->cpus);
	recorder_open(&recorder, RING_RECORDS, rows_take);
	service_attach(&service, &recorder);
	start = seconds_now();
	if (request->seconds == FOREVER)
		complain("recording process %d; end with Ctrl-C", service.pid);
	end = service_watch(&service, &recorder, request->seconds);
	recording->seconds = seconds_now() - start;

	finish(run, recording, &recorder);
	if (request->seconds != FOREVER && end == SERVICE_INTERRUPTED)
		run->partial = "xperf was interrupted before the time was up";
	if (request->seconds != FOREVER && end == SERVICE_ENDED)
		run->partial = "the process ended before the time was up";
}

static void print_table(FILE *out, const struct run *runs, int count)
{
	(void)count;
	recording_table(out, runs);
}

/* The file comes first, as a pipe may be closed or full.  Returns whether all was saved. */
static bool report(const struct request *request, const struct run *run)
{
	bool saved = result_save(request->output, run, 1);

	if (request->json || request->dash || !saved) {
		result_json(stdout, run, 1);
		fflush(stdout);
	}
	if (request->table && !file_print(request->table, print_table, run, 1)) {
		recording_table(stderr, run);
		return false;
	}
	if (!request->table && !request->json)
		recording_table(stderr, run);
	return saved;
}

int cmd_record(int argc, char **argv)
{
	static struct recording recording = { .status = -1 };
	static struct request request;
	static struct run run;
	bool saved;

	if (!parse(argc, argv, &request))
		return 0;
	if (request.pid)
		record_service(&request, &run, &recording);
	else
		record_program(&request, &run, &recording);

	saved = report(&request, &run);
	if (recording.rows.unsupported) {
		complain("this kernel cannot follow 32-bit code");
		return EXIT_UNSUPPORTED;
	}
	/* The program's end by a signal becomes xperf's own, but with no core dump. */
	run_stop = recording.signal;
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
	if (recording.status > 0)
		return recording.status;
	return saved ? 0 : EXIT_FAILED;
}
