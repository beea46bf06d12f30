// SPDX-License-Identifier: GPL-2.0
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "stats/histogram.h"

#define VALUE_BITS	32

/* @value, cut to the significant bits that the histogram still keeps */
static int64_t key_of(const struct histogram *h, int64_t value)
{
	uint64_t size = llabs(value);
	int excess = 64 - __builtin_clzll(size | 1) - (VALUE_BITS - h->bits_lost);

	if (excess > 0)
		size = size >> excess << excess;
	return value < 0 ? -(int64_t)size : (int64_t)size;
}

static void insert(struct histogram *h, int64_t value, uint64_t count, double sum)
{
	int64_t key = key_of(h, value);
	size_t i = (key * 0x9e3779b97f4a7c15ULL >> 40) % HISTOGRAM_SLOTS;

	while (h->slots[i].count && h->slots[i].key != key)
		i = (i + 1) % HISTOGRAM_SLOTS;
	h->used += !h->slots[i].count;
	h->slots[i].key = key;
	h->slots[i].count += count;
	h->slots[i].sum += sum;
}

static void coarsen(struct histogram *h)
{
	struct slot old[HISTOGRAM_SLOTS];

	memcpy(old, h->slots, sizeof(old));
	memset(h->slots, 0, sizeof(old));
	h->used = 0;
	h->bits_lost++;
	for (size_t i = 0; i < HISTOGRAM_SLOTS; i++)
		if (old[i].count)
			insert(h, old[i].key, old[i].count, old[i].sum);
}

void histogram_add(struct histogram *h, int64_t value)
{
	double offset;

	if (!h->count++)
		h->origin = h->min = h->max = value;
	if (value < h->min)
		h->min = value;
	if (value > h->max)
		h->max = value;
	offset = value - h->origin;
	h->sum += offset;
	h->squares += offset * offset;

	insert(h, value, 1, value);
	while (h->used > HISTOGRAM_BINS)
		coarsen(h);
}

double histogram_mean(const struct histogram *h)
{
	return h->origin + h->sum / h->count;
}

double histogram_stddev(const struct histogram *h)
{
	if (h->count < 2)
		return 0;
	return sqrt(fmax(0, h->squares - h->sum * h->sum / h->count) / (h->count - 1));
}

static int by_value(const void *left, const void *right)
{
	const struct bin *a = left, *b = right;

	return (a->value > b->value) - (a->value < b->value);
}

unsigned int histogram_bins(const struct histogram *h, struct bin bins[HISTOGRAM_BINS])
{
	unsigned int count = 0;

	for (const struct slot *s = h->slots; s < h->slots + HISTOGRAM_SLOTS; s++)
		if (s->count)
			bins[count++] = (struct bin){ llround(s->sum / s->count), s->count };
	qsort(bins, count, sizeof(*bins), by_value);
	return count;
}

int64_t bins_quantile(const struct bin *bins, unsigned int count, unsigned int permille)
{
	uint64_t total = 0, seen = 0;
	unsigned int i;

	for (i = 0; i < count; i++)
		total += bins[i].count;
	for (i = 0; i + 1 < count; i++) {
		seen += bins[i].count;
		if (seen * 1000 >= total * permille)
			break;
	}
	return bins[i].value;
}
