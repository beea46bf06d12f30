// SPDX-License-Identifier: GPL-2.0
#include <dirent.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "os/sysfs.h"
#include "util.h"

static char *trim_end(char *text)
{
	size_t length = strlen(text);

	while (length && strchr(" \t\n", text[length - 1]))
		text[--length] = '\0';
	return text;
}

char *sysfs_read(const char *fmt, ...)
{
	char path[PATH_MAX], *line = NULL, *text;
	size_t size = 0;
	va_list args;
	FILE *file;

	va_start(args, fmt);
	vsnprintf(path, sizeof(path), fmt, args);
	va_end(args);
	file = fopen(path, "re");
	if (!file)
		return NULL;
	text = getline(&line, &size, file) < 0 ? NULL : format("%s", trim_end(line));
	free(line);
	fclose(file);
	return text;
}

static int is_visible(const struct dirent *entry)
{
	return entry->d_name[0] != '.';
}

char **sysfs_list(const char *folder)
{
	struct dirent **entries = NULL;
	int count = scandir(folder, &entries, is_visible, alphasort);
	char **names = zalloc((count < 0 ? 1 : count + 1) * sizeof(*names));

	for (int i = 0; i < count; i++) {
		names[i] = format("%s", entries[i]->d_name);
		free(entries[i]);
	}
	free(entries);
	return names;
}

char *cpuinfo_field(int cpu, const char *key)
{
	FILE *file = fopen("/proc/cpuinfo", "re");
	char *line = NULL, *found = NULL;
	int current = -1;
	size_t size = 0;

	if (!file)
		return NULL;
	while (!found && getline(&line, &size, file) >= 0) {
		char *value = strchr(trim_end(line), ':');

		if (!value)
			continue;
		*value++ = '\0';
		value += strspn(value, " \t");
		if (!strcmp(trim_end(line), "processor"))
			current = atoi(value);
		else if (current == cpu && !strcmp(line, key) && *value)
			found = format("%s", value);
	}
	free(line);
	fclose(file);
	return found;
}

bool text_is(const char *text, const char *wanted)
{
	return text && !strcmp(text, wanted);
}

const char *boot_option(const char *name)
{
	char *rest = sysfs_read("/proc/cmdline"), *word;
	const char *value = NULL;

	/* What follows "--" is for init. */
	while ((word = strsep(&rest, " ")) && strcmp(word, "--")) {
		char *key = strsep(&word, "=");

		/* The kernel takes a dash for an underscore. */
		for (char *dash = key; (dash = strchr(dash, '-'));)
			*dash = '_';
		if (word && !strcmp(key, name))
			value = word;
	}
	return value;
}
