// SPDX-License-Identifier: GPL-2.0
/*
 * The two ways to hide return addresses.  Each is undone before a return or a tail
 * call, so a caller needs to know of neither, and may be assembly.
 */
#include "krx.h"

static void bracket_function(rtx prologue, rtx epilogue)
{
	for (rtx_insn *insn = get_insns(); insn; insn = NEXT_INSN(insn))
		if (returnjump_p(insn) || (CALL_P(insn) && SIBLING_CALL_P(insn)))
			emit_insn_before(copy_rtx(epilogue), insn);
	emit_insn_after(prologue, get_insns());
}

/* The keys are linked into the code, and drawn at boot. */
void krx_encrypt_return_address(void)
{
	int number = current_function_funcdef_no;
	rtx flip = krx_asm(NULL, NULL, "movq .Lkey%d(%%%%rip), %%%%r11\n\txorq %%%%r11, (%%%%rsp)",
			   number);

	bracket_function(flip, flip);
	fprintf(asm_out_file, "\t.pushsection .krx_keys, \"a\"\n.Lkey%d:\t.quad 0\n\t.popsection\n",
		number);
}

void krx_add_decoys(void)
{
	/* The decoy comes in R11, and goes below or above the return address. */
	if (krx_random() & 1)
		bracket_function(krx_asm(NULL, NULL, "pushq %%%%r11"),
				 krx_asm(NULL, NULL, "popq %%%%r11"));
	else
		bracket_function(krx_asm(NULL, NULL, "pushq (%%%%rsp)\n\tmovq %%%%r11, 8(%%%%rsp)"),
				 krx_asm(NULL, NULL, "popq %%%%r11\n\tmovq %%%%r11, (%%%%rsp)"));

	/* The tripwire is the third byte of this MOV: 41 bb cc 00 00 00. */
	for (rtx_insn *insn = get_insns(); insn; insn = NEXT_INSN(insn))
		if (CALL_P(insn))
			emit_insn_before(krx_asm(NULL, NULL, ".Lwire%%=: movl $0xcc, %%%%r11d\n"
						 "\tleaq .Lwire%%=+2(%%%%rip), %%%%r11"), insn);
}

/* To the rest of the function, a decoy is one more word before its arguments on the stack. */
rtx krx_arguments_above_decoy(void)
{
	return copy_to_reg(plus_constant(Pmode, virtual_incoming_args_rtx, UNITS_PER_WORD));
}
