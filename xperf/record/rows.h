/* SPDX-License-Identifier: GPL-2.0 */
/* A program's crossings, tallied by kind. */
#ifndef XPERF_ROWS_H
#define XPERF_ROWS_H

#include "collect/clock.h"
#include "machine/kernel.h"
#include "stats/series.h"
#include "util.h"

/* What a recording stamps */
#define STAMPED_SPANS	(BIT(SPAN_ENTRY) | BIT(SPAN_HANDLER) | BIT(SPAN_EXIT))

struct row {
	const char *name;
	uint32_t event;
	bool compat;
	uint64_t calls, errors;
	struct summary summary;	/* raw */
};

struct rows {
	unsigned int count;
	struct row *list;
	uint64_t unfinished;	/* calls that the death of their thread cut short */
	uint64_t privileged;	/* execs that gained privilege, where it ended */
	uint64_t unsupported;	/* 32-bit programs that the kernel cannot follow */
};

/* There is one tally at a time.  This empties it. */
void rows_start(const struct clock *clock);
void rows_take(const struct xperf_crossing *crossing);

/* What has been taken so far, in no order */
struct rows rows_summarize(void);

#endif
