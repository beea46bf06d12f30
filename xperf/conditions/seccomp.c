// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <linux/audit.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "conditions/conditions.h"
#include "os/syscalls.h"
#include "util.h"

#ifdef __x86_64__
#define OWN_ARCH	AUDIT_ARCH_X86_64
#else
#define OWN_ARCH	AUDIT_ARCH_AARCH64
#endif

#define LOAD_WORD	(BPF_LD | BPF_W | BPF_ABS)
/* The C library's getppid() has made its syscall within so many bytes. */
#define LIBC_CALL_BYTES	16

/* It reads an argument: for one that reads only the number, the kernel answers from a cache. */
static struct sock_filter allow_all[] = {
	BPF_STMT(LOAD_WORD, offsetof(struct seccomp_data, args)),
	BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
};

void seccomp_read(const char *path, struct sock_fprog *filter)
{
	static struct sock_filter code[BPF_MAXINSNS + 1];
	FILE *file = fopen(path, "re");
	size_t size = file ? fread(code, 1, sizeof(code), file) : 0, count = size / sizeof(*code);

	if (!file || ferror(file))
		die(EXIT_USAGE, "cannot read the seccomp filter '%s': %s", path, strerror(errno));
	fclose(file);
	if (!count || size % sizeof(*code) || count > BPF_MAXINSNS ||
	    (code[count - 1].code & ~BPF_A) != BPF_RET)
		die(EXIT_USAGE, "'%s' is no seccomp filter: that is up to %d raw BPF instructions, "
		    "as seccomp_export_bpf() writes them; a JSON profile must be compiled first",
		    path, BPF_MAXINSNS);
	*filter = (struct sock_fprog){ count, code };
}

const char *seccomp_digest(const struct sock_fprog *filter)
{
	const unsigned char *bytes = (const void *)filter->filter;
	uint32_t hash = 2166136261;	/* FNV-1a */

	for (size_t i = 0; i < filter->len * sizeof(*filter->filter); i++)
		hash = (hash ^ bytes[i]) * 16777619;
	return format("%u instructions, %08x", filter->len, hash);
}

static void on_forbidden(int signal, siginfo_t *info, void *context)
{
	(void)signal;
	(void)context;
	die(EXIT_UNSUPPORTED, "the seccomp filter forbids %s, which a probe of this run calls; "
	    "choose with --probe a call that it allows", syscall_name(info->si_syscall, false));
}

/* Whether it compares the architecture with a 64-bit one, and never with this one */
static bool is_foreign(const struct sock_fprog *filter)
{
	bool holds_arch = false, foreign = false;

	for (const struct sock_filter *insn = filter->filter; insn < filter->filter + filter->len;
	     insn++) {
		if (BPF_CLASS(insn->code) == BPF_LD)
			holds_arch = insn->code == LOAD_WORD &&
				     insn->k == offsetof(struct seccomp_data, arch);
		if (!holds_arch || insn->code != (BPF_JMP | BPF_JEQ | BPF_K))
			continue;
		if (insn->k == OWN_ARCH)
			return false;
		if (insn->k & __AUDIT_ARCH_64BIT)
			foreign = true;
	}
	return foreign;
}

static void append(struct sock_fprog *program, struct sock_filter insn)
{
	if (program->len == BPF_MAXINSNS)
		die(EXIT_USAGE, "the seccomp filter leaves no room for xperf's own calls among "
		    "the kernel's %d instructions", BPF_MAXINSNS);
	program->filter[program->len++] = insn;
}

#define APPEND(program, insn)	append(program, (struct sock_filter)insn)

/* Returns the verdict in X if the call is made between the two addresses, and otherwise goes on. */
static void append_range(struct sock_fprog *program, const void *first, const void *last)
{
	APPEND(program, BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, (uintptr_t)first, 0, 3));
	APPEND(program, BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, (uintptr_t)last, 2, 0));
	APPEND(program, BPF_STMT(BPF_MISC | BPF_TXA, 0));
	APPEND(program, BPF_STMT(BPF_RET | BPF_A, 0));
}

/* Takes the filter's verdict in A, and gives it only to a call that a probe times. */
static void append_judgement(struct sock_fprog *program, const struct counter *counter)
{
	/* A filter that kills would not say what for.  The mask makes its two kills one. */
	APPEND(program, BPF_STMT(BPF_MISC | BPF_TAX, 0));
	APPEND(program, BPF_STMT(BPF_ALU | BPF_AND | BPF_K, SECCOMP_RET_ACTION));
	APPEND(program, BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SECCOMP_RET_KILL_THREAD, 0, 1));
	APPEND(program, BPF_STMT(BPF_LDX | BPF_IMM, SECCOMP_RET_TRAP));

	/* The program is static, so the low word of an address tells. */
	APPEND(program, BPF_STMT(LOAD_WORD, offsetof(struct seccomp_data, instruction_pointer)));
	append_range(program, arch_timer.stubs[0].run, counter->stubs[STUB_COUNT - 1].resume);
	append_range(program, getppid, (const char *)getppid + LIBC_CALL_BYTES);
	APPEND(program, BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));
}

/* The kernel would refuse that, but not once there is more code after the filter. */
static bool jumps_out(const struct sock_filter *jump, unsigned int following)
{
	if (BPF_OP(jump->code) == BPF_JA)
		return jump->k >= following;
	return jump->jt >= following || jump->jf >= following;
}

static bool allows(const struct sock_filter *insn)
{
	uint32_t action = insn->k & SECCOMP_RET_ACTION_FULL;

	return BPF_RVAL(insn->code) == BPF_K &&
	       (action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG);
}

/*
 * A filter for another program forbids much that xperf needs.  So each return
 * that does not allow becomes a jump to code at the end, which lets xperf's own
 * calls pass.  A call that the filter allows runs the very same instructions,
 * and the kernel's cache of such calls is as it would have been.
 */
static struct sock_fprog for_probes_only(const struct sock_fprog *filter,
					 const struct counter *counter)
{
	struct sock_fprog program = { filter->len, zalloc(BPF_MAXINSNS * sizeof(*filter->filter)) };

	memcpy(program.filter, filter->filter, filter->len * sizeof(*filter->filter));
	/* Returns with the same verdict share their code. */
	for (unsigned int i = 0; i < filter->len; i++) {
		struct sock_filter insn = filter->filter[i];
		unsigned int target = program.len;

		if (BPF_CLASS(insn.code) == BPF_JMP && jumps_out(&insn, filter->len - i - 1))
			die(EXIT_USAGE, "instruction %u of the seccomp filter jumps past its end", i);
		if ((insn.code & ~BPF_A) != BPF_RET || allows(&insn))
			continue;
		for (unsigned int j = 0; j < i; j++)
			if (filter->filter[j].code == insn.code && filter->filter[j].k == insn.k)
				target = j + 1 + program.filter[j].k;
		if (target == program.len) {
			if (BPF_RVAL(insn.code) == BPF_K)
				APPEND(&program, BPF_STMT(BPF_LD | BPF_IMM, insn.k));
			append_judgement(&program, counter);
		}
		program.filter[i] = (struct sock_filter)BPF_STMT(BPF_JMP | BPF_JA, target - i - 1);
	}
	return program;
}

const char *seccomp_obstacle(const struct sock_fprog *filter)
{
	if (prctl(PR_GET_SECCOMP) < 0)
		return "this kernel lacks CONFIG_SECCOMP";
	if (is_foreign(filter))
		return format("the filter is for another architecture than %s", arch_name);
	return NULL;
}

const char *seccomp_start(const struct sock_fprog *filter, const struct counter *counter)
{
	struct sigaction action = { .sa_sigaction = on_forbidden, .sa_flags = SA_SIGINFO };
	struct sock_fprog program = { ARRAY_SIZE(allow_all), allow_all };
	const char *obstacle = seccomp_obstacle(filter);

	if (obstacle)
		return obstacle;
	if (filter->len)
		program = for_probes_only(filter, counter);
	sigaction(SIGSYS, &action, NULL);
	if (prctl(PR_SET_NO_NEW_PRIVS, 1UL, 0UL, 0UL, 0UL) ||
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program))
		return format("the kernel refuses the filter: %s", strerror(errno));
	return prctl(PR_GET_SECCOMP) == SECCOMP_MODE_FILTER ? NULL :
	       "the kernel does not report the filter that it accepted";
}

/* Nothing is read back, since the filter may forbid that. */
const char *seccomp_bind_program(const struct sock_fprog *filter)
{
	const struct sock_fprog own = { ARRAY_SIZE(allow_all), allow_all };
	const struct sock_fprog *program = filter->len ? filter : &own;

	/* Root needs no promise, and its program can then still run a set-uid one. */
	if (!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, program))
		return NULL;
	if (prctl(PR_SET_NO_NEW_PRIVS, 1UL, 0UL, 0UL, 0UL) ||
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, program))
		return format("the kernel refuses the filter: %s", strerror(errno));
	return NULL;
}
