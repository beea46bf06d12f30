// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>

#include "os/perf.h"
#include "os/process.h"
#include "os/sysfs.h"
#include "record/rings.h"
#include "util.h"

/* Any user may lock the usual size for each CPU that is online.  Root gets more, within a total. */
#define LEAST_BYTES	(16 << 10)
#define USUAL_BYTES	(512 << 10)
#define MOST_BYTES	(8 << 20)
#define TOTAL_BYTES	(128 << 20)

/* From this level on, Debian's and Ubuntu's kernels take no notice of CAP_PERFMON. */
#define PARANOID_ADMIN_ONLY	3

static size_t ring_bytes(int cpus)
{
	size_t bytes = geteuid() ? USUAL_BYTES : MOST_BYTES;

	while (bytes > USUAL_BYTES && bytes * cpus > TOTAL_BYTES)
		bytes /= 2;
	return bytes;
}

static __attribute__((noreturn)) void refuse_event(int cpu, int error)
{
	const char *paranoid = sysfs_read("/proc/sys/kernel/perf_event_paranoid");

	if (error == EACCES && paranoid && atoi(paranoid) >= PARANOID_ADMIN_ONLY)
		die(EXIT_UNSUPPORTED, "at kernel.perf_event_paranoid=%s, CAP_PERFMON is not enough "
		    "to record; run as root, or: sysctl kernel.perf_event_paranoid=2", paranoid);
	die(EXIT_UNSUPPORTED, "cannot open the tracepoint on CPU %d: %s", cpu, strerror(error));
}

static void release(struct rings *rings)
{
	for (int i = 0; i < rings->count; i++) {
		munmap(rings->pages[i], rings->pages[i]->data_offset + rings->pages[i]->data_size);
		close(rings->fds[i]);
	}
	rings->count = 0;
}

/* Returns 0, or the error with which a ring could not be mapped.  Then none is. */
static int map_rings(struct rings *rings, int cpus, size_t bytes, pid_t pid, uint64_t tracepoint)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_TRACEPOINT,
		.config = tracepoint,
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_RAW,
		.inherit = 1,
		.watermark = 1,
		.wakeup_watermark = bytes / 4,
	};

	for (int cpu = 0; cpu < cpus; cpu++) {
		int fd = perf_open(&attr, pid, cpu), error;

		if (fd < 0)
			refuse_event(cpu, errno);
		rings->pages[cpu] = mmap(NULL, page_size() + bytes, PROT_READ | PROT_WRITE,
					 MAP_SHARED, fd, 0);
		if (rings->pages[cpu] == MAP_FAILED) {
			error = errno;
			close(fd);
			release(rings);
			return error;
		}
		rings->fds[cpu] = fd;
		rings->events[cpu] = (struct pollfd){ .fd = fd, .events = POLLIN };
		rings->count++;
	}
	return 0;
}

/* A CPU that is offline gets a ring too, as it may come online.  All then share the allowance. */
void rings_open(struct rings *rings, pid_t pid, const struct xperf_info *info)
{
	int cpus = get_nprocs_conf(), error;
	size_t bytes = ring_bytes(cpus);

	rings->offset = info->tracepoint_offset;
	rings->fds = zalloc(cpus * sizeof(*rings->fds));
	rings->events = zalloc(cpus * sizeof(*rings->events));
	rings->pages = zalloc(cpus * sizeof(*rings->pages));
	raise_file_limit();
	while ((error = map_rings(rings, cpus, bytes, pid, info->tracepoint))) {
		if ((error != EPERM && error != ENOMEM) || bytes <= LEAST_BYTES ||
		    bytes <= page_size())
			die(EXIT_UNSUPPORTED, "cannot map %zu KiB for each CPU's records: %s; "
			    "raise kernel.perf_event_mlock_kb", bytes >> 10, strerror(error));
		bytes /= 2;
	}
}

/* What is wanted may wrap around the ring's end. */
static void copy_out(void *to, const struct perf_event_mmap_page *page, uint64_t at, size_t size)
{
	const char *data = (const char *)page + page->data_offset;
	size_t start = at & (page->data_size - 1), room = page->data_size - start;
	size_t first = size < room ? size : room;

	memcpy(to, data + start, first);
	memcpy((char *)to + first, data, size - first);
}

static void drain(struct rings *rings, struct perf_event_mmap_page *page)
{
	uint64_t head = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE);
	struct perf_event_header header;
	struct xperf_crossing crossing;

	for (uint64_t at = page->data_tail; at != head; at += header.size) {
		copy_out(&header, page, at, sizeof(header));
		if (header.type != PERF_RECORD_SAMPLE)
			continue;
		/* The raw data follows its size. */
		copy_out(&crossing, page, at + sizeof(header) + sizeof(uint32_t) + rings->offset,
			 sizeof(crossing));
		rings->received++;
		rings->take(&crossing);
	}
	__atomic_store_n(&page->data_tail, head, __ATOMIC_RELEASE);
}

void rings_wait(struct rings *rings, const sigset_t *blocked)
{
	sigset_t before;

	ppoll(rings->events, rings->count, NULL, blocked);
	/* If a ring was ready, ppoll() has let no signal in. */
	sigprocmask(SIG_SETMASK, blocked, &before);
	sigprocmask(SIG_SETMASK, &before, NULL);
	for (int i = 0; i < rings->count; i++) {
		drain(rings, rings->pages[i]);
		/* An event that has lost its last task would end every later wait at once. */
		if (rings->events[i].revents & POLLHUP)
			rings->events[i].fd = -1;
	}
}

/* A ring reports a loss only with the next record that fits, so the count is the better guide. */
uint64_t rings_close(struct rings *rings)
{
	uint64_t fired = 0;

	for (int i = 0; i < rings->count; i++)
		ioctl(rings->fds[i], PERF_EVENT_IOC_DISABLE, 0);
	for (int i = 0; i < rings->count; i++) {
		drain(rings, rings->pages[i]);
		fired += perf_count(rings->fds[i]);
	}
	release(rings);
	return fired > rings->received ? fired - rings->received : 0;
}
