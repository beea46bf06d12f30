// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>

#include "options.h"
#include "util.h"

#define MIN_SECONDS	0.001

int option_next(int argc, char **argv, const char *shorts, const struct option *longs)
{
	const char *word = argv[optind];
	int option;

	opterr = 0;
	option = getopt_long(argc, argv, format("+:%s", shorts), longs, NULL);
	if (option == ':')
		die(EXIT_USAGE, "%s needs a value; see 'xperf %s --help'", word, argv[0]);
	if (option == '?')
		die(EXIT_USAGE, "bad option '%s'; see 'xperf %s --help'", word, argv[0]);
	return option;
}

void option_expect_no_more(int argc, char **argv)
{
	if (optind < argc)
		die(EXIT_USAGE, "unexpected argument '%s'; see 'xperf %s --help'", argv[optind],
		    argv[0]);
}

uint64_t option_count(const char *option, const char *text, uint64_t max)
{
	char *rest;
	uint64_t count = leading_number(text, &rest);

	if (*rest || !count || count > max)
		die(EXIT_USAGE, "%s takes a whole number from 1 to %llu, not '%s'",
		    option, (unsigned long long)max, text);
	return count;
}

double option_seconds(const char *option, const char *text, double max)
{
	char *rest;
	double seconds = strtod(text, &rest);

	if (*rest || !(seconds >= MIN_SECONDS && seconds <= max))
		die(EXIT_USAGE, "%s takes seconds from %g to %g, such as 0.5, not '%s'",
		    option, MIN_SECONDS, max, text);
	return seconds;
}

size_t option_size(const char *option, const char *text, size_t max)
{
	size_t size = parse_size(text, max);

	if (!size)
		die(EXIT_USAGE, "%s takes a size up to %zuM, such as 256K, not '%s'", option,
		    max >> 20, text);
	return size;
}

int option_choice(const char *option, const char *text, const char * const *choices)
{
	const char *list = choices[0];

	for (int i = 0; choices[i]; i++) {
		if (!strcmp(text, choices[i]))
			return i;
		if (i)
			list = format("%s%s%s", list, choices[i + 1] ? ", " : " or ", choices[i]);
	}
	die(EXIT_USAGE, "%s takes %s, not '%s'", option, list, text);
}

void option_output(const char *text, const char **path, bool *json)
{
	if (strcmp(text, "-"))
		*path = text;
	else
		*json = true;
}

void option_cpus(const char *text, struct cpu_list *list)
{
	if (!strcmp(text, "all"))
		cpus_allowed(list);
	else if (!cpus_parse(text, list))
		die(EXIT_USAGE, "--cpu takes 'all' or CPUs below %d, such as 3 or 0,4-7, not '%s'",
		    MAX_CPUS, text);
	/* Fail now, not after the first ones have been measured. */
	for (int i = 0; i < list->count; i++)
		cpus_pin(list->cpu[i]);
}

void option_conditions(const char *text, struct conditions *with)
{
	char *rest = format("%s", text), *name;

	while ((name = strsep(&rest, ","))) {
		if (starts_with(name, "seccomp=")) {
			seccomp_read(strchr(name, '=') + 1, &with->filter);
			name = "seccomp";
		}
		with->set |= BIT(option_choice("--with", name, condition_names));
	}
}
