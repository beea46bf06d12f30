// SPDX-License-Identifier: GPL-2.0
/*
 * The simulated counter and crossing.
 *
 *	SIM_HZ, SIM_STEP	the counter's frequency, and its step in ticks
 *	SIM_SCALE		stretches the crossing
 *	SIM_GAP			ns between two crossings, besides the dither
 *	SIM_NO_DITHER		spins take no time once calibration is over
 *	SIM_NOISE		share of the time in which crossings take 1.5 times as long
 *	SIM_INTERRUPTS		share of crossings that an interrupt hits
 *	SIM_SLOW_SHARE		share of crossings whose entry takes SIM_SLOW_NS more
 *	SIM_SPOIL		what goes wrong with one crossing in SIM_SPOIL_EVERY
 *	SIM_READ_NS		how long a read of the counter takes outside the stubs
 *	SIM_GUEST		a hypervisor intercepts #UD, and ignores CR0.CD
 *	SIM_FRED		the CPU has FRED
 *	SIM_FRED_ON		the kernel uses it
 *	SIM_MISPLACE		the stamp that comes too early or too late for a delay
 *	SIM_ARMED_NS		what arming adds to entry
 *	SIM_UNFENCED		the stamp that has no fence, or "crossing"
 *	SIM_BRACKET_NS		what the brackets take beyond the kernel's stamps
 *	SIM_HYBRID		CPUs with an odd number are efficiency cores, half as fast
 */
#include <errno.h>
#include <math.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/syscall.h>

#include "os/sysfs.h"
#include "sim.h"
#include "stats/sample.h"
#include "util.h"

#define SPIN_NS		0.41
#define READ_NS		7.3
#define FENCE_NS	4
#define HOOK_NS		0.7
#define ENTRY_NS	(READ_NS + FENCE_NS / 2)
#define MISS_NS		90
#define TURN_NS		1.1
#define UNCACHED	50
/* With their reads, two of these last a whole number of 40 ns steps. */
#define PACE_NS		212.7
/* Likewise for two rounds of brackets, with this after each */
#define BRACKETS_GAP_NS	2.3
#define NOISE_SPELL_NS	2e5

/* The truth, in ns.  The tests hold a copy. */
enum stretch { U2K, ENTRY_ASM, ENTRY_SWITCH, ENTRY_ASM2, ENTRY_C, HANDLER, INSTRUMENT,
	       EXIT_C, EXIT_ASM, EXIT_SWITCH, EXIT_ASM2, K2U };
static const double truth[] = { 17, 3, 29, 8, 13, 11, 23, 6, 4, 31, 9, 19 };

double sim_now = 1e9;
static double hz, step, scale, gap, noise, interrupts, slow_share, slow_ns, read_ns, armed_ns;
static double bracket_ns;
static bool no_dither, hybrid, guest, crossed;
static unsigned int spoil_every;
static const char *spoil, *misplace, *unfenced;
static const void *flushed;

static __attribute__((constructor)) void set_scene(void)
{
	hz = sim_setting("SIM_HZ", 1e9);
	step = sim_setting("SIM_STEP", 1);
	scale = sim_setting("SIM_SCALE", 1);
	gap = sim_setting("SIM_GAP", 27);
	noise = sim_setting("SIM_NOISE", 0);
	interrupts = sim_setting("SIM_INTERRUPTS", 0);
	slow_share = sim_setting("SIM_SLOW_SHARE", 0);
	slow_ns = sim_setting("SIM_SLOW_NS", 0);
	no_dither = sim_setting("SIM_NO_DITHER", 0);
	hybrid = sim_setting("SIM_HYBRID", 0);
	spoil_every = sim_setting("SIM_SPOIL_EVERY", 8);
	read_ns = sim_setting("SIM_READ_NS", READ_NS);
	armed_ns = sim_setting("SIM_ARMED_NS", 0);
	bracket_ns = sim_setting("SIM_BRACKET_NS", 0);
	unfenced = getenv("SIM_UNFENCED");
	guest = sim_setting("SIM_GUEST", 0);
	misplace = getenv("SIM_MISPLACE");
	spoil = getenv("SIM_SPOIL");
	srand48(sim_setting("SIM_SEED", 1));
	sim_now += 1000 * drand48();
	/* The low 32 bits wrap early in every run. */
	sim_now += (0x1p32 / hz - 1.03) * 1e9;
}

static uint64_t after(double ns)
{
	sim_now += ns;
	return floor(floor(sim_now / 1e9 * hz / step) * step);
}

static uint64_t sim_read(void)
{
	return after(read_ns * (sim_caches_are_off() && !guest ? UNCACHED : 1));
}

void arch_spin(uint64_t turns)
{
	if (!crossed || !no_dither)
		sim_now += turns * SPIN_NS;
}

void arch_flush(const void *address)
{
	flushed = address;
}

void arch_relax(void)
{
}

static bool is_efficiency_core(void)
{
	return hybrid && sched_getcpu() % 2;
}

static bool in_noisy_spell(void)
{
	static double until;
	static bool noisy;

	if (sim_now > until) {
		until = sim_now + NOISE_SPELL_NS;
		noisy = drand48() < noise;
	}
	return noisy;
}

static double slowness(void)
{
	return (in_noisy_spell() ? 1.5 : 1) * (is_efficiency_core() ? 2 : 1);
}

static double interruption(void)
{
	return drand48() < interrupts ? 3000 + 30000 * drand48() : 0;
}

static uint32_t sim_pace(void)
{
	uint64_t start = after(READ_NS);

	return after(PACE_NS * slowness() + interruption()) - start;
}

static void sim_brackets(uint32_t *times)
{
	static const double lengths[BRACKET_COUNT] = {
		[BRACKET_EMPTY] = READ_NS,
		[BRACKET_READ] = READ_NS,
		[BRACKET_ENTRY] = ENTRY_NS,
		[BRACKET_SPAN] = ENTRY_NS + HOOK_NS,
		[BRACKET_FIRST] = READ_NS,
	};

	for (int bracket = 0; bracket < BRACKET_COUNT; bracket++) {
		uint64_t start = after(READ_NS);

		times[bracket] = after((lengths[bracket] + bracket_ns) * slowness() + interruption()) -
				 start;
	}
	sim_now += BRACKETS_GAP_NS;
}

static void spoil_frame(struct frame *f)
{
	if (text_is(spoil, "unstamped"))
		f->receipt = 0;
	else if (text_is(spoil, "stale-record"))
		f->record.seq--;
	else if (text_is(spoil, "other-event"))
		f->record.event++;
	else if (text_is(spoil, "other-cpu"))
		f->record.cpu++;
	else if (text_is(spoil, "migrated"))
		f->receipt |= XPERF_RECEIPT_MIGRATED;
	else if (text_is(spoil, "scheduled"))
		f->receipt |= XPERF_RECEIPT_SCHEDULED;
	else if (text_is(spoil, "torn"))
		f->receipt |= XPERF_RECEIPT_SCHEDULED | XPERF_RECEIPT_TORN;
	else if (text_is(spoil, "early-stamp"))
		f->record.first = f->before - 1;
	else if (text_is(spoil, "late-detail"))
		f->c_end = f->last + 1;
	else if (text_is(spoil, "warp"))
		f->after = f->before - 100;
	else if (text_is(spoil, "no-detail"))
		f->record.flags = 0;
	else if (text_is(spoil, "error"))
		f->result = f->record.result = -EACCES;
}

static void give_receipt(struct frame *f)
{
	bool detail = sim_armed.flags & XPERF_PROBE_DETAIL, key = f->key == XPERF_DETAIL_KEY;

	/* An interrupt finds the loop's latest stamp where a syscall's result would be. */
	f->record.result = sim_armed.event == XPERF_EVENT_INTERRUPT ? f->before : f->result;
	f->result = f->last;
	f->record.seq = ++sim_seq;
	f->record.event = sim_armed.event;
	f->record.cpu = sched_getcpu();
	f->record.flags = (detail ? XPERF_RECORD_C : 0) | (key ? XPERF_RECORD_SWITCH : 0);
	f->receipt = (uint64_t)sim_seq << 32 | XPERF_RECEIPT_VALID |
		     (detail ? XPERF_RECEIPT_C : 0) | (key ? XPERF_RECEIPT_SWITCH : 0);
}

/* @delays are in turns, by the stretch that they lengthen. */
static void cross(struct frame *f, const long *delays)
{
	static unsigned int calls;
	uint32_t *stamps[] = {
		&f->record.first, &f->record.switch_start, &f->record.switch_end,
		&f->record.c_start, &f->record.handler_start, &f->record.handler_end,
		&f->copy_end, &f->c_end, &f->switch_start, &f->switch_end, &f->last, &f->after,
	};
	double factor = scale * slowness();

	crossed = true;
	f->before = after(gap);
	for (size_t i = 0; i < ARRAY_SIZE(stamps); i++) {
		if (i == ENTRY_ASM && drand48() < slow_share)
			sim_now += slow_ns;
		if (i == HANDLER)
			sim_now += interruption();
		if (i == ENTRY_C && sim_armed.event)
			sim_now += armed_ns;
		/* Without a switch to stamp, the key only costs its stamp. */
		if (i == ENTRY_ASM && f->key && !(sim_armed.flags & XPERF_PROBE_DETAIL))
			sim_now += ENTRY_NS + (text_is(unfenced, "first") ? READ_NS : 0);
		sim_now += delays[i] * TURN_NS;
		*stamps[i] = after(factor * truth[i]);
	}
	f->result = f->nr > 0xffff ? -ENOSYS : 0;
	f->receipt = 0;
	if (sim_armed.event)
		give_receipt(f);
	if (spoil && ++calls % spoil_every == 0)
		spoil_frame(f);
}

static void sim_cross(struct frame *f)
{
	long delays[ARRAY_SIZE(truth)] = { 0 };

	if (f->nr == SYS_prctl) {
		const struct xperf_delay *delay = (void *)f->arg[2];
		enum stretch where = text_is(misplace, "handler_end") ? INSTRUMENT : HANDLER;

		delays[where] = delay->turns;
		if (delay->flags & XPERF_DELAY_MISS)
			delays[text_is(unfenced, "inner") ? EXIT_C : HANDLER] += MISS_NS / TURN_NS;
	}
	cross(f, delays);
}

static double load_ns(const struct frame *f)
{
	return (void *)f->arg[ARG_LOAD] == flushed ? MISS_NS : 0;
}

static void sim_load_call(struct frame *f)
{
	long delays[ARRAY_SIZE(truth)] = { 0 };

	delays[text_is(unfenced, "crossing") ? ENTRY_ASM : U2K] = load_ns(f) / TURN_NS;
	cross(f, delays);
}

static void sim_delay_call(struct frame *f)
{
	long delays[ARRAY_SIZE(truth)] = { 0 }, before = f->arg[ARG_TURNS_BEFORE];

	/* A first stamp that does not wait runs ahead of the end of the delay. */
	delays[ENTRY_ASM] = text_is(misplace, "first") ? fmin(before, 100) : 0;
	delays[U2K] = before - delays[ENTRY_ASM];
	delays[text_is(misplace, "last") ? EXIT_ASM2 : K2U] = f->arg[ARG_TURNS_AFTER];
	cross(f, delays);
}

static void bracket(struct frame *f, double ns)
{
	crossed = true;
	f->before = after(gap);
	f->after = after(READ_NS + ns);
}

static void sim_fenced(struct frame *f)
{
	bracket(f, FENCE_NS);
}

static void sim_delay(struct frame *f)
{
	bracket(f, f->arg[ARG_TURNS_BEFORE] * TURN_NS);
}

static void sim_load(struct frame *f)
{
	bracket(f, load_ns(f));
}

static void sim_empty(struct frame *f)
{
	bracket(f, 0);
}

static const struct stub stubs[STUB_COUNT] = {
	[STUB_empty] = { .run = sim_empty },
	[STUB_fenced] = { .run = sim_fenced },
	[STUB_load] = { .run = sim_load },
	[STUB_load_call] = { .run = sim_load_call },
	[STUB_delay] = { .run = sim_delay },
	[STUB_delay_call] = { .run = sim_delay_call },
	[STUB_fault ... STUB_COUNT - 1] = { .run = sim_cross },
};

const char arch_name[] = "x86_64";
const struct counter arch_timer = {
	"tsc", XPERF_COUNTER_TSC, sim_read, sim_pace, sim_brackets, stubs
};

const struct counter *arch_cycles_open(int cpu)
{
	static const struct counter cycles = {
		"pmccntr", XPERF_COUNTER_PMCCNTR, sim_read, sim_pace, sim_brackets, stubs
	};

	(void)cpu;
	return &cycles;
}

void arch_cycles_close(void)
{
}

void arch_identify(int cpu, struct cpu_identity *identity)
{
	*identity = (struct cpu_identity){
		.model = cpuinfo_field(cpu, "model name"),
		.microcode = cpuinfo_field(cpu, "microcode"),
		.core_type = is_efficiency_core() ? "efficiency" : "performance",
		.hypervisor = guest ? "KVM" : "none",
		.has_fred = getenv("SIM_FRED"),
		.uses_fred = getenv("SIM_FRED_ON"),
		.undefined_exits = guest,
	};
}

bool arch_has_pcid(void)
{
	return true;
}
