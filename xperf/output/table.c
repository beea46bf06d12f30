// SPDX-License-Identifier: GPL-2.0
/* A run, or the verdicts of its checks, as a table. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "check/check.h"
#include "output/output.h"
#include "util.h"

#define HEADER_INDENT	10
#define LINE_WIDTH	100

void print_wrapped(FILE *out, int indent, const char *text)
{
	int room = LINE_WIDTH - indent;

	while ((int)strlen(text) > room) {
		int length = room;

		while (length && !strchr(",;", text[length - 1]))
			length--;
		if (!length)
			break;
		fprintf(out, "%.*s\n%*s", length, text, indent, "");
		text += length + strspn(text + length, " ");
	}
	fprintf(out, "%s\n", text);
}

void print_header(FILE *out, const struct run *run)
{
	const struct machine *m = &run->machine;

	fprintf(out, "CPU %-6d%s (%s)\n", m->cpu, or_unknown(m->identity.model), arch_name);
	fprintf(out, "Kernel    %s\n", or_unknown(m->kernel));
	fputs("Path      ", out);
	print_wrapped(out, HEADER_INDENT, m->path);
	if (run->settings.with.set)
		fprintf(out, "With      %s\n", conditions_describe(&run->settings.with));
	fprintf(out, "Counter   %s\n\n",
		run->clock.counter ? clock_describe(&run->clock) : "cannot be read");
}

bool has_net(const struct clock *clock)
{
	return !isnan(clock->empty_span);
}

/* A tenth of a tick is still 4 ns on a 25 MHz counter. */
int decimals_of(const struct clock *clock)
{
	return clock->hz && clock->hz < 5e8 ? 2 : 1;
}

static void print_columns(FILE *out, const struct clock *clock)
{
	fprintf(out, "%s%-*s", style(out, STYLE_BOLD), NAME_WIDTH, unit_names[clock->unit]);
	if (has_net(clock))
		fprintf(out, " %9s", "net");
	fprintf(out, " %9s", "estimate");
	if (clock_is_real(clock))
		fprintf(out, " %6s", "+-");
	if (clock_is_real(clock) && !has_net(clock))
		fprintf(out, " %9s", "corrected");
	if (clock->hz)
		fprintf(out, " %8s", has_net(clock) ? "net ns" : "ns");
	fprintf(out, " %9s %8s %7s %7s %7s %8s%s\n", "mean", "stddev", "min", "p50", "p99", "max",
		style(out, STYLE_PLAIN));
}

void print_cell(FILE *out, int width, int decimals, double value)
{
	if (isnan(value))
		fprintf(out, " %*s", width, "-");
	else
		fprintf(out, " %*.*f", width, decimals, value);
}

/* A span that holds no bracket, such as refill, needs no correction. */
static double figure_to_quote(const struct clock *clock, enum span span,
			      const struct span_summary *s, double net_estimate)
{
	if (span > SPAN_TOTAL)
		return s->estimate.value;
	return has_net(clock) ? net_estimate : corrected(clock, span, s);
}

static void print_row(FILE *out, const struct clock *clock, const char *label, enum span span,
		      const struct span_summary *s, double net_estimate)
{
	int decimals = decimals_of(clock);

	fprintf(out, "%-*s", NAME_WIDTH, label);
	if (has_net(clock))
		print_cell(out, 9, decimals, net_estimate);
	print_cell(out, 9, clock_is_real(clock) ? decimals : 0, s->estimate.value);
	if (clock_is_real(clock))
		print_cell(out, 6, decimals, s->estimate.margin);
	if (clock_is_real(clock) && !has_net(clock))
		print_cell(out, 9, decimals, corrected(clock, span, s));
	if (clock->hz)
		print_cell(out, 8, 1, clock_ns(clock, figure_to_quote(clock, span, s, net_estimate)));
	print_cell(out, 9, decimals, s->mean);
	print_cell(out, 8, decimals, s->stddev);
	fprintf(out, " %7" PRId64 " %7" PRId64 " %7" PRId64 " %8" PRId64 "\n", s->min, s->p50,
		s->p99, s->max);
}

/* Says how far the net figures above can be trusted. */
static void print_trust(FILE *out, const struct clock *clock, const struct net *net)
{
	int decimals = decimals_of(clock);

	if (!isnan(net->bound))
		fprintf(out, "  net total is good to %.*f: it lies %+.*f from an unarmed round trip\n",
			decimals, net->bound, decimals, net->error);
	for (int span = 0; span < SPAN_TOTAL; span++)
		if (net->span[span].value < 0)
			fprintf(out, "  net %s is negative: %s\n", span_names[span],
				net_is_impossible(net, span) ?
				"do not trust this split, and run 'xperf check'" :
				"it is too short to tell from zero");
}

static void print_summary(FILE *out, const struct clock *clock, const char *name,
			  const struct summary *summary, const struct probe_result *result)
{
	const char *separator = "; dropped";

	fprintf(out, "%s%s%s: %" PRIu64 " samples", style(out, STYLE_BOLD), name,
		style(out, STYLE_PLAIN), summary->samples);
	for (int drop = 0; drop < DROP_COUNT; drop++) {
		if (!summary->dropped[drop])
			continue;
		fprintf(out, "%s %" PRIu64 " %s", separator, summary->dropped[drop],
			drop_names[drop]);
		separator = ",";
	}
	fputc('\n', out);
	for_each_span(span, summary->spans) {
		const char *part = strchr(span_names[span], '.');
		const char *bound = span >= SPAN_BOUND_IN ? ", at most" : "";
		const char *label = part ? format("    %s", part + 1) :
					   format("  %s%s", span_names[span], bound);

		print_row(out, clock, label, span, &summary->span[span],
			  result ? result->net.span[span].value : NAN);
	}
	if (!result)
		return;
	print_points(out, clock, result);
	print_trust(out, clock, &result->net);
	if (!isnan(result->u2k_error))
		fprintf(out, "  u2k is too long by up to %.*f, a turn of the probe's loop\n",
			clock_is_real(clock) ? decimals_of(clock) : 0, result->u2k_error);
}

void print_notes(FILE *out, const struct run *run)
{
	const char *alert = style(out, STYLE_WARNING), *plain = style(out, STYLE_PLAIN);

	fputc('\n', out);
	if (run->clock.unit == UNIT_INSTRUCTIONS)
		fputs("These are instruction counts, not latencies.\n", out);
	else if (run->clock.unit == UNIT_EMULATED)
		fputs("These figures time an emulator; they are not latencies.\n", out);
	else if (!run->recording)
		fprintf(out, "estimate: the mean over the quietest blocks; %s.\n"
			"+- is a 95%% interval for this run only: runs differ by more.\n",
			has_net(&run->clock) ? "net: less the instrument's share" :
					       "corrected, and ns: less the bracket");
	if (run->no_split)
		fprintf(out, "No split: %s.\n", run->no_split);
	if (run->split_remedy)
		fprintf(out, "To get one, %s.\n", run->split_remedy);
	if (run->partial)
		fprintf(out, "%sPartial:%s %s.\n", alert, plain, run->partial);

	for (const struct check *check = run->checks; check && check->name; check++)
		if (check->verdict == VERDICT_FAILED)
			fprintf(out, "%sWarning:%s the check '%s' failed: %s.\n", alert, plain,
				check->name, check->text);

	/* Noise cannot change a count, but work that the kernel adds does. */
	for (const struct finding *f = run->findings; f->check; f++)
		if (f->level == LEVEL_WARNING &&
		    (clock_is_real(&run->clock) || !strcmp(f->check, "nohz_full")))
			fprintf(out, "%sWarning:%s %s %s (see 'xperf info').\n", alert, plain,
				f->check, f->text);
}

void run_table(FILE *out, const struct run *run)
{
	print_header(out, run);
	print_columns(out, &run->clock);
	for (unsigned int i = 0; i < run->settings.probe_count; i++) {
		const struct probe_result *result = &run->results[i];

		if (result->skipped)
			fprintf(out, "%s: skipped, as it %s\n", result->probe->name,
				run->no_split && probe_needs_stamps(result->probe) ?
				"needs kernel stamps" : result->skipped);
		else
			print_summary(out, &run->clock, result->probe->name, &result->summary,
				      result);
		if (result->warning)
			fprintf(out, "  %sWarning:%s %s %s.\n", style(out, STYLE_WARNING),
				style(out, STYLE_PLAIN), result->probe->name, result->warning);
	}
	if (run->bounds.samples)
		print_summary(out, &run->clock, "upper bounds, from clock_gettime", &run->bounds,
			      NULL);
	print_notes(out, run);
}

void check_table(FILE *out, const struct run *run)
{
	print_header(out, run);
	for (const struct check *check = run->checks; check->name; check++)
		fprintf(out, "  %s%-7s%s  %-10s  %s\n",
			style(out, check->verdict == VERDICT_FAILED ? STYLE_WARNING : STYLE_PLAIN),
			verdict_names[check->verdict], style(out, STYLE_PLAIN), check->name,
			check->text);
}
