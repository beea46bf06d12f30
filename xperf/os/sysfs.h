/* SPDX-License-Identifier: GPL-2.0 */
/* Reading /proc and /sys, where any file may be missing. */
#ifndef XPERF_SYSFS_H
#define XPERF_SYSFS_H

#include <stdbool.h>

#define SYS_CPU	"/sys/devices/system/cpu"

/* The file's first line without its end, or NULL. */
char *sysfs_read(const char *fmt, ...) __attribute__((format(printf, 1, 2)));

/* The folder's entries, sorted, ending with NULL. */
char **sysfs_list(const char *folder);

/* A field of @cpu's entry in /proc/cpuinfo, or NULL. */
char *cpuinfo_field(int cpu, const char *key);

/* The value of the last @name= among the kernel's boot options, or NULL. */
const char *boot_option(const char *name);

/* Like !strcmp(), for a @text that may be NULL. */
bool text_is(const char *text, const char *wanted);

#endif
