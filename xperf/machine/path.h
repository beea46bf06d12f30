/* SPDX-License-Identifier: GPL-2.0 */
/* What this kernel does on a crossing besides the crossing itself. */
#ifndef XPERF_PATH_H
#define XPERF_PATH_H

#include "machine/machine.h"

/* Such as "PTI, retpolines; not known: audit" */
const char *path_describe(const struct machine *machine);

#endif
