/* SPDX-License-Identifier: GPL-2.0 */
/* From a CPU's log of passes to what the points of one crossing cost, and where they lie. */
#ifndef XPERF_PASSES_H
#define XPERF_PASSES_H

#include "collect/decode.h"
#include "machine/points.h"

/* @sample has its spans and its brackets, in counts of the counter, and gains its points. */
enum drop passes_decode(const struct points *points, const struct xperf_passes *log,
			const struct timeline *timeline, struct sample *sample);

#endif
