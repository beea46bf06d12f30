// SPDX-License-Identifier: GPL-2.0
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "collect/block.h"
#include "collect/caches.h"
#include "collect/obstacles.h"
#include "collect/run.h"
#include "collect/witness.h"
#include "os/cpus.h"
#include "util.h"

#define DEFAULT_SECONDS		0.5
#define DEFAULT_EXACT_SAMPLES	1024
#define DEFAULT_EMULATED_SAMPLES 2048
/* The bracket and the bounds take a block in one of so many rounds. */
#define SIDE_ROUNDS		8
/* With these, an unarmed crossing is not the same crossing. */
#define ARMED_ONLY		(XPERF_PROBE_AWAKE | RAISED_WORK)

volatile sig_atomic_t run_stop;

const char * const counter_names[] = { "auto", "timer", "cycles", NULL };
const char * const mode_names[] = { "auto", "exact", "emulated", NULL };

/* A probe that is being measured, or with no probe, the bounds */
struct task {
	const struct probe *probe;
	struct probe_result *result;
	uint64_t tried;
	double seconds;
	struct series *series;
	struct series *unarmed;	/* the same crossing without stamps, or NULL */
};

static struct block block;

static void take(const struct bench *bench, struct task *task, unsigned int count)
{
	if (task->probe)
		block_take(bench, task->probe, count, &block);
	else
		bounds_take(bench, count, &block);
}

static void record(const struct bench *bench, struct task *task)
{
	series_add(task->series, block.samples, block.kept, bench->clock->step);
	for (int drop = 0; drop < DROP_COUNT; drop++)
		task->series->dropped[drop] += block.dropped[drop];
	if (task->result) {
		block_attest(&block, task->series);
		task->result->faults += block.faults;
		task->result->error = block.error ?: task->result->error;
	}
}

/* The first block pays for page faults and cold code, and is thrown away. */
static struct task task_start(const struct bench *bench, const struct probe *probe,
			      struct probe_result *result)
{
	struct task task = { .probe = probe, .result = result };

	task.series = zalloc(sizeof(*task.series));
	take(bench, &task, bench->working_set.pages ? WARMUP_SAMPLES : BLOCK_SAMPLES);
	return task;
}

static void task_finish(const struct clock *clock, struct task *task, struct summary *summary)
{
	series_summarize(task->series, clock->unit == UNIT_INSTRUCTIONS, summary);
	series_free(task->series);
}

static void side_block(const struct bench *bench, struct task *task)
{
	take(bench, task, BLOCK_SAMPLES);
	record(bench, task);
}

/* Leaves @bracket alone if no sample was kept. */
static void bracket_finish(const struct clock *clock, struct task *task, double *bracket)
{
	struct summary summary;

	task_finish(clock, task, &summary);
	if (summary.samples)
		*bracket = summary.span[SPAN_TOTAL].estimate.value;
}

/* One follows each armed block, so that both estimates choose among as many blocks. */
static void unarmed_block(const struct bench *armed, const struct task *task, unsigned int count)
{
	struct task twin = { .probe = task->probe, .series = task->unarmed };
	struct bench bench = *armed;

	bench.stamps = false;
	take(&bench, &twin, count);
	record(&bench, &twin);
}

static struct bench bench_of(const struct run *run)
{
	return (struct bench){
		.clock = &run->clock,
		.cpu = run->machine.cpu,
		.stamps = !run->no_split,
		.flags = conditions_flags(&run->settings.with) |
			 (run->settings.detail ? XPERF_PROBE_DETAIL : 0),
		.kernel_flags = run->machine.support.info.flags,
		.stop = &run_stop,
	};
}

static void refuse_split(struct run *run, const char *reason, const char *remedy)
{
	run->no_split = reason;
	run->split_remedy = remedy;
}

/* Stamps and stubs must read the same counter; unless told otherwise, follow the kernel. */
static const struct counter *choose_counter(struct run *run)
{
	const struct kernel_support *support = &run->machine.support;
	bool kernel_cycles = support->info.counter == XPERF_COUNTER_PMCCNTR;
	bool cycles = run->settings.counter == COUNTER_CYCLES;

	if (run->settings.split == SPLIT_NEVER)
		refuse_split(run, "--no-split was given", NULL);
	else if (support->reason)
		refuse_split(run, support->reason, support->remedy);
	else if (run->settings.counter == COUNTER_AUTO)
		cycles = kernel_cycles;
	else if (cycles && !kernel_cycles)
		refuse_split(run, "the kernel stamps with the timer, not the cycle counter",
			     "boot with xperf=cycles");
	else if (!cycles && kernel_cycles)
		refuse_split(run, "the kernel stamps with the cycle counter, not the timer",
			     "boot with xperf=on");
	return cycles ? arch_cycles_open(run->machine.cpu) : &arch_timer;
}

void run_prepare(struct run *run, const struct settings *settings, int cpu)
{
	enum clock_mode mode = settings->mode;

	*run = (struct run){ .settings = *settings };
	arch_cycles_close();
	cpus_pin(cpu);
	machine_read(&run->machine, cpu);
	run->machine.seccomp_wanted = settings->with.set & BIT(WITH_SECCOMP);
	if (mode != MODE_AUTO && !run->machine.identity.emulator)
		run->machine.identity.emulator = "unnamed";
	if (mode == MODE_AUTO && run->machine.identity.emulator)
		mode = MODE_EMULATED;

	if (!clock_traps()) {
		struct bench bench;
		struct task bracket;

		clock_gettime(CLOCK_REALTIME, &run->started);
		clock_calibrate(&run->clock, choose_counter(run), mode);
		bench = bench_of(run);
		bracket = task_start(&bench, &probe_empty, NULL);
		for (int i = 0; i < (clock_is_real(&run->clock) ? 64 : 1); i++)
			side_block(&bench, &bracket);
		bracket_finish(&run->clock, &bracket, &run->clock.bracket);
	}
	run->findings = findings_make(&run->machine, &run->clock);
}

static void fill_in_budget(struct settings *settings, const struct clock *clock)
{
	if (settings->samples || settings->seconds)
		return;
	if (clock_is_real(clock))
		settings->seconds = DEFAULT_SECONDS;
	else if (clock->unit == UNIT_INSTRUCTIONS)
		settings->samples = DEFAULT_EXACT_SAMPLES;
	else
		settings->samples = DEFAULT_EMULATED_SAMPLES;
}

static double share_done(const struct settings *settings, const struct task *task)
{
	return settings->samples ? (double)task->tried / settings->samples :
				   task->seconds / settings->seconds;
}

void run_require_split(const struct run *run, const char *what)
{
	if (!run->clock.counter)
		die(EXIT_UNSUPPORTED, CLOCK_TRAPS_REASON "; " CLOCK_TRAPS_REMEDY);
	if (run->no_split)
		die(EXIT_UNSUPPORTED, "%s needs kernel stamps, but %s%s%s", what, run->no_split,
		    run->split_remedy ? "; " : "", run->split_remedy ?: "");
}

/* Returns how many probes can run. */
static unsigned int start_tasks(struct run *run, const struct bench *bench, struct task *tasks)
{
	const struct settings *settings = &run->settings;
	unsigned int count = 0;

	if (settings->split == SPLIT_DEMANDED)
		run_require_split(run, settings->detail ? "--detail" : "--split");
	run->results = zalloc(settings->probe_count * sizeof(*run->results));
	for (unsigned int i = 0; i < settings->probe_count; i++) {
		struct probe_result *result = &run->results[i];

		result->probe = settings->probes[i];
		result->u2k_error = NAN;
		net_unknown(&result->net);
		result->skipped = probe_obstacle(run, result->probe);
		result->warning = result->skipped ? NULL : probe_warning(run, result->probe);
		if (!result->skipped)
			tasks[count++] = task_start(bench, result->probe, result);
	}
	if (!count && probe_needs_stamps(settings->probes[0]))
		run_require_split(run, settings->probes[0]->name);
	if (!count)
		die(EXIT_UNSUPPORTED, "%s %s", settings->probes[0]->name, run->results->skipped);
	return count;
}

/* The probe that is furthest behind goes next, so all see the same stretch of time. */
static struct task *next_task(const struct settings *settings, struct task *tasks,
			      unsigned int count)
{
	struct task *next = tasks;

	for (struct task *task = tasks + 1; task < tasks + count; task++)
		if (share_done(settings, task) < share_done(settings, next))
			next = task;
	return share_done(settings, next) < 1 ? next : NULL;
}

/* Its u2k starts at the loop's latest stamp, so it is too long by up to a turn. */
static void interrupt_finish(const struct run *run, const struct bench *bench,
			     struct probe_result *result)
{
	struct task loop;
	double turns = NAN;

	if (ipi_shares_counter(run, result->probe)) {
		result->summary.spans &= ~(BIT(SPAN_U2K) | BIT(SPAN_TOTAL));
		net_unknown(&result->net);
		return;
	}
	loop = task_start(bench, &probe_loop, NULL);
	for (int i = 0; i < SIDE_ROUNDS; i++)
		side_block(bench, &loop);
	bracket_finish(&run->clock, &loop, &turns);
	result->u2k_error = (turns - run->clock.bracket) / PROBE_LOOP_TURNS;
}

/* A user's filter may forbid the calls that the bounds take. */
static bool wants_bounds(const struct run *run)
{
	return run->no_split && !run->settings.with.filter.len &&
	       bounds_possible(&run->clock, run->machine.clocksource);
}

/* A sandbox may kill a process for a number that it does not know. */
static const struct probe *shortest_syscall(const struct run *run)
{
	return probe_find(run->machine.seccomp ? "syscall" : "syscall-null");
}

static void bounds_finish(struct run *run, struct task *bounds, struct task *shortest)
{
	double round_trip = NAN;

	task_finish(&run->clock, bounds, &run->bounds);
	bracket_finish(&run->clock, shortest, &round_trip);
	bounds_prune(&run->bounds, round_trip - run->clock.bracket);
}

void run_measure(struct run *run, void (*progress)(int cpu, double done))
{
	const struct settings *settings = &run->settings;
	struct task tasks[MAX_PROBES], bracket, inner = { 0 }, bounds = { 0 }, *task;
	struct task shortest = { 0 };
	struct bench bench = bench_of(run);
	unsigned int count;
	int caches = -1;
	double then;

	if (!run->clock.counter)
		die(EXIT_UNSUPPORTED, CLOCK_TRAPS_REASON "; " CLOCK_TRAPS_REMEDY);
	fill_in_budget(&run->settings, &run->clock);
	if (!run->no_split)
		bench.points = point_log_open();
	working_set_create(&bench.working_set, settings->working_set);
	count = start_tasks(run, &bench, tasks);
	if (settings->caches_off) {
		caches = caches_off(settings->caches_off, &run->machine.identity);
		machine_ask_kernel(&run->machine);
	}
	bracket = task_start(&bench, &probe_empty, NULL);
	if (!run->no_split)
		inner = task_start(&bench, &probe_fenced, NULL);
	if (!run->no_split && settings->net && clock_is_real(&run->clock)) {
		bench.brackets = true;
		for (task = tasks; task < tasks + count; task++)
			if (!settings->no_unarmed && task->probe->event &&
			    !probe_needs_stamps(task->probe) &&
			    !((bench.flags | task->probe->flags) & ARMED_ONLY))
				task->unarmed = zalloc(sizeof(*task->unarmed));
	}
	if (wants_bounds(run)) {
		bounds = task_start(&bench, NULL, NULL);
		shortest = task_start(&bench, shortest_syscall(run), NULL);
	}

	then = seconds_now();
	for (uint64_t turn = 0; !run_stop && (task = next_task(settings, tasks, count)); turn++) {
		unsigned int size = BLOCK_SAMPLES;
		double now;

		if (settings->samples && settings->samples - task->tried < size)
			size = settings->samples - task->tried;
		if (turn % (SIDE_ROUNDS * count) == 0) {
			side_block(&bench, &bracket);
			if (inner.series)
				side_block(&bench, &inner);
			if (bounds.series) {
				side_block(&bench, &bounds);
				side_block(&bench, &shortest);
			}
			if (progress)
				progress(bench.cpu, share_done(settings, task));
		}
		take(&bench, task, size);
		if (settings->caches_off && !kernel_caches_are_off()) {
			run->partial = "the caches came back on before the end";
			break;
		}
		record(&bench, task);
		now = seconds_now();
		task->tried += size;
		task->seconds += now - then;
		then = now;
		if (task->unarmed) {
			unarmed_block(&bench, task, size);
			then = seconds_now();
		}
	}
	if (caches >= 0)
		close(caches);
	if (run_stop)
		run->partial = "interrupted";

	for (task = tasks; task < tasks + count; task++) {
		if (bench.brackets && task->series->samples)
			net_compute(&task->result->net, task->probe, run->clock.counter,
				    task->series, task->unarmed);
		/* fmin() passes over the NAN that it starts with. */
		run->clock.empty_span = fmin(run->clock.empty_span,
					     task->result->net.brackets[BRACKET_SPAN]);
		series_free(task->unarmed);
		task_finish(&run->clock, task, &task->result->summary);
	}
	bracket_finish(&run->clock, &bracket, &run->clock.bracket);
	for (task = tasks; task < tasks + count; task++)
		if (task->probe->event == XPERF_EVENT_INTERRUPT)
			interrupt_finish(run, &bench, task->result);
	if (inner.series)
		bracket_finish(&run->clock, &inner, &run->clock.inner_bracket);
	if (bounds.series)
		bounds_finish(run, &bounds, &shortest);
	working_set_destroy(&bench.working_set);
	witness_end();
	free(run->findings);
	run->findings = findings_make(&run->machine, &run->clock);
}
