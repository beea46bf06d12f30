/* SPDX-License-Identifier: GPL-2.0 */
/* The points that a user's patch has put into the running kernel. */
#ifndef XPERF_POINTS_H
#define XPERF_POINTS_H

#include <linux/xperf_point.h>

#define NO_POINT	(-1)

/* A point is a name.  All the sites that have it are that point. */
struct points {
	unsigned int count;
	const char **names;
	unsigned int site_count;
	int *of_site;		/* an index of @names, or NO_POINT */
};

/* There are none if the kernel will not say, as without CAP_PERFMON. */
const struct points *kernel_points(void);

static inline unsigned int kernel_point_count(void)
{
	return kernel_points()->count;
}

#endif
