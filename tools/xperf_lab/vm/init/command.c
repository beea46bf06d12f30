// SPDX-License-Identifier: GPL-2.0
/*
 * Running the commands.
 *
 * /commands holds NUL-terminated strings.  Each command begins with the count
 * of its arguments, which follow.  A user's program runs in the mirror, and has
 * more in that first string: the count of its environment's strings and the
 * four letters of struct program.  Its folder and its environment follow its
 * arguments.
 */
#include "init.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define STREAM_NULL	'n'
#define STREAM_PIPE	'p'
#define STREAM_FILE	'f'
/* Standard error goes where standard output does. */
#define STREAM_JOINED	'j'
#define UNDER_RECORDER	'r'

#define INPUT_FILE	"/stdin"
#define OUTPUT_FILE	"/stdout"
#define ERRORS_FILE	"/stderr"

/* A command that prints more into a pipe is stopped.  console.py states the same limit. */
#define OUTPUT_LIMIT	(1UL << 30)

#define SCOUT_PERIOD_NS	20000000
#define SCOUT_LINGER_NS	1000000000

struct program {
	char input, output, errors, recorder;
};

struct command {
	char **argv, **environment;
	/* This is NULL for a command that is not a user's program. */
	char *folder;
	struct program program;
};

/* The pipe that is a program's standard input, and the bytes that wait to go into it */
static struct {
	int fd;
	/* A scouting boot has no file, and asks the host. */
	FILE *file;
	char data[WINDOW_SIZE / 4];
	size_t at, size;
} feed = { .fd = -1 };

/* Shared by all commands, so that one left in the background can still print. */
static int out_pipe[2], err_pipe[2];
static bool scouting;

static uint64_t nanoseconds(void)
{
	struct timespec now = { 0 };

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

/* Forward what a pipe holds now, but do not chase a writer that never stops. */
static size_t forward(int fd, char type)
{
	static char buffer[1 << 16];
	size_t total = 0;
	int held = 0;

	ioctl(fd, FIONREAD, &held);
	while (total < (size_t)held) {
		ssize_t count = read(fd, buffer, sizeof(buffer));

		if (count <= 0)
			break;
		if (!scouting)
			link_send_output(type, buffer, count);
		total += count;
	}
	return total;
}

/* Return whether the input has ended.  The host's answer is empty then, or else a byte and data. */
static bool feed_refill(void)
{
	FILE *source = scouting ? window_ask(ASK_INPUT, "") : feed.file;
	bool ended = scouting && fgetc(source) == EOF;

	feed.at = 0;
	feed.size = fread(feed.data, 1, sizeof(feed.data), source);
	if (!scouting)
		return !feed.size;
	fclose(source);
	return ended;
}

static void feed_close(void)
{
	if (feed.fd >= 0)
		close(feed.fd);
	feed.fd = -1;
}

static void feed_pipe(void)
{
	while (feed.fd >= 0) {
		ssize_t count;

		if (feed.at == feed.size && feed_refill()) {
			feed_close();
			return;
		}
		count = write(feed.fd, feed.data + feed.at, feed.size - feed.at);
		if (count < 0 && errno == EPIPE)
			feed_close();
		if (count <= 0)
			return;
		feed.at += count;
	}
}

static int open_input(char kind)
{
	int ends[2];

	if (kind != STREAM_PIPE)
		return open(kind == STREAM_FILE ? INPUT_FILE : "/dev/null", O_RDONLY | O_CLOEXEC);
	if (pipe2(ends, O_CLOEXEC))
		die("pipe");
	feed.fd = ends[1];
	fcntl(feed.fd, F_SETFL, O_NONBLOCK);
	if (!scouting)
		feed.file = must(fopen(INPUT_FILE, "re"));
	feed_pipe();
	return ends[0];
}

static int open_output(char kind, const char *file, int pipe)
{
	if (kind == STREAM_FILE)
		return open(file, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
	if (kind == STREAM_NULL)
		return open("/dev/null", O_WRONLY | O_CLOEXEC);
	return fcntl(pipe, F_DUPFD_CLOEXEC, 0);
}

static void close_output(int fd, char kind, char type)
{
	if (kind == STREAM_FILE && !scouting)
		link_send_file(type, fd);
	close(fd);
}

static void __attribute__((noreturn))
execute(const struct command *command, int input, int output, int errors)
{
	sigset_t none;

	dup2(input, STDIN_FILENO);
	dup2(output, STDOUT_FILENO);
	dup2(command->program.errors == STREAM_JOINED ? output : errors, STDERR_FILENO);
	setsid();
	sigemptyset(&none);
	signal(SIGPIPE, SIG_DFL);
	sigprocmask(SIG_SETMASK, &none, NULL);
	if (command->folder) {
		mirror_enter(command->folder);
		environ = command->environment;
	}
	if (scouting)
		scout_prepare_child();
	execvp(command->argv[0], command->argv);
	dprintf(STDERR_FILENO, "cannot run %s: %s\n", command->argv[0], strerror(errno));
	_exit(127);
}

/* The recorder is spared, so that it saves what it has. */
static void kill_all_but(pid_t spared)
{
	DIR *processes = opendir("/proc");
	const struct dirent *process;

	if (!processes)
		return;
	while ((process = readdir(processes))) {
		pid_t pid = atoi(process->d_name);

		if (pid > 1 && pid != spared)
			kill(pid, SIGKILL);
	}
	closedir(processes);
}

/* Sleep with no timeout: a periodic wakeup would disturb the measurement. */
static void await_event(void)
{
	static const struct timespec period = { .tv_nsec = SCOUT_PERIOD_NS };
	struct pollfd events[] = {
		{ .fd = STDIN_FILENO, .events = POLLIN },
		{ .fd = out_pipe[0], .events = POLLIN },
		{ .fd = err_pipe[0], .events = POLLIN },
		{ .fd = feed.at < feed.size ? feed.fd : -1, .events = POLLOUT },
	};
	sigset_t none;

	sigemptyset(&none);
	ppoll(events, ARRAY_SIZE(events), scouting ? &period : NULL, &none);
	if (events[0].revents & POLLIN)
		link_receive();
}

/* Return whether the child has ended.  Orphans come here too, and so does all that is traced. */
static bool reap(pid_t child, int *status)
{
	pid_t pid;

	while ((pid = waitpid(-1, status, WNOHANG | __WALL)) > 0) {
		if (!WIFSTOPPED(*status) && pid == child)
			return true;
		if (WIFSTOPPED(*status) && scouting) {
			scout_stopped(pid, *status);
			/* Busy tracees would keep the host unheard, so take one stop at a time. */
			raise(SIGCHLD);
			break;
		}
	}
	return false;
}

/* What a program leaves running goes on while xperf saves the recording, and needs its files. */
static void scout_leftovers(void)
{
	uint64_t end = nanoseconds() + SCOUT_LINGER_NS;
	siginfo_t unused;
	int status;

	while (nanoseconds() < end && !waitid(P_ALL, 0, &unused, WEXITED | WNOHANG | WNOWAIT)) {
		await_event();
		reap(0, &status);
		forward(out_pipe[0], FRAME_STDOUT);
		forward(err_pipe[0], FRAME_STDERR);
	}
}

static void run(const struct command *command, unsigned int number)
{
	const struct program *program = &command->program;
	int input = open_input(program->input);
	int output = open_output(program->output, OUTPUT_FILE, out_pipe[1]);
	int errors = open_output(program->errors, ERRORS_FILE, err_pipe[1]);
	uint64_t began = nanoseconds(), took = 0, next_period = 0;
	enum ending ending = ENDED_ITSELF;
	size_t printed = 0;
	bool ended = false;
	int status = 0;
	pid_t child;

	child = fork();
	if (child < 0)
		die("fork");
	if (!child)
		execute(command, input, output, errors);
	close(input);
	if (scouting)
		scout_follow(child);

	while (!ended) {
		bool stop;

		await_event();
		ended = reap(child, &status);
		took = nanoseconds() - began;
		printed += forward(out_pipe[0], FRAME_STDOUT);
		printed += forward(err_pipe[0], FRAME_STDERR);
		if (!scouting || feed.at < feed.size)
			feed_pipe();
		if (scouting && took >= next_period) {
			feed_pipe();
			scout_watch_memory();
			next_period = nanoseconds() - began + SCOUT_PERIOD_NS;
		}

		stop = link_stop_asked(number) || printed > OUTPUT_LIMIT;
		if (stop && !ended) {
			ending = printed > OUTPUT_LIMIT ? ENDED_BY_OUTPUT_LIMIT : ENDED_BY_HOST;
			kill_all_but(program->recorder == UNDER_RECORDER ? child : 0);
		}
	}
	feed_close();
	if (scouting)
		scout_leftovers();
	close_output(output, program->output, FRAME_STDOUT);
	close_output(errors, program->errors, FRAME_STDERR);
	link_send_status(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status), took,
			 ending);
}

static char **read_strings(FILE *file, int count)
{
	char **strings = must(calloc(count + 1, sizeof(*strings)));

	for (int i = 0; i < count; i++)
		strings[i] = read_string(file);
	return strings;
}

/* A guest has few commands and a short life, so their memory is never freed. */
static bool read_command(FILE *file, struct command *command)
{
	struct program *program = &command->program;
	int arguments = 0, variables = 0, fields;
	char *head = read_string(file);

	if (!head)
		return false;
	*command = (struct command){
		.program = { .input = STREAM_NULL, .output = STREAM_PIPE, .errors = STREAM_PIPE },
	};
	fields = sscanf(head, "%d %d %c%c%c%c", &arguments, &variables, &program->input,
			&program->output, &program->errors, &program->recorder);
	free(head);
	command->argv = read_strings(file, arguments);
	if (fields > 1) {
		command->folder = read_string(file);
		command->environment = read_strings(file, variables);
	}
	return true;
}

/* Only there so that SIGCHLD interrupts ppoll(). */
static void child_ended(int number)
{
	(void)number;
}

void commands_run(bool scout)
{
	FILE *file = fopen("/commands", "re");
	struct command command;
	sigset_t blocked;

	if (!file)
		die("/commands");
	if (pipe2(out_pipe, O_CLOEXEC) || pipe2(err_pipe, O_CLOEXEC))
		die("pipe");
	fcntl(out_pipe[0], F_SETFL, O_NONBLOCK);
	fcntl(err_pipe[0], F_SETFL, O_NONBLOCK);

	sigemptyset(&blocked);
	sigaddset(&blocked, SIGCHLD);
	sigprocmask(SIG_SETMASK, &blocked, NULL);
	signal(SIGCHLD, child_ended);
	signal(SIGPIPE, SIG_IGN);

	scouting = scout;
	for (unsigned int number = 0; read_command(file, &command); number++)
		run(&command, number);
	fclose(file);
}
