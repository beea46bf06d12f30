/* SPDX-License-Identifier: GPL-2.0 */
/* One run: the chosen probes, interleaved on one CPU. */
#ifndef XPERF_RUN_H
#define XPERF_RUN_H

#include <signal.h>
#include <time.h>

#include "collect/clock.h"
#include "collect/findings.h"
#include "collect/net.h"
#include "collect/probe.h"
#include "conditions/conditions.h"
#include "stats/series.h"

/* Rises when a change here or in stats/ makes figures differ from earlier ones. */
#define METHOD		3

enum counter_choice { COUNTER_AUTO, COUNTER_TIMER, COUNTER_CYCLES };
enum split_choice { SPLIT_AUTO, SPLIT_DEMANDED, SPLIT_NEVER };

/* The words for enum counter_choice and enum clock_mode, each list ending with NULL */
extern const char * const counter_names[], * const mode_names[];

struct settings {
	const struct probe *probes[MAX_PROBES];
	unsigned int probe_count;
	uint64_t samples;	/* for each probe; with neither, the clock decides */
	double seconds;
	enum split_choice split;
	bool detail;
	bool net;		/* also measure what net figures need */
	bool no_unarmed;	/* ...but for the unarmed round trips that give their errors */
	enum counter_choice counter;
	enum clock_mode mode;
	size_t working_set;
	double caches_off;	/* the time limit, or 0 */
	struct conditions with;	/* the caller puts them in force */
};

struct probe_result {
	const struct probe *probe;
	const char *skipped;	/* why, or NULL */
	const char *warning;	/* that it times more than its name says, or NULL */
	uint64_t faults;
	int error;
	double u2k_error;	/* by how much at most an interrupt's is too long, or NAN */
	struct summary summary;
	struct net net;
};

struct check;
struct recording;

struct run {
	struct settings settings;	/* with the defaults filled in */
	struct timespec started;
	const char *partial;		/* why it ended early, or NULL */
	struct machine machine;
	struct clock clock;
	struct finding *findings;
	const char *no_split;		/* why not, or NULL */
	const char *split_remedy;
	struct probe_result *results;	/* one for each of settings.probes */
	const struct check *checks;	/* from check_instrument(), or NULL */
	const struct recording *recording;	/* of a program, or NULL */
	struct summary bounds;		/* no samples if there are none */
};

/* A signal handler stores its number here to end the run early. */
extern volatile sig_atomic_t run_stop;

/* Pins to @cpu, reads the machine and calibrates its clock, if that can be read. */
void run_prepare(struct run *run, const struct settings *settings, int cpu);

/* Exits unless it has stamps, saying that @what needs them. */
void run_require_split(const struct run *run, const char *what);

/* Exits if the machine cannot do what the settings demand.  @progress may be NULL. */
void run_measure(struct run *run, void (*progress)(int cpu, double done));

#endif
