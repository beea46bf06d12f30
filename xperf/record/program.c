// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "collect/witness.h"
#include "os/process.h"
#include "record/program.h"
#include "util.h"

/* SIGCHLD only ends the wait.  The others are meant for the program. */
static const int caught[] = { SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2 };

static struct inherited {
	struct sigaction actions[ARRAY_SIZE(caught)];
	sigset_t blocked;
} inherited;

static pid_t child;

/* Why the child did not become the program */
struct failure {
	int error;
	bool in_exec;
};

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
	if (signal != SIGCHLD && info->si_code != SI_KERNEL && info->si_pid != child)
		kill(child, signal);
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

/* A recording ends when nobody listens, so this waits for a byte that says: the rings are open. */
static __attribute__((noreturn))
void become(const char *path, char * const *argv, int go, struct failure *failure)
{
	char byte;

	for (size_t i = 0; i < ARRAY_SIZE(caught); i++)
		sigaction(caught[i], &inherited.actions[i], NULL);
	sigprocmask(SIG_SETMASK, &inherited.blocked, NULL);
	if (read(go, &byte, 1) == 1 && kernel_record()) {
		failure->in_exec = true;
		witness_program_starts();
		execvp(path, argv);
	}
	failure->error = errno;
	_exit(EXIT_FAILED);
}

int program_run(const char *path, char * const *argv, const struct cpu_list *cpus,
		const struct xperf_info *info, struct rings *rings)
{
	struct failure *failure = map_shared(sizeof(*failure));
	int go[2], status;
	sigset_t blocked;

	cpus_use(cpus);
	catch_signals();
	if (pipe2(go, O_CLOEXEC))
		die(EXIT_FAILED, "cannot make a pipe: %s", strerror(errno));
	child = fork_child();
	if (!child) {
		close(go[1]);
		become(path, argv, go[0], failure);
	}
	close(go[0]);
	rings_open(rings, child, info);
	if (write(go[1], "", 1) < 0)
		complain("'%s' was killed before it started", path);
	close(go[1]);

	sigemptyset(&blocked);
	while (!waitpid(child, &status, WNOHANG))
		rings_wait(rings, &blocked);
	witness_end();
	if (failure->error && failure->in_exec)
		die(EXIT_USAGE, "cannot run '%s': %s", path, strerror(failure->error));
	if (failure->error)
		die(EXIT_UNSUPPORTED, "the kernel refuses to record: %s", strerror(failure->error));
	return status;
}
