/* SPDX-License-Identifier: GPL-2.0 */
/* Recording a process that is already running, and that xperf leaves running. */
#ifndef XPERF_SERVICE_H
#define XPERF_SERVICE_H

#include <sys/types.h>

#include "record/recorder.h"

struct service {
	pid_t pid;
	int pidfd;
	char * const *command;	/* as /proc shows it */
};

enum service_end { SERVICE_TIME_IS_UP, SERVICE_ENDED, SERVICE_INTERRUPTED };

/* Exits unless @pid is a process. */
void service_find(struct service *service, pid_t pid);

/* Adds its threads to the recorder, or exits and names the cause. */
void service_attach(const struct service *service, const struct recorder *recorder);

/* Drains the recorder for up to @seconds, which may be FOREVER. */
enum service_end service_watch(const struct service *service, const struct recorder *recorder,
			       double seconds);

#endif
