// SPDX-License-Identifier: GPL-2.0
/* A helper thread lives for one block, so that the other probes run in a process without one. */
#include <errno.h>
#include <linux/futex.h>
#include <linux/membarrier.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#include "collect/chores.h"
#include "collect/wakers.h"
#include "os/cpus.h"
#include "util.h"

/* Outlasts the longest delay below, at a nanosecond a turn. */
#define LOOP_TURNS	(1 << 20)
#define LEAST_DELAY_US	8
#define MOST_DELAY_US	512
/* One miss may be bad luck; so many in a row mean that the timer fires before the loop. */
#define MISSES		3

static pthread_t helper;
static atomic_bool helper_runs, ipi_wanted;
static int futex_word, home_cpu;
static struct timespec last_tick;
static sighandler_t old_alarm;
static long delay_us = LEAST_DELAY_US;

static void helper_begin(void *(*work)(void *))
{
	int error;

	helper_runs = true;
	error = pthread_create(&helper, NULL, work, NULL);
	if (error)
		die(EXIT_UNSUPPORTED, "this probe needs a second thread: %s", strerror(error));
}

void helper_end(void)
{
	helper_runs = false;
	pthread_join(helper, NULL);
}

/* It shares the probe's CPU, gets it when the probe sleeps, and loses it by waking the probe. */
static void *wake_sleeper(void *unused)
{
	sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){ 0 });
	while (helper_runs)
		syscall(SYS_futex, &futex_word, FUTEX_WAKE_PRIVATE, 1);
	return unused;
}

void sleep_begin(struct frame *f)
{
	f->arg[0] = (long)&futex_word;
	f->arg[1] = FUTEX_WAIT_PRIVATE;
	helper_begin(wake_sleeper);
}

/* The tick does far more work than the probe's interrupt, and moves this clock. */
static bool ticked(void)
{
	long before = last_tick.tv_nsec;

	clock_gettime(CLOCK_MONOTONIC_COARSE, &last_tick);
	return last_tick.tv_nsec != before;
}

const char *timer_prepare(const struct probe *probe)
{
	struct timespec step;

	(void)probe;
	clock_getres(CLOCK_MONOTONIC, &step);
	return step.tv_nsec > 1 ? "needs high-resolution timers, which this kernel is not using" :
				  NULL;
}

/* With its signal ignored, the timer wakes nobody and leaves no work for the way out. */
void timer_begin(struct frame *f)
{
	f->arg[ARG_LOOP_TURNS] = LOOP_TURNS;
	old_alarm = signal(SIGALRM, SIG_IGN);
}

void timer_before(struct frame *f)
{
	static struct itimerval timer;

	(void)f;
	ticked();
	timer.it_value.tv_usec = delay_us;
	chore_add((struct chore){ .nr = SYS_setitimer, .arg = { ITIMER_REAL, (long)&timer } });
}

void timer_after(struct frame *f)
{
	static int misses;

	if (ticked())
		f->receipt = 0;
	misses = f->receipt ? 0 : misses + 1;
	if (misses == MISSES && delay_us < MOST_DELAY_US) {
		delay_us *= 2;
		misses = 0;
	}
}

void timer_end(void)
{
	setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL);
	signal(SIGALRM, old_alarm);
}

const char *ipi_prepare(const struct probe *probe)
{
	bool alone;

	(void)probe;
	home_cpu = sched_getcpu();
	alone = !cpus_leave(home_cpu);
	cpus_pin(home_cpu);
	if (alone)
		return "needs a second CPU to send from";
	if (syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0))
		return format("needs membarrier(): %s", strerror(errno));
	return NULL;
}

/* This IPI's handler is a barrier and no more. */
static void *send_ipis(void *unused)
{
	cpus_leave(home_cpu);
	while (helper_runs) {
		if (atomic_exchange(&ipi_wanted, false))
			syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0);
		while (helper_runs && !ipi_wanted)
			arch_relax();
	}
	return unused;
}

void ipi_begin(struct frame *f)
{
	f->arg[ARG_LOOP_TURNS] = LOOP_TURNS;
	ipi_wanted = true;
	helper_begin(send_ipis);
	while (ipi_wanted)
		sched_yield();
}

/* The probe is in its loop before the sender's syscall has got far. */
void ipi_before(struct frame *f)
{
	(void)f;
	ticked();
	ipi_wanted = true;
}

void ipi_after(struct frame *f)
{
	if (ticked() || ipi_wanted)
		f->receipt = 0;
}
