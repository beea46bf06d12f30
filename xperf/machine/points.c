// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "machine/kernel.h"
#include "machine/points.h"
#include "util.h"

static int point_named(struct points *points, const char *name)
{
	if (!*name)
		return NO_POINT;
	for (unsigned int i = 0; i < points->count; i++)
		if (!strcmp(points->names[i], name))
			return i;
	points->names[points->count] = format("%s", name);
	return points->count++;
}

const struct points *kernel_points(void)
{
	static struct points points;
	char name[XPERF_POINT_NAME_SIZE];

	if (points.names)
		return &points;

	while (kernel_site(points.site_count, name))
		points.site_count++;
	/* One to spare, since calloc() may return NULL for none. */
	points.names = zalloc((points.site_count + 1) * sizeof(*points.names));
	points.of_site = zalloc((points.site_count + 1) * sizeof(*points.of_site));
	for (unsigned int site = 0; site < points.site_count; site++)
		points.of_site[site] = kernel_site(site, name) ? point_named(&points, name) : NO_POINT;
	return &points;
}
