/* SPDX-License-Identifier: GPL-2.0 */
/* A timed span less the instrument's own share.  docs/method.md has the reasoning. */
#ifndef XPERF_NET_H
#define XPERF_NET_H

#include "collect/probe.h"
#include "stats/series.h"

/* A probe's figures on a real clock.  Each is NAN where it is not known. */
struct net {
	struct estimate span[SPAN_COUNT];
	struct estimate points[MAX_POINTS];
	double brackets[BRACKET_COUNT];	/* in the samples that the estimates come from */
	double error;	/* how far the total lies from an unarmed round trip without its reads */
	double bound;	/* how far it may lie from a round trip on a kernel without stamps */
};

void net_unknown(struct net *net);

/* Both series' samples have brackets.  @unarmed is the same probe without stamps, or NULL. */
void net_compute(struct net *net, const struct probe *probe, const struct counter *counter,
		 const struct series *series, const struct series *unarmed);

/* How far below zero a short span can come out with sound stamps */
double net_slack(const struct net *net, enum span span);

static inline bool net_is_impossible(const struct net *net, enum span span)
{
	return net->span[span].value < -net_slack(net, span);
}

#endif
