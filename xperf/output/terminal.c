// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <unistd.h>

#include "os/sysfs.h"
#include "output/output.h"
#include "util.h"

/* Drawing disturbs the measurement, so it is rare. */
#define PROGRESS_SECONDS	0.5

static bool progress_drawn;

static bool is_terminal(FILE *out)
{
	return isatty(fileno(out)) && !text_is(getenv("TERM"), "dumb");
}

const char *style(FILE *out, enum style which)
{
	static const char * const codes[] = {
		[STYLE_PLAIN] = "\033[0m", [STYLE_BOLD] = "\033[1m", [STYLE_WARNING] = "\033[1;33m",
	};
	const char *no_color = getenv("NO_COLOR");

	return is_terminal(out) && !(no_color && *no_color) ? codes[which] : "";
}

void progress_show(int cpu, double done)
{
	static double next;
	double now = seconds_now();

	if (now < next)
		return;
	if (next && is_terminal(stderr)) {
		fprintf(stderr, "\rmeasuring on CPU %d: %3.0f%%", cpu, 100 * done);
		progress_drawn = true;
	}
	next = now + PROGRESS_SECONDS;
}

void progress_clear(void)
{
	if (progress_drawn)
		fprintf(stderr, "\r%32s\r", "");
	progress_drawn = false;
}
