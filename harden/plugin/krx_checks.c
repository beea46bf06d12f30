// SPDX-License-Identifier: GPL-2.0
/*
 * A range check before each read of memory.
 *
 * The kernel's code begins 16 MiB into the top 2 GiB, with data on both sides.
 * __krx_window is the distance from the start of those 2 GiB to the end of the
 * code.  Subtracting it from an address's low half overflows just when that half
 * lies in the window, so one compare and one JO do, and __krx_alarm() looks at
 * the whole address.  A check at one displacement covers the 16 MiB above it.
 *
 * BNDCU adds __krx_bias, which takes the window to the top of the address space.
 */
#include "krx.h"
#include "cfganal.h"
#include "diagnostic-core.h"

/* Any two that are nearer to 0 than this are less than those 16 MiB apart. */
#define NEAR	(1 << 22)

/* One check, or one register at the start of a block.  A set of these shares a displacement. */
struct range {
	int parent;
	HOST_WIDE_INT lowest;
};

struct memory_read {
	rtx_insn *insn;
	rtx address;
	struct ix86_address parts;
	bool flags_live;
	bool covered;		/* by earlier checks, on every path */
	int range;		/* or -1, if it shares nothing */
};

/* For each register, the range whose check still holds for it, or -1. */
struct checked {
	int range[FIRST_PSEUDO_REGISTER];
};

static struct {
	long reads, checks, flag_saves, leas;
} counts;

static auto_vec<struct range> ranges;

static int new_range(void)
{
	ranges.safe_push({ (int)ranges.length(), NEAR });
	return ranges.length() - 1;
}

static struct range *root(int range)
{
	while (ranges[range].parent != range)
		range = ranges[range].parent = ranges[ranges[range].parent].parent;
	return &ranges[range];
}

static void join(int one, int other)
{
	struct range *kept = root(one), *gone = root(other);

	kept->lowest = MIN(kept->lowest, gone->lowest);
	gone->parent = kept->parent;
}

static bool has_near_displacement(const struct ix86_address *parts)
{
	return !parts->disp || (CONST_INT_P(parts->disp) && abs_hwi(INTVAL(parts->disp)) < NEAR);
}

static HOST_WIDE_INT displacement(const struct ix86_address *parts)
{
	return parts->disp ? INTVAL(parts->disp) : 0;
}

static bool is_base_and_displacement(const struct ix86_address *parts)
{
	return parts->base && !parts->index && has_near_displacement(parts);
}

static void note_read(rtx_insn *insn, rtx mem, vec<memory_read> *reads)
{
	struct memory_read read = { insn, XEXP(mem, 0), {}, false, false, -1 };

	/* Through GS; a push or pop; or a barrier, which has no address. */
	if (!ADDR_SPACE_GENERIC_P(MEM_ADDR_SPACE(mem)) || side_effects_p(read.address) ||
	    GET_CODE(read.address) == SCRATCH || !ix86_decompose_address(read.address, &read.parts))
		return;
	if (!ADDR_SPACE_GENERIC_P(read.parts.seg))
		return;
	if (!read.parts.index && (!read.parts.base || REGNO(read.parts.base) == SP_REG))
		return;
	for (const struct memory_read &other : *reads)
		if (other.insn == insn && rtx_equal_p(other.address, read.address))
			return;
	reads->safe_push(read);
}

static void find_reads(rtx_insn *insn, vec<memory_read> *reads)
{
	subrtx_var_iterator::array_type array;

	if (asm_noperands(PATTERN(insn)) >= 0)
		return;
	FOR_EACH_SUBRTX_VAR(iter, array, PATTERN(insn), NONCONST) {
		rtx x = *iter;

		/* BTS and its like set part of a word, and so read it. */
		if (GET_CODE(x) == SET && GET_CODE(SET_DEST(x)) != ZERO_EXTRACT)
			iter.substitute(SET_SRC(x));
		else if (GET_CODE(x) == CALL)
			iter.substitute(XEXP(XEXP(x, 0), 0));
		else if (GET_CODE(x) == CLOBBER)
			iter.skip_subrtxes();
		else if (MEM_P(x))
			note_read(insn, x, reads);
	}
}

static void find_live_flags(basic_block block, vec<memory_read> *reads)
{
	int next = reads->length() - 1;
	auto_bitmap live;
	rtx_insn *insn;

	bitmap_copy(live, df_get_live_out(block));
	df_simulate_initialize_backwards(block, live);
	FOR_BB_INSNS_REVERSE(block, insn) {
		if (NONDEBUG_INSN_P(insn))
			df_simulate_one_insn_backwards(block, insn, live);
		for (; next >= 0 && (*reads)[next].insn == insn; next--) {
			(*reads)[next].flags_live = bitmap_bit_p(live, FLAGS_REG);
			if (bitmap_bit_p(live, R11_REG))
				sorry("a checked read while R11 holds a variable");
		}
	}
}

/* Follow which registers stay checked.  A call may spill any, and asm goto hides its edges. */
static void follow(basic_block block, vec<memory_read> *reads, struct checked *now)
{
	unsigned int next = 0;
	rtx_insn *insn;
	df_ref def;

	FOR_BB_INSNS(block, insn) {
		if (!NONDEBUG_INSN_P(insn))
			continue;
		for (; next < reads->length() && (*reads)[next].insn == insn; next++) {
			struct memory_read *read = &(*reads)[next];
			int *range;

			if (!is_base_and_displacement(&read->parts))
				continue;
			range = &now->range[REGNO(read->parts.base)];
			read->covered = *range >= 0;
			if (!read->covered)
				*range = new_range();
			read->range = *range;
		}
		if (CALL_P(insn) || (JUMP_P(insn) && asm_noperands(PATTERN(insn)) >= 0))
			memset(now, -1, sizeof(*now));
		FOR_EACH_INSN_DEF(def, insn)
			now->range[DF_REF_REGNO(def)] = -1;
	}
}

/* Start from "all are checked", and take back what some path into a block does not bear out. */
static void merge(vec<memory_read> *reads)
{
	int blocks = last_basic_block_for_fn(cfun);
	struct checked *in = XCNEWVEC(struct checked, blocks), out;
	basic_block block;
	edge_iterator ei;
	bool changed;
	edge e;

	memset(&in[single_succ(ENTRY_BLOCK_PTR_FOR_FN(cfun))->index], -1, sizeof(*in));
	do {
		changed = false;
		ranges.truncate(0);
		FOR_ALL_BB_FN(block, cfun)
			for (int &range : in[block->index].range)
				range = range < 0 ? range : new_range();
		FOR_EACH_BB_FN(block, cfun) {
			out = in[block->index];
			follow(block, &reads[block->index], &out);
			FOR_EACH_EDGE(e, ei, block->succs) {
				for (int reg = 0; reg < FIRST_PSEUDO_REGISTER; reg++) {
					int *next = &in[e->dest->index].range[reg];

					if (*next >= 0 && out.range[reg] >= 0) {
						join(*next, out.range[reg]);
					} else if (*next >= 0) {
						*next = -1;
						changed = true;
					}
				}
			}
		}
	} while (changed);
	free(in);

	FOR_EACH_BB_FN(block, cfun) {
		for (const struct memory_read &read : reads[block->index]) {
			struct range *range = read.range < 0 ? NULL : root(read.range);

			if (range)
				range->lowest = MIN(range->lowest, displacement(&read.parts));
		}
	}
}

static void emit_lea(const struct memory_read *read)
{
	counts.leas++;
	emit_insn(krx_asm(gen_rtx_MEM(QImode, read->address), NULL, "leaq %%0, %%%%r11"));
}

static void emit_bndcu(const struct memory_read *read, long offset)
{
	const struct ix86_address *parts = &read->parts;

	if (!has_near_displacement(parts)) {
		emit_lea(read);
		emit_insn(krx_asm(NULL, NULL, "bndcu __krx_bias(%%%%r11), %%%%bnd0"));
	} else if (parts->index) {
		emit_insn(krx_asm(parts->index, parts->base,
				  "bndcu __krx_bias%+ld(%s,%%q0,%d), %%%%bnd0", offset,
				  parts->base ? "%q1" : "", (int)parts->scale));
	} else {
		emit_insn(krx_asm(parts->base, NULL, "bndcu __krx_bias%+ld(%%q0), %%%%bnd0", offset));
	}
}

static void emit_compare(const struct memory_read *read, long offset, enum krx_check level)
{
	bool direct = level >= KRX_O2 && is_base_and_displacement(&read->parts);
	bool save = level < KRX_O1 || read->flags_live;

	/* Before PUSHF moves RSP. */
	if (!direct)
		emit_lea(read);
	counts.flag_saves += save;
	emit_insn(krx_asm(direct ? read->parts.base : gen_rtx_REG(DImode, R11_REG), NULL,
			  "%s"
			  "cmpl $__krx_window%+ld, %%k0\n"
			  "\tjo .Lalarm%%=\n"
			  ".Lread%%=:%s\n"
			  "\t.subsection 1\n"
			  ".Lalarm%%=:\n"
			  "\tleaq %ld(%%q0), %%%%r11\n"
			  "\tcall __krx_alarm\n"
			  "\tjmp .Lread%%=\n"
			  "\t.previous",
			  save ? "pushfq\n\t" : "", direct ? -offset : 0, save ? " popfq" : "",
			  direct ? offset : 0));
}

static void emit_check(const struct memory_read *read, enum krx_check level)
{
	long offset = has_near_displacement(&read->parts) ? displacement(&read->parts) : 0;
	rtx_insn *check;

	if (read->range >= 0)
		offset = root(read->range)->lowest;
	counts.checks++;
	start_sequence();
	if (level == KRX_MPX)
		emit_bndcu(read, offset);
	else
		emit_compare(read, offset, level);
	check = get_insns();
	end_sequence();
	emit_insn_before(check, read->insn);
}

void krx_check_reads(enum krx_check level)
{
	vec<memory_read> *reads = XCNEWVEC(vec<memory_read>, last_basic_block_for_fn(cfun));
	basic_block block;
	rtx_insn *insn;

	df_analyze();
	FOR_EACH_BB_FN(block, cfun) {
		FOR_BB_INSNS(block, insn)
			if (NONDEBUG_INSN_P(insn))
				find_reads(insn, &reads[block->index]);
		find_live_flags(block, &reads[block->index]);
	}
	if (level >= KRX_O3)
		merge(reads);
	FOR_EACH_BB_FN(block, cfun) {
		counts.reads += reads[block->index].length();
		for (const struct memory_read &read : reads[block->index])
			if (!read.covered)
				emit_check(&read, level);
		reads[block->index].release();
	}
	free(reads);
}

/* xperf-lab adds these up over the kernel. */
void krx_write_counts(void)
{
	fprintf(asm_out_file, "\t.pushsection .debug_krx\n\t.quad %ld, %ld, %ld, %ld\n\t.popsection\n",
		counts.reads, counts.checks, counts.flag_saves, counts.leas);
}
