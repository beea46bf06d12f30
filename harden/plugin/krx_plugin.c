// SPDX-License-Identifier: GPL-2.0
/*
 * The transforms of kR^X, for measuring what they cost.  See docs/harden.md.
 *
 * They run after register allocation and scheduling, so they add instructions
 * and change no other.  R11 is theirs, by -ffixed-r11.
 */
#include "krx.h"
#include "context.h"
#include "diagnostic-core.h"
#include "plugin-version.h"
#include "tree-pass.h"

int plugin_is_GPL_compatible;

static const char * const check_names[] = { "", "sfi-o0", "sfi-o1", "sfi-o2", "sfi-o3", "mpx" };

/* These read the kernel's code for good reason, and get no checks. */
static const char * const code_readers[] = {
	"/arch/x86/kernel/alternative.c",
	"/arch/x86/kernel/jump_label.c",
	"/arch/x86/kernel/static_call.c",
	"/arch/x86/kernel/traps.c",
	"/arch/x86/krx/krx.c",
	"/arch/x86/lib/insn.c",
};

static enum krx_check check;
static bool permute, encrypt_returns, decoys, reads_code;
static uint64_t seed, state;

uint64_t krx_random(void)
{
	state = state * 6364136223846793005ULL + 1442695040888963407ULL;
	return state >> 32;
}

static void seed_for_function(void)
{
	const char *name = IDENTIFIER_POINTER(DECL_ASSEMBLER_NAME(current_function_decl));

	state = seed;
	for (const char *text : { lbasename(main_input_filename), name })
		for (; *text; text++)
			state ^= krx_random() + *text;
}

rtx krx_asm(rtx first, rtx second, const char *format, ...)
{
	int count = !!first + !!second;
	rtvec operands = rtvec_alloc(count), constraints = rtvec_alloc(count);
	char text[512];
	va_list arguments;
	rtx body;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);

	for (int i = 0; i < count; i++) {
		rtx operand = i ? second : first;

		RTVEC_ELT(operands, i) = copy_rtx(operand);
		RTVEC_ELT(constraints, i) = gen_rtx_ASM_INPUT(GET_MODE(operand), "X");
	}
	body = gen_rtx_ASM_OPERANDS(VOIDmode, ggc_strdup(text), "", 0, operands, constraints,
				    rtvec_alloc(0), UNKNOWN_LOCATION);
	MEM_VOLATILE_P(body) = 1;
	return body;
}

/* Tell a reader of the disassembly what is inline assembly.  Ours has no place in the source. */
static void mark_inline_assembly(void)
{
	for (rtx_insn *insn = get_insns(); insn; insn = NEXT_INSN(insn)) {
		rtx body = NONDEBUG_INSN_P(insn) ? extract_asm_operands(PATTERN(insn)) : NULL;

		if (!body || ASM_OPERANDS_SOURCE_LOCATION(body) == UNKNOWN_LOCATION)
			continue;
		emit_insn_before(krx_asm(NULL, NULL, "7701:"), insn);
		emit_insn_after(krx_asm(NULL, NULL, "7702:\n\t.pushsection .debug_krx_asm\n"
					"\t.quad 7701b, 7702b\n\t.popsection"), insn);
	}
}

/* While the basic blocks still say what is live. */
static void early(void)
{
	if (check && !reads_code)
		krx_check_reads(check);
}

/* When nothing else will move or add an instruction. */
static void late(void)
{
	free_bb_for_insn();
	seed_for_function();
	if (encrypt_returns)
		krx_encrypt_return_address();
	if (decoys)
		krx_add_decoys();
	if (permute)
		krx_permute();
	if (check)
		mark_inline_assembly();
}

struct krx_pass : rtl_opt_pass {
	void (*transform)(void);

	krx_pass(const pass_data &data, void (*work)(void)) : rtl_opt_pass(data, g), transform(work)
	{
	}

	unsigned int execute(function *) override
	{
		transform();
		return 0;
	}
};

static void add_pass(const char *plugin, const char *name, void (*work)(void), const char *before)
{
	const pass_data data = { RTL_PASS, name, OPTGROUP_NONE, TV_NONE, 0, 0, 0, 0, 0 };
	struct register_pass_info info = {
		new krx_pass(data, work), before, 1, PASS_POS_INSERT_BEFORE
	};

	register_callback(plugin, PLUGIN_PASS_MANAGER_SETUP, NULL, &info);
}

static void start_unit(void *, void *)
{
	/* Code that runs at another address than it is linked for, or in user mode. */
	if (flag_pic) {
		check = KRX_UNCHECKED;
		permute = false;
		encrypt_returns = false;
		decoys = false;
	}
	for (const char *name : code_readers)
		reads_code |= !!strstr(main_input_filename, name);
	if (check && reads_code)
		fputs("\t.set memcmp, krx_memcmp\n", asm_out_file);
	if (decoys)
		targetm.calls.internal_arg_pointer = krx_arguments_above_decoy;
}

static void finish_unit(void *, void *)
{
	if (check)
		krx_write_counts();
}

static bool take_argument(const char *key, const char *value)
{
	for (int level = KRX_O0; level <= KRX_MPX; level++) {
		if (!strcmp(key, check_names[level])) {
			check = (enum krx_check)level;
			return true;
		}
	}
	if (!strcmp(key, "permute"))
		permute = true;
	else if (!strcmp(key, "xor"))
		encrypt_returns = true;
	else if (!strcmp(key, "decoy"))
		decoys = true;
	else if (!strcmp(key, "seed") && value)
		seed = strtoull(value, NULL, 10);
	else
		return false;
	return true;
}

int plugin_init(struct plugin_name_args *plugin, struct plugin_gcc_version *version)
{
	if (!plugin_default_version_check(version, &gcc_version)) {
		error("%s was built for another compiler", plugin->base_name);
		return 1;
	}
	for (int i = 0; i < plugin->argc; i++) {
		if (!strcmp(plugin->argv[i].key, "disable"))
			return 0;
		if (!take_argument(plugin->argv[i].key, plugin->argv[i].value)) {
			error("%s has no option %qs", plugin->base_name, plugin->argv[i].key);
			return 1;
		}
	}
	register_callback(plugin->base_name, PLUGIN_START_UNIT, start_unit, NULL);
	register_callback(plugin->base_name, PLUGIN_FINISH_UNIT, finish_unit, NULL);
	add_pass(plugin->base_name, "krx_early", early, "alignments");
	add_pass(plugin->base_name, "krx_late", late, "shorten");
	return 0;
}
