// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <linux/netlink.h>
#include <string.h>
#include <sys/socket.h>

#include "os/audit.h"

static struct {
	struct nlmsghdr head;
	char data[1 << 14];
} message;

const void * const audit_answer = message.data;

int audit_open(void)
{
	return socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_AUDIT);
}

int audit_receive(int fd)
{
	const struct nlmsgerr *answer = (const void *)message.data;

	if (recv(fd, &message, sizeof(message), 0) < 0)
		return -1;
	errno = message.head.nlmsg_type == NLMSG_ERROR ? -answer->error : 0;
	return errno ? -1 : message.head.nlmsg_type;
}

int audit_request(int fd, int type, const struct audit_rule_data *rule)
{
	message.head = (struct nlmsghdr){
		.nlmsg_len = NLMSG_LENGTH(rule ? sizeof(*rule) : 0),
		.nlmsg_type = type,
		.nlmsg_flags = NLM_F_REQUEST | (rule ? NLM_F_ACK : 0),
	};
	if (rule)
		memcpy(message.data, rule, sizeof(*rule));
	return send(fd, &message, message.head.nlmsg_len, 0) < 0 ? -1 : audit_receive(fd);
}
