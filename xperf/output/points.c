// SPDX-License-Identifier: GPL-2.0
/* A probe's points, in the table and in the result file. */
#include <inttypes.h>
#include <string.h>

#include "machine/points.h"
#include "output/documents.h"
#include "output/output.h"
#include "util.h"

#define POINT_INDENT	4

static const char *name_of(const struct point_summary *point)
{
	return kernel_points()->names[point->point];
}

static void put_known(struct json *json, const char *key, double number)
{
	if (!isnan(number))
		json_number(json, key, number);
}

void put_points(struct json *json, const struct probe_result *result)
{
	if (!result->summary.point_count)
		return;
	json_open(json, "points", '{');
	for (unsigned int i = 0; i < result->summary.point_count; i++) {
		const struct point_summary *point = &result->summary.points[i];

		json_open_line(json, name_of(point), '{');
		json_string(json, "status", point_outcome_names[point->usual]);
		for (int outcome = 0; outcome < POINT_OUTCOMES; outcome++)
			json_number(json, point_outcome_names[outcome], point->outcomes[outcome]);
		if (point->usual == POINT_ONCE) {
			json_string(json, "span", span_names[point->span]);
			put_known(json, "estimate", point->raw.value);
			put_known(json, "corrected", point->corrected.value);
			put_known(json, "net", result->net.points[point->point].value);
			put_known(json, "net_margin", result->net.points[point->point].margin);
		}
		json_close(json, '}');
	}
	json_close(json, '}');
}

/* Without a net figure, at least the points' own cost is left out. */
static double distance(const struct clock *clock, const struct probe_result *result,
		       const struct point_summary *point)
{
	return has_net(clock) ? result->net.points[point->point].value : point->corrected.value;
}

static void print_point(FILE *out, const struct clock *clock, const struct probe_result *result,
			const struct point_summary *point, const struct point_summary *previous)
{
	int decimals = clock_is_real(clock) ? decimals_of(clock) : 0;
	int width = NAME_WIDTH - POINT_INDENT;

	fprintf(out, "%*s%-*s", POINT_INDENT, "", width, name_of(point));
	if ((int)strlen(name_of(point)) > width)
		fprintf(out, "\n%*s", NAME_WIDTH, "");
	if (has_net(clock))
		print_cell(out, 9, decimals, distance(clock, result, point));
	print_cell(out, 9, decimals, point->raw.value);
	if (clock_is_real(clock))
		print_cell(out, 6, decimals, point->raw.margin);

	fprintf(out, "  in %s", span_names[point->span]);
	if (previous) {
		double step = distance(clock, result, point) - distance(clock, result, previous);

		if (!isnan(step))
			fprintf(out, ", %.*f after %s", decimals, step, name_of(previous));
	}
	if (point->outcomes[POINT_MISSED])
		fprintf(out, "; missed in %" PRIu64, point->outcomes[POINT_MISSED]);
	if (point->outcomes[POINT_REPEATED])
		fprintf(out, "; repeated in %" PRIu64, point->outcomes[POINT_REPEATED]);
	fputc('\n', out);
}

/* Lists the points that usually have this outcome, and so have no distance. */
static void print_others(FILE *out, const struct summary *summary, enum point_outcome outcome)
{
	const char *list = NULL;

	for (unsigned int i = 0; i < summary->point_count; i++) {
		const struct point_summary *point = &summary->points[i];
		const char *item = name_of(point);

		if (point->usual != outcome)
			continue;
		if (point->outcomes[outcome] < summary->samples)
			item = format("%s (in %" PRIu64 ")", item, point->outcomes[outcome]);
		list = list ? format("%s, %s", list, item) : item;
	}
	if (!list)
		return;
	fprintf(out, "%*s%-*s", POINT_INDENT, "", NAME_WIDTH - POINT_INDENT,
		format("%s:", point_outcome_names[outcome]));
	print_wrapped(out, NAME_WIDTH, list);
}

void print_points(FILE *out, const struct clock *clock, const struct probe_result *result)
{
	const struct summary *summary = &result->summary;
	const struct point_summary *previous = NULL;

	if (!summary->point_count)
		return;
	fputs("  points, from the first stamp:\n", out);
	for (unsigned int i = 0; i < summary->point_count; i++) {
		if (summary->points[i].usual != POINT_ONCE)
			continue;
		print_point(out, clock, result, &summary->points[i], previous);
		previous = &summary->points[i];
	}
	print_others(out, summary, POINT_MISSED);
	print_others(out, summary, POINT_REPEATED);
}
