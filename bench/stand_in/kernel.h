/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the series' code expects of a kernel, for one thread in user mode.
 *
 * The compiler reads this before each of the series' files, and the kernel
 * headers that those include are empty.  No stamp and no hook is defined here.
 */
#ifndef STAND_IN_KERNEL_H
#define STAND_IN_KERNEL_H

#define __stringify_1(x...)	#x
#define __stringify(x...)	__stringify_1(x)

#include "machine.h"

#ifndef __ASSEMBLER__

#include <assert.h>
#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef int32_t s32;
typedef int64_t s64;

typedef struct {
	int counter;
} atomic_t;

#define __init
#define __initdata
#define __ro_after_init
#define __user
#define __aligned(n)		__attribute__((aligned(n)))
#define noinline		__attribute__((noinline))
#define asm_inline		asm __inline
#define likely(x)		__builtin_expect(!!(x), 1)
#define unlikely(x)		__builtin_expect(!!(x), 0)
#define barrier()		asm volatile("" : : : "memory")
#define READ_ONCE(x)		(*(const volatile typeof(x) *)&(x))
#define WRITE_ONCE(x, value)	(*(volatile typeof(x) *)&(x) = (value))
#define BIT(n)			(1UL << (n))
#define min(a, b)		((a) < (b) ? (a) : (b))
#define atomic_read(v)		READ_ONCE((v)->counter)
#define atomic_fetch_inc(v)	((v)->counter++)
#define OPTIMIZER_HIDE_VAR(x)	asm("" : "+r" (x))
#define array_index_nospec(index, size) (index)

/* The series asks only about recording, which has a stand-in of its own. */
#ifdef CONFIG_XPERF_RECORD
#include "recording/kernel.h"
#define IS_ENABLED(option)	1
#else
#define IS_ENABLED(option)	0
#endif

#define HZ			1000
#define PAGE_SIZE		4096
#define SMP_CACHE_BYTES		64
#define TASK_SIZE_MAX		(1UL << 48)

/* The boot option is xperf=on, so each static branch has become a jump. */
#define __setup(name, parse)	int (*const kernel_parse_option)(char *) = parse
#define DECLARE_STATIC_KEY_FALSE(name)	extern bool name
#define DEFINE_STATIC_KEY_FALSE_RO(name) bool name
#define static_branch_enable(key)	(*(key) = true)
#define static_branch_unlikely(key)	unlikely(jump_is_taken())
#define pr_info(...)		((void)0)
#define pr_warn(...)		((void)0)

static __always_inline bool jump_is_taken(void)
{
	asm goto(JUMP " %l[taken]" : : : : taken);
	return false;
taken:
	return true;
}

#include <linux/xperf_types.h>

struct task_struct {
	unsigned long flags;	/* for the entry and exit code to test; always 0 */
	int ptrace;
	int pid;
	int preempt_count;
	unsigned int cpu;
#ifdef CONFIG_XPERF
	struct xperf_task xperf;
#ifdef CONFIG_XPERF_RECORD
	struct xperf_invitation xperf_invitation;
#endif
#endif
};

extern struct task_struct kernel_task, *current;
extern unsigned long jiffies;
extern u64 kernel_counter_hz;
extern int (*const kernel_parse_option)(char *value);

#define smp_processor_id()	(current->cpu)
#define raw_smp_processor_id()	smp_processor_id()
#define get_cpu()		smp_processor_id()
#define put_cpu()		((void)0)
#define preempt_disable()	({ current->preempt_count++; barrier(); })
#define preempt_enable()	({ barrier(); current->preempt_count--; })
#define instrumentation_begin()	((void)0)
#define instrumentation_end()	((void)0)
#define local_irq_save(flags)	((flags) = 0)
#define local_irq_restore(flags) ((void)(flags))
#define set_thread_flag(flag)	((void)0)
#define test_thread_flag(flag)	false
#define task_is_running(task)	true
#define signal_pending(task)	false
#define in_compat_syscall()	false
#define perfmon_capable()	true
#define security_locked_down(what) 0

/* Like the kernel's, this is a call.  It returns the bytes that were not copied. */
unsigned long kernel_copy(void *to, const void *from, size_t size);

#define copy_to_user		kernel_copy
#define copy_to_user_nofault	kernel_copy
#define get_user(x, from)	((x) = *(from), 0)
#define put_user(x, to)		(*(to) = (x), 0)
#define clear_user(to, size)	(!memset(to, 0, size))
#define copy_struct_from_user(to, known, from, size) kernel_copy(to, from, min(known, size))

#endif /* __ASSEMBLER__ */
#endif
