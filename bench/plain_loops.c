// SPDX-License-Identifier: GPL-2.0
/*
 * A second opinion on xperf's probes, which shares no code with it: the same
 * calls back to back, with no fence, and timed by the wall clock alone.
 *
 *	plain_loops NAME SECONDS
 *
 * prints the nanoseconds of one turn, over the quietest few stretches.
 */
#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define TURNS		128
#define QUIETEST	4
#define MOST_STRETCHES	(1 << 20)

/* Inlined, as a return after a syscall has a cost of its own. */
static inline __attribute__((always_inline))
long raw(long nr, long a, long b, long c, long d, long e)
{
#ifdef __x86_64__
	register long r10 asm("r10") = d, r8 asm("r8") = e, r9 asm("r9") = 0;

	asm volatile("syscall" : "+a" (nr) : "D" (a), "S" (b), "d" (c), "r" (r10), "r" (r8), "r" (r9)
		     : "rcx", "r11", "memory");
	return nr;
#else
	register long x8 asm("x8") = nr, x0 asm("x0") = a, x1 asm("x1") = b, x2 asm("x2") = c;
	register long x3 asm("x3") = d, x4 asm("x4") = e, x5 asm("x5") = 0;

	asm volatile("svc #0" : "+r" (x0) : "r" (x8), "r" (x1), "r" (x2), "r" (x3), "r" (x4), "r" (x5)
		     : "x16", "x17", "memory");
	return x0;
#endif
}

/*
 * Signal handlers.  As in the probes, two go on without sigreturn: they take from the
 * signal's frame the registers that its delivery changed, and one skips the
 * instruction that raised it.  The last only returns.
 */
void skip_and_go_on(int signal), go_on(int signal), just_return(int signal);
asm(".globl skip_and_go_on, go_on, just_return");
#ifdef __x86_64__
asm("skip_and_go_on: addq $2, 168(%rdx)\n"
    "go_on: mov 168(%rdx), %r11; mov 160(%rdx), %rsp; mov 144(%rdx), %rax\n"
    "	mov 104(%rdx), %rdi; mov 112(%rdx), %rsi; mov 136(%rdx), %rdx; jmp *%r11\n"
    "just_return: add $8, %rsp; mov $15, %eax; syscall");
#define UNDEFINED()	asm volatile("ud2" : : : "r11")
#define STORE(at)	asm volatile("movb %%al, (%0)" : : "D" (at) : "r11", "memory")
#else
asm("skip_and_go_on: ldr x0, [sp, #568]; add x0, x0, #4; str x0, [sp, #568]\n"
    "go_on: ldp x0, x1, [sp, #312]; ldr x2, [sp, #328]; ldr x29, [sp, #544]; ldr x30, [sp, #552]\n"
    "	ldr x16, [sp, #560]; ldr x17, [sp, #568]; mov sp, x16; br x17\n"
    "just_return: mov x8, #139; svc #0");
#define UNDEFINED()	asm volatile("udf #0" : : : "x16", "x17")
#define STORE(at)	asm volatile("strb wzr, [%0]" : : "r" (at) : "x16", "x17", "memory")
#endif

/* In memory, since delivering a signal clears x86's vector registers. */
static volatile double start, end;
static double stretches[MOST_STRETCHES];
static int stretch_count, futex_word;

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC_RAW, &time);
	return time.tv_sec * 1e9 + time.tv_nsec;
}

/* If @name is the wanted loop, runs stretches of @turn, each after an untimed @prepare. */
#define LOOP(name, prepare, turn) do {							\
	while (!strcmp(wanted, name) && now() < end && stretch_count < MOST_STRETCHES) {	\
		prepare;								\
		start = now();								\
		for (int i = 0; i < TURNS; i++) {					\
			turn;								\
		}									\
		stretches[stretch_count++] = now() - start;				\
	}										\
} while (0)

static void *wake(void *unused)
{
	sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){ 0 });
	for (;;)
		syscall(SYS_futex, &futex_word, FUTEX_WAKE_PRIVATE, 1);
	return unused;
}

/* As for the probes, the handler does not block its signal. */
static void handle(int signal, void (*handler)(int))
{
	struct sigaction action = { .sa_handler = handler, .sa_flags = SA_NODEFER };

	sigaction(signal, &action, NULL);
}

static void run(const char *wanted)
{
	const long rw = PROT_READ | PROT_WRITE, anonymous = MAP_PRIVATE | MAP_ANONYMOUS;
	long page = getpagesize(), pid = getpid(), action[4] = { (long)abort }, old_action[4];
	long zero = open("/dev/zero", O_RDWR), null = open("/dev/null", O_RDWR), last = 0;
	char *pages = mmap(NULL, TURNS * page, rw, anonymous, -1, 0), byte = 0;
	char *read_only = mmap(NULL, page, rw, anonymous, -1, 0);
	struct timespec no_wait = { 0 };
	fd_set all, ready;
	struct stat status;
	pthread_t waker;

	madvise(pages, TURNS * page, MADV_NOHUGEPAGE);
	*read_only = 1;
	mprotect(read_only, page, PROT_READ);
	FD_ZERO(&all);
	for (int i = 0; i < 10; i++) {
		last = open("/dev/null", O_RDWR);
		FD_SET(last, &all);
	}
	handle(SIGILL, skip_and_go_on);
	handle(SIGSEGV, skip_and_go_on);
	handle(SIGUSR2, strcmp(wanted, "signal") ? just_return : go_on);
	if (!strcmp(wanted, "sleep"))
		pthread_create(&waker, NULL, wake, NULL);

	LOOP("syscall", , raw(SYS_getppid, 0, 0, 0, 0, 0));
	LOOP("syscall-null", , raw(0xfffff, 0, 0, 0, 0, 0));
	LOOP("syscall-libc", , getppid());
	LOOP("read", , raw(SYS_read, zero, (long)&byte, 1, 0, 0));
	LOOP("write", , raw(SYS_write, null, (long)&byte, 1, 0, 0));
	LOOP("fstat", , raw(SYS_fstat, null, (long)&status, 0, 0, 0));
	LOOP("select", , ready = all; raw(SYS_pselect6, last + 1, 0, (long)&ready, 0, (long)&no_wait));
	LOOP("sigaction", , raw(SYS_rt_sigaction, SIGUSR1, (long)action, (long)old_action, 8, 0));
	LOOP("open-close", ,
	     raw(SYS_close, raw(SYS_openat, AT_FDCWD, (long)"/dev/null", O_RDONLY, 0, 0), 0, 0, 0, 0));
	LOOP("mmap-munmap", , raw(SYS_munmap, raw(SYS_mmap, 0, page, rw, anonymous, -1), page, 0, 0, 0));
	LOOP("fault", madvise(pages, TURNS * page, MADV_DONTNEED), STORE(pages + i * page));
	LOOP("fault-prot", , STORE(read_only));
	LOOP("trap", , UNDEFINED());
	LOOP("signal", , raw(SYS_tgkill, pid, pid, SIGUSR2, 0, 0));
	LOOP("signal-sigreturn", , raw(SYS_tgkill, pid, pid, SIGUSR2, 0, 0));
	LOOP("sleep", , raw(SYS_futex, (long)&futex_word, FUTEX_WAIT_PRIVATE, 0, 0, 0));
}

static int by_size(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;

	return (a > b) - (a < b);
}

int main(int argc, char **argv)
{
	double sum = 0;
	int used;

	if (argc == 3) {
		end = now() + 1e9 * atof(argv[2]);
		run(argv[1]);
	}
	if (!stretch_count) {
		fputs("Usage: plain_loops NAME SECONDS, with a name from its source\n", stderr);
		return 2;
	}
	qsort(stretches, stretch_count, sizeof(*stretches), by_size);
	for (used = 0; used < QUIETEST && used < stretch_count; used++)
		sum += stretches[used];
	printf("%.1f\n", sum / used / TURNS);
	return 0;
}
