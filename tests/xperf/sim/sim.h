/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A simulated architecture and kernel, so that the whole program can be run
 * against a known truth.  Environment variables named SIM_* set the scene.
 */
#ifndef XPERF_SIM_H
#define XPERF_SIM_H

#include <stdbool.h>

#include "arch/arch.h"

extern double sim_now;			/* nanoseconds */
extern struct xperf_probe sim_armed;	/* event 0 when not */
extern uint32_t sim_seq;

bool sim_caches_are_off(void);
double sim_setting(const char *name, double otherwise);

#endif
