// SPDX-License-Identifier: GPL-2.0
/* Errors, memory, numbers, time and chance. */
#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "util.h"

static void vcomplain(const char *fmt, va_list args)
{
	fputs("xperf: ", stderr);
	vfprintf(stderr, fmt, args);
	fputc('\n', stderr);
}

void complain(const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	vcomplain(fmt, args);
	va_end(args);
}

void die(enum exit_status status, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	vcomplain(fmt, args);
	va_end(args);
	exit(status);
}

char *format(const char *fmt, ...)
{
	va_list args;
	char *text;
	int length;

	va_start(args, fmt);
	length = vasprintf(&text, fmt, args);
	va_end(args);
	if (length < 0)
		die(EXIT_FAILED, "out of memory");
	return text;
}

void *zalloc(size_t size)
{
	void *memory = calloc(1, size);

	if (!memory)
		die(EXIT_FAILED, "out of memory");
	return memory;
}

/* Anonymous memory that stays in base pages, whatever the system's THP policy. */
void *map_small_pages_at(uintptr_t hint, size_t size, int prot)
{
	void *memory = mmap((void *)hint, size, prot, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		die(EXIT_FAILED, "cannot map %zu bytes: %s", size, strerror(errno));
	/* This fails only on a kernel that has no transparent huge pages. */
	madvise(memory, size, MADV_NOHUGEPAGE);
	return memory;
}

void *map_small_pages(size_t size, int prot)
{
	return map_small_pages_at(0, size, prot);
}

size_t page_size(void)
{
	return getpagesize();
}

bool starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

/* strtoull() alone would take "-1". */
uint64_t leading_number(const char *text, char **rest)
{
	uint64_t number = strtoull(text, rest, 10);

	return isdigit((unsigned char)*text) ? number : 0;
}

size_t parse_size(const char *text, size_t max)
{
	static const char units[] = "KMG";
	char *rest;
	uint64_t size = leading_number(text, &rest);
	const char *unit = *rest ? strchr(units, toupper((unsigned char)*rest)) : NULL;
	int shift = unit ? 10 * (unit - units + 1) : 0;

	if (unit)
		rest += strcasecmp(rest + 1, "iB") ? 1 : 3;
	return (*rest && strcasecmp(rest, "B")) || size > max >> shift ? 0 : size << shift;
}

/* Not slewed by NTP, so it also serves to measure the counter's frequency. */
double seconds_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC_RAW, &now);
	return now.tv_sec + now.tv_nsec / NSEC_PER_SEC;
}

static uint64_t random_state;

void random_seed(uint64_t seed)
{
	random_state = seed;
}

/* A linear congruential generator: it has no branch to mispredict. */
uint32_t random_below(uint32_t limit)
{
	random_state = random_state * 6364136223846793005ULL + 1442695040888963407ULL;
	return (random_state >> 32) * limit >> 32;
}
