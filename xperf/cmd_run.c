// SPDX-License-Identifier: GPL-2.0
/* xperf run: measure, then show and save. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "check/check.h"
#include "collect/own_call.h"
#include "commands.h"
#include "options.h"
#include "os/process.h"
#include "output/output.h"
#include "util.h"

#define MAX_SAMPLES	10000000000ULL
#define MAX_SECONDS	86400
#define MAX_WORKING_SET	(256 << 20)

struct request {
	struct settings settings;
	struct cpu_list cpus;
	const char *output;
	bool json, histogram, check;
};

static void usage(void)
{
	puts("Usage: xperf [run] [OPTION...]     time crossings between user mode and the kernel\n"
	     "       xperf record -- PROGRAM...  split every syscall and fault of a program\n"
	     "       xperf info [OPTION...]      say whether this machine is fit to measure on\n"
	     "       xperf check [OPTION...]     test the stamps on this machine\n"
	     "       xperf caches-off ...        run a command with the CPU caches off\n"
	     "\n"
	     "Any kernel gives the round trip. One with the xperf patches, booted with\n"
	     "xperf=on, splits it into u2k, entry, handler, exit and k2u.\n"
	     "\n"
	     "  -p, --probe P,...        what to measure, or 'all' (default: those marked *)\n"
	     "      --with CONDITION,... measure with entry or exit work in force: seccomp,\n"
	     "                           seccomp=FILE, audit, ptrace, rseq, signal-pending, tracepoints\n"
	     "  -c, --cpu LIST           CPUs to measure in turn, such as 3, 0,4-7 or 'all'\n"
	     "  -n, --samples N          samples of each probe, or\n"
	     "  -t, --time SECONDS       time for each probe (default: 0.5)\n"
	     "      --split              exit 3 unless the kernel gives stamps\n"
	     "      --no-split           leave the stamps unused, for the plain round trip\n"
	     "      --detail             split entry and exit further; implies --split\n"
	     "      --working-set SIZE   also time the refill of so much memory, such as 256K\n"
	     "      --counter NAME       auto, timer, or cycles (the PMU of arm64)\n"
	     "      --clock MODE         auto, exact (count instructions in QEMU) or emulated\n"
	     "      --caches-off SECONDS measure with the caches off, for at most so long\n"
	     "      --check              run 'xperf check' first, and keep its verdicts\n"
	     "      --histogram          draw each distribution\n"
	     "      --json               print the result file in place of the table\n"
	     "  -o, --output FILE        save the result file\n"
	     "  -h, --help\n"
	     "  -V, --version\n"
	     "\n"
	     "Probes:");
	for (const struct probe *probe = probes; probe->name; probe++)
		printf("  %-13s%c %s\n", probe->name, probe->by_default ? '*' : ' ',
		       probe->summary);
	puts("  sys:NAME(ARG,...)  any syscall, with numbers, \"strings\", buf[:SIZE] and file:PATH\n"
	     "\n"
	     "Examples:\n"
	     "  xperf\n"
	     "  xperf --with seccomp --probe 'sys:read(file:/dev/zero,buf,64)'\n"
	     "  xperf --probe syscall,trap --cpu 1 --time 2 --histogram -o before.json");
}

static void add_probe(struct settings *settings, const struct probe *probe)
{
	for (unsigned int i = 0; i < settings->probe_count; i++)
		if (settings->probes[i] == probe)
			return;
	settings->probes[settings->probe_count++] = probe;
}

static void add_all_probes(struct settings *settings)
{
	for (const struct probe *probe = probes; probe->name; probe++)
		if (probe->event != XPERF_EVENT_INTERRUPT)
			add_probe(settings, probe);
}

/* Reads a list such as "fault,sys:read(0,buf,1)", where commas also separate arguments. */
static void add_probes(struct settings *settings, const char *text)
{
	const char *choices[MAX_PROBES + 2] = { "all" };
	int known;

	for (known = 0; probes[known].name; known++)
		choices[known + 1] = probes[known].name;
	choices[known + 1] = OWN_CALL_PREFIX "NAME(ARG,...)";
	do {
		int length = strcspn(text, ","), choice;

		if (starts_with(text, OWN_CALL_PREFIX)) {
			add_probe(settings, own_call_parse(&text));
			continue;
		}
		choice = option_choice("--probe", format("%.*s", length, text), choices);
		if (choice)
			add_probe(settings, &probes[choice - 1]);
		else
			add_all_probes(settings);
		text += length;
	} while (*text++);
}

/* Returns false if there is nothing more to do. */
static bool parse(int argc, char **argv, struct request *request)
{
	enum {
		SPLIT = 256, NO_SPLIT, DETAIL, WORKING_SET, COUNTER, CLOCK, CACHES_OFF,
		CHECK, HISTOGRAM, JSON, WITH
	};
	static const struct option options[] = {
		{ "probe",	 required_argument, NULL, 'p' },
		{ "with",	 required_argument, NULL, WITH },
		{ "cpu",	 required_argument, NULL, 'c' },
		{ "samples",	 required_argument, NULL, 'n' },
		{ "time",	 required_argument, NULL, 't' },
		{ "split",	 no_argument,	    NULL, SPLIT },
		{ "no-split",	 no_argument,	    NULL, NO_SPLIT },
		{ "detail",	 no_argument,	    NULL, DETAIL },
		{ "working-set", required_argument, NULL, WORKING_SET },
		{ "counter",	 required_argument, NULL, COUNTER },
		{ "clock",	 required_argument, NULL, CLOCK },
		{ "caches-off",	 required_argument, NULL, CACHES_OFF },
		{ "check",	 no_argument,	    NULL, CHECK },
		{ "histogram",	 no_argument,	    NULL, HISTOGRAM },
		{ "json",	 no_argument,	    NULL, JSON },
		{ "output",	 required_argument, NULL, 'o' },
		{ "help",	 no_argument,	    NULL, 'h' },
		{ "version",	 no_argument,	    NULL, 'V' },
		{ 0 }
	};
	struct settings *s = &request->settings;
	bool split = false, no_split = false;
	const char *cpus = NULL;
	int option;

	while ((option = option_next(argc, argv, "p:c:n:t:o:hV", options)) >= 0) {
		switch (option) {
		case 'p':
			add_probes(s, optarg);
			break;
		case WITH:
			option_conditions(optarg, &s->with);
			break;
		case 'c':
			cpus = optarg;
			break;
		case 'n':
			s->samples = option_count("--samples", optarg, MAX_SAMPLES);
			break;
		case 't':
			s->seconds = option_seconds("--time", optarg, MAX_SECONDS);
			break;
		case SPLIT:
			split = true;
			break;
		case NO_SPLIT:
			no_split = true;
			break;
		case DETAIL:
			s->detail = split = true;
			break;
		case WORKING_SET:
			s->working_set = option_size("--working-set", optarg, MAX_WORKING_SET);
			break;
		case COUNTER:
			s->counter = option_choice("--counter", optarg, counter_names);
			break;
		case CLOCK:
			s->mode = option_choice("--clock", optarg, mode_names);
			break;
		case CACHES_OFF:
			s->caches_off = option_seconds("--caches-off", optarg,
						       CACHES_OFF_MAX_SECONDS);
			break;
		case CHECK:
			request->check = true;
			break;
		case HISTOGRAM:
			request->histogram = true;
			break;
		case JSON:
			request->json = true;
			break;
		case 'o':
			option_output(optarg, &request->output, &request->json);
			break;
		case 'V':
			puts("xperf " XPERF_VERSION);
			return false;
		default:
			usage();
			return false;
		}
	}
	option_expect_no_more(argc, argv);
	if (s->samples && s->seconds)
		die(EXIT_USAGE, "give --samples or --time, not both");
	if (split && no_split)
		die(EXIT_USAGE, "--no-split contradicts --split and --detail");
	if (request->json && request->histogram)
		die(EXIT_USAGE,
		    "--histogram goes with the table; the JSON always holds the histograms");
	s->split = split ? SPLIT_DEMANDED : no_split ? SPLIT_NEVER : SPLIT_AUTO;

	if (!s->probe_count)
		for (const struct probe *probe = probes; probe->name; probe++)
			if (probe->by_default)
				add_probe(s, probe);
	if (cpus)
		option_cpus(cpus, &request->cpus);
	else
		request->cpus.cpu[request->cpus.count++] = cpus_default();
	if (request->output)
		file_check(request->output);
	return true;
}

static void on_signal(int number)
{
	run_stop = number;
}

static void stop_on_signals(void)
{
	signal_catch(SIGINT, on_signal);
	signal_catch(SIGTERM, on_signal);
	signal_catch(SIGHUP, on_signal);
}

/* Says what went wrong, if anything did. */
static bool succeeded(const struct run *run)
{
	bool good = !run->partial;

	if (run->partial)
		complain("the result for CPU %d is partial: %s", run->machine.cpu, run->partial);
	for (unsigned int i = 0; i < run->settings.probe_count && !run->partial; i++) {
		const struct probe_result *result = &run->results[i];
		const uint64_t *dropped = result->summary.dropped;
		int worst = 0;

		if (result->skipped || result->summary.samples)
			continue;
		for (int drop = 0; drop < DROP_COUNT; drop++)
			if (dropped[drop] > dropped[worst])
				worst = drop;
		complain("%s: every sample was dropped (%s): %s", result->probe->name,
			 drop_names[worst],
			 result->error ? strerror(result->error) : drop_causes[worst]);
		good = false;
	}
	return good;
}

static int report(const struct request *request, const struct run *runs, int count)
{
	bool saved = result_save(request->output, runs, count);
	int status = saved ? 0 : EXIT_FAILED;

	if (request->json || !saved) {
		result_json(stdout, runs, count);
	} else {
		for (int i = 0; i < count; i++) {
			if (i)
				putchar('\n');
			run_table(stdout, &runs[i]);
			if (request->histogram)
				run_charts(stdout, &runs[i]);
		}
	}
	for (int i = 0; i < count; i++)
		if (!succeeded(&runs[i]))
			status = EXIT_FAILED;
	return status;
}

int cmd_run(int argc, char **argv)
{
	static struct request request = { .settings.net = true };
	struct run *runs;
	int count = 0;

	if (!parse(argc, argv, &request))
		return 0;
	runs = zalloc(request.cpus.count * sizeof(*runs));
	stop_on_signals();
	/* A refusal comes before any work can be lost, and the checks before the conditions. */
	for (int i = request.cpus.count - 1; i >= 0; i--) {
		run_prepare(&runs[i], &request.settings, request.cpus.cpu[i]);
		if (request.check)
			runs[i].checks = check_instrument(&runs[i]);
	}
	conditions_start(&request.settings.with, runs->clock.counter ?: &arch_timer,
			 runs->no_split);
	while (count < request.cpus.count) {
		struct run *run = &runs[count];
		const struct check *checks = run->checks;

		if (count++)
			run_prepare(run, &request.settings, run->machine.cpu);
		tracer_follow();
		run->checks = checks;
		run_measure(run, progress_show);
		progress_clear();
		if (run->partial)
			break;
	}
	return report(&request, runs, count);
}
