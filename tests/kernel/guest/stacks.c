// SPDX-License-Identifier: GPL-2.0
/*
 * The kernel writes the record at the stack pointer and nowhere else, puts
 * nothing of its own in it, and drops the sample if it cannot write there.
 */
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "probe.h"

#define POISON	0xa5
#define MARGIN	512

static bool all(const void *memory, size_t size, int value)
{
	const unsigned char *bytes = memory;

	for (size_t i = 0; i < size; i++)
		if (bytes[i] != value)
			return false;
	return true;
}

static struct crossing attempt(int event, int flags, void *sp)
{
	struct crossing crossing = {
		.nr = SYS_getppid,
		.args = { (long)new_page(PROT_READ | PROT_WRITE), 11, 12, 13, 14, 15 },
		.sp = sp,
		.key = XPERF_DETAIL_KEY,
	};

	arm(event, flags | (event == XPERF_EVENT_TRAP ? XPERF_PROBE_SKIP : 0));
	cross(event, &crossing);
	return crossing;
}

static bool dropped(int event, void *sp)
{
	struct crossing crossing = attempt(event, XPERF_PROBE_DETAIL, sp);

	/* Without a receipt, the registers must be as they went in. */
	return !crossing.receipt && crossing.dead[1] == 15 && crossing.dead[2] == 14 &&
	       crossing.dead[3] == 13 && crossing.dead[4] == 11;
}

static void good_stack(int event, int flags)
{
	char *sp = new_stack();
	const struct xperf_record *record = (void *)sp;
	struct crossing crossing;
	uint64_t high = 0;

	memset(sp - MARGIN, POISON, 2 * MARGIN);
	crossing = attempt(event, flags, sp);

	check(stamps_in_order(&crossing));
	check(all(sp - MARGIN, MARGIN, POISON));
	check(all(sp + XPERF_RECORD_SIZE, MARGIN - XPERF_RECORD_SIZE, POISON));

	/* With the stamps, this accounts for every byte and bit that comes back. */
	check(record->result == (event == XPERF_EVENT_SYSCALL ? getppid() : 0));
	check(record->seq == 1 && record->event == (__u32)event);
	check(record->cpu == (__u32)sched_getcpu());
	check(!(record->flags & ~(XPERF_RECORD_C | XPERF_RECORD_SWITCH)));
	check(!!(record->flags & XPERF_RECORD_C) == !!flags);
	check(record->flags & XPERF_RECORD_C || !record->c_start);
	check(record->flags & XPERF_RECORD_SWITCH || !(record->switch_start | record->switch_end));
	check(!(crossing.receipt & 0xffffffe0));
	for (int i = 0; i < DEAD_REGISTERS; i++)
		high |= crossing.dead[i] >> 48;
	check(!high);
}

static void bad_stacks(int event)
{
	long size = getpagesize();
	char *pair = mmap(NULL, 2 * size, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char *readonly = new_page(PROT_READ | PROT_WRITE);

	memset(readonly, POISON, size);
	mprotect(readonly, size, PROT_READ);
	memset(pair, POISON, 2 * size);
	mprotect(pair + size, size, PROT_READ);

	check(dropped(event, NULL));
	check(dropped(event, (void *)0x10000));
	check(dropped(event, new_page(PROT_NONE)));
	check(dropped(event, readonly) && all(readonly, size, POISON));
	check(dropped(event, pair + size - 16) && all(pair + size, size, POISON));
	check(dropped(event, (void *)0x00f0000000000000));	/* no address at all */
	check(dropped(event, (void *)0xffff000000100000));	/* arm64's linear map */
	check(dropped(event, (void *)0xffff888000100000));	/* x86's */
	check(dropped(event, (void *)0xffffffff81000000));	/* x86's kernel text */
	check(dropped(event, (void *)0xfffffffffffffff0));
}

int main(void)
{
	pin(0);
	for (int event = XPERF_EVENT_SYSCALL; event <= XPERF_EVENT_TRAP; event++) {
		good_stack(event, 0);
		good_stack(event, XPERF_PROBE_DETAIL);
		bad_stacks(event);
	}
	return finish();
}
