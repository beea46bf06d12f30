/* SPDX-License-Identifier: GPL-2.0 */
/* Turning the caches off, and making sure that they are. */
#ifndef XPERF_CACHES_H
#define XPERF_CACHES_H

#include "arch/arch.h"

/* Like kernel_caches_off(), but also exits if memory does not become slower. */
int caches_off(double seconds, const struct cpu_identity *identity);

#endif
