// SPDX-License-Identifier: GPL-2.0
/*
 * Code of many shapes for the plugin, as a program.  It prints what it computed, and
 * then reads "code" in the way that its argument chooses.
 */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* Its first page stands for the kernel's code. */
#define CODE	0x81000000UL

#define opaque __attribute__((noipa))

struct node {
	struct node *next;
	long key, value, pad[40];
};

static opaque long on_the_stack(long a, long b, long c, long d, long e, long f, long g, long h)
{
	return a + b + c + d + e + f + 100 * g + 1000 * h;
}

static opaque long tail_call(long a, long b, long c, long d, long e, long f, long g, long h)
{
	return on_the_stack(h, g, f, e, d, c, b, a);
}

static opaque long variadic(int count, ...)
{
	va_list arguments;
	long sum = 0;

	va_start(arguments, count);
	while (count--)
		sum = 3 * sum + va_arg(arguments, long);
	va_end(arguments);
	return sum;
}

static opaque long walk(const struct node *node, long limit)
{
	long sum = 0;

	for (; node; node = node->next) {
		switch (node->key % 7) {
		case 0:
			sum += node->value;
			break;
		case 1:
			sum ^= node->pad[3];
			break;
		case 2:
			sum -= variadic(9, 1L, 2L, 3L, 4L, 5L, 6L, 7L, sum, node->value);
			break;
		case 3:
			sum += tail_call(1, 2, 3, 4, 5, 6, 7, node->key);
			break;
		case 4:
			sum *= 3;
			break;
		default:
			sum += sum < limit ? node->value : 9;
		}
	}
	return sum;
}

/* The carry is live across the read of an ADC. */
static opaque long add_carry(unsigned long a, unsigned long b, long sum, const long *more)
{
	return sum + *more + (a < b);
}

static opaque long by_index(const long *base, long index)
{
	return base[index];
}

static opaque long below_a_checked_field(const long *base, int both)
{
	return base[1 << 16] + (both ? base[0] : 0);
}

static opaque long by_copy(const struct node *from)
{
	static struct node copy;

	copy = *from;
	return walk(NULL, (long)&copy);
}

/* With -Os, a BTS. */
static opaque void by_setting_a_bit(unsigned long *word)
{
	*word |= 1UL << 40;
}

static void *map_at(unsigned long address)
{
	return mmap((void *)address, 1 << 20, PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANON | MAP_FIXED, -1, 0);
}

int main(int argc, char **argv)
{
	struct node *nodes = calloc(50, sizeof(*nodes));
	const char *way = argc > 1 ? argv[1] : "";
	void *code = map_at(CODE), *data = map_at(CODE + (1UL << 32));

	if (!nodes)
		return 1;
	for (int i = 0; i < 50; i++)
		nodes[i] = (struct node){ i < 49 ? &nodes[i + 1] : NULL, i * 5, i, { [3] = i } };
	printf("%ld %ld\n", walk(nodes, 5000), by_copy(data));
	printf("%ld %ld\n", add_carry(1, 2, 3, &nodes[1].key), add_carry(2, 1, 3, &nodes[1].key));
	fflush(stdout);
	if (!strcmp(way, "index"))
		by_index(code, 0);
	else if (!strcmp(way, "merged"))
		below_a_checked_field(code, 1);
	else if (!strcmp(way, "copy"))
		by_copy(code);
	else if (!strcmp(way, "bit"))
		by_setting_a_bit(code);
	free(nodes);
	return 0;
}
