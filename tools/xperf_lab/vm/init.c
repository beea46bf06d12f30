// SPDX-License-Identifier: GPL-2.0
/*
 * The guest's first process: run the commands in /commands, send their output
 * and statuses to the host, and reboot.
 *
 * It is linked away from xperf's addresses, since a debugger's breakpoint holds
 * in every process.
 *
 * /commands holds NUL-terminated strings: a count, that many arguments, the
 * next count, and so on.
 *
 * The one serial port also carries the kernel's messages, which can arrive in
 * the middle of a frame.  So frames use only bytes that cannot start a UTF-8
 * character, six bits in each, and the host sorts the two apart (console.py).
 *
 * Under KVM each of those bytes is a VM exit or two.  So if the kernel has the
 * virtio console, output goes there as it is, and its frame only says how much.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <net/if.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <termios.h>
#include <time.h>
#include <unistd.h>

#define FRAME_STDOUT	'o'
#define FRAME_STDERR	'e'
#define FRAME_BULK	'b'	/* one of those two, and a big-endian size */
#define FRAME_STATUS	's'	/* the status, and little-endian nanoseconds */
#define FRAME_CPUS	'c'	/* how many are online */
#define FRAME_DONE	'd'

#define FRAME_DIGIT	0x80
#define FRAME_END	0xff
#define PAYLOAD_MAX	3072

/* Shared by all commands, so that one left in the background can still print. */
static int out_pipe[2], err_pipe[2];
static int bulk_port = -1;

static void __attribute__((noreturn)) leave(void)
{
	tcdrain(STDOUT_FILENO);
	/* Without ACPI x86 cannot power off; QEMU's -no-reboot makes this the exit. */
	reboot(RB_AUTOBOOT);
	_exit(1);
}

static void __attribute__((noreturn)) die(const char *what)
{
	dprintf(STDERR_FILENO, "init: %s: %s\n", what, strerror(errno));
	leave();
}

static uint32_t adler32(const uint8_t *data, size_t size)
{
	uint32_t low = 1, high = 0;

	while (size--) {
		low = (low + *data++) % 65521;
		high = (high + low) % 65521;
	}
	return high << 16 | low;
}

static void write_all(int fd, const void *data, size_t size)
{
	for (size_t sent = 0; sent < size;) {
		ssize_t count = write(fd, (const char *)data + sent, size - sent);

		if (count < 0)
			die("write");
		sent += count;
	}
}

/* A frame is its type, its payload and a big-endian checksum of the two. */
static void send_frame(char type, const void *payload, size_t size)
{
	static uint8_t plain[1 + PAYLOAD_MAX + 4], coded[2 * sizeof(plain)];
	size_t length = 0;
	uint32_t sum, bits = 0;
	int pending = 0;

	plain[0] = type;
	memcpy(plain + 1, payload, size++);
	sum = adler32(plain, size);
	for (int shift = 24; shift >= 0; shift -= 8)
		plain[size++] = sum >> shift;

	for (size_t i = 0; i < size; i++) {
		bits = bits << 8 | plain[i];
		for (pending += 8; pending >= 6; pending -= 6)
			coded[length++] = FRAME_DIGIT | (bits >> (pending - 6) & 0x3f);
	}
	if (pending)
		coded[length++] = FRAME_DIGIT | (bits << (6 - pending) & 0x3f);
	coded[length++] = FRAME_END;
	write_all(STDOUT_FILENO, coded, length);
}

static void open_bulk_port(void)
{
	struct termios mode;

	bulk_port = open("/dev/hvc0", O_WRONLY | O_NOCTTY | O_CLOEXEC);
	if (bulk_port < 0 || tcgetattr(bulk_port, &mode))
		return;
	cfmakeraw(&mode);
	tcsetattr(bulk_port, TCSANOW, &mode);
}

/* The driver waits for QEMU to take each buffer, so the data is there before its frame. */
static void send_bulk(char type, const char *data, uint32_t size)
{
	const uint8_t notice[] = { type, size >> 24, size >> 16, size >> 8, size };

	write_all(bulk_port, data, size);
	tcdrain(bulk_port);
	send_frame(FRAME_BULK, notice, sizeof(notice));
}

/* Forward what a pipe holds now, but do not chase a writer that never stops. */
static void forward(int fd, char type)
{
	static char buffer[1 << 16];
	ssize_t count = read(fd, buffer, sizeof(buffer));

	if (count > 0 && bulk_port >= 0) {
		send_bulk(type, buffer, count);
		return;
	}
	for (ssize_t at = 0; at < count; at += PAYLOAD_MAX)
		send_frame(type, buffer + at, count - at < PAYLOAD_MAX ? count - at : PAYLOAD_MAX);
}

static void __attribute__((noreturn)) execute(char **argv, const sigset_t *mask)
{
	int null = open("/dev/null", O_RDONLY | O_CLOEXEC);

	dup2(null, STDIN_FILENO);
	dup2(out_pipe[1], STDOUT_FILENO);
	dup2(err_pipe[1], STDERR_FILENO);
	setsid();
	sigprocmask(SIG_SETMASK, mask, NULL);
	execvp(argv[0], argv);
	dprintf(STDERR_FILENO, "cannot run %s: %s\n", argv[0], strerror(errno));
	_exit(127);
}

static uint64_t nanoseconds(void)
{
	struct timespec now = { 0 };

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

static void run(char **argv)
{
	struct pollfd pipes[] = {
		{ .fd = out_pipe[0], .events = POLLIN },
		{ .fd = err_pipe[0], .events = POLLIN },
	};
	int raw = 0, ended = 0;
	uint64_t began = nanoseconds(), took = 0;
	uint8_t notice[1 + sizeof(took)];
	pid_t child;
	sigset_t none;

	sigemptyset(&none);
	child = fork();
	if (child < 0)
		die("fork");
	if (!child)
		execute(argv, &none);

	/* Sleep with no timeout: a periodic wakeup would disturb the measurement. */
	while (!ended) {
		pid_t reaped;

		ppoll(pipes, 2, NULL, &none);
		while (!ended && (reaped = waitpid(-1, &raw, WNOHANG)) > 0)
			ended = reaped == child;
		took = nanoseconds() - began;
		forward(out_pipe[0], FRAME_STDOUT);
		forward(err_pipe[0], FRAME_STDERR);
	}
	notice[0] = WIFSIGNALED(raw) ? 128 + WTERMSIG(raw) : WEXITSTATUS(raw);
	memcpy(notice + 1, &took, sizeof(took));
	send_frame(FRAME_STATUS, notice, sizeof(notice));
}

static char *read_string(FILE *file)
{
	char *text = NULL;
	size_t room = 0;

	if (getdelim(&text, &room, '\0', file) >= 0)
		return text;
	free(text);
	return NULL;
}

static void run_all(void)
{
	FILE *file = fopen("/commands", "re");
	char *count;

	if (!file)
		die("/commands");
	while ((count = read_string(file))) {
		int argc = atoi(count);
		char **argv = calloc(argc + 1, sizeof(*argv));

		if (!argv)
			die("calloc");
		for (int i = 0; i < argc; i++)
			argv[i] = read_string(file);
		run(argv);
		while (argc--)
			free(argv[argc]);
		free(argv);
		free(count);
	}
	fclose(file);
}

static bool on_command_line(const char *word)
{
	FILE *file = fopen("/proc/cmdline", "re");
	char *line = file ? read_string(file) : NULL;
	bool found = line && strstr(line, word);

	free(line);
	if (file)
		fclose(file);
	return found;
}

/* qemu.py says why these CPUs come late, and need a process that pauses. */
static void start_late_cpus(void)
{
	pid_t pauser = fork();
	glob_t found;

	if (pauser < 0)
		die("fork");
	while (!pauser) {
#ifdef __x86_64__
		asm volatile("pause");
#endif
	}
	if (!glob("/sys/devices/system/cpu/cpu[1-9]*/online", 0, NULL, &found)) {
		for (size_t i = 0; i < found.gl_pathc; i++) {
			int fd = open(found.gl_pathv[i], O_WRONLY | O_CLOEXEC);

			if (fd < 0 || write(fd, "1", 1) < 0)
				die(found.gl_pathv[i]);
			close(fd);
		}
		globfree(&found);
	}
	kill(pauser, SIGKILL);
	waitpid(pauser, NULL, 0);
}

static void start_loopback(void)
{
	struct ifreq request = { .ifr_name = "lo", .ifr_flags = IFF_UP };
	int fd = socket(AF_INET, SOCK_DGRAM, 0);

	if (fd < 0)
		return;
	ioctl(fd, SIOCSIFFLAGS, &request);
	close(fd);
}

/* Only there so that SIGCHLD interrupts ppoll(). */
static void child_ended(int number)
{
	(void)number;
}

/* The guest has no cat, so the host fetches a file by running "/init FILE". */
static int print_file(const char *path)
{
	static char buffer[1 << 16];
	int fd = open(path, O_RDONLY);
	ssize_t count;

	while ((count = read(fd, buffer, sizeof(buffer))) > 0)
		write_all(STDOUT_FILENO, buffer, count);
	return count < 0;
}

int main(int argc, char **argv)
{
	sigset_t blocked;
	uint8_t cpus;

	if (getpid() != 1)
		return argc == 2 ? print_file(argv[1]) : 2;

	/* A kernel may lack any of these; the command that needs one will say so. */
	mount("proc", "/proc", "proc", 0, NULL);
	mount("sysfs", "/sys", "sysfs", 0, NULL);
	mount("devtmpfs", "/dev", "devtmpfs", 0, NULL);
	mount("debugfs", "/sys/kernel/debug", "debugfs", 0, NULL);
	mount("tracefs", "/sys/kernel/tracing", "tracefs", 0, NULL);
	start_loopback();
	if (on_command_line(" xperf-lab.late_cpus"))
		start_late_cpus();
	cpus = sysconf(_SC_NPROCESSORS_ONLN);
	send_frame(FRAME_CPUS, &cpus, sizeof(cpus));
	open_bulk_port();
	setenv("PATH", "/usr/bin:/bin:/usr/sbin:/sbin", 1);

	if (pipe2(out_pipe, O_CLOEXEC) || pipe2(err_pipe, O_CLOEXEC))
		die("pipe");
	fcntl(out_pipe[0], F_SETFL, O_NONBLOCK);
	fcntl(err_pipe[0], F_SETFL, O_NONBLOCK);

	sigemptyset(&blocked);
	sigaddset(&blocked, SIGCHLD);
	sigprocmask(SIG_SETMASK, &blocked, NULL);
	signal(SIGCHLD, child_ended);

	run_all();
	send_frame(FRAME_DONE, "", 0);
	leave();
}
