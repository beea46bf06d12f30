/* SPDX-License-Identifier: GPL-2.0 */
/* The ways of showing runs.  None of them measures anything. */
#ifndef XPERF_OUTPUT_H
#define XPERF_OUTPUT_H

#include <stdio.h>

#include "collect/run.h"

/* documents.c */
void result_json(FILE *out, const struct run *runs, int count);
void info_json(FILE *out, const struct run *runs, int count);
void check_json(FILE *out, const struct run *run);

/* With a @path, writes the result file there; if that fails, says that it goes to stdout. */
bool result_save(const char *path, const struct run *runs, int count);

/* table.c, recording.c, chart.c, info.c */
void run_table(FILE *out, const struct run *run);
void check_table(FILE *out, const struct run *run);
void recording_table(FILE *out, const struct run *run);
void run_charts(FILE *out, const struct run *run);
void info_text(FILE *out, const struct run *runs, int count);

/* The width of a table's first column */
#define NAME_WIDTH	18

/* Parts of table.c's tables.  A cell shows NAN as a dash. */
bool has_net(const struct clock *clock);
int decimals_of(const struct clock *clock);
void print_header(FILE *out, const struct run *run);
void print_cell(FILE *out, int width, int decimals, double value);
void print_notes(FILE *out, const struct run *run);

/* points.c */
void print_points(FILE *out, const struct clock *clock, const struct probe_result *result);

/* Ends a line that has reached column @indent with a list, which breaks after its commas. */
void print_wrapped(FILE *out, int indent, const char *text);

/* terminal.c: neither colour nor progress reaches a file or a pipe. */
enum style { STYLE_PLAIN, STYLE_BOLD, STYLE_WARNING };
const char *style(FILE *out, enum style which);
void progress_show(int cpu, double done);
void progress_clear(void);

/* file.c: the check exits, and the others say why they return false. */
void file_check(const char *path);
bool file_print(const char *path, void (*print)(FILE *out, const struct run *runs, int count),
		const struct run *runs, int count);
bool stdout_flush(void);

/* Whether writing to it again would add to it, and not replace it */
bool file_is_special(const char *path);

/* The estimate less the empty bracket, or NAN where that means nothing */
double corrected(const struct clock *clock, enum span span, const struct span_summary *summary);

#endif
