/* SPDX-License-Identifier: GPL-2.0 */
/* What the series' xperf_record.c expects of a kernel, beyond ../kernel.h. */
#ifndef STAND_IN_RECORDING_KERNEL_H
#define STAND_IN_RECORDING_KERNEL_H

struct callback_head { int unused; };
struct irq_work { int unused; };
struct mutex { int unused; };
typedef int wait_queue_head_t;

#define __percpu
#define __rcu
#define this_cpu_ptr(pointer)		(pointer)
#define rcu_dereference_sched(pointer)	READ_ONCE(pointer)
#define max_t(type, a, b)		({ type _a = (a), _b = (b); _a > _b ? _a : _b; })

/* The tracepoint has a number, and nobody listens to it. */
#define TRACE_EVENT(...)		static const struct { struct { int type; } event; } \
					event_xperf_crossing = { { 1 } }
#define trace_event_raw_xperf_crossing	xperf_crossing
#define trace_xperf_crossing(crossing)	((void)0)
#define trace_xperf_crossing_enabled()	false

#endif
