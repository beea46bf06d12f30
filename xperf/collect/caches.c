// SPDX-License-Identifier: GPL-2.0
/*
 * CR0.CD proves nothing in a guest: KVM lets it read back what it wrote, and
 * keeps the bit out of the real register.  So time a pointer chase as well.
 */
#include <math.h>

#include "collect/caches.h"
#include "collect/clock.h"
#include "collect/working_set.h"
#include "machine/kernel.h"
#include "util.h"

/* Few enough for the first-level cache and TLB, where a load takes a few cycles, not hundreds */
#define CHASE_PAGES	32
#define CHASE_TRIES	8
#define LEAST_SLOWDOWN	10

static double shortest_chase(const struct working_set *set)
{
	double shortest = INFINITY;

	for (int i = 0; i < CHASE_TRIES; i++)
		shortest = fmin(shortest, working_set_walk(set, &arch_timer).warm);
	return shortest;
}

int caches_off(double seconds, const struct cpu_identity *identity)
{
	struct working_set set;
	double before, slowdown;
	int fd;

	/* An emulator has no caches, and none of its figures passes for a latency. */
	if (identity->emulator)
		return kernel_caches_off(seconds);
	if (clock_traps())
		die(EXIT_UNSUPPORTED, CLOCK_TRAPS_REASON "; " CLOCK_TRAPS_REMEDY);

	working_set_create(&set, CHASE_PAGES * page_size());
	before = shortest_chase(&set);
	fd = kernel_caches_off(seconds);
	slowdown = shortest_chase(&set) / fmax(before, 1);
	working_set_destroy(&set);

	/* If the limit has passed already, the caller finds that out and says so. */
	if (slowdown < LEAST_SLOWDOWN && kernel_caches_are_off())
		die(EXIT_UNSUPPORTED, "the caches are still on: with CR0.CD set, a pointer chase "
		    "takes %.1f times as long, not %d or more. A hypervisor ignores that bit; "
		    "use bare metal", slowdown, LEAST_SLOWDOWN);
	return fd;
}
