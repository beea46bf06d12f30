// SPDX-License-Identifier: GPL-2.0
/* The guest's code, in blocks, and the landmarks that lie in each. */
#include <search.h>
#include <string.h>

#include "plugin.h"

/* KASLR moves a kernel by a multiple of this. */
#define SLIDE_STEP	0x10000

/* As landmarks.py writes it.  Code matches if it has these bytes, under the mask. */
struct landmark {
	uint64_t address;	/* as linked, or 0 for anywhere in the kernel */
	uint32_t role;
	uint32_t value;
	uint8_t bytes[LONGEST_INSTRUCTION];
	uint8_t mask[LONGEST_INSTRUCTION];
};

/* By address, so those without one come first. */
static struct landmark *landmarks;
static size_t landmark_count, pattern_count;

static struct landmark task_switch;
static bool switched;
static uint64_t slide;

static void *known_blocks;
/* Of user code without a landmark, only the length matters. */
static struct block plain_blocks[MOST_INSTRUCTIONS + 1];

bool code_read_landmarks(const char *path)
{
	FILE *file = fopen(path, "rb");
	struct landmark one;

	if (!file)
		return false;
	while (fread(&one, sizeof(one), 1, file)) {
		if (one.role == ROLE_SWITCH) {
			task_switch = one;
			continue;
		}
		landmarks = resized(landmarks, (landmark_count + 1) * sizeof(one));
		landmarks[landmark_count++] = one;
		pattern_count += !one.address;
	}
	for (unsigned int length = 0; length <= MOST_INSTRUCTIONS; length++)
		plain_blocks[length] = (struct block){ .length = length, .marked = true };
	return !fclose(file);
}

uint64_t code_slide(void)
{
	return slide;
}

/* Before the first switch of tasks, low addresses are the firmware and the decompressor. */
bool code_matters(uint64_t address)
{
	return switched || address >> 63;
}

/* What lies past the end of the block cannot be seen, and counts as matching. */
static bool matches(const struct landmark *landmark, const struct block *block, unsigned int offset)
{
	for (unsigned int i = 0; i < LONGEST_INSTRUCTION && offset + i < block->size; i++)
		if ((block->bytes[offset + i] ^ landmark->bytes[i]) & landmark->mask[i])
			return false;
	return true;
}

static size_t first_landmark_from(uint64_t address)
{
	size_t low = pattern_count, high = landmark_count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (landmarks[middle].address < address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void add_mark(struct block *block, unsigned int index, const struct landmark *landmark)
{
	block->marks = resized(block->marks, (block->mark_count + 1) * sizeof(struct mark));
	block->marks[block->mark_count++] = (struct mark){ index, landmark->role, landmark->value };
	block->roles |= 1U << landmark->role;
}

/* A block of the kernel must wait for this until the slide is known. */
void code_mark(struct block *block)
{
	uint64_t linked = block->kernel ? block->address - slide : block->address;
	size_t next = first_landmark_from(linked);
	unsigned int offset = 0;

	for (unsigned int index = 0; index < block->length; offset += block->sizes[index++]) {
		for (; next < landmark_count && landmarks[next].address <= linked + offset; next++)
			if (landmarks[next].address == linked + offset &&
			    matches(&landmarks[next], block, offset))
				add_mark(block, index, &landmarks[next]);
		for (size_t i = 0; block->kernel && i < pattern_count; i++)
			if (matches(&landmarks[i], block, offset))
				add_mark(block, index, &landmarks[i]);
	}
	block->marked = true;
}

/*
 * Returns the index of the instruction that switches tasks, or -1.  Every boot
 * passes it, so it also shows how far KASLR has moved the kernel.
 */
int code_find_switch(const struct block *block)
{
	unsigned int offset = 0;

	if (!(block->address >> 63))
		return -1;
	for (unsigned int index = 0; index < block->length; offset += block->sizes[index++]) {
		uint64_t distance = block->address + offset - task_switch.address;

		if (distance % SLIDE_STEP == 0 && block->sizes[index] == task_switch.value &&
		    matches(&task_switch, block, offset)) {
			switched = true;
			slide = distance;
			return index;
		}
	}
	return -1;
}

static int compare_blocks(const void *left, const void *right)
{
	const struct block *a = left, *b = right;

	if (a->address != b->address)
		return a->address < b->address ? -1 : 1;
	if (a->size != b->size)
		return a->size < b->size ? -1 : 1;
	return memcmp(a->bytes, b->bytes, a->size);
}

/* QEMU translates the same code again and again, and we keep it once. */
static struct block *remembered(const struct block *translated)
{
	struct block **known = tfind(translated, &known_blocks, compare_blocks);
	struct block *block;

	if (known)
		return *known;
	block = copied(translated, sizeof(*block));
	block->sizes = copied(translated->sizes, translated->length);
	block->bytes = copied(translated->bytes, translated->size);
	block->kernel = block->address >> 63;
	if (!block->kernel)
		code_mark(block);
	tsearch(block, &known_blocks, compare_blocks);
	return block;
}

/* Returns a block that lasts. */
struct block *code_block(const struct block *translated)
{
	size_t next;

	if (translated->address >> 63)
		return remembered(translated);
	next = first_landmark_from(translated->address);
	if (next < landmark_count && landmarks[next].address < translated->address + translated->size)
		return remembered(translated);
	return &plain_blocks[translated->length];
}

/* Whether this is user code with one of xperf's landmarks */
bool code_is_sign(const struct block *translated)
{
	return !(translated->address >> 63) && code_block(translated)->mark_count;
}
