// SPDX-License-Identifier: GPL-2.0
#include <math.h>

#include "output/json.h"

/* The length of the well-formed UTF-8 character at @s, or 0 */
static int utf8_length(const unsigned char *s)
{
	static const unsigned int least[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };
	int length = *s >= 0xf8 ? 0 : *s >= 0xf0 ? 4 : *s >= 0xe0 ? 3 : *s >= 0xc0 ? 2 : 0;
	unsigned int code = *s & (0x7f >> length);

	for (int i = 1; i < length; i++) {
		if ((s[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (s[i] & 0x3f);
	}
	if (code < least[length] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
		return 0;
	return length;
}

/* A kernel command line or a host name may hold any bytes. */
static void put_string(FILE *out, const char *text)
{
	fputc('"', out);
	for (const unsigned char *s = (const unsigned char *)text; *s; s++) {
		int length = utf8_length(s);

		if (length)
			s += fwrite(s, length, 1, out) * (length - 1);
		else if (*s >= 0x80)
			fputs("\\ufffd", out);
		else if (*s < ' ')
			fprintf(out, "\\u%04x", *s);
		else
			fprintf(out, *s == '"' || *s == '\\' ? "\\%c" : "%c", *s);
	}
	fputc('"', out);
}

static void new_line(const struct json *json)
{
	if (!json->one_line_from)
		fprintf(json->out, "\n%*s", json->depth, "");
}

static void put_key(struct json *json, const char *key)
{
	if (json->need_comma)
		fputc(',', json->out);
	json->need_comma = true;
	if (json->depth)
		new_line(json);
	if (key) {
		put_string(json->out, key);
		fputs(": ", json->out);
	}
}

void json_open(struct json *json, const char *key, char bracket)
{
	put_key(json, key);
	fputc(bracket, json->out);
	json->depth++;
	json->need_comma = false;
}

void json_open_line(struct json *json, const char *key, char bracket)
{
	json_open(json, key, bracket);
	if (!json->one_line_from)
		json->one_line_from = json->depth;
}

void json_close(struct json *json, char bracket)
{
	json->depth--;
	if (json->need_comma)
		new_line(json);
	if (json->depth < json->one_line_from)
		json->one_line_from = 0;
	fputc(bracket, json->out);
	json->need_comma = true;
	if (!json->depth)
		fputc('\n', json->out);
}

void json_string(struct json *json, const char *key, const char *text)
{
	put_key(json, key);
	if (text)
		put_string(json->out, text);
	else
		fputs("null", json->out);
}

void json_number(struct json *json, const char *key, double number)
{
	put_key(json, key);
	if (isfinite(number))
		fprintf(json->out, "%.15g", round(number * 1e4) / 1e4 + 0.0);
	else
		fputs("null", json->out);
}

void json_bool(struct json *json, const char *key, bool value)
{
	put_key(json, key);
	fputs(value ? "true" : "false", json->out);
}
