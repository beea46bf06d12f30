/* SPDX-License-Identifier: GPL-2.0 */
/* What the parts of the kR^X plugin share.  Like every GCC plugin, it is compiled as C++. */
#ifndef KRX_H
#define KRX_H

#include "gcc-plugin.h"
#include "backend.h"
#include "target.h"
#include "rtl.h"
#include "tree.h"
#include "df.h"
#include "memmodel.h"
#include "tm_p.h"
#include "insn-config.h"
#include "recog.h"
#include "emit-rtl.h"
#include "explow.h"
#include "output.h"
#include "rtl-iter.h"

/* Each level has the savings of those before it. */
enum krx_check { KRX_UNCHECKED, KRX_O0, KRX_O1, KRX_O2, KRX_O3, KRX_MPX };

/* The next number of a sequence that depends on the seed and the current function alone. */
uint64_t krx_random(void);

/* Inline assembly with printf()'s arguments, in which %%0 and %%1 are the two operands. */
rtx krx_asm(rtx first, rtx second, const char *format, ...) ATTRIBUTE_PRINTF_3;

void krx_check_reads(enum krx_check level);
void krx_write_counts(void);

void krx_permute(void);

void krx_encrypt_return_address(void);
void krx_add_decoys(void);
rtx krx_arguments_above_decoy(void);

#endif
