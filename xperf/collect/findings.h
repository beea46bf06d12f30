/* SPDX-License-Identifier: GPL-2.0 */
/* Whether a machine is fit to measure on, and how to fix it. */
#ifndef XPERF_FINDINGS_H
#define XPERF_FINDINGS_H

#include "collect/clock.h"
#include "machine/machine.h"

enum level {
	LEVEL_OK,
	LEVEL_NOTE,	/* limits what the figures say */
	LEVEL_WARNING,	/* shifts them, or makes them unsteady */
};

struct finding {
	const char *check;
	enum level level;
	const char *text;
	const char *remedy;	/* or NULL */
};

extern const char * const level_names[];

/* One for each check, ending with a NULL check. */
struct finding *findings_make(const struct machine *machine, const struct clock *clock);

#endif
