// SPDX-License-Identifier: GPL-2.0
/*
 * The mirror: those of the host's files that a user's program gets, at their
 * own paths below MIRROR, and an index of them.
 *
 * /manifest has the host's time and then the nodes, in the format that
 * manifest.py describes.  The contents of file number N arrive as /files/N.
 */
#include "init.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <time.h>
#include <unistd.h>

/* From within the mirror, the guest's own root is here.  exchange.py has the same path. */
#define OUTSIDE		"/dev/xperf-lab"

static const char * const guests_own[] = { MIRROR "/dev", MIRROR "/proc", MIRROR "/sys" };

static void *by_path;
static struct node **nodes;
static size_t node_count, node_room;
static bool lists_newest_first;

static int compare_paths(const void *one, const void *other)
{
	return strcmp(((const struct node *)one)->path, ((const struct node *)other)->path);
}

struct node *mirror_find(const char *path)
{
	const struct node key = { .path = (char *)path };
	struct node **found = tfind(&key, &by_path, compare_paths);

	return found ? *found : NULL;
}

void mirror_each(void (*visit)(struct node *node))
{
	for (size_t i = 0; i < node_count; i++)
		visit(nodes[i]);
}

bool mirror_excludes(const char *path)
{
	for (size_t i = 0; i < ARRAY_SIZE(guests_own); i++) {
		if (!strcmp(path, guests_own[i]))
			return true;
	}
	return false;
}

static struct node *remember(const struct node *node)
{
	struct node *kept = must(malloc(sizeof(*kept)));

	*kept = *node;
	must(tsearch(kept, &by_path, compare_paths));
	if (node_count == node_room) {
		node_room = 2 * node_room + 64;
		nodes = must(realloc(nodes, node_room * sizeof(*nodes)));
	}
	nodes[node_count++] = kept;
	return kept;
}

struct node *mirror_note_absent(const char *path)
{
	return remember(&(struct node){ .path = must(strdup(path)) });
}

static bool read_node(FILE *file, struct node *node)
{
	char *path = read_string(file), *numbers = read_string(file);
	struct stat *status = &node->status;

	if (!path || !numbers)
		return false;
	*node = (struct node){ .target = read_string(file) };
	sscanf(numbers, "%o %u %u %ld %ld %ld %lu %c", &status->st_mode, &status->st_uid,
	       &status->st_gid, &status->st_size, &status->st_mtim.tv_sec, &status->st_mtim.tv_nsec,
	       &node->number, &node->body);
	if (asprintf(&node->path, MIRROR "%s", strcmp(path, "/") ? path : "") < 0)
		die("asprintf");
	free(path);
	free(numbers);
	return true;
}

/* A file's time of access starts as that of its last change, so that any read moves it. */
static void set_attributes(const struct node *node)
{
	const struct stat *status = &node->status;
	const struct timespec times[] = { status->st_mtim, status->st_mtim };

	/* A kernel without CONFIG_MULTIUSER has no owners. */
	if (lchown(node->path, status->st_uid, status->st_gid) && errno != ENOSYS)
		die(node->path);
	if (!S_ISLNK(status->st_mode))
		chmod(node->path, status->st_mode);
	utimensat(AT_FDCWD, node->path, times, AT_SYMLINK_NOFOLLOW);
}

static void name_contents(const struct node *node, char *name, size_t size)
{
	snprintf(name, size, "/files/%lu", node->number);
}

/* Hard links need a second name until the last is made, which a scouting boot never knows. */
static int create_file(const struct node *node, bool linked)
{
	const char *path = node->path;
	char shared[32];
	int fd;

	if (linked) {
		name_contents(node, shared, sizeof(shared));
		if (!link(shared, node->path))
			return 0;
		path = shared;
	}
	fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0)
		return -1;
	if (node->body == BODY_BLOCKS)
		fallocate(fd, 0, 0, node->status.st_size);
	if (ftruncate(fd, node->status.st_size))
		die(path);
	close(fd);
	return linked ? link(shared, node->path) : 0;
}

static int create(const struct node *node, bool linked)
{
	mode_t mode = node->status.st_mode;

	if (S_ISREG(mode))
		return create_file(node, linked);
	if (S_ISDIR(mode))
		return mkdir(node->path, 0700);
	if (S_ISLNK(mode))
		return symlink(node->target, node->path);
	return mknod(node->path, mode, 0);
}

static size_t depth(const char *path)
{
	size_t slashes = 0;

	while (*path)
		slashes += *path++ == '/';
	return slashes;
}

/*
 * Nodes come by their depth, and at each depth in the order in which the host
 * lists them.  They are made in the order that has the guest list them alike.
 */
static void create_from(size_t first, bool linked)
{
	for (size_t start = first, end = first; start < node_count; start = end) {
		while (end < node_count && depth(nodes[end]->path) == depth(nodes[start]->path))
			end++;
		for (size_t i = start; i < end; i++) {
			size_t next = lists_newest_first ? start + end - 1 - i : i;
			const struct node *node = nodes[next];

			if (create(node, linked) && errno != EEXIST && errno != ENOENT)
				die(node->path);
		}
	}
}

static void read_nodes(FILE *file)
{
	struct node node;

	while (read_node(file, &node)) {
		if (!mirror_find(node.path))
			remember(&node);
	}
}

/* Make the nodes that a scouting boot has asked for. */
void mirror_add(FILE *answer)
{
	size_t first = node_count;

	read_nodes(answer);
	create_from(first, false);
	for (size_t i = first; i < node_count; i++) {
		set_attributes(nodes[i]);
		lstat(nodes[i]->path, &nodes[i]->status);
	}
}

/* Give a file its contents.  The host answers with nothing if it may not read them. */
void mirror_fill(struct node *node, FILE *answer)
{
	static char buffer[1 << 16];
	size_t count;
	FILE *file;

	if (fgetc(answer) == EOF) {
		unlink(node->path);
		return;
	}
	file = fopen(node->path, "we");
	if (!file)
		die(node->path);
	while ((count = fread(buffer, 1, sizeof(buffer), answer))) {
		if (fwrite(buffer, 1, count, file) < count)
			die(node->path);
	}
	if (fclose(file))
		die(node->path);
	set_attributes(node);
}

/* The order in which tmpfs lists a folder has changed more than once. */
static void find_listing_order(void)
{
	const struct dirent *first;
	DIR *folder;

	mkdir("/order", 0700);
	mkdir("/order/older", 0700);
	mkdir("/order/newer", 0700);
	folder = must(opendir("/order"));
	while ((first = readdir(folder)) && first->d_name[0] == '.')
		;
	lists_newest_first = first && !strcmp(first->d_name, "newer");
	closedir(folder);
}

static void drop_second_name(struct node *node)
{
	char shared[32];

	name_contents(node, shared, sizeof(shared));
	if (S_ISREG(node->status.st_mode))
		unlink(shared);
}

/* Make what a distribution's start-up would have, and let the mirror see it. */
static void mount_guests_own(void)
{
	static const char * const links[][2] = {
		{ "/proc/self/fd", "/dev/fd" },
		{ "/proc/self/fd/0", "/dev/stdin" },
		{ "/proc/self/fd/1", "/dev/stdout" },
		{ "/proc/self/fd/2", "/dev/stderr" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(links); i++) {
		if (symlink(links[i][0], links[i][1]))
			die(links[i][1]);
	}
	mkdir("/dev/pts", 0755);
	mount("devpts", "/dev/pts", "devpts", 0, NULL);
	mkdir("/dev/shm", 0755);
	mount("tmpfs", "/dev/shm", "tmpfs", 0, NULL);
	mkdir(OUTSIDE, 0755);

	if (mount(MIRROR, MIRROR, NULL, MS_BIND, NULL))
		die(MIRROR);
	for (size_t i = 0; i < ARRAY_SIZE(guests_own); i++)
		mount(guests_own[i] + strlen(MIRROR), guests_own[i], NULL, MS_BIND | MS_REC, NULL);
	if (mount("/", MIRROR OUTSIDE, NULL, MS_BIND, NULL))
		die(OUTSIDE);
}

/* Return whether this boot has a mirror. */
bool mirror_build(void)
{
	FILE *manifest = fopen("/manifest", "re");
	struct timespec now = { 0 };
	char *seconds;

	if (!manifest)
		return false;
	seconds = must(read_string(manifest));
	now.tv_sec = atol(seconds);
	free(seconds);
	clock_settime(CLOCK_REALTIME, &now);
	/* By default the root may take only half of the memory. */
	mount(NULL, "/", NULL, MS_REMOUNT | MS_RELATIME, "size=100%");
	mkdir("/files", 0700);
	find_listing_order();

	read_nodes(manifest);
	fclose(manifest);
	create_from(0, true);
	mirror_each(drop_second_name);
	for (size_t i = 0; i < node_count; i++)
		set_attributes(nodes[i]);
	for (size_t i = 0; i < node_count; i++) {
		if (lstat(nodes[i]->path, &nodes[i]->status))
			die(nodes[i]->path);
	}
	mount_guests_own();
	return true;
}

void mirror_enter(const char *folder)
{
	if (chroot(MIRROR) || chdir(folder)) {
		dprintf(STDERR_FILENO, "cannot enter %s: %s\n", folder, strerror(errno));
		_exit(127);
	}
}
