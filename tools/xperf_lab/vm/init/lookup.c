// SPDX-License-Identifier: GPL-2.0
/*
 * Walk a path as the kernel is about to, and fetch from the host what it meets.
 *
 * The host is asked for each name only once.  So what a program has removed
 * stays away, and what it has written is not replaced.
 */
#include "init.h"

#include <dirent.h>
#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The kernel's own limits */
#define MOST_LINKS		40
#define MOST_INTERPRETERS	5

static const char *on_host(const char *path)
{
	return path[strlen(MIRROR)] ? path + strlen(MIRROR) : "/";
}

/* The host has nothing more for a folder that is listed already, or that a program has made. */
static void fetch_name(char *path)
{
	char *slash = strrchr(path, '/');
	const struct node *parent;
	FILE *answer;

	if (mirror_find(path))
		return;
	*slash = '\0';
	parent = mirror_find(path);
	*slash = '/';
	if (!parent || !S_ISDIR(parent->status.st_mode) || parent->opened)
		return;
	answer = window_ask(ASK_NAME, on_host(path));
	mirror_add(answer);
	fclose(answer);
	if (!mirror_find(path))
		mirror_note_absent(path);
}

static void fetch_contents(const char *path)
{
	struct node *node = mirror_find(path);
	struct stat now;
	FILE *answer;

	if (!node || node->opened || lstat(path, &now) || now.st_ino != node->status.st_ino)
		return;
	if (!S_ISDIR(now.st_mode) && (!S_ISREG(now.st_mode) || node->body == BODY_CONTENTS))
		return;
	node->opened = true;
	answer = window_ask(ASK_CONTENTS, on_host(path));
	if (S_ISDIR(now.st_mode))
		mirror_add(answer);
	else
		mirror_fill(node, answer);
	fclose(answer);
}

static void fetch_tree(const char *path)
{
	const struct dirent *member;
	struct stat status;
	DIR *folder;

	if (mirror_excludes(path))
		return;
	fetch_contents(path);
	if (lstat(path, &status) || !S_ISDIR(status.st_mode))
		return;
	folder = must(opendir(path));
	while ((member = readdir(folder))) {
		char *below;

		if (!strcmp(member->d_name, ".") || !strcmp(member->d_name, ".."))
			continue;
		if (asprintf(&below, "%s/%s", path, member->d_name) < 0)
			die("asprintf");
		fetch_tree(below);
		free(below);
	}
	closedir(folder);
}

static bool read_link(const char *path, char *target)
{
	ssize_t size = readlink(path, target, PATH_MAX - 1);

	if (size >= 0)
		target[size] = '\0';
	return size >= 0;
}

/* Put in place the path that /proc/PID/NAME stands for, and return whether it is in the mirror. */
static bool start_at(pid_t pid, const char *name, char *place)
{
	const size_t length = strlen(MIRROR);
	char link[64];

	snprintf(link, sizeof(link), "/proc/%d/%s", pid, name);
	return read_link(link, place) && !strncmp(place, MIRROR, length) &&
	       (!place[length] || place[length] == '/');
}

/* Leave in place the file that rest leads to from there, and return whether there is one. */
static bool walk(pid_t pid, char *place, char *rest, bool follow, int links)
{
	const char *name;

	while ((name = strsep(&rest, "/"))) {
		char target[PATH_MAX];
		size_t length = strlen(place);

		if (!*name || !strcmp(name, "."))
			continue;
		if (!strcmp(name, "..")) {
			if (strcmp(place, MIRROR))
				*strrchr(place, '/') = '\0';
			continue;
		}
		if (length + 1 + strlen(name) >= PATH_MAX)
			return false;
		sprintf(place + length, "/%s", name);
		if (mirror_excludes(place))
			return false;
		fetch_name(place);
		if ((!rest && !follow) || !read_link(place, target))
			continue;
		place[length] = '\0';
		if (links == MOST_LINKS || (*target == '/' && !start_at(pid, "root", place)) ||
		    !walk(pid, place, target, true, links + 1))
			return false;
	}
	return true;
}

/* Find the path that follows #!, or the loader of a 64-bit ELF file. */
static bool read_interpreter(int fd, char *name)
{
	Elf64_Phdr segment;
	Elf64_Ehdr header;

	memset(name, 0, PATH_MAX);
	if (pread(fd, name, 256, 0) > 2 && !strncmp(name, "#!", 2)) {
		const char *start = name + 2 + strspn(name + 2, " \t");

		memmove(name, start, strlen(start) + 1);
		name[strcspn(name, " \t\n")] = '\0';
		return true;
	}
	memcpy(&header, name, sizeof(header));
	if (memcmp(header.e_ident, ELFMAG, SELFMAG) || header.e_ident[EI_CLASS] != ELFCLASS64)
		return false;
	for (int i = 0; i < header.e_phnum; i++) {
		if (pread(fd, &segment, sizeof(segment), header.e_phoff + i * sizeof(segment)) <= 0)
			return false;
		if (segment.p_type == PT_INTERP)
			return pread(fd, name, PATH_MAX - 1, segment.p_offset) > 0;
	}
	return false;
}

/* Return whether the file names an interpreter, which then takes the place of path. */
static bool fetch(pid_t pid, int folder, char *path, enum need need)
{
	char start[32] = "root", place[PATH_MAX];
	struct stat status;
	bool found;
	int fd;

	if (*path != '/' && folder == AT_FDCWD)
		strcpy(start, "cwd");
	else if (*path != '/')
		snprintf(start, sizeof(start), "fd/%d", folder);
	if (!start_at(pid, start, place) || !walk(pid, place, path, need != NEED_TREE, 0))
		return false;

	if (need == NEED_TREE)
		fetch_tree(place);
	else if (need != NEED_NAME)
		fetch_contents(place);
	if (need != NEED_PROGRAM || stat(place, &status) || !S_ISREG(status.st_mode))
		return false;
	fd = open(place, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return false;
	found = read_interpreter(fd, path);
	close(fd);
	return found;
}

void lookup(pid_t pid, int folder, const char *path, enum need need)
{
	char rest[PATH_MAX];

	snprintf(rest, sizeof(rest), "%s", path);
	for (int i = 0; i <= MOST_INTERPRETERS && fetch(pid, folder, rest, need); i++)
		folder = AT_FDCWD;
}
