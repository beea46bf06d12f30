// SPDX-License-Identifier: GPL-2.0
/* The TSC, and what CPUID says. */
#include <cpuid.h>
#include <string.h>
#include <sys/syscall.h>

#include "arch/arch.h"
#include "os/sysfs.h"
#include "util.h"

#define LEAF_FEATURES		1
#define  ECX_PCID		BIT(17)
#define  ECX_HYPERVISOR		BIT(31)
#define LEAF_MORE_FEATURES	7
#define  EDX_HYBRID		BIT(15)
#define  SUBLEAF_1_EAX_FRED	BIT(17)
#define LEAF_INTEL_CORE		0x1a
#define  INTEL_ATOM		0x20
#define LEAF_HYPERVISOR		0x40000000
#define LEAF_AMD_TOPOLOGY	0x80000026
#define  EAX_HETEROGENEOUS	BIT(30)

struct cpuid {
	unsigned int eax, ebx, ecx, edx;
};

extern const struct stub tsc_stubs[];
uint64_t tsc_read(void);
uint32_t tsc_pace(void);
void tsc_brackets(uint32_t *times);

const char arch_name[] = "x86_64";
const struct counter arch_timer = {
	"tsc", XPERF_COUNTER_TSC, tsc_read, tsc_pace, tsc_brackets, tsc_stubs
};

const struct counter *arch_cycles_open(int cpu)
{
	(void)cpu;
	die(EXIT_UNSUPPORTED, "--counter cycles is for arm64; x86-64 is timed with the TSC");
}

void arch_cycles_close(void)
{
}

/* All zero where the CPU has no such leaf. */
static struct cpuid cpuid(unsigned int leaf)
{
	struct cpuid r = { 0 };

	__get_cpuid_count(leaf, 0, &r.eax, &r.ebx, &r.ecx, &r.edx);
	return r;
}

static const char *hypervisor(void)
{
	static const char * const names[][2] = {
		{ "KVMKVMKVM", "KVM" },		{ "TCGTCGTCGTCG", "QEMU" },
		{ "Microsoft Hv", "Hyper-V" },	{ "VMwareVMware", "VMware" },
		{ "XenVMMXenVMM", "Xen" },	{ "VBoxVBoxVBox", "VirtualBox" },
	};
	unsigned int last_leaf, signature[4] = { 0 };

	if (!(cpuid(LEAF_FEATURES).ecx & ECX_HYPERVISOR))
		return "none";
	__cpuid(LEAF_HYPERVISOR, last_leaf, signature[0], signature[1], signature[2]);
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (!strcmp((char *)signature, names[i][0]))
			return names[i][1];
	return signature[0] ? format("%s", (char *)signature) : "unnamed";
}

static const char *core_type(void)
{
	struct cpuid amd = cpuid(LEAF_AMD_TOPOLOGY);

	if (cpuid(LEAF_MORE_FEATURES).edx & EDX_HYBRID)
		return cpuid(LEAF_INTEL_CORE).eax >> 24 == INTEL_ATOM ?
		       "efficiency" : "performance";
	if (amd.eax & EAX_HETEROGENEOUS)
		return amd.ebx >> 28 ? "efficiency" : "performance";
	return "uniform";
}

static bool has_fred(void)
{
	struct cpuid r = { 0 };

	__get_cpuid_count(LEAF_MORE_FEATURES, 1, &r.eax, &r.ebx, &r.ecx, &r.edx);
	return r.eax & SUBLEAF_1_EAX_FRED;
}

/*
 * Without FRED, SYSCALL leaves its return address in RCX.  /proc/cpuinfo would not do:
 * some kernels list a feature that they were built without.
 */
static bool syscall_keeps_rcx(void)
{
	long number = SYS_getppid, rcx = 0;

	asm volatile("syscall" : "+a" (number), "+c" (rcx) : : "r11", "memory");
	return !rcx;
}

void arch_identify(int cpu, struct cpu_identity *identity)
{
	identity->model = cpuinfo_field(cpu, "model name");
	identity->microcode = cpuinfo_field(cpu, "microcode");
	identity->core_type = core_type();
	identity->hypervisor = hypervisor();
	identity->emulator = strcmp(identity->hypervisor, "QEMU") ? NULL : "QEMU";
	identity->has_fred = has_fred();
	identity->uses_fred = identity->has_fred && syscall_keeps_rcx();
	identity->undefined_exits = strcmp(identity->hypervisor, "none");
}

bool arch_has_pcid(void)
{
	return cpuid(LEAF_FEATURES).ecx & ECX_PCID;
}
