// SPDX-License-Identifier: GPL-2.0
/*
 * The guest's first process: run the commands in /commands, send their output
 * and statuses to the host, and reboot.
 *
 * After the commands it sends each file that /fetch names, and then what has
 * changed in the mirror of the host's files.  Each of these looks to the host
 * like the output of one more command.
 *
 * It is linked away from xperf's addresses, since a debugger's breakpoint holds
 * in every process.
 */
#include "init.h"

#include <fcntl.h>
#include <glob.h>
#include <net/if.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

bool on_command_line(const char *word)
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

static void send_files(void)
{
	FILE *names = fopen("/fetch", "re");
	char *name;

	if (!names)
		return;
	while ((name = read_string(names))) {
		int fd = open(name, O_RDONLY | O_CLOEXEC);

		if (fd >= 0) {
			link_send_file(FRAME_STDOUT, fd);
			close(fd);
		}
		link_send_status(fd < 0, 0, ENDED_ITSELF);
		free(name);
	}
	fclose(names);
}

int main(void)
{
	bool scouting, mirrored;
	uint8_t cpus;

	if (getpid() != 1)
		return 2;

	/* A kernel may lack any of these; the command that needs one will say so. */
	mount("proc", "/proc", "proc", 0, NULL);
	mount("sysfs", "/sys", "sysfs", 0, NULL);
	mount("devtmpfs", "/dev", "devtmpfs", 0, NULL);
	mount("debugfs", "/sys/kernel/debug", "debugfs", 0, NULL);
	mount("tracefs", "/sys/kernel/tracing", "tracefs", 0, NULL);
	start_loopback();
	if (on_command_line(" xperf-lab.late_cpus"))
		start_late_cpus();
	link_open();
	setenv("PATH", "/usr/bin:/bin:/usr/sbin:/sbin", 1);

	scouting = on_command_line(" xperf-lab.scout");
	mirrored = mirror_build();
	if (scouting)
		scout_begin();
	else if (mirrored)
		changes_begin();

	/* The host counts the first command's time from here. */
	cpus = sysconf(_SC_NPROCESSORS_ONLN);
	link_send_frame(FRAME_CPUS, &cpus, sizeof(cpus));
	commands_run(scouting);

	/* What still runs in the background would change files while they are sent. */
	kill(-1, SIGSTOP);
	send_files();
	if (mirrored && !scouting)
		changes_send();
	link_send_frame(FRAME_DONE, "", 0);
	leave();
}
