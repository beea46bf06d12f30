// SPDX-License-Identifier: GPL-2.0
/*
 * What the programs have changed in the mirror, as nodes for the host
 * (manifest.py).  A file's contents follow its node.
 *
 * A file that came without its contents, and was used after all, goes back
 * without them.  The host then knows that a program has read zeros.
 */
#include "init.h"

#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <search.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* Only sparse files and hard links can add up to more than the guest's memory. */
#define CHANGES_LIMIT	(4L << 30)

/* The nodes of the files without contents, by their inodes, so that they are known if renamed */
static void *hollow;

static int compare_inodes(const void *one, const void *other)
{
	ino_t left = ((const struct node *)one)->status.st_ino;
	ino_t right = ((const struct node *)other)->status.st_ino;

	return (left > right) - (left < right);
}

static void note_if_hollow(struct node *node)
{
	if (S_ISREG(node->status.st_mode) && node->body != BODY_CONTENTS && node->status.st_size)
		must(tsearch(node, &hollow, compare_inodes));
}

/* Files' times are coarse, so the clock jumps: any change from now on has a later one. */
void changes_begin(void)
{
	struct timespec now = { 0 };

	mirror_each(note_if_hollow);
	clock_gettime(CLOCK_REALTIME, &now);
	now.tv_sec++;
	clock_settime(CLOCK_REALTIME, &now);
}

static void send_node(const char *path, const struct stat *status, const char *target, char body)
{
	static char text[2 * PATH_MAX + 128];
	int size = snprintf(text, sizeof(text), "%s%c%o %u %u %ld %ld %ld %lu %c%c%s%c",
			    path + strlen(MIRROR), 0, status->st_mode, status->st_uid,
			    status->st_gid, status->st_size, status->st_mtim.tv_sec,
			    status->st_mtim.tv_nsec, status->st_ino, body, 0, target, 0);

	link_send_output(FRAME_STDOUT, text, size);
}

static bool same_time(const struct timespec *one, const struct timespec *other)
{
	return one->tv_sec == other->tv_sec && one->tv_nsec == other->tv_nsec;
}

static void send_whole(const char *path, const struct stat *status)
{
	static off_t room = CHANGES_LIMIT;
	char target[PATH_MAX] = "";

	if (status->st_size > room) {
		send_node(path, status, "", BODY_TOO_LARGE);
		return;
	}
	room -= status->st_size;
	if (S_ISLNK(status->st_mode) && readlink(path, target, sizeof(target) - 1) < 0)
		die(path);
	send_node(path, status, target, BODY_CONTENTS);
	if (S_ISREG(status->st_mode)) {
		int fd = open(path, O_RDONLY | O_CLOEXEC);

		if (fd < 0)
			die(path);
		link_send_file(FRAME_STDOUT, fd);
		close(fd);
	}
}

static int visit(const char *path, const struct stat *status, int type, struct FTW *place)
{
	struct node *known = mirror_find(path), **empty;
	bool in_place = known && known->status.st_ino == status->st_ino;

	if (known)
		known->seen = true;
	if (mirror_excludes(path))
		return FTW_SKIP_SUBTREE;
	if (type == FTW_NS || !place->level)
		return FTW_CONTINUE;

	empty = tfind(&(struct node){ .status = *status }, &hollow, compare_inodes);
	if (empty) {
		const struct stat *before = &(*empty)->status;

		if (!in_place || status->st_mode != before->st_mode ||
		    !same_time(&status->st_atim, &before->st_atim) ||
		    !same_time(&status->st_mtim, &before->st_mtim))
			send_node((*empty)->path, before, "", BODY_SIZE);
	} else if (!in_place || !same_time(&status->st_ctim, &known->status.st_ctim)) {
		send_whole(path, status);
	}
	return FTW_CONTINUE;
}

static void send_if_removed(struct node *node)
{
	if (!node->seen)
		send_node(node->path, &(struct stat){ 0 }, "", BODY_CONTENTS);
}

void changes_send(void)
{
	/* After a search that broke off, files that were not reached would count as removed. */
	bool failed = nftw(MIRROR, visit, 32, FTW_PHYS | FTW_ACTIONRETVAL);

	if (!failed)
		mirror_each(send_if_removed);
	link_send_status(failed, 0, ENDED_ITSELF);
}
