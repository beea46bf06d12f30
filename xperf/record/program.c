// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <paths.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "collect/witness.h"
#include "os/process.h"
#include "record/program.h"
#include "util.h"

/* SIGCHLD only ends the wait.  The others are meant for the program. */
static const int caught[] = {
	SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGALRM, SIGUSR1, SIGUSR2
};

static struct inherited {
	struct sigaction actions[ARRAY_SIZE(caught)];
	sigset_t blocked;
} inherited;

static pid_t child;
static volatile sig_atomic_t asked_to_end;

/* Why the child did not become the program.  A filter may leave it no call with which to say so. */
static struct failure {
	int exec_error;
	char text[256];
} *failure;

/* Returns 0 or the error that an exec would meet. */
static int foresee_error(const char *path)
{
	struct stat status;

	if (stat(path, &status) || access(path, X_OK))
		return errno;
	return S_ISREG(status.st_mode) ? 0 : EACCES;
}

const char *program_find(const char *name)
{
	char *folders = format("%s", getenv("PATH") ?: "/bin:/usr/bin"), *folder;
	int error;

	if (strchr(name, '/')) {
		error = foresee_error(name);
		if (error)
			die(EXIT_USAGE, "cannot run '%s': %s", name, strerror(error));
		return name;
	}
	while ((folder = strsep(&folders, ":"))) {
		const char *path = format("%s/%s", *folder ? folder : ".", name);

		if (!foresee_error(path))
			return path;
	}
	die(EXIT_USAGE, "there is no program '%s' on PATH", name);
}

/* What the terminal sends has reached the program too. */
static void pass_on(int signal, siginfo_t *info, void *context)
{
	(void)context;
	if (signal == SIGCHLD)
		return;
	if (info->si_code != SI_KERNEL && info->si_pid != child)
		kill(child, signal);
	if (signal != SIGUSR1 && signal != SIGUSR2)
		asked_to_end = true;
}

static void catch_signals(void)
{
	struct sigaction action = { .sa_sigaction = pass_on, .sa_flags = SA_SIGINFO };

	for (size_t i = 0; i < ARRAY_SIZE(caught); i++)
		sigaddset(&action.sa_mask, caught[i]);
	sigprocmask(SIG_BLOCK, &action.sa_mask, &inherited.blocked);
	for (size_t i = 0; i < ARRAY_SIZE(caught); i++)
		sigaction(caught[i], &action, &inherited.actions[i]);
}

static void give_up_if(const char *why)
{
	if (!why)
		return;
	snprintf(failure->text, sizeof(failure->text), "%s", why);
	_exit(EXIT_FAILED);
}

static void require(enum condition condition, const char *why_not)
{
	if (why_not)
		give_up_if(format("cannot measure with %s: %s", condition_names[condition],
				  why_not));
}

/* As execvp() does, the shell gets a script that does not name its interpreter. */
static char **shell_argv(const struct program *program)
{
	int count = 0;
	char **argv;

	while (program->argv[count])
		count++;
	argv = zalloc((count + 2) * sizeof(*argv));
	memcpy(argv + 1, program->argv, count * sizeof(*argv));
	argv[0] = _PATH_BSHELL;
	argv[1] = (char *)program->path;
	return argv;
}

/* The witness counts from here, so nothing may fault before the call.  Returns the error. */
static int execute(const char *path, char * const *argv)
{
	const long arguments[SYSCALL_ARGS] = { (long)path, (long)argv, (long)environ };

	witness_program_starts();
	return -arch_syscall(SYS_execve, arguments);
}

static __attribute__((noreturn))
void become(const struct program *program, const struct recorder *recorder)
{
	const struct conditions *with = program->with;
	uint32_t flags = XPERF_FOLLOW_AT_EXEC | (conditions_flags(with) & RAISED_WORK);
	char **by_shell = shell_argv(program);
	int error;

	if (with->set & BIT(WITH_PTRACE))
		require(WITH_PTRACE, tracer_start_for_program());
	for (size_t i = 0; i < ARRAY_SIZE(caught); i++)
		sigaction(caught[i], &inherited.actions[i], NULL);
	sigprocmask(SIG_SETMASK, &inherited.blocked, NULL);
	if (recorder && kernel_follow(recorder->fd, 0, flags) < 0)
		give_up_if(recorder_refusal(errno));
	/* A child has yet to map the code that execute() calls. */
	arch_syscall(SYS_getppid, (const long[SYSCALL_ARGS]){ 0 });
	if (with->set & BIT(WITH_SECCOMP))
		require(WITH_SECCOMP, seccomp_bind_program(&with->filter));

	error = execute(program->path, program->argv);
	if (error == ENOEXEC)
		error = execute(by_shell[0], by_shell);
	failure->exec_error = error;
	_exit(EXIT_FAILED);
}

void program_start(const struct program *program, const struct recorder *recorder)
{
	failure = map_shared(sizeof(*failure));
	cpus_use(program->cpus);
	catch_signals();
	child = fork_child();
	if (!child)
		become(program, recorder);
}

bool program_wait(const struct program *program, const struct recorder *recorder, int *status)
{
	while (!waitpid(child, status, WNOHANG)) {
		if (asked_to_end) {
			asked_to_end = false;
			return false;
		}
		recorder_wait(recorder, -1, FOREVER);
	}
	witness_end();
	if (*failure->text)
		die(EXIT_UNSUPPORTED, "%s", failure->text);
	if (failure->exec_error)
		die(EXIT_USAGE, "cannot run '%s': %s", program->path,
		    strerror(failure->exec_error));
	return true;
}
