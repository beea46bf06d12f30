// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>

#include "plugin.h"

void *resized(void *old, size_t size)
{
	void *memory = realloc(old, size ? size : 1);

	if (!memory) {
		fputs("xperf's plugin is out of memory\n", stderr);
		_Exit(EXIT_FAILURE);
	}
	return memory;
}

void *copied(const void *data, size_t size)
{
	void *copy = resized(NULL, size);

	return size ? memcpy(copy, data, size) : copy;
}
