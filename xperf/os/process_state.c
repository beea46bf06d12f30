// SPDX-License-Identifier: GPL-2.0
#include <string.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/process_state.h"
#include "util.h"

static struct file_identity identify(int failed, const struct stat *status)
{
	if (failed)
		return (struct file_identity){ 0 };
	return (struct file_identity){ status->st_dev, status->st_ino };
}

void process_state_read(struct process_state *state)
{
	struct stat status;

	memset(state, 0, sizeof(*state));
	state->folders[0] = identify(stat("/", &status), &status);
	state->folders[1] = identify(stat(".", &status), &status);
	for (size_t fd = 0; fd < ARRAY_SIZE(state->streams); fd++)
		state->streams[fd] = identify(fstat(fd, &status), &status);
	getresuid(&state->users[0], &state->users[1], &state->users[2]);
	getresgid(&state->groups[0], &state->groups[1], &state->groups[2]);
	/* Given no valid id, these two only tell the present one. */
	state->users[3] = setfsuid(-1);
	state->groups[3] = setfsgid(-1);
	for (int i = 0; i < RLIM_NLIMITS; i++)
		getrlimit(i, &state->limits[i]);
	sched_getaffinity(0, sizeof(state->cpus), state->cpus);
	sigprocmask(SIG_BLOCK, NULL, &state->blocked);
}

#define DIFFERS(field)	memcmp(&before->field, &now.field, sizeof(now.field))

const char *process_state_changed(const struct process_state *before)
{
	struct process_state now;

	process_state_read(&now);
	if (DIFFERS(folders))
		return "root or working folder";
	if (DIFFERS(streams))
		return "standard input, output or error";
	if (DIFFERS(users) || DIFFERS(groups))
		return "user or group";
	if (DIFFERS(limits))
		return "resource limits";
	if (DIFFERS(cpus))
		return "choice of CPU";
	return DIFFERS(blocked) ? "blocked signals" : NULL;
}
