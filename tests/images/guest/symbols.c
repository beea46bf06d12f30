// SPDX-License-Identifier: GPL-2.0
/*
 * Print how many symbols /proc/kallsyms has, and the CRC-32 of their lines.
 * The lines themselves would take minutes over a serial port.
 */
#include <stdio.h>
#include <string.h>

int main(void)
{
	FILE *file = fopen("/proc/kallsyms", "r");
	unsigned int crc = ~0U, count = 0;
	char line[1024];

	if (!file)
		return 1;
	/* A tab announces a module's name, or that of code made at run time. */
	while (fgets(line, sizeof(line), file) && !strchr(line, '\t')) {
		for (const unsigned char *at = (void *)line; *at; at++) {
			crc ^= *at;
			for (int bit = 0; bit < 8; bit++)
				crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
		}
		count++;
	}
	printf("%u %u\n", count, ~crc);
	return 0;
}
