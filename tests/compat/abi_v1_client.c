// SPDX-License-Identifier: GPL-2.0
/*
 * A complete client of ABI version 1, which every later kernel must still serve.
 *
 * DO NOT UPDATE.  It spells out the numbers and layouts instead of including the
 * header, so that a change to the header cannot change it too.
 */
#include <stdint.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PR_XPERF	0x58505246

struct info { uint32_t version, status, counter, cpu; uint64_t flags, hz; };
struct probe { uint64_t ip, resume; uint32_t event, flags; };
struct record {
	int64_t result;
	uint32_t seq, event, cpu, flags;
	uint32_t first, switch_start, switch_end, c_start, handler_start, handler_end;
};

struct sample {
	struct record record;
	uint64_t receipt, before, copy_end, last, after;
};

/* take(sample, nr) points the stack at the sample for the length of one syscall. */
void take(struct sample *sample, long nr);
extern char site[], resume[];

#ifdef __x86_64__
__asm__("take:	push %rbx; push %r14; mov %rsp, %rbx; mov %rdi, %rsp; xor %r14d, %r14d\n"
	"	lfence; rdtsc; mov %rax, 56(%rsp); mov %rsi, %rax\n"
	"site:	syscall\n"
	"resume: mov %rax, 72(%rsp); lfence; rdtsc; mov %rax, 80(%rsp)\n"
	"	mov %r14, 48(%rsp); mov %rsi, 64(%rsp)\n"
	"	mov %rbx, %rsp; pop %r14; pop %rbx; ret\n");
#else
__asm__("take:	mov x7, sp; mov sp, x0; mov x8, x1; mov x14, xzr\n"
	"	isb; mrs x6, cntvct_el0; isb\n"
	"site:	svc #0\n"
	"resume: isb; mrs x5, cntvct_el0\n"
	"	stp x14, x6, [sp, #48]; stp x13, x9, [sp, #64]; str x5, [sp, #80]\n"
	"	mov sp, x7; ret\n");
#endif

int main(void)
{
	struct probe probe = { (uintptr_t)site, (uintptr_t)resume, 1, 0 };
	struct sample s __attribute__((aligned(16))) = { 0 };
	struct info info = { 0 };

	if (prctl(PR_XPERF, 1UL, &info, 32UL, 0UL) || info.version < 1 || info.status)
		return 1;
	if (prctl(PR_XPERF, 2UL, &probe, 24UL, 0UL))
		return 2;
	take(&s, SYS_getppid);
	if (!(s.receipt & 1) || s.receipt >> 32 != s.record.seq)
		return 3;
	if (s.record.result != getppid() || s.record.event != 1)
		return 4;

	printf("u2k %u entry %u handler %u instrument %u exit %u k2u %u\n",
	       s.record.first - (uint32_t)s.before,
	       s.record.handler_start - s.record.first,
	       s.record.handler_end - s.record.handler_start,
	       (uint32_t)s.copy_end - s.record.handler_end,
	       (uint32_t)(s.last - s.copy_end),
	       (uint32_t)(s.after - s.last));
	return prctl(PR_XPERF, 3UL, 0UL, 0UL, 0UL) ? 5 : 0;
}
