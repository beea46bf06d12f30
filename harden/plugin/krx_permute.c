// SPDX-License-Identifier: GPL-2.0
/* Functions, and the blocks in each, in a random order. */
#include "krx.h"

/* Enough for more than 2^30 orders. */
#define FEWEST_BLOCKS		13
#define LONGEST_PHANTOM		16

struct block {
	rtx_insn *first, *last;		/* NULL for a phantom */
};

/* Cutting after each call is enough for a long function.  Others are cut at every branch. */
static bool ends_block(rtx_insn *insn, bool finely)
{
	rtx_insn *next;

	if (BARRIER_P(insn))
		return true;
	if (!NONDEBUG_INSN_P(insn))
		return false;
	next = next_nonnote_nondebug_insn(insn);
	if (!next || BARRIER_P(next))
		return false;
	return CALL_P(insn) || (finely && (JUMP_P(insn) || LABEL_P(next)));
}

static void find_ends(vec<rtx_insn *> *ends, bool finely)
{
	ends->truncate(0);
	for (rtx_insn *insn = get_insns(); insn; insn = NEXT_INSN(insn))
		if (ends_block(insn, finely))
			ends->safe_push(insn);
}

/* Make control go on by a jump.  Returns the last of the block. */
static rtx_insn *cut_after(rtx_insn *insn)
{
	rtx_code_label *label;
	rtx_insn *jump;

	if (BARRIER_P(insn))
		return insn;
	label = gen_label_rtx();
	emit_label_after(label, insn);
	jump = emit_jump_insn_after(targetm.gen_jump(label), insn);
	JUMP_LABEL(jump) = label;
	LABEL_NUSES(label)++;
	return emit_barrier_after(jump);
}

/* The linker sorts these sections by name.  One that has its own, such as noinstr, keeps it. */
static void place_function(void)
{
	char name[32];

	snprintf(name, sizeof(name), ".text..krx.%08x", (unsigned int)krx_random());
	if (!DECL_SECTION_NAME(current_function_decl))
		set_decl_section_name(current_function_decl, name);
}

void krx_permute(void)
{
	auto_vec<struct block> blocks;
	auto_vec<rtx_insn *> ends;
	rtx_insn *entry, *previous;

	place_function();
	find_ends(&ends, false);
	if (ends.length() < FEWEST_BLOCKS)
		find_ends(&ends, true);
	if (ends.is_empty())
		return;

	/* A function's address leads to a jump, and tells nothing of what follows. */
	entry = cut_after(get_insns());
	previous = entry;
	for (rtx_insn *end : ends) {
		rtx_insn *last = cut_after(end);

		blocks.safe_push({ NEXT_INSN(previous), last });
		previous = last;
	}
	while (blocks.length() < FEWEST_BLOCKS)
		blocks.safe_push({ NULL, NULL });

	while (!blocks.is_empty()) {
		int drawn = krx_random() % blocks.length();
		struct block block = blocks[drawn];
		int length = 1 + krx_random() % LONGEST_PHANTOM;

		blocks.unordered_remove(drawn);
		if (!block.first)
			emit_insn_after(krx_asm(NULL, NULL, ".fill %d, 1, 0xcc", length), entry);
		else if (block.first != NEXT_INSN(entry))
			reorder_insns_nobb(block.first, block.last, entry);
	}
}
