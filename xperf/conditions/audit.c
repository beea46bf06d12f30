// SPDX-License-Identifier: GPL-2.0
/*
 * An exit rule for every syscall, which never matches: the kernel collects each
 * call's context and searches the rules, as on a host with rules, but logs nothing.
 *
 * A rule outlives the process that adds it.  So a child takes it away when
 * xperf ends, however that happens.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "conditions/conditions.h"
#include "os/audit.h"
#include "os/process.h"
#include "util.h"

#define AUDIT_LOCKED	2

static pid_t keeper;
static int keeper_waits_on;

/* No process is its own parent. */
static void make_rule(struct audit_rule_data *rule)
{
	*rule = (struct audit_rule_data){
		.flags = AUDIT_FILTER_EXIT,
		.action = AUDIT_ALWAYS,
		.field_count = 2,
		.fields = { AUDIT_PID, AUDIT_PPID },
		.values = { getpid(), getpid() },
		.fieldflags = { AUDIT_EQUAL, AUDIT_EQUAL },
	};
	/* The last word names classes of syscalls. */
	memset(rule->mask, 0xff, sizeof(rule->mask) - sizeof(rule->mask[0]));
}

/* @lifeline is the reading end of a pipe that nobody writes to. */
static __attribute__((noreturn))
void remove_at_end(const struct audit_rule_data *rule, int lifeline)
{
	int fd = audit_open();
	char byte;

	if (!read(lifeline, &byte, 1) && audit_request(fd, AUDIT_DEL_RULE, rule) < 0 &&
	    errno != ENOENT)
		complain("cannot remove its audit rule: %s; see 'auditctl -l'", strerror(errno));
	_exit(0);
}

static void wait_for_keeper(void)
{
	close(keeper_waits_on);
	waitpid(keeper, NULL, 0);
}

/* Returns 0 or the error. */
static int add_rule(int fd, const struct audit_rule_data *rule)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC))
		return errno;
	keeper = fork_helper();
	if (!keeper) {
		close(ends[1]);
		remove_at_end(rule, ends[0]);
	}
	close(ends[0]);
	keeper_waits_on = ends[1];
	atexit(wait_for_keeper);
	return audit_request(fd, AUDIT_ADD_RULE, rule) < 0 ? errno : 0;
}

static const char *read_back(int fd, const struct audit_rule_data *ours)
{
	const struct audit_rule_data *rule = audit_answer;
	bool found = false;

	for (int type = audit_request(fd, AUDIT_LIST_RULES, NULL); type == AUDIT_LIST_RULES;
	     type = audit_receive(fd)) {
		if (rule->flags == AUDIT_FILTER_TASK && rule->action == AUDIT_NEVER)
			return "a 'never,task' rule exempts processes from it; see 'auditctl -l'";
		found |= !memcmp(rule->values, ours->values, sizeof(rule->values));
	}
	return found ? NULL : "the kernel does not list the rule that it accepted";
}

const char *audit_start(void)
{
	const struct audit_status *status = audit_answer;
	int fd = audit_open();
	struct audit_rule_data rule;

	if (fd < 0)
		return "this kernel lacks CONFIG_AUDIT, or was booted with audit=0";
	if (audit_request(fd, AUDIT_GET, NULL) != AUDIT_GET)
		return format("cannot ask for its state: %s; that takes root, outside a container",
			      strerror(errno));
	if (!status->enabled)
		return "it is off, and turning it on would mark every new process until a reboot; "
		       "boot with audit=1";
	if (status->enabled == AUDIT_LOCKED)
		return "its rules are locked until a reboot";
	make_rule(&rule);
	errno = add_rule(fd, &rule);
	return errno ? format("cannot add a rule: %s", strerror(errno)) : read_back(fd, &rule);
}
