/* SPDX-License-Identifier: GPL-2.0 */
/* What the files that write a result share. */
#ifndef XPERF_DOCUMENTS_H
#define XPERF_DOCUMENTS_H

#include "collect/run.h"
#include "output/json.h"

/* documents.c: the members of a span's object, and a probe's "dropped" */
void put_figures(struct json *json, const struct clock *clock, enum span span,
		 const struct span_summary *s, struct estimate net);
void put_dropped(struct json *json, const struct summary *summary);

/* points.c: a probe's "points", if it has any */
void put_points(struct json *json, const struct probe_result *result);

/* recording_json.c: a run's "recording", and its rows as members of "probes" */
void put_recording(struct json *json, const struct run *run);
void put_rows(struct json *json, const struct run *run);

#endif
