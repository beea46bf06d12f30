// SPDX-License-Identifier: GPL-2.0
/* Makes BNDCU check. */
#include <linux/cpufeature.h>
#include <linux/cpuhotplug.h>
#include <linux/init.h>
#include <linux/irqflags.h>
#include <linux/panic.h>
#include <linux/processor.h>
#include <linux/string.h>

#if __has_include("asm/cpuid/api.h")
#include <asm/cpuid/api.h>
#endif
#include <asm/fpu/types.h>
#include <asm/fpu/xcr.h>
#include <asm/msr.h>
#include <asm/sections.h>
#include <asm/setup.h>

#define MPX_STATE		(XFEATURE_MASK_BNDREGS | XFEATURE_MASK_BNDCSR)
#define BNDCFG_ENABLE		0
#define BNDCFG_PRESERVE		1	/* or every branch would clear the bounds */

static bool __init wanted(void)
{
	return strstr(CONFIG_KRX_TRANSFORMS, "mpx");
}

/* Take MPX out of the state that is saved and restored for tasks, so that BND0 stays. */
void __init krx_take_mpx(void)
{
	if (wanted())
		setup_clear_cpu_cap(X86_FEATURE_MPX);
}

/* With MPX on, some QEMUs take an operand's displacement twice, and would skip this CLC. */
static bool is_decoded_wrongly(void)
{
	u32 config = BIT(BNDCFG_ENABLE);
	unsigned long flags;
	bool skipped;

	local_irq_save(flags);
	asm volatile("wrmsr; stc; bndcu 1(%%rax), %%bnd0; clc; movl $0, %%eax; wrmsr"
		     : "=@ccc" (skipped), "+a" (config) : "c" (MSR_IA32_BNDCFGS), "d" (0));
	local_irq_restore(flags);
	return skipped;
}

static int enable_mpx(unsigned int cpu)
{
	unsigned long highest = __START_KERNEL_map - (unsigned long)_etext - 1;

	xsetbv(XCR_XFEATURE_ENABLED_MASK, xgetbv(XCR_XFEATURE_ENABLED_MASK) | MPX_STATE);
	if (is_decoded_wrongly())
		panic("krx: this emulator decodes MPX wrongly; use QEMU 10 or later");
	msr_set_bit(MSR_IA32_BNDCFGS, BNDCFG_PRESERVE);
	msr_set_bit(MSR_IA32_BNDCFGS, BNDCFG_ENABLE);
	asm volatile("bndmk (,%0), %%bnd0" : : "r" (highest));
	return 0;
}

static int __init mpx_init(void)
{
	if (!wanted())
		return 0;
	/* Going on would measure NOPs. */
	if (!boot_cpu_has(X86_FEATURE_XSAVE) || (cpuid_eax(0xd) & MPX_STATE) != MPX_STATE)
		panic("krx: this CPU has no MPX");
	return min(cpuhp_setup_state(CPUHP_AP_ONLINE_DYN, "x86/krx:online", enable_mpx, NULL), 0);
}
late_initcall(mpx_init);
