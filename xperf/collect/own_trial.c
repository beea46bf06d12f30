// SPDX-License-Identifier: GPL-2.0
/*
 * Nothing is known of a user's own call.  So a child makes it a few times first,
 * where it can block, crash or close a file without harm to the run.
 */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "collect/chores.h"
#include "collect/own_call.h"
#include "os/process.h"
#include "os/process_state.h"
#include "os/syscalls.h"
#include "util.h"

#define TRIAL_SECONDS	3
#define TRIAL_CALLS	3

struct outcome {
	int error[TRIAL_CALLS];
	bool opens, sleeps, done;
	int overrun;		/* the argument past whose end it went, from 1, or 0 */
	const char *changed;	/* what it changed that xperf depends on, or NULL */
};

/* The descriptors that a call would get next; pipe2() takes two. */
static int next_fds[2];

static int regular_files[STUB_COUNT * SYSCALL_ARGS], regular_count;

/* As they were before any call changed them */
static int working_folder;
static mode_t creation_mask;

static void close_opened(struct frame *f)
{
	(void)f;
	chore_add((struct chore){ .nr = SYS_close, .arg = { next_fds[0] } });
	chore_add((struct chore){ .nr = SYS_close, .arg = { next_fds[1] } });
}

static void find_next_fds(struct frame *f)
{
	(void)f;
	next_fds[0] = open("/", O_PATH);
	next_fds[1] = open("/", O_PATH);
	close(next_fds[0]);
	close(next_fds[1]);
}

static void unmap(struct frame *f)
{
	chore_add((struct chore){ .nr = SYS_munmap, .arg = { f->result, f->arg[1] } });
}

static void restore_folder(struct frame *f)
{
	(void)f;
	chore_add((struct chore){ .nr = SYS_fchdir, .arg = { working_folder } });
}

static void restore_mask(struct frame *f)
{
	(void)f;
	chore_add((struct chore){ .nr = SYS_umask, .arg = { creation_mask } });
}

/* Or reads would soon time the end of the file, and writes would fill the disk. */
static void rewind_files(struct frame *f)
{
	for (int arg = 0; arg < SYSCALL_ARGS; arg++)
		for (int i = 0; i < regular_count; i++)
			if (f->arg[arg] == regular_files[i])
				chore_add((struct chore){
					.nr = SYS_lseek, .arg = { regular_files[i], 0, SEEK_SET },
				});
}

/* The result file's place and mode depend on these two. */
static void plan_to_restore(struct probe *probe)
{
	if (probe->nr == SYS_chdir || probe->nr == SYS_fchdir) {
		working_folder = open(".", O_PATH | O_CLOEXEC);
		if (working_folder < 0)
			die(EXIT_USAGE, "%s: cannot open the working folder to return to: %s",
			    probe->name, strerror(errno));
		probe->after = restore_folder;
	} else if (probe->nr == SYS_umask) {
		creation_mask = umask(0);
		umask(creation_mask);
		probe->after = restore_mask;
	}
}

static int open_argument(struct probe *probe, const char *path)
{
	int flags = O_CLOEXEC | O_NOCTTY | O_NONBLOCK, fd = open(path, flags | O_RDWR);
	struct stat status;

	if (fd < 0)
		fd = open(path, flags | O_RDONLY);
	if (fd < 0 || fstat(fd, &status))
		die(EXIT_USAGE, "%s: cannot open '%s': %s", probe->name, path, strerror(errno));
	if (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)) {
		regular_files[regular_count++] = fd;
		probe->before = rewind_files;
	}
	return fd;
}

static long times_slept(void)
{
	struct rusage usage = { 0 };

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_nvcsw;
}

/* Returns the argument, from 1, whose memory has been read or written past its end, or 0. */
static int find_overrun(const struct own_call *call)
{
	for (int i = 0; i < SYSCALL_ARGS; i++) {
		unsigned char touched = 0;

		if (call->memory[i].start && !mincore(call->memory[i].beyond, 1, &touched) &&
		    (touched & 1))
			return i + 1;
	}
	return 0;
}

static __attribute__((noreturn))
void make_calls(const struct own_call *call, struct outcome *outcome)
{
	const struct probe *probe = &call->probe;
	struct frame frame = { 0 };
	struct process_state state;
	long slept;

	signal_set(SIGALRM, SIG_DFL, 0, NULL);
	alarm(TRIAL_SECONDS);
	find_next_fds(&frame);
	process_state_read(&state);
	for (int i = 0; i < TRIAL_CALLS; i++) {
		probe_load(probe, &frame);
		rewind_files(&frame);
		chores_run();
		slept = times_slept();
		arch_timer.stubs[probe->stub].run(&frame);
		outcome->sleeps = times_slept() > slept && (outcome->sleeps || !i);
		outcome->error[i] = syscall_error(frame.result);
		outcome->opens |= fcntl(next_fds[0], F_GETFD) >= 0;
		close_opened(&frame);
		if (probe->after)
			probe->after(&frame);
		chores_run();
	}
	outcome->overrun = find_overrun(call);
	outcome->changed = process_state_changed(&state);
	outcome->done = true;
	_exit(0);
}

static const char *describe(int error)
{
	return error ? format("'%s'", strerror(error)) : "success";
}

void own_call_try(struct own_call *call)
{
	struct probe *probe = &call->probe;
	struct outcome *outcome = map_shared(sizeof(*outcome));
	pid_t child;
	int status;

	for (int i = 0; i < SYSCALL_ARGS; i++)
		if (call->paths[i])
			probe->arg[i] = open_argument(probe, call->paths[i]);
	own_call_check_files(call);
	plan_to_restore(probe);
	child = fork_child();
	if (!child)
		make_calls(call, outcome);
	waitpid(child, &status, WUNTRACED);
	if (WIFSTOPPED(status))
		kill(child, SIGKILL);

	if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM)
		die(EXIT_USAGE, "%s blocks: %d calls took more than %d seconds", probe->call,
		    TRIAL_CALLS, TRIAL_SECONDS);
	/* The child has said that a seccomp filter forbids the call. */
	if (WIFEXITED(status) && WEXITSTATUS(status) == EXIT_UNSUPPORTED)
		exit(EXIT_UNSUPPORTED);
	if (!outcome->done)
		die(EXIT_USAGE, "%s ends or stops the process that calls it%s", probe->call,
		    WIFSIGNALED(status) ? format(": %s", strsignal(WTERMSIG(status))) : "");
	if (outcome->overrun)
		die(EXIT_USAGE, "%s goes past the end of its argument %d, which holds %zu bytes; "
		    "use a larger buf:SIZE", probe->call, outcome->overrun,
		    call->memory[outcome->overrun - 1].size);
	if (outcome->changed)
		die(EXIT_USAGE, "%s would change xperf's own %s; see 'xperf record'", probe->call,
		    outcome->changed);
	for (int i = 1; i < TRIAL_CALLS; i++)
		if (outcome->error[i] != outcome->error[0])
			die(EXIT_USAGE, "%s cannot be repeated: it gives %s, and then %s",
			    probe->call, describe(outcome->error[0]), describe(outcome->error[i]));

	probe->error = outcome->error[0];
	probe->flags = outcome->sleeps ? XPERF_PROBE_AWAKE : 0;
	if (outcome->opens) {
		probe->begin = find_next_fds;
		probe->after = close_opened;
	} else if (probe->nr == SYS_mmap && !probe->error) {
		probe->after = unmap;
	}
}
