// SPDX-License-Identifier: GPL-2.0
/* The generic timer, and what the ID registers and the firmware say. */
#include <string.h>
#include <sys/auxv.h>

#include "arch/arch.h"
#include "os/sysfs.h"
#include "util.h"

#define DEVICE_TREE	"/sys/firmware/devicetree/base"
#define QEMU_TIMER_HZ	62500000

#define MIDR_IMPLEMENTER(midr)	((unsigned int)((midr) >> 24) & 0xff)
#define MIDR_VARIANT(midr)	((unsigned int)((midr) >> 20) & 0xf)
#define MIDR_PART(midr)		((unsigned int)((midr) >> 4) & 0xfff)
#define MIDR_REVISION(midr)	((unsigned int)(midr) & 0xf)

extern const struct stub cntvct_stubs[];
uint64_t cntvct_read(void);
uint32_t cntvct_pace(void);
void cntvct_brackets(uint32_t *times);

const char arch_name[] = "arm64";
const struct counter arch_timer = {
	"cntvct", XPERF_COUNTER_CNTVCT, cntvct_read, cntvct_pace, cntvct_brackets, cntvct_stubs
};

/* The numbers are those of the kernel's asm/cputype.h. */
static const struct {
	unsigned int implementer, part;
	const char *name;
} cores[] = {
	{ 0x00, 0x051, "QEMU max" },
	{ 0x41, 0xd03, "Cortex-A53" },	{ 0x41, 0xd04, "Cortex-A35" },
	{ 0x41, 0xd05, "Cortex-A55" },	{ 0x41, 0xd07, "Cortex-A57" },
	{ 0x41, 0xd08, "Cortex-A72" },	{ 0x41, 0xd09, "Cortex-A73" },
	{ 0x41, 0xd0a, "Cortex-A75" },	{ 0x41, 0xd0b, "Cortex-A76" },
	{ 0x41, 0xd0c, "Neoverse-N1" },	{ 0x41, 0xd0d, "Cortex-A77" },
	{ 0x41, 0xd40, "Neoverse-V1" },	{ 0x41, 0xd41, "Cortex-A78" },
	{ 0x41, 0xd44, "Cortex-X1" },	{ 0x41, 0xd46, "Cortex-A510" },
	{ 0x41, 0xd47, "Cortex-A710" },	{ 0x41, 0xd48, "Cortex-X2" },
	{ 0x41, 0xd49, "Neoverse-N2" },	{ 0x41, 0xd4d, "Cortex-A715" },
	{ 0x41, 0xd4e, "Cortex-X3" },	{ 0x41, 0xd4f, "Neoverse-V2" },
	{ 0x41, 0xd80, "Cortex-A520" },	{ 0x41, 0xd81, "Cortex-A720" },
	{ 0x41, 0xd82, "Cortex-X4" },	{ 0x41, 0xd84, "Neoverse-V3" },
	{ 0x41, 0xd85, "Cortex-X925" },	{ 0x41, 0xd87, "Cortex-A725" },
	{ 0x41, 0xd8e, "Neoverse-N3" },	{ 0x43, 0x0af, "ThunderX2" },
	{ 0x46, 0x001, "A64FX" },	{ 0x48, 0xd01, "TaiShan v110" },
	{ 0x4e, 0x004, "Carmel" },	{ 0x4e, 0x010, "Olympus" },
	{ 0x51, 0x001, "Oryon" },	{ 0x6d, 0xd49, "Cobalt 100" },
	{ 0xc0, 0xac3, "AmpereOne" },
};

static const char *core_name(uint64_t midr)
{
	for (size_t i = 0; i < ARRAY_SIZE(cores); i++)
		if (cores[i].implementer == MIDR_IMPLEMENTER(midr) &&
		    cores[i].part == MIDR_PART(midr))
			return cores[i].name;
	return format("implementer 0x%02x part 0x%03x", MIDR_IMPLEMENTER(midr), MIDR_PART(midr));
}

static bool is_qemu_board(void)
{
	return text_is(sysfs_read(DEVICE_TREE "/compatible"), "linux,dummy-virt");
}

/* User mode cannot ask for the hypervisor, so go by the firmware's description. */
static const char *hypervisor(void)
{
	const char *product = sysfs_read("/sys/class/dmi/id/product_name");

	if (is_qemu_board() || text_is(sysfs_read("/sys/class/dmi/id/sys_vendor"), "QEMU"))
		return "QEMU";
	if (product && (strstr(product, "Virtual") || strstr(product, "Compute Engine")))
		return product;
	return sysfs_read("/sys/hypervisor/type");
}

static bool is_emulated(int cpu, const char *guest_of)
{
	const char *node = sysfs_read(DEVICE_TREE "/cpus/cpu@0/compatible");
	uint64_t hz;

	/* QEMU names the core that it emulates; one that it passes through is generic. */
	if (is_qemu_board() && node)
		return !text_is(node, "arm,armv8") && !text_is(node, "arm,arm-v8");

	/* That leaves ACPI guests, and qemu-user, which shows a foreign sysfs. */
	asm("mrs %0, cntfrq_el0" : "=r" (hz));
	return hz == QEMU_TIMER_HZ &&
	       (text_is(guest_of, "QEMU") ||
		!sysfs_read(SYS_CPU "/cpu%d/regs/identification/midr_el1", cpu));
}

void arch_identify(int cpu, struct cpu_identity *identity)
{
	bool made_up = false;

	*identity = (struct cpu_identity){ .hypervisor = hypervisor() };
	/* cpuinfo has no model name here, but the kernel emulates this read. */
	if (getauxval(AT_HWCAP) & HWCAP_CPUID) {
		uint64_t midr;

		asm volatile("mrs %0, midr_el1" : "=r" (midr));
		identity->core_type = core_name(midr);
		identity->model = format("%s r%up%u", identity->core_type,
					 MIDR_VARIANT(midr), MIDR_REVISION(midr));
		made_up = !MIDR_IMPLEMENTER(midr);	/* reserved for software */
	}
	if (made_up || is_emulated(cpu, identity->hypervisor))
		identity->emulator = "QEMU";
	/* For erratum 219 the host traps writes to CONTEXTIDR_EL1, among others. */
	identity->stamp_exits = identity->hypervisor && text_is(identity->core_type, "ThunderX2");
}

bool arch_has_pcid(void)
{
	return true;
}
