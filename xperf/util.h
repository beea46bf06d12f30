/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XPERF_UTIL_H
#define XPERF_UTIL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define XPERF_VERSION	"1.1.0"

#define ARRAY_SIZE(a)	(sizeof(a) / sizeof((a)[0]))
#define BIT(n)		(1U << (n))
#define NSEC_PER_SEC	1e9

enum exit_status {
	EXIT_USAGE = 2,		/* bad usage or bad input */
	EXIT_UNSUPPORTED = 3,	/* this machine or kernel cannot do it */
	EXIT_FAILED = 4,	/* a measurement failed */
};

void complain(const char *fmt, ...) __attribute__((format(printf, 1, 2)));
void die(enum exit_status status, const char *fmt, ...)
	__attribute__((format(printf, 2, 3), noreturn));

/* These three exit when memory runs out.  Strings live until the program ends. */
char *format(const char *fmt, ...) __attribute__((format(printf, 1, 2)));
void *zalloc(size_t size);
void *map_small_pages(size_t size, int prot);
/* The same at the address @hint, if there is room */
void *map_small_pages_at(uintptr_t hint, size_t size, int prot);

size_t page_size(void);
bool starts_with(const char *text, const char *prefix);

/* These two return 0 for anything else.  A size is such as 256K. */
uint64_t leading_number(const char *text, char **rest);
size_t parse_size(const char *text, size_t max);

double seconds_now(void);
void random_seed(uint64_t seed);
uint32_t random_below(uint32_t limit);

#endif
