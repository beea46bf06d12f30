// SPDX-License-Identifier: GPL-2.0
#include "collect/decode.h"
#include "machine/kernel.h"
#include "util.h"

/* Follows the stamps in time order, giving each stretch to a span. */
struct walk {
	struct sample *sample;
	struct timeline *timeline;
	uint32_t now;
	uint64_t length;
};

static void advance(struct walk *w, uint32_t stamp, enum span span)
{
	uint32_t stretch = stamp - w->now;

	w->sample->spans |= BIT(span);
	w->sample->value[span] += stretch;
	w->length += stretch;
	w->now = stamp;
	w->timeline->stretches[w->timeline->count].span = span;
	w->timeline->stretches[w->timeline->count++].end = w->length;
}

static void entry_detail(struct walk *w, const struct xperf_record *r, bool trampoline)
{
	if (r->flags & XPERF_RECORD_SWITCH) {
		advance(w, r->switch_start, SPAN_ENTRY_ASM);
		advance(w, r->switch_end,
			trampoline ? SPAN_ENTRY_TRAMPOLINE : SPAN_ENTRY_PAGETABLE);
	}
	advance(w, r->c_start, SPAN_ENTRY_ASM);
	advance(w, r->handler_start, SPAN_ENTRY_C);
}

static void exit_detail(struct walk *w, const struct frame *f)
{
	advance(w, f->c_end, SPAN_EXIT_C);
	if (f->receipt & XPERF_RECEIPT_SWITCH) {
		advance(w, f->switch_start, SPAN_EXIT_ASM);
		advance(w, f->switch_end, SPAN_EXIT_PAGETABLE);
	}
	advance(w, f->last, SPAN_EXIT_ASM);
}

static bool split(const struct frame *f, const struct xperf_asleep *asleep,
		  const struct expectation *expected, struct sample *sample,
		  struct timeline *timeline)
{
	const struct xperf_record *r = &f->record;
	bool detail = expected->flags & XPERF_PROBE_DETAIL;
	uint32_t before = r->event == XPERF_EVENT_INTERRUPT ? r->result : f->before;
	struct walk w = {
		.sample = sample, .timeline = timeline, .now = before + asleep->before_copy,
	};

	*timeline = (struct timeline){ .origin = before };
	sample->value[SPAN_ASLEEP] = asleep->before_copy + asleep->after_copy;
	sample->value[SPAN_TOTAL] = (uint32_t)(f->after - before - sample->value[SPAN_ASLEEP]);

	advance(&w, r->first, SPAN_U2K);
	if (detail && (r->flags & XPERF_RECORD_C))
		entry_detail(&w, r, expected->trampoline);
	advance(&w, r->handler_start, SPAN_ENTRY);
	advance(&w, r->handler_end, SPAN_HANDLER);
	w.now += asleep->after_copy;
	advance(&w, f->copy_end, SPAN_INSTRUMENT);
	if (detail && (f->receipt & XPERF_RECEIPT_C))
		exit_detail(&w, f);
	advance(&w, f->last, SPAN_EXIT);
	advance(&w, f->after, SPAN_K2U);

	/* With detail, the parts have taken what belongs to the whole too. */
	sample->value[SPAN_ENTRY] = r->handler_start - r->first;
	sample->value[SPAN_EXIT] = f->last - f->copy_end;

	/* A stamp out of order sends the walk once around all 2^32 values. */
	return w.length == (uint64_t)sample->value[SPAN_TOTAL];
}

enum drop decode(const struct frame *f, const struct xperf_asleep *asleep,
		 struct expectation *expected, struct sample *sample, struct timeline *timeline)
{
	uint32_t seq = f->receipt >> 32, previous = expected->seq;

	*sample = (struct sample){ .spans = BIT(SPAN_TOTAL) };
	sample->value[SPAN_TOTAL] = f->after - f->before;
	*timeline = (struct timeline){
		.origin = f->before,
		.count = 1,
		.stretches = { { SPAN_TOTAL, sample->value[SPAN_TOTAL] } },
	};
	if (expected->event) {
		if (!(f->receipt & XPERF_RECEIPT_VALID))
			return expected->event == XPERF_EVENT_INTERRUPT ? DROP_NO_INTERRUPT :
									  DROP_UNSTAMPED;
		expected->seq = seq;
		if (f->record.seq != seq || seq <= previous || f->record.event != expected->event)
			return DROP_WRONG_EVENT;
		if ((f->receipt & XPERF_RECEIPT_MIGRATED) || f->record.cpu != expected->cpu)
			return DROP_MIGRATED;
		if (f->receipt & XPERF_RECEIPT_TORN)
			return DROP_SCHEDULED;
		if (expected->flags & XPERF_PROBE_AWAKE)
			sample->spans |= BIT(SPAN_ASLEEP);
		else if (f->receipt & XPERF_RECEIPT_SCHEDULED)
			return DROP_SCHEDULED;
		if (expected->flags & RAISED_WORK & ~f->record.flags)
			return DROP_NO_WORK;
		if (!split(f, asleep, expected, sample, timeline))
			return DROP_DISORDERED;
	}
	return sample->value[SPAN_TOTAL] > INT32_MAX ? DROP_DISORDERED : DROP_NONE;
}
