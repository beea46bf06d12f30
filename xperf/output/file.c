// SPDX-License-Identifier: GPL-2.0
/* A result file is there whole or not at all. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "output/output.h"
#include "util.h"

/* Renaming would replace a device, a pipe or the log that a shell has opened, not write to it. */
bool file_is_special(const char *path)
{
	struct stat status;

	return starts_with(path, "/dev/std") || starts_with(path, "/dev/fd/") ||
	       starts_with(path, "/proc/self/fd/") ||
	       (!stat(path, &status) && !S_ISREG(status.st_mode));
}

/* Likewise a symbolic link */
static const char *resolve(const char *path)
{
	return realpath(path, NULL) ?: path;
}

/* Beside @path, hidden, and with the mode that @path has or would get */
static int create_temporary(const char *path, char **temporary)
{
	const char *slash = strrchr(path, '/');
	mode_t mask = umask(0);
	struct stat status;
	int fd;

	umask(mask);
	*temporary = format("%.*s.xperf-XXXXXX", slash ? (int)(slash + 1 - path) : 0, path);
	fd = mkstemp(*temporary);
	if (fd >= 0)
		fchmod(fd, stat(path, &status) ? 0666 & ~mask : status.st_mode & 0777);
	return fd;
}

/* Returns 0, or the error that writing to @path is bound to meet. */
static int foresee_error(const char *path)
{
	struct stat status;
	char *temporary;
	int fd;

	if (!stat(path, &status)) {
		if (S_ISDIR(status.st_mode))
			return EISDIR;
		if (access(path, W_OK))
			return errno;
		if (file_is_special(path))
			return 0;
	} else if (errno != ENOENT || !*path) {
		return errno;
	}
	fd = create_temporary(resolve(path), &temporary);
	if (fd < 0)
		return errno;
	close(fd);
	unlink(temporary);
	return 0;
}

void file_check(const char *path)
{
	int error = foresee_error(path);

	if (error)
		die(EXIT_USAGE, "cannot write '%s': %s", path, strerror(error));
}

/* Closes @fd, and returns 0 or the error. */
static int write_and_close(int fd, const char *data, size_t size, bool sync)
{
	int error = 0;

	if (fd < 0)
		return errno;
	while (size && !error) {
		ssize_t written = write(fd, data, size);

		if (written >= 0) {
			data += written;
			size -= written;
		} else if (errno != EINTR) {
			error = errno;
		}
	}
	if (!error && sync && fsync(fd) && errno != EINVAL)
		error = errno;
	if (close(fd) && !error)
		error = errno;
	return error;
}

static bool file_write(const char *path, const char *data, size_t size)
{
	int error;

	if (file_is_special(path)) {
		error = write_and_close(open(path, O_WRONLY | O_APPEND), data, size, false);
	} else {
		const char *target = resolve(path);
		char *temporary;
		int fd = create_temporary(target, &temporary);

		error = write_and_close(fd, data, size, true);
		if (!error && rename(temporary, target))
			error = errno;
		if (error && fd >= 0)
			unlink(temporary);
	}
	if (error)
		complain("cannot write '%s': %s", path, strerror(error));
	return !error;
}

bool file_print(const char *path, void (*print)(FILE *out, const struct run *runs, int count),
		const struct run *runs, int count)
{
	char *text = NULL;
	size_t size = 0;
	FILE *memory = open_memstream(&text, &size);
	bool written;

	if (memory)
		print(memory, runs, count);
	if (!memory || fclose(memory))
		die(EXIT_FAILED, "out of memory");
	written = file_write(path, text, size);
	free(text);
	return written;
}

bool stdout_flush(void)
{
	if (!fflush(stdout) && !ferror(stdout))
		return true;
	complain("cannot write to standard output: %s", strerror(errno));
	return false;
}
