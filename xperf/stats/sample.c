// SPDX-License-Identifier: GPL-2.0
/* The names are keys of the result file: add to them, never change them. */
#include "stats/sample.h"

const char * const span_names[SPAN_COUNT] = {
	[SPAN_U2K]		= "u2k",
	[SPAN_ENTRY]		= "entry",
	[SPAN_ENTRY_PAGETABLE]	= "entry.pagetable",
	[SPAN_ENTRY_TRAMPOLINE]	= "entry.trampoline",
	[SPAN_ENTRY_ASM]	= "entry.asm",
	[SPAN_ENTRY_C]		= "entry.c",
	[SPAN_HANDLER]		= "handler",
	[SPAN_INSTRUMENT]	= "instrument",
	[SPAN_EXIT]		= "exit",
	[SPAN_EXIT_C]		= "exit.c",
	[SPAN_EXIT_ASM]		= "exit.asm",
	[SPAN_EXIT_PAGETABLE]	= "exit.pagetable",
	[SPAN_K2U]		= "k2u",
	[SPAN_TOTAL]		= "total",
	[SPAN_ASLEEP]		= "asleep",
	[SPAN_REFILL]		= "refill",
	[SPAN_BOUND_IN]		= "in",
	[SPAN_BOUND_OUT]	= "out",
};

const char * const bracket_names[BRACKET_COUNT] = {
	"empty", "read", "entry", "span", "first",
};

const char * const point_outcome_names[POINT_OUTCOMES] = { "missed", "once", "repeated" };

const char * const drop_names[DROP_COUNT] = {
	[DROP_UNSTAMPED]	= "unstamped",
	[DROP_WRONG_EVENT]	= "wrong-event",
	[DROP_MIGRATED]		= "migrated",
	[DROP_SCHEDULED]	= "scheduled",
	[DROP_DISORDERED]	= "disordered",
	[DROP_INCOMPLETE]	= "incomplete",
	[DROP_CALL_FAILED]	= "call-failed",
	[DROP_FAULT_COUNT]	= "fault-count",
	[DROP_NO_INTERRUPT]	= "no-interrupt",
	[DROP_NO_WORK]		= "no-exit-work",
	[DROP_TOO_MANY_POINTS]	= "too-many-points",
};

const char * const drop_causes[DROP_COUNT] = {
	[DROP_UNSTAMPED]	= "the kernel gives no stamps to a thread that is traced or signalled",
	[DROP_WRONG_EVENT]	= "the stamps belong to another crossing; do kernel and xperf match?",
	[DROP_MIGRATED]		= "something moved the thread off its CPU",
	[DROP_SCHEDULED]	= "another task ran during the crossing",
	[DROP_DISORDERED]	= "the counter went backwards",
	[DROP_INCOMPLETE]	= "the kernel took different stamps from one sample to the next",
	[DROP_CALL_FAILED]	= "the syscall did not return what it should",
	[DROP_FAULT_COUNT]	= "the kernel did not count one minor fault for each sample",
	[DROP_NO_INTERRUPT]	= "its interrupt missed the loop, or came together with the tick",
	[DROP_NO_WORK]		= "the kernel did not raise the exit work that --with asks for",
	[DROP_TOO_MANY_POINTS]	= "the log holds about 100 passes of points; move a point out of its loop",
};
