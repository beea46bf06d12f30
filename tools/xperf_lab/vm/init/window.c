// SPDX-License-Identifier: GPL-2.0
/*
 * Questions to the host, in a scouting boot.
 *
 * A distribution's kernel has no driver built in that could carry files, and the
 * serial port is far too slow.  So the host shares the guest's memory, and writes
 * each answer straight into a buffer here: the window.  It finds the window's
 * blocks by a mark that each has at the start (scout.py).
 */
#include "init.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#define BLOCK_SIZE	4096

struct mark {
	char text[16];
	uint32_t index, complement;
};

/* A full window says that there is more. */
static struct window {
	uint32_t size;
	char data[WINDOW_SIZE - sizeof(uint32_t)];
} *window;

static size_t taken;

/* The kernel moves no page that a pipe refers to.  A shared mapping is not copied on fork. */
void window_open(void)
{
	struct iovec whole = { .iov_len = WINDOW_SIZE };
	int pin[2];

	window = mmap(NULL, WINDOW_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (window == MAP_FAILED)
		die("mapping the window");
	for (uint32_t index = 0; index < WINDOW_SIZE / BLOCK_SIZE; index++) {
		struct mark *mark = (void *)((char *)window + index * BLOCK_SIZE);

		memcpy(mark->text, "xperf-lab window", sizeof(mark->text));
		mark->index = index;
		mark->complement = ~index;
	}
	whole.iov_base = window;
	if (pipe2(pin, O_CLOEXEC) || fcntl(pin[1], F_SETPIPE_SZ, WINDOW_SIZE) < 0 ||
	    vmsplice(pin[1], &whole, 1, 0) != WINDOW_SIZE)
		die("pinning the window");
}

static void exchange(enum question question, const char *subject)
{
	char text[1 + PATH_MAX] = { question };
	size_t length = strnlen(subject, PATH_MAX);

	memcpy(text + 1, subject, length);
	link_send_frame(FRAME_QUESTION, text, 1 + length);
	while (!link_receive())
		;
	taken = 0;
}

static ssize_t read_answer(void *cookie, char *buffer, size_t size)
{
	(void)cookie;
	if (taken == sizeof(window->data))
		exchange(ASK_MORE, "");
	if (size > window->size - taken)
		size = window->size - taken;
	memcpy(buffer, window->data + taken, size);
	taken += size;
	return size;
}

/* Return the answer, which lasts until the next question. */
FILE *window_ask(enum question question, const char *subject)
{
	exchange(question, subject);
	return must(fopencookie(NULL, "r", (cookie_io_functions_t){ .read = read_answer }));
}
