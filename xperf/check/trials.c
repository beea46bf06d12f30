// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <math.h>
#include <sys/syscall.h>

#include "check/trials.h"

/* The delays test where the stamps are, and the loads whether they wait. */
#define LEAST_TURNS	512
/* Noise grows with the crossing, so the delay lasts so many round trips. */
#define ROUND_TRIPS	2
#define SIZING_SECONDS	0.02
#define TRIAL_SECONDS	0.08

static unsigned int long_turns;

static void set_turns(struct frame *f, long before, long after)
{
	f->arg[ARG_TURNS_BEFORE] = before;
	f->arg[ARG_TURNS_AFTER] = after;
}

static void undelayed(struct frame *f)
{
	set_turns(f, 1, 1);
}

static void delay_before(struct frame *f)
{
	set_turns(f, long_turns, 1);
}

static void delay_after(struct frame *f)
{
	set_turns(f, 1, long_turns);
}

static void ask_kernel(struct frame *f, unsigned int turns, uint32_t flags)
{
	static struct xperf_delay delay;

	delay = (struct xperf_delay){ .turns = turns, .flags = flags };
	f->arg[0] = PR_XPERF;
	f->arg[1] = XPERF_OP_DELAY;
	f->arg[2] = (long)&delay;
	f->arg[3] = sizeof(delay);
}

static void kernel_short(struct frame *f)
{
	ask_kernel(f, 1, 0);
}

static void kernel_long(struct frame *f)
{
	ask_kernel(f, long_turns, 0);
}

static void kernel_miss(struct frame *f)
{
	ask_kernel(f, 1, XPERF_DELAY_MISS);
}

static void give_key(struct frame *f)
{
	f->key = XPERF_DETAIL_KEY;
}

/* Each is alone in its page, so that no prefetcher brings it back. */
static _Alignas(4096) char pages[2][4096] = { { 1 }, { 1 } };

/* A hit flushes too, so that the two differ only in the load. */
static void before_hit(struct frame *f)
{
	f->arg[ARG_LOAD] = (long)pages[0];
	arch_flush(pages[1]);
}

static void before_miss(struct frame *f)
{
	f->arg[ARG_LOAD] = (long)pages[1];
	arch_flush(pages[1]);
}

#define LOOP		.stub = STUB_delay, .bracket = true
#define LOAD		.stub = STUB_load, .bracket = true
#define NULL_CALL(how)	.stub = STUB_##how, CALL(NR_NOTHING), .error = ENOSYS
#define DELAY_CALL	.stub = STUB_syscall, CALL(SYS_prctl)

static const struct probe trials[TRIAL_COUNT] = {
	[TRIAL_LOOP_SHORT] = { LOOP, .begin = undelayed },
	[TRIAL_LOOP_LONG] = { LOOP, .begin = delay_before },
	[TRIAL_ARMED] = { .stub = STUB_syscall, CALL(SYS_getppid) },
	[TRIAL_UNARMED] = { .stub = STUB_syscall, .nr = SYS_getppid },
	[TRIAL_UNDELAYED] = { NULL_CALL(delay_call), .begin = undelayed },
	[TRIAL_BEFORE] = { NULL_CALL(delay_call), .begin = delay_before },
	[TRIAL_AFTER] = { NULL_CALL(delay_call), .begin = delay_after },
	[TRIAL_KERNEL_SHORT] = { DELAY_CALL, .begin = kernel_short },
	[TRIAL_KERNEL_LONG] = { DELAY_CALL, .begin = kernel_long },
	[TRIAL_NULL ... TRIAL_KEYED - 1] = { NULL_CALL(syscall_null) },
	[TRIAL_KEYED ... TRIAL_LOAD_HIT - 1] = { NULL_CALL(syscall_null), .begin = give_key },
	[TRIAL_LOAD_HIT] = { LOAD, .before = before_hit },
	[TRIAL_LOAD_MISS] = { LOAD, .before = before_miss },
	[TRIAL_CALL_HIT] = { NULL_CALL(load_call), .before = before_hit },
	[TRIAL_CALL_MISS] = { NULL_CALL(load_call), .before = before_miss },
	[TRIAL_KERNEL_MISS] = { DELAY_CALL, .begin = kernel_miss },
};

struct estimate trial_growth(const struct run *run, enum trial from, enum trial to, enum span span)
{
	struct estimate a = trial_span(run, from, span), b = trial_span(run, to, span);

	/* fmax() takes a margin that is unknown for none. */
	return (struct estimate){ b.value - a.value, hypot(fmax(a.margin, 0), fmax(b.margin, 0)) };
}

static void measure(struct run *run, unsigned int count, double seconds)
{
	run->settings = (struct settings){
		.probe_count = count,
		.net = true,
		.no_unarmed = true,
		.seconds = clock_is_real(&run->clock) ? seconds : 0,
	};
	for (unsigned int i = 0; i < count; i++)
		run->settings.probes[i] = i == TRIAL_FAULT ? probe_find("fault-null") : &trials[i];
	run->findings = NULL;
	run_measure(run, NULL);
}

void trials_run(struct run *run)
{
	double turn, turns;

	long_turns = LEAST_TURNS;
	measure(run, TRIAL_UNARMED + 1, SIZING_SECONDS);
	turn = trial_growth(run, TRIAL_LOOP_SHORT, TRIAL_LOOP_LONG, SPAN_TOTAL).value / long_turns;
	turns = ROUND_TRIPS * trial_span(run, TRIAL_UNARMED, SPAN_TOTAL).value / turn;
	long_turns = fmin(fmax(turns, LEAST_TURNS), XPERF_DELAY_MAX_TURNS);

	measure(run, clock_is_real(&run->clock) ? TRIAL_COUNT : TRIAL_NULL, TRIAL_SECONDS);
}
