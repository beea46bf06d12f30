// SPDX-License-Identifier: GPL-2.0
/*
 * The little that we use of QEMU's plugin API.  Distributions ship no header for
 * it, and it changes.  API is the lowest version with the calls that we need:
 *
 *	1	QEMU 6.2 to 8.2		a counter is a plain address
 *	2	9.0			a counter is in a scoreboard
 *	3	9.1 to 11.0		an instruction's bytes are copied to a buffer
 *	7	from 11.1		callbacks get no id
 */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "plugin.h"

#ifndef API
#define API 1
#endif

#define EXPORTED __attribute__((visibility("default")))

/* The values that we pass for three of QEMU's enumerations */
#define NO_REGISTERS	0
#define INLINE_ADD	0
#define ANY_ACCESS	3

struct tb;
struct insn;

size_t qemu_plugin_tb_n_insns(const struct tb *tb);
uint64_t qemu_plugin_tb_vaddr(const struct tb *tb);
struct insn *qemu_plugin_tb_get_insn(const struct tb *tb, size_t index);
size_t qemu_plugin_insn_size(const struct insn *insn);
void qemu_plugin_register_vcpu_tb_exec_cb(struct tb *tb, void (*call)(unsigned int, void *),
					  int registers, void *data);
void qemu_plugin_register_vcpu_mem_cb(struct insn *insn,
				      void (*call)(unsigned int, uint32_t, uint64_t, void *),
				      int registers, int access, void *data);

/* The CPUs take turns, and the count is taken at each block.  So one counter serves them all. */
static uint64_t plain_counter, *counter = &plain_counter;

#if API >= 2
struct score {
	struct scoreboard *board;
	size_t offset;
};

struct scoreboard *qemu_plugin_scoreboard_new(size_t size);
void *qemu_plugin_scoreboard_find(struct scoreboard *board, unsigned int cpu);
void qemu_plugin_register_vcpu_insn_exec_inline_per_vcpu(struct insn *insn, int operation,
							 struct score score, uint64_t amount);
void qemu_plugin_register_vcpu_insn_exec_cb(struct insn *insn, void (*call)(unsigned int, void *),
					    int registers, void *data);

/*
 * From 10.0 on, a QEMU with one thread takes it that there is one CPU.  With more,
 * callbacks get the number of the CPU that translated the block, not of the one
 * that runs it, and a scoreboard crashes QEMU.  So we then count by callbacks,
 * and tell the CPUs apart by a variable that QEMU exports for its modules.
 */
#define RUNNING_CPU	"current_cpu"

static struct score score;

static bool prepare(bool several_cpus)
{
	if (!several_cpus) {
		score.board = qemu_plugin_scoreboard_new(sizeof(*counter));
		return true;
	}
	if (dlsym(RTLD_DEFAULT, RUNNING_CPU))
		return true;
	fputs("this QEMU does not tell a plugin which of several CPUs is running\n", stderr);
	return false;
}

static unsigned int running_cpu(unsigned int told)
{
	static void *known[MOST_CPUS], **running;
	unsigned int cpu = 0;

	if (score.board)
		return told;
	/* Each thread has its own. */
	if (!running)
		running = dlsym(RTLD_DEFAULT, RUNNING_CPU);
	while (cpu < MOST_CPUS - 1 && known[cpu] && known[cpu] != *running)
		cpu++;
	known[cpu] = *running;
	return cpu;
}

static void on_instruction(unsigned int cpu, void *data)
{
	(void)cpu;
	(void)data;
	plain_counter++;
}

static void count(struct insn *insn)
{
	if (!score.board) {
		qemu_plugin_register_vcpu_insn_exec_cb(insn, on_instruction, NO_REGISTERS, NULL);
		return;
	}
	counter = qemu_plugin_scoreboard_find(score.board, 0);
	qemu_plugin_register_vcpu_insn_exec_inline_per_vcpu(insn, INLINE_ADD, score, 1);
}
#else
void qemu_plugin_register_vcpu_insn_exec_inline(struct insn *insn, int operation, void *counter,
						uint64_t amount);

static bool prepare(bool several_cpus)
{
	(void)several_cpus;
	return true;
}

static unsigned int running_cpu(unsigned int told)
{
	return told;
}

static void count(struct insn *insn)
{
	qemu_plugin_register_vcpu_insn_exec_inline(insn, INLINE_ADD, counter, 1);
}
#endif

#if API >= 3
size_t qemu_plugin_insn_data(const struct insn *insn, void *buffer, size_t size);

static void copy_bytes(const struct insn *insn, uint8_t *buffer, size_t size)
{
	qemu_plugin_insn_data(insn, buffer, size);
}
#else
const void *qemu_plugin_insn_data(const struct insn *insn);

static void copy_bytes(const struct insn *insn, uint8_t *buffer, size_t size)
{
	memcpy(buffer, qemu_plugin_insn_data(insn), size);
}
#endif

static void on_block(unsigned int cpu, void *block)
{
	follow_block(running_cpu(cpu), block, *counter);
	*counter = 0;
}

static void on_switch(unsigned int cpu, uint32_t access, uint64_t address, void *data)
{
	(void)access;
	(void)data;
	follow_switch(running_cpu(cpu), address);
}

static uint64_t plugin_id;

static void instrument(struct tb *tb);

#if API >= 7
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*call)(struct tb *, void *),
					   void *data);
void qemu_plugin_reset(uint64_t id, void (*call)(void *), void *data);

static void on_translation(struct tb *tb, void *data)
{
	(void)data;
	instrument(tb);
}

static void watch_translations(void)
{
	qemu_plugin_register_vcpu_tb_trans_cb(plugin_id, on_translation, NULL);
}

static void on_reset(void *data)
{
	(void)data;
	watch_translations();
}

static void translate_again(void)
{
	qemu_plugin_reset(plugin_id, on_reset, NULL);
}
#else
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*call)(uint64_t, struct tb *));
void qemu_plugin_reset(uint64_t id, void (*call)(uint64_t));

static void on_translation(uint64_t id, struct tb *tb)
{
	(void)id;
	instrument(tb);
}

static void watch_translations(void)
{
	qemu_plugin_register_vcpu_tb_trans_cb(plugin_id, on_translation);
}

static void on_reset(uint64_t id)
{
	(void)id;
	watch_translations();
}

static void translate_again(void)
{
	qemu_plugin_reset(plugin_id, on_reset);
}
#endif

/*
 * The boot runs uncounted, which is much faster.  At xperf's first sign QEMU must
 * then drop the code that it has translated.  It does so before the next block.
 */
static bool counting(const struct block *translated)
{
	static bool begun;

	if (!begun && code_is_sign(translated)) {
		begun = true;
		translate_again();
	}
	return begun;
}

static void instrument(struct tb *tb)
{
	uint8_t sizes[MOST_INSTRUCTIONS], bytes[MOST_INSTRUCTIONS * LONGEST_INSTRUCTION];
	struct block translated = {
		.address = qemu_plugin_tb_vaddr(tb),
		.length = qemu_plugin_tb_n_insns(tb),
		.sizes = sizes,
		.bytes = bytes,
	};
	int switch_index;

	if (!code_matters(translated.address))
		return;
	for (unsigned int i = 0; i < translated.length; i++) {
		const struct insn *insn = qemu_plugin_tb_get_insn(tb, i);

		sizes[i] = qemu_plugin_insn_size(insn);
		copy_bytes(insn, bytes + translated.size, sizes[i]);
		translated.size += sizes[i];
	}
	switch_index = code_find_switch(&translated);
	if (switch_index >= 0)
		qemu_plugin_register_vcpu_mem_cb(qemu_plugin_tb_get_insn(tb, switch_index),
						 on_switch, NO_REGISTERS, ANY_ACCESS, NULL);
	if (!counting(&translated))
		return;

	/* Each instruction counts itself, because a fault can end a block early. */
	for (unsigned int i = 0; i < translated.length; i++)
		count(qemu_plugin_tb_get_insn(tb, i));
	qemu_plugin_register_vcpu_tb_exec_cb(tb, on_block, NO_REGISTERS, code_block(&translated));
}

static const char *option(const char *prefix, int argc, char **argv)
{
	for (int i = 0; i < argc; i++)
		if (!strncmp(argv[i], prefix, strlen(prefix)))
			return argv[i] + strlen(prefix);
	return "";
}

EXPORTED int qemu_plugin_version = API;

EXPORTED int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv)
{
	(void)info;
	if (!code_read_landmarks(option("landmarks=", argc, argv)) ||
	    !follow_start(option("output=", argc, argv))) {
		perror("xperf's plugin cannot open its files");
		return -1;
	}
	if (!prepare(strcmp(option("cpus=", argc, argv), "1")))
		return -1;
	paths_limit(strtoul(option("steps=", argc, argv), NULL, 10));
	plugin_id = id;
	watch_translations();
	return 0;
}
