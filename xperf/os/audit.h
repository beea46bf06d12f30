/* SPDX-License-Identifier: GPL-2.0 */
/* Talking to the kernel's audit system. */
#ifndef XPERF_OS_AUDIT_H
#define XPERF_OS_AUDIT_H

#include <linux/audit.h>

/* What the latest message held */
extern const void * const audit_answer;

/* Negative if the kernel has no audit system. */
int audit_open(void);

/* Returns the next message's type, or with errno set, -1 for an error. */
int audit_receive(int fd);

/* Returns as audit_receive() does.  A change, which has @rule, is answered only if asked to. */
int audit_request(int fd, int type, const struct audit_rule_data *rule);

#endif
