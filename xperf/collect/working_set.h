/* SPDX-License-Identifier: GPL-2.0 */
/* What user code pays after a crossing, to refill the TLB and the caches. */
#ifndef XPERF_WORKING_SET_H
#define XPERF_WORKING_SET_H

#include "arch/arch.h"

struct working_set {
	void *memory;
	size_t pages;		/* 0 for none */
};

void working_set_create(struct working_set *set, size_t bytes);
void working_set_destroy(struct working_set *set);

/* Two walks in a row: the first refills what the crossing took, the second does not. */
struct walks {
	uint32_t cold, warm;
};

struct walks working_set_walk(const struct working_set *set, const struct counter *counter);

#endif
