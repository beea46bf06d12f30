/* SPDX-License-Identifier: GPL-2.0 */
/* A JSON writer.  @key is NULL inside an array and at the top. */
#ifndef XPERF_JSON_H
#define XPERF_JSON_H

#include <stdbool.h>
#include <stdio.h>

struct json {
	FILE *out;
	int depth;
	int one_line_from;	/* the depth from which no line is broken, or 0 */
	bool need_comma;
};

/* @bracket is one of { [ ] } */
void json_open(struct json *json, const char *key, char bracket);
void json_open_line(struct json *json, const char *key, char bracket);
void json_close(struct json *json, char bracket);

/* NULL and NAN become null. */
void json_string(struct json *json, const char *key, const char *text);
void json_number(struct json *json, const char *key, double number);
void json_bool(struct json *json, const char *key, bool value);

#endif
