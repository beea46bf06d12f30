/* SPDX-License-Identifier: GPL-2.0 */
/* Reading the command line.  Each function exits with a message on bad input. */
#ifndef XPERF_OPTIONS_H
#define XPERF_OPTIONS_H

#include <getopt.h>
#include <stddef.h>
#include <stdint.h>

#include "conditions/conditions.h"
#include "os/cpus.h"

/* Like getopt_long(), and stops at the first argument that is no option. */
int option_next(int argc, char **argv, const char *shorts, const struct option *longs);
void option_expect_no_more(int argc, char **argv);

uint64_t option_count(const char *option, const char *text, uint64_t max);
double option_seconds(const char *option, const char *text, double max);
size_t option_size(const char *option, const char *text, size_t max);

/* The index of @text in @choices, which ends with NULL */
int option_choice(const char *option, const char *text, const char * const *choices);

/* "-" is standard output. */
void option_output(const char *text, const char **path, bool *json);

/* A list, or "all"; every CPU in it has been tried. */
void option_cpus(const char *text, struct cpu_list *list);

/* Adds a list such as "audit,seccomp=FILE". */
void option_conditions(const char *text, struct conditions *with);

#endif
