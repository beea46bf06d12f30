// SPDX-License-Identifier: GPL-2.0
/* The text of 'xperf info'. */
#include <string.h>

#include "output/output.h"
#include "util.h"

#define TEXT_COLUMN	24

static void print_host(FILE *out, const struct machine *m)
{
	fprintf(out, "Kernel   %s (%s)\n", or_unknown(m->kernel), arch_name);
	fprintf(out, "Command  %s\n", or_unknown(m->cmdline));
	fprintf(out, "\n%sMitigations%s\n", style(out, STYLE_BOLD), style(out, STYLE_PLAIN));
	if (!m->vulnerabilities->name)
		fputs("  unknown: sysfs has no vulnerabilities folder\n", out);
	for (const struct vulnerability *v = m->vulnerabilities; v->name; v++)
		fprintf(out, "  %-26s %s\n", v->name, v->state);
}

/* On a large machine, most findings are the same for every CPU. */
static bool repeats(const struct finding *f, const struct finding *first)
{
	static const char * const always[] = { "core_type", "pcid", "caches" };

	for (size_t i = 0; i < ARRAY_SIZE(always); i++)
		if (!strcmp(f->check, always[i]))
			return false;
	return f != first && (!strcmp(f->text, first->text) ||
			      (!strcmp(f->check, "counter") && f->level == first->level));
}

/* Returns the number of warnings. */
static int print_cpu(FILE *out, const struct run *run, const struct run *first)
{
	int warnings = 0;

	fprintf(out, "\n%sCPU %d%s: %s", style(out, STYLE_BOLD), run->machine.cpu,
		style(out, STYLE_PLAIN), or_unknown(run->machine.identity.model));
	if (run != first)
		fprintf(out, "; otherwise as CPU %d", first->machine.cpu);
	fputc('\n', out);
	for (int i = 0; run->findings[i].check; i++) {
		const struct finding *f = &run->findings[i];

		if (f->level == LEVEL_WARNING)
			warnings++;
		if (repeats(f, &first->findings[i]))
			continue;
		fprintf(out, "  %s%-7s%s  %-11s  ",
			style(out, f->level == LEVEL_WARNING ? STYLE_WARNING : STYLE_PLAIN),
			level_names[f->level], style(out, STYLE_PLAIN), f->check);
		print_wrapped(out, TEXT_COLUMN, f->text);
		if (f->remedy)
			fprintf(out, "%*s-> %s\n", TEXT_COLUMN, "", f->remedy);
	}
	return warnings;
}

void info_text(FILE *out, const struct run *runs, int count)
{
	int unfit = 0;

	print_host(out, &runs->machine);
	for (int i = 0; i < count; i++)
		if (print_cpu(out, &runs[i], runs))
			unfit++;
	if (runs->machine.identity.emulator)
		fputs("\nFit to count instructions on, not to time.\n", out);
	else if (unfit)
		fprintf(out, "\nNot fit to measure on: fix the warnings (on %d of %d CPUs).\n",
			unfit, count);
	else
		fputs("\nFit to measure on.\n", out);
}
