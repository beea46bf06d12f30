// SPDX-License-Identifier: GPL-2.0
/* Does in a guest whatever test_boot.py needs done there. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/reboot.h>
#include <unistd.h>

/* Every ASCII character on standard output, while the kernel prints on the same port. */
static int chatter(void)
{
	static const char noise[] = "noise \xc3\xa9\n";
	int log = open("/dev/kmsg", O_WRONLY);

	for (int i = 0; i < 100; i++) {
		for (int byte = 0; byte < 128; byte++)
			putchar(byte);
		fflush(stdout);
		if (write(log, noise, strlen(noise)) < 0)
			return 1;
	}
	fputs("done", stderr);
	return 7;
}

int main(int argc, char **argv)
{
	const char *job = argc > 1 ? argv[1] : "";

	if (!strcmp(job, "chatter"))
		return chatter();
	if (!strcmp(job, "die"))
		return raise(SIGKILL);
	if (!strcmp(job, "reboot"))
		return reboot(RB_AUTOBOOT);
	if (!strcmp(job, "cpus"))
		return sysconf(_SC_NPROCESSORS_ONLN);
	puts("hanging");
	fflush(stdout);
	return pause();
}
