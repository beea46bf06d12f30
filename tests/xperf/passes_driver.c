// SPDX-License-Identifier: GPL-2.0
/*
 * Runs passes_decode() on crossings from standard input, where site N is point N:
 *
 *	ORIGIN OVERHEAD LOST   the ends of the six spans   COUNT   SITE START END...
 *
 * The brackets are read 1, entry 10 and span 100.  It prints a line of JSON for each.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "collect/passes.h"
#include "util.h"

static const enum span spans[] = {
	SPAN_U2K, SPAN_ENTRY, SPAN_HANDLER, SPAN_INSTRUMENT, SPAN_EXIT, SPAN_K2U,
};

static uint32_t number(void)
{
	uint32_t value;

	if (scanf("%" SCNu32, &value) != 1)
		exit(0);
	return value;
}

static void print(enum drop drop, const struct sample *sample)
{
	printf("{\"drop\": \"%s\", \"cost\": [", drop ? drop_names[drop] : "");
	for (unsigned int i = 0; i < ARRAY_SIZE(spans); i++)
		printf("%s%" PRId64, i ? "," : "", sample->points_cost[spans[i]]);
	printf("], \"points\": [");
	for (unsigned int i = 0; i < sample->point_count; i++) {
		const struct point_sample *point = &sample->points[i];

		printf("%s[\"%s\", \"%s\"", i ? "," : "", point_outcome_names[point->outcome],
		       span_names[point->span]);
		for (int figure = 0; figure < POINT_FIGURES; figure++)
			printf(",%" PRId64, point->figure[figure]);
		putchar(']');
	}
	puts("]}");
}

int main(void)
{
	int of_site[] = { 0, 1, 2, 3, NO_POINT };
	const struct points points = { .count = 4, .site_count = 5, .of_site = of_site };

	for (;;) {
		struct sample sample = {
			.brackets = { [BRACKET_READ] = 1, [BRACKET_ENTRY] = 10, [BRACKET_SPAN] = 100 },
		};
		struct timeline timeline = { .origin = number(), .count = ARRAY_SIZE(spans) };
		struct xperf_passes log = { .overhead = number() };
		int64_t now = 0;

		log.flags = number();
		for (unsigned int i = 0; i < ARRAY_SIZE(spans); i++) {
			timeline.stretches[i].span = spans[i];
			timeline.stretches[i].end = number();
			sample.spans |= BIT(spans[i]);
			sample.value[spans[i]] = timeline.stretches[i].end - now;
			now = timeline.stretches[i].end;
		}
		log.count = number();
		for (int i = log.count - 1; i >= 0; i--) {
			log.pass[i].site = number();
			log.pass[i].start = number();
			log.pass[i].end = number();
		}
		print(passes_decode(&points, &log, &timeline, &sample), &sample);
	}
}
