// SPDX-License-Identifier: GPL-2.0
/*
 * One cache line in each page, linked in random order, so that every load waits
 * for the last and no prefetcher hides a miss.
 */
#include <sys/mman.h>

#include "collect/working_set.h"
#include "util.h"

#define CACHE_LINE	64

/* The lines are staggered, or they would all compete for one cache set. */
static void **link_in(const struct working_set *set, size_t page)
{
	size_t offset = page * page_size() + page * CACHE_LINE % page_size();

	return (void **)((char *)set->memory + offset);
}

void working_set_create(struct working_set *set, size_t bytes)
{
	*set = (struct working_set){ .pages = (bytes + page_size() - 1) / page_size() };
	if (!set->pages)
		return;
	set->memory = map_small_pages(set->pages * page_size(), PROT_READ | PROT_WRITE);
	for (size_t i = 0; i < set->pages; i++)
		*link_in(set, i) = link_in(set, i);
	/* Sattolo's shuffle leaves a single cycle. */
	for (size_t i = set->pages - 1; i; i--) {
		void **a = link_in(set, i), **b = link_in(set, random_below(i)), *swap = *a;

		*a = *b;
		*b = swap;
	}
}

void working_set_destroy(struct working_set *set)
{
	if (set->pages)
		munmap(set->memory, set->pages * page_size());
}

/* Not inlined: both walks must be the same instructions at the same address. */
static __attribute__((noinline)) uint32_t walk(void *link, size_t links, uint64_t (*read)(void))
{
	uint64_t start = read();

	while (links--)
		link = *(void * volatile *)link;
	return read() - start;
}

struct walks working_set_walk(const struct working_set *set, const struct counter *counter)
{
	struct walks walks;

	walks.cold = walk(set->memory, set->pages, counter->read);
	walks.warm = walk(set->memory, set->pages, counter->read);
	return walks;
}
