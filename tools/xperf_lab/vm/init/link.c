// SPDX-License-Identifier: GPL-2.0
/*
 * The link to the host.
 *
 * The one serial port also carries the kernel's messages, which can arrive in
 * the middle of a frame.  So frames use only bytes that cannot start a UTF-8
 * character, six bits in each, and the host sorts the two apart (console.py).
 *
 * Under KVM each of those bytes is a VM exit or two.  So if the kernel has the
 * virtio console, output goes there as it is, and its frame only says how much.
 *
 * The host sends single bytes: one says that an answer is ready, and the others
 * ask to stop the command whose number they hold.
 */
#include "init.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/reboot.h>
#include <termios.h>
#include <unistd.h>

#define FRAME_DIGIT	0x80
#define FRAME_END	0xff
#define PAYLOAD_MAX	(PATH_MAX + 1)

#define HOST_STOP	0x80
#define BULK_MAX	(1 << 16)

static int bulk_port = -1;
static uint8_t last_stop;

void leave(void)
{
	tcdrain(STDOUT_FILENO);
	/* Without ACPI x86 cannot power off; QEMU's -no-reboot makes this the exit. */
	reboot(RB_AUTOBOOT);
	_exit(1);
}

void die(const char *what)
{
	dprintf(STDERR_FILENO, "init: %s: %s\n", what, strerror(errno));
	leave();
}

void *must(void *allocated)
{
	if (!allocated)
		die("allocating memory");
	return allocated;
}

/* Return the next NUL-terminated string, or NULL at the end. */
char *read_string(FILE *file)
{
	char *text = NULL;
	size_t room = 0;

	if (getdelim(&text, &room, '\0', file) >= 0)
		return text;
	free(text);
	return NULL;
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
void link_send_frame(char type, const void *payload, size_t size)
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

void link_open(void)
{
	struct termios mode;

	if (!tcgetattr(STDIN_FILENO, &mode)) {
		mode.c_iflag = 0;
		mode.c_lflag = 0;
		tcsetattr(STDIN_FILENO, TCSANOW, &mode);
	}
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
	link_send_frame(FRAME_BULK, notice, sizeof(notice));
}

void link_send_output(char type, const char *data, size_t size)
{
	const size_t most = bulk_port >= 0 ? BULK_MAX : PAYLOAD_MAX;

	for (size_t at = 0; at < size; at += most) {
		size_t count = size - at < most ? size - at : most;

		if (bulk_port >= 0)
			send_bulk(type, data + at, count);
		else
			link_send_frame(type, data + at, count);
	}
}

void link_send_file(char type, int fd)
{
	static char buffer[BULK_MAX];
	ssize_t count;

	for (off_t at = 0; (count = pread(fd, buffer, sizeof(buffer), at)) > 0; at += count)
		link_send_output(type, buffer, count);
}

void link_send_status(uint8_t status, uint64_t nanoseconds, enum ending ending)
{
	uint8_t notice[1 + sizeof(nanoseconds) + 1] = { status };

	memcpy(notice + 1, &nanoseconds, sizeof(nanoseconds));
	notice[sizeof(notice) - 1] = ending;
	link_send_frame(FRAME_STATUS, notice, sizeof(notice));
}

/* Wait for a byte from the host, and return whether it says that an answer is ready. */
bool link_receive(void)
{
	uint8_t byte;

	if (read(STDIN_FILENO, &byte, 1) != 1)
		die("the serial port");
	if (!(byte & HOST_STOP))
		return true;
	last_stop = byte;
	return false;
}

/* A request that comes too late for one command must not stop the next. */
bool link_stop_asked(unsigned int command)
{
	bool asked = last_stop == (uint8_t)(HOST_STOP | command);

	last_stop = 0;
	return asked;
}
