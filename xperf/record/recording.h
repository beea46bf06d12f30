/* SPDX-License-Identifier: GPL-2.0 */
/* Every syscall and page fault of one program, and what they come to. */
#ifndef XPERF_RECORDING_H
#define XPERF_RECORDING_H

#include <sys/types.h>

#include "record/baseline.h"
#include "record/rows.h"

/* The program's time on a CPU, in the clock's unit */
struct totals {
	double user, kernel, crossing;
	bool net;
};

struct recording {
	char * const *command;
	pid_t pid;		/* of a process that was already running, or 0 */
	double seconds;		/* for which that one was recorded */
	int status;		/* as a shell gives it, or -1 if there is none */
	int signal;		/* that killed the program, or 0 */
	struct baselines baselines;

	/* recording_update() fills in the rest. */
	struct rows rows;	/* by cost, the most first */
	uint64_t lost;		/* records that found their ring full */
	uint64_t declined;	/* threads that had a probe or another recorder */
	struct totals totals;
};

/* Exits unless this prepared run's kernel can record. */
void recording_require(const struct run *run);

/* From what has been tallied.  @end is NULL while the recorder runs: user code is then unknown. */
void recording_update(struct recording *recording, const struct clock *clock,
		      const struct xperf_finish *end);

/* Why the rows are not those of the whole program, or NULL */
const char *recording_cut_short(const struct recording *recording);

/* What makes one of a row's spans net, or NAN if nothing can */
double recording_net_correction(const struct recording *recording, const struct row *row,
				enum span span);

/* A span's mean, corrected as far as is known; NAN if no call was timed */
double recording_mean(const struct recording *recording, const struct row *row, enum span span);

/* Its calls times its mean total */
double recording_cost(const struct recording *recording, const struct row *row);

#endif
