/* SPDX-License-Identifier: GPL-2.0 */
#ifndef INIT_H
#define INIT_H

#define _GNU_SOURCE
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/types.h>

#define ARRAY_SIZE(array)	(sizeof(array) / sizeof((array)[0]))

/* A user's program has this folder as its root.  It holds copies of the host's files. */
#define MIRROR		"/host"

/* main.c */

bool on_command_line(const char *word);

/* link.c: the serial port */

#define FRAME_STDOUT	'o'
#define FRAME_STDERR	'e'
#define FRAME_BULK	'b'	/* one of those two, and a big-endian size */
#define FRAME_STATUS	's'	/* the status, little-endian nanoseconds, and an enum ending */
#define FRAME_CPUS	'c'	/* how many are online */
#define FRAME_QUESTION	'q'	/* an enum question, and its subject */
#define FRAME_DONE	'd'

enum ending {
	ENDED_ITSELF,
	ENDED_BY_HOST,
	ENDED_BY_OUTPUT_LIMIT,
};

void __attribute__((noreturn)) leave(void);
void __attribute__((noreturn)) die(const char *what);
void *must(void *allocated);
char *read_string(FILE *file);
void link_open(void);
void link_send_frame(char type, const void *payload, size_t size);
void link_send_output(char type, const char *data, size_t size);
void link_send_file(char type, int fd);
void link_send_status(uint8_t status, uint64_t nanoseconds, enum ending ending);
bool link_receive(void);
bool link_stop_asked(unsigned int command);

/* command.c */

void commands_run(bool scouting);

/* mirror.c: the copy of the host's files */

/* What a node has of a regular file.  Without its contents, a file reads as zeros. */
enum body {
	BODY_SIZE = 's',
	BODY_BLOCKS = 'b',
	BODY_CONTENTS = 'c',
	BODY_TOO_LARGE = 'l',
};

/* A mode of 0 says that the host has no such file. */
struct node {
	char *path;
	char *target;
	/* Hard links to one file have the same number. */
	unsigned long number;
	char body;
	struct stat status;
	/* The scout has asked for the contents of this file, or the names in this folder. */
	bool opened;
	/* The search for changes has come across it. */
	bool seen;
};

bool mirror_build(void);
void mirror_enter(const char *folder);
bool mirror_excludes(const char *path);
struct node *mirror_find(const char *path);
struct node *mirror_note_absent(const char *path);
void mirror_add(FILE *answer);
void mirror_fill(struct node *node, FILE *answer);
void mirror_each(void (*visit)(struct node *node));

/* changes.c */

void changes_begin(void);
void changes_send(void);

/* window.c: questions to the host, in a scouting boot only */

enum question {
	ASK_NAME = 'n',
	ASK_CONTENTS = 'c',
	ASK_INPUT = 'i',
	ASK_MORE = '+',
	TELL_MEMORY = 'm',
	TELL_TRACER = 't',
};

#define WINDOW_SIZE	(1 << 20)

void window_open(void);
FILE *window_ask(enum question question, const char *subject);

/* lookup.c: which files a syscall needs */

enum need {
	NEED_NAME,
	NEED_CONTENTS,
	/* The contents, and the interpreter that they name */
	NEED_PROGRAM,
	/* The contents of all that lies below, since it is about to move */
	NEED_TREE,
};

void lookup(pid_t pid, int folder, const char *path, enum need need);

/* scout.c: following a program's syscalls */

void scout_begin(void);
void scout_prepare_child(void);
void scout_follow(pid_t child);
void scout_stopped(pid_t pid, int status);
void scout_watch_memory(void);

#endif
