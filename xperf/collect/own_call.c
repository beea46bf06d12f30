// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "collect/own_call.h"
#include "os/syscalls.h"
#include "util.h"

#define DEFAULT_BUFFER	4096
#define MAX_BUFFER	(64 << 20)
#define STRING_ALIGN	16UL

/* Each has the stub of its place here. */
static struct own_call calls[STUB_COUNT - STUB_own_0];
static unsigned int call_count;

struct cursor {
	const char *start, *at;
};

static __attribute__((noreturn)) void refuse(const struct cursor *c, const char *expected)
{
	die(EXIT_USAGE, "--probe %.200s: expected %s %s", c->start, expected,
	    *c->at ? format("at '%.40s'", c->at) : "at its end");
}

static bool accept(struct cursor *c, const char *word)
{
	c->at += strspn(c->at, " \t");
	if (!starts_with(c->at, word))
		return false;
	c->at += strlen(word);
	return true;
}

/* As in C.  It may be negative, or as large as 64 bits allow. */
static long read_number(struct cursor *c, const char *expected)
{
	bool negative = *c->at == '-';
	long number;
	char *end;

	errno = 0;
	number = negative ? strtol(c->at, &end, 0) : (long)strtoul(c->at, &end, 0);
	if (!isdigit((unsigned char)c->at[negative ? 1 : 0]) || errno ||
	    isalnum((unsigned char)*end))
		refuse(c, expected);
	c->at = end;
	return number;
}

/* From after the opening quote.  A backslash protects the next character, and \n is a new line. */
static char *read_string(struct cursor *c, char quote)
{
	char *text = zalloc(strlen(c->at) + 1), *to = text;

	for (; *c->at != quote; c->at++) {
		bool escaped = *c->at == '\\';

		if (escaped)
			c->at++;
		if (!*c->at)
			refuse(c, "a closing quote");
		*to++ = escaped && *c->at == 'n' ? '\n' : *c->at;
	}
	c->at++;
	return text;
}

static char *read_quoted(struct cursor *c)
{
	return accept(c, "\"") || accept(c, "'") ? read_string(c, c->at[-1]) : NULL;
}

static char *read_until(struct cursor *c, const char *ends, const char *expected)
{
	int length = strcspn(c->at, ends);

	if (!length)
		refuse(c, expected);
	c->at += length;
	return format("%.*s", length, c->at - length);
}

/*
 * Zeroed memory that ends with a page.  The trial sees whether the next page is
 * touched, and the one after that is a guard.
 */
static struct own_memory map_memory(size_t size)
{
	size_t page = page_size(), pages = (size + page - 1) / page * page;
	char *base = map_small_pages(pages + 2 * page, PROT_READ | PROT_WRITE);

	memset(base, 0, pages);
	mprotect(base + pages + page, page, PROT_NONE);
	return (struct own_memory){
		/* Calls such as madvise() want the start of a page, however large pages are. */
		.start = size % DEFAULT_BUFFER ? base + pages - size : base,
		.size = size,
		.beyond = base + pages,
	};
}

/* The kernel reads a path in whole words. */
static struct own_memory map_string(const char *text)
{
	size_t size = strlen(text) + 1;
	struct own_memory memory = map_memory((size + STRING_ALIGN - 1) & -STRING_ALIGN);

	strcpy(memory.start, text);
	memory.size = size;
	return memory;
}

static size_t read_buffer_size(struct cursor *c)
{
	size_t size = DEFAULT_BUFFER;

	if (accept(c, ":"))
		size = parse_size(read_until(c, ",) \t", "a size"), MAX_BUFFER);
	if (!size)
		die(EXIT_USAGE, "--probe %.200s: buf takes a size up to %dM, such as buf:256K",
		    c->start, MAX_BUFFER >> 20);
	return size;
}

static void read_arguments(struct cursor *c, struct own_call *call)
{
	for (int i = 0; !accept(c, ")"); i++) {
		long *arg = &call->probe.arg[i];
		const char *text;

		if (i == SYSCALL_ARGS)
			refuse(c, "')' after six arguments");
		if (i && !accept(c, ","))
			refuse(c, "',' or ')'");
		text = read_quoted(c);
		if (text)
			call->memory[i] = map_string(text);
		else if (accept(c, "buf"))
			call->memory[i] = map_memory(read_buffer_size(c));
		else if (accept(c, "file:"))
			call->paths[i] = read_quoted(c) ?: read_until(c, ",) \t", "a path");
		else
			*arg = read_number(c, "a number, a \"string\", buf, buf:SIZE or file:PATH");
		if (call->memory[i].start)
			*arg = (long)call->memory[i].start;
	}
}

static long read_syscall(struct cursor *c)
{
	const char *name = read_until(c, "(, \t", "a syscall's name or number");
	bool numeric = !name[strspn(name, "0123456789")];
	long number = numeric ? strtol(name, NULL, 10) : syscall_number(name);

	if (number < 0 || number >= SYSCALL_LIMIT)
		die(EXIT_USAGE, "there is no syscall '%.40s' on %s; a new one goes by its number",
		    name, arch_name);
	return number;
}

static const char *prepare(const struct probe *probe)
{
	struct own_call *call = &calls[probe->stub - STUB_own_0];

	own_call_try(call);
	call->probe.prepare = NULL;
	return NULL;
}

const struct probe *own_call_parse(const char **text)
{
	struct cursor c = { *text, *text + strlen(OWN_CALL_PREFIX) };
	struct own_call call = { .probe = { CALL(read_syscall(&c)), .prepare = prepare } };
	struct probe *probe = &call.probe;

	if (accept(&c, "("))
		read_arguments(&c, &call);
	if (*c.at && *c.at != ',')
		refuse(&c, "',' and another probe, or nothing");
	probe->call = format("%.*s", (int)(c.at - c.start), c.start);
	probe->name = format(OWN_CALL_PREFIX "%s", syscall_name(probe->nr, false));
	own_call_check_text(&call);
	*text = c.at;

	for (struct own_call *other = calls; other < calls + call_count; other++) {
		if (!strcmp(other->probe.call, probe->call))
			return &other->probe;
		/* Two probes of one syscall go by their whole text. */
		if (other->probe.nr == probe->nr) {
			other->probe.name = other->probe.call;
			probe->name = probe->call;
		}
	}
	if (call_count == ARRAY_SIZE(calls))
		die(EXIT_USAGE, "a run takes at most %u sys: probes", call_count);
	probe->stub = STUB_own_0 + call_count;
	calls[call_count] = call;
	return &calls[call_count++].probe;
}
