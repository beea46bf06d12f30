/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the timed sequences share with C: their list, and the frame through
 * which each takes its arguments and returns its stamps.
 */
#ifndef XPERF_STUBS_H
#define XPERF_STUBS_H

#include <linux/xperf.h>

/*
 * X(name, how it crosses).  Each row becomes xperf_stub_NAME(), with the labels
 * xperf_site_NAME on the crossing instruction and xperf_resume_NAME where user
 * mode goes on.  Probes do not share a stub, so a debugger can tell them apart.
 * The last ones are for the user's own calls.
 */
#define FOR_EACH_STUB(X)		\
	X(empty,	none)		\
	X(fenced,	fence)		\
	X(load,		load)		\
	X(load_call,	load_call)	\
	X(delay,	delay)		\
	X(delay_call,	delay_call)	\
	X(fault,	store)		\
	X(fault_null,	store)		\
	X(fault_prot,	store)		\
	X(trap,		undefined)	\
	X(trap_null,	undefined)	\
	X(syscall,	call)		\
	X(syscall_null,	call)		\
	X(syscall_libc,	libc)		\
	X(read,		call)		\
	X(write,	call)		\
	X(open,		call)		\
	X(close,	call)		\
	X(fstat,	call)		\
	X(select,	call)		\
	X(mmap,		call)		\
	X(munmap,	call)		\
	X(sigaction,	call)		\
	X(open_close,	two_calls)	\
	X(mmap_munmap,	two_calls)	\
	X(sleep,	call)		\
	X(signal,	call)		\
	X(sigreturn,	sigreturn)	\
	X(irq_timer,	loop)		\
	X(irq_ipi,	yield_loop)	\
	X(own_0,	call)		\
	X(own_1,	call)		\
	X(own_2,	call)		\
	X(own_3,	call)		\
	X(own_4,	call)		\
	X(own_5,	call)		\
	X(own_6,	call)		\
	X(own_7,	call)

/*
 * The pace is the time of so many stores to the stack.  Like entry code, they
 * slow down with the core's clock and beside a busy sibling thread.  They hold
 * no load and no branch, which is what mitigations slow down in user mode.
 */
#define PACE_STORES		512

/*
 * The arguments that give the delay stubs their turns, before the crossing and
 * after it.  A turn is that of struct xperf_delay, and the first reaches the
 * kernel as 0.
 */
#define ARG_TURNS_BEFORE	4
#define ARG_TURNS_AFTER		5

/* The load stubs read a byte at this address, and nothing uses it. */
#define ARG_LOAD		4

/* An interrupt's probe is a loop that reads the counter, at most so many times. */
#define ARG_LOOP_TURNS		4

#define SYSCALL_ARGS		6

#define FRAME_NR		0
#define FRAME_SECOND_NR		8
#define FRAME_ARG(n)		(16 + 8 * (n))
#define FRAME_KEY		64
#define FRAME_RESULT		72
#define FRAME_RECEIPT		80
#define FRAME_BEFORE		88
#define FRAME_AFTER		92
#define FRAME_COPY_END		96
#define FRAME_C_END		100
#define FRAME_SWITCH_START	104
#define FRAME_SWITCH_END	108
#define FRAME_LAST		112
#define FRAME_RECORD		120

#ifndef __ASSEMBLER__

#include <stddef.h>
#include <stdint.h>

struct frame {
	/* In.  A store goes to arg[0]; a second call gets the first's result there. */
	long nr;
	long second_nr;
	long arg[SYSCALL_ARGS];
	long key;		/* XPERF_DETAIL_KEY or 0 */

	/* Out, always */
	long result;		/* of a syscall, unless there is a receipt */
	uint64_t receipt;
	uint32_t before;	/* the two user stamps */
	uint32_t after;

	/* Out, as far as the receipt says */
	uint32_t copy_end;
	uint32_t c_end;
	uint32_t switch_start;
	uint32_t switch_end;
	uint32_t last;
	struct xperf_record record;
};

#define FRAME_CHECK(field, offset) \
	_Static_assert(offsetof(struct frame, field) == (offset), #field)
FRAME_CHECK(nr, FRAME_NR);
FRAME_CHECK(second_nr, FRAME_SECOND_NR);
FRAME_CHECK(arg, FRAME_ARG(0));
FRAME_CHECK(key, FRAME_KEY);
FRAME_CHECK(result, FRAME_RESULT);
FRAME_CHECK(receipt, FRAME_RECEIPT);
FRAME_CHECK(before, FRAME_BEFORE);
FRAME_CHECK(after, FRAME_AFTER);
FRAME_CHECK(copy_end, FRAME_COPY_END);
FRAME_CHECK(c_end, FRAME_C_END);
FRAME_CHECK(switch_start, FRAME_SWITCH_START);
FRAME_CHECK(switch_end, FRAME_SWITCH_END);
FRAME_CHECK(last, FRAME_LAST);
FRAME_CHECK(record, FRAME_RECORD);
_Static_assert(sizeof(struct xperf_record) == XPERF_RECORD_SIZE, "record");

#define STUB_ID(name, how) STUB_##name,
enum stub_id { FOR_EACH_STUB(STUB_ID) STUB_COUNT };

struct stub {
	void (*run)(struct frame *frame);
	const void *site;
	const void *resume;
	const void *handler;	/* for its signal: the resume point, unless it returns from one */
};

#endif /* __ASSEMBLER__ */
#endif
