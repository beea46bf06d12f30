// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "collect/chores.h"
#include "collect/probe.h"
#include "collect/wakers.h"
#include "stats/sample.h"
#include "util.h"

#define SELECT_FDS	10
#define NULL_PATH	"/dev/null"

struct chores chores;

/*
 * The kernel's search for the faulting mapping must not depend on what other
 * probes have mapped.  Below the program, it is the first in the kernel's tree.
 * So many further ones give that tree two levels, as any real program's has.
 */
#define FAULT_ADDRESS	0x200000
#define FAULT_NEIGHBOURS 16
static char *fault_pages;
static int fds[SELECT_FDS], fd_count;
static fd_set all_fds, ready_fds;

static void set_args(struct frame *f, long a0, long a1, long a2, long a3, long a4)
{
	const long args[ARRAY_SIZE(f->arg)] = { a0, a1, a2, a3, a4 };

	memcpy(f->arg, args, sizeof(args));
}

static int open_device(const char *path)
{
	int fd = open(path, O_RDWR);

	if (fd < 0)
		die(EXIT_UNSUPPORTED, "this probe needs %s: %s", path, strerror(errno));
	return fd;
}

static int open_for_block(const char *path)
{
	return fds[fd_count++] = open_device(path);
}

static void close_all(void)
{
	while (fd_count)
		close(fds[--fd_count]);
}

/*
 * Each block gives its pages back and the next takes them again.  Pages that a
 * virtual machine has never used would add a fault in the host.
 */
static void fault_begin(struct frame *f)
{
	size_t size = (1 + WARMUP_SAMPLES + BLOCK_SAMPLES) * page_size();

	if (!fault_pages) {
		fault_pages = map_small_pages_at(FAULT_ADDRESS, size, PROT_READ | PROT_WRITE);
		memset(fault_pages, 1, size);
		/* Mappings with the same rights would merge. */
		for (int i = 0; i < FAULT_NEIGHBOURS; i++)
			map_small_pages(page_size(), i % 2 ? PROT_READ : PROT_NONE);
	}
	if (madvise(fault_pages, size, MADV_DONTNEED))
		die(EXIT_UNSUPPORTED, "cannot free the pages to fault on: %s", strerror(errno));
	f->arg[0] = (long)fault_pages;
}

static void fault_before(struct frame *f)
{
	f->arg[0] += page_size();
}

static void no_access_begin(struct frame *f)
{
	static void *page;

	if (!page)
		page = map_small_pages(page_size(), PROT_NONE);
	f->arg[0] = (long)page;
}

/* The page is present, so that this is a protection fault in hardware too. */
static void read_only_begin(struct frame *f)
{
	static char *page;

	if (!page) {
		page = map_small_pages(page_size(), PROT_READ | PROT_WRITE);
		*page = 1;
		mprotect(page, page_size(), PROT_READ);
	}
	f->arg[0] = (long)page;
}

static void read_begin(struct frame *f)
{
	static char byte;

	set_args(f, open_for_block("/dev/zero"), (long)&byte, 1, 0, 0);
}

static void write_begin(struct frame *f)
{
	set_args(f, open_for_block(NULL_PATH), (long)"", 1, 0, 0);
}

static void open_begin(struct frame *f)
{
	close(open_device(NULL_PATH));
	set_args(f, AT_FDCWD, (long)NULL_PATH, O_RDONLY, 0, 0);
}

static void open_after(struct frame *f)
{
	chore_add((struct chore){ .nr = SYS_close, .arg = { f->result } });
}

static void close_before(struct frame *f)
{
	chore_add((struct chore){
		.nr = SYS_openat,
		.arg = { AT_FDCWD, (long)NULL_PATH, O_RDONLY },
		.result = &f->arg[0],
	});
}

static void fstat_begin(struct frame *f)
{
	static struct stat status;

	set_args(f, open_for_block(NULL_PATH), (long)&status, 0, 0, 0);
}

/* arm64 has only pselect6, so both architectures use it. */
static void select_begin(struct frame *f)
{
	static struct timespec no_wait;
	int last = 0;

	FD_ZERO(&all_fds);
	while (fd_count < SELECT_FDS) {
		last = open_for_block(NULL_PATH);
		if (last >= FD_SETSIZE)
			die(EXIT_UNSUPPORTED, "too many files are open for the select probe");
		FD_SET(last, &all_fds);
	}
	set_args(f, last + 1, 0, (long)&ready_fds, 0, (long)&no_wait);
}

static void select_before(struct frame *f)
{
	(void)f;
	ready_fds = all_fds;
}

static void mmap_begin(struct frame *f)
{
	set_args(f, 0, page_size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
}

static void mmap_after(struct frame *f)
{
	chore_add((struct chore){ .nr = SYS_munmap, .arg = { f->result, page_size() } });
}

static void munmap_begin(struct frame *f)
{
	f->arg[1] = page_size();
}

static void munmap_before(struct frame *f)
{
	chore_add((struct chore){
		.nr = SYS_mmap,
		.arg = { 0, page_size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1 },
		.result = &f->arg[0],
	});
}

static void sigaction_begin(struct frame *f)
{
	/* The kernel's layout: handler, flags, restorer, mask */
	static unsigned long action[4], old_action[4];

	action[0] = (unsigned long)abort;	/* SIGUSR1 is fatal anyway */
	set_args(f, SIGUSR1, (long)action, (long)old_action, sizeof(action[3]), 0);
}

static void sigaction_end(void)
{
	signal(SIGUSR1, SIG_DFL);
}

static void signal_begin(struct frame *f)
{
	set_args(f, getpid(), syscall(SYS_gettid), SIGUSR2, 0, 0);
}

#define SKIP		.flags = XPERF_PROBE_SKIP
#define INTERRUPT	.event = XPERF_EVENT_INTERRUPT
#define FAULT		.event = XPERF_EVENT_FAULT
#define TRAP		.event = XPERF_EVENT_TRAP, .signal = SIGILL

const struct probe probes[] = {
	{ "fault", "a minor page fault: the first write to an anonymous page", STUB_fault,
	  FAULT, .by_default = true, .faults = true, .begin = fault_begin, .before = fault_before },
	{ "fault-null", "a page fault whose handler is skipped (needs stamps)", STUB_fault_null,
	  FAULT, .by_default = true, SKIP, .signal = SIGSEGV, .begin = no_access_begin },
	{ "syscall", "getppid", STUB_syscall,
	  CALL(SYS_getppid), .by_default = true },
	{ "syscall-null", "a syscall number that no kernel has", STUB_syscall_null,
	  CALL(NR_NOTHING), .by_default = true, .error = ENOSYS },
	{ "syscall-libc", "getppid through the C library, with its return (no split)",
	  STUB_syscall_libc, .nr = SYS_getppid },
	{ "fault-prot", "a write to a read-only page, up to the SIGSEGV handler", STUB_fault_prot,
	  FAULT, .signal = SIGSEGV, .begin = read_only_begin },
	{ "trap", "an undefined instruction, up to the SIGILL handler", STUB_trap,
	  TRAP },
	{ "trap-null", "the same with the handler skipped (needs stamps)", STUB_trap_null,
	  TRAP, SKIP },
	{ "read", "one byte from /dev/zero", STUB_read,
	  CALL(SYS_read), .begin = read_begin, .end = close_all },
	{ "write", "one byte to " NULL_PATH, STUB_write,
	  CALL(SYS_write), .begin = write_begin, .end = close_all },
	{ "open", "of " NULL_PATH, STUB_open,
	  CALL(SYS_openat), .begin = open_begin, .after = open_after },
	{ "close", "of " NULL_PATH, STUB_close,
	  CALL(SYS_close), .begin = open_begin, .before = close_before },
	{ "open-close", "both in one bracket (two crossings, so no split)", STUB_open_close,
	  .nr = SYS_openat, .second_nr = SYS_close, .begin = open_begin },
	{ "fstat", "of " NULL_PATH, STUB_fstat,
	  CALL(SYS_fstat), .begin = fstat_begin, .end = close_all },
	{ "select", "on 10 descriptors that are ready for writing", STUB_select,
	  CALL(SYS_pselect6), .begin = select_begin, .before = select_before, .end = close_all },
	{ "mmap", "of one anonymous page", STUB_mmap,
	  CALL(SYS_mmap), .begin = mmap_begin, .after = mmap_after },
	{ "munmap", "of one untouched anonymous page", STUB_munmap,
	  CALL(SYS_munmap), .begin = munmap_begin, .before = munmap_before },
	{ "mmap-munmap", "both in one bracket (two crossings, so no split)", STUB_mmap_munmap,
	  .nr = SYS_mmap, .second_nr = SYS_munmap, .begin = mmap_begin },
	{ "sigaction", "installing a signal handler", STUB_sigaction,
	  CALL(SYS_rt_sigaction), .begin = sigaction_begin, .end = sigaction_end },
	{ "sleep", "a futex wait that another thread ends; time asleep is shown apart", STUB_sleep,
	  CALL(SYS_futex), .flags = XPERF_PROBE_AWAKE, .begin = sleep_begin, .end = helper_end },
	{ "signal", "tgkill to itself, up to the signal's handler", STUB_signal,
	  CALL(SYS_tgkill), .signal = SIGUSR2, .begin = signal_begin },
	{ "sigreturn", "the return from a signal's handler", STUB_sigreturn,
	  CALL(SYS_rt_sigreturn), .flags = XPERF_PROBE_JUMP, .signal = SIGILL },
	{ "irq-timer", "the local timer's interrupt (needs stamps; not in 'all')", STUB_irq_timer,
	  INTERRUPT, .prepare = timer_prepare, .begin = timer_begin, .before = timer_before,
	  .after = timer_after, .end = timer_end },
	{ "irq-ipi", "an interrupt from another CPU (likewise)", STUB_irq_ipi,
	  INTERRUPT, .prepare = ipi_prepare, .begin = ipi_begin, .before = ipi_before,
	  .after = ipi_after, .end = helper_end },
	{ 0 }
};

void probe_load(const struct probe *probe, struct frame *frame)
{
	*frame = (struct frame){ .nr = probe->nr, .second_nr = probe->second_nr };
	memcpy(frame->arg, probe->arg, sizeof(frame->arg));
}

const struct probe *probe_find(const char *name)
{
	const struct probe *probe = probes;

	while (probe->name && strcmp(probe->name, name))
		probe++;
	return probe->name ? probe : NULL;
}

const struct probe probe_empty = { .name = "empty bracket", .stub = STUB_empty, .bracket = true };
const struct probe probe_fenced = { .name = "inner bracket", .stub = STUB_fenced, .bracket = true };
const struct probe probe_loop = {
	.name = "loop", .stub = STUB_irq_timer, .bracket = true,
	.arg[ARG_LOOP_TURNS] = PROBE_LOOP_TURNS,
};
