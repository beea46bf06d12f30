// SPDX-License-Identifier: GPL-2.0
/* The JSON documents.  docs/xperf-result.schema.json describes the result file. */
#include <math.h>

#include "check/check.h"
#include "output/documents.h"
#include "output/output.h"
#include "util.h"

double corrected(const struct clock *clock, enum span span, const struct span_summary *summary)
{
	/* Refill is a difference of two brackets, and the bounds have none of ours. */
	if (!clock_is_real(clock) || span > SPAN_TOTAL)
		return NAN;
	/* These begin at a stamp that ends with a fence, if the kernel has such. */
	if (span >= SPAN_ENTRY_C && span < SPAN_K2U && !isnan(clock->inner_bracket))
		return summary->estimate.value - clock->inner_bracket;
	return summary->estimate.value - clock->bracket;
}

static void put_text(struct json *json, const char *key, const char *text)
{
	json_string(json, key, or_unknown(text));
}

static void put_tristate(struct json *json, const char *key, enum tristate value)
{
	if (value == UNKNOWN)
		json_string(json, key, NULL);
	else
		json_bool(json, key, value);
}

static void put_clock(struct json *json, const struct clock *clock)
{
	json_open(json, "clock", '{');
	json_string(json, "unit", unit_names[clock->unit]);
	json_string(json, "source", clock->counter->name);
	json_number(json, "hz", clock->hz ? round(clock->hz) : NAN);
	json_number(json, "step", clock->unit == UNIT_EMULATED ? NAN : clock->step);
	json_number(json, "bracket", clock->bracket);
	if (!isnan(clock->inner_bracket))
		json_number(json, "inner_bracket", clock->inner_bracket);
	if (!isnan(clock->empty_span))
		json_number(json, "empty_span", clock->empty_span);
	json_close(json, '}');
}

static void put_host(struct json *json, const struct machine *m)
{
	json_open(json, "host", '{');
	put_text(json, "arch", arch_name);
	put_text(json, "cpu_model", m->identity.model);
	put_text(json, "kernel", m->kernel);
	put_text(json, "kernel_build", m->kernel_build);
	put_text(json, "cmdline", m->cmdline);
	put_text(json, "boot_id", m->boot_id);
	put_text(json, "hostname", m->hostname);
	put_text(json, "microcode", m->identity.microcode);
	put_text(json, "hypervisor", m->identity.hypervisor);
	put_text(json, "emulator", m->identity.emulator ?: "none");
	put_text(json, "clocksource", m->clocksource);
	json_bool(json, "pcid", m->pcid);
	json_open(json, "vulnerabilities", '{');
	for (const struct vulnerability *v = m->vulnerabilities; v->name; v++)
		json_string(json, v->name, v->state);
	json_close(json, '}');
	json_close(json, '}');
}

static void put_environment(struct json *json, const struct machine *m)
{
	json_open(json, "environment", '{');
	json_number(json, "cpu", m->cpu);
	put_text(json, "core_type", m->identity.core_type);
	put_text(json, "governor", m->governor);
	put_tristate(json, "boost", m->boost);
	put_text(json, "smt_siblings", m->smt_siblings);
	json_bool(json, "isolated", m->isolated);
	json_bool(json, "nohz_full", m->nohz_full);
	put_text(json, "preempt", m->preempt);
	json_number(json, "load", m->load < 0 ? NAN : m->load);
	if (arch_timer.id == XPERF_COUNTER_TSC)
		put_text(json, "delivery", m->identity.uses_fred ? "fred" : "idt");
	put_tristate(json, "pcid_enabled", m->pcid_enabled);
	put_tristate(json, "dcache_off", m->dcache_off);
	put_tristate(json, "icache_off", m->icache_off);
	json_close(json, '}');
}

static void put_findings(struct json *json, const struct finding *findings)
{
	json_open(json, "findings", '[');
	for (const struct finding *f = findings; f->check; f++) {
		json_open_line(json, NULL, '{');
		json_string(json, "check", f->check);
		json_string(json, "level", level_names[f->level]);
		json_string(json, "text", f->text);
		if (f->remedy)
			json_string(json, "remedy", f->remedy);
		json_close(json, '}');
	}
	json_close(json, ']');
}

static void put_checks(struct json *json, const struct check *checks)
{
	json_open(json, "checks", '[');
	for (const struct check *check = checks; check->name; check++) {
		json_open_line(json, NULL, '{');
		json_string(json, "check", check->name);
		json_string(json, "verdict", verdict_names[check->verdict]);
		json_string(json, "text", check->text);
		if (check->unit) {
			json_number(json, "value", check->value);
			json_number(json, "expected", check->expected);
			json_number(json, "error", check->error);
			json_string(json, "unit", check->unit);
		}
		json_close(json, '}');
	}
	json_close(json, ']');
}

static void put_stamps(struct json *json, const struct run *run, bool measured)
{
	const struct kernel_support *support = &run->machine.support;
	const char *reason = measured ? run->no_split : support->reason;
	const char *remedy = measured ? run->split_remedy : support->remedy;

	json_open(json, "stamps", '{');
	json_bool(json, "available", !support->reason);
	if (measured)
		json_bool(json, "used", !run->no_split);
	if (reason)
		json_string(json, "reason", reason);
	if (remedy)
		json_string(json, "remedy", remedy);
	json_close(json, '}');
}

static void put_settings(struct json *json, const struct settings *settings)
{
	json_open(json, "settings", '{');
	json_number(json, "samples", settings->samples ? (double)settings->samples : NAN);
	json_number(json, "time", settings->seconds ?: NAN);
	json_bool(json, "detail", settings->detail);
	json_number(json, "working_set", settings->working_set);
	json_bool(json, "caches_off", settings->caches_off);
	if (settings->with.set)
		json_string(json, "with", conditions_describe(&settings->with));
	json_close(json, '}');
}

void put_figures(struct json *json, const struct clock *clock, enum span span,
		 const struct span_summary *s, struct estimate net)
{
	json_number(json, "estimate", s->estimate.value);
	if (!isnan(net.value))
		json_number(json, "net", net.value);
	if (!isnan(net.margin))
		json_number(json, "net_margin", net.margin);
	if (!isnan(corrected(clock, span, s)))
		json_number(json, "corrected", corrected(clock, span, s));
	if (clock->hz)
		json_number(json, "ns", clock_ns(clock, s->estimate.value));
	if (clock_is_real(clock) && !isnan(s->estimate.margin)) {
		json_open_line(json, "ci95", '[');
		json_number(json, NULL, s->estimate.value - s->estimate.margin);
		json_number(json, NULL, s->estimate.value + s->estimate.margin);
		json_close(json, ']');
	}
	json_number(json, "mean", s->mean);
	json_number(json, "stddev", s->stddev);
	json_number(json, "min", s->min);
	json_number(json, "p50", s->p50);
	json_number(json, "p90", s->p90);
	json_number(json, "p99", s->p99);
	json_number(json, "max", s->max);
	json_open_line(json, "histogram", '[');
	for (const struct bin *bin = s->bins; bin < s->bins + s->bin_count; bin++) {
		json_open(json, NULL, '[');
		json_number(json, NULL, bin->value);
		json_number(json, NULL, bin->count);
		json_close(json, ']');
	}
	json_close(json, ']');
}

static void put_spans(struct json *json, const char *key, const struct clock *clock,
		      const struct summary *summary, const struct probe_result *result)
{
	json_open(json, key, '{');
	for_each_span(span, summary->spans) {
		json_open(json, span_names[span], '{');
		put_figures(json, clock, span, &summary->span[span],
			    result ? result->net.span[span] : NO_ESTIMATE);
		json_close(json, '}');
	}
	json_close(json, '}');
}

void put_dropped(struct json *json, const struct summary *summary)
{
	json_open(json, "dropped", '{');
	for (int drop = 0; drop < DROP_COUNT; drop++)
		if (summary->dropped[drop])
			json_number(json, drop_names[drop], summary->dropped[drop]);
	json_close(json, '}');
}

static void put_net(struct json *json, const struct net *net)
{
	if (!isnan(net->error)) {
		json_number(json, "net_error", net->error);
		json_number(json, "net_bound", net->bound);
	}
	if (isnan(net->brackets[BRACKET_EMPTY]))
		return;
	json_open_line(json, "brackets", '{');
	for (int bracket = 0; bracket < BRACKET_COUNT; bracket++)
		json_number(json, bracket_names[bracket], net->brackets[bracket]);
	json_close(json, '}');
}

static void put_probe(struct json *json, const struct clock *clock,
		      const struct probe_result *result)
{
	json_open(json, result->probe->name, '{');
	json_number(json, "samples", result->summary.samples);
	if (result->warning)
		json_string(json, "warning", result->warning);
	if (result->probe->call)
		json_string(json, "call", result->probe->call);
	put_dropped(json, &result->summary);
	if (!isnan(result->u2k_error))
		json_number(json, "u2k_error", result->u2k_error);
	if (result->probe->faults)
		json_number(json, "faults_counted", result->faults);
	if (!isnan(result->summary.pace))
		json_number(json, "pace", result->summary.pace);
	put_net(json, &result->net);
	put_spans(json, "spans", clock, &result->summary, result);
	put_points(json, result);
	json_close(json, '}');
}

static void put_machine(struct json *json, const struct run *run, bool measured)
{
	if (run->clock.counter)
		put_clock(json, &run->clock);
	put_host(json, &run->machine);
	put_environment(json, &run->machine);
	put_findings(json, run->findings);
	put_stamps(json, run, measured);
	if (run->checks)
		put_checks(json, run->checks);
}

static void put_run(struct json *json, const struct run *run)
{
	const struct probe_result *result, *end = run->results + run->settings.probe_count;
	char date[32];
	struct tm utc;

	strftime(date, sizeof(date), "%FT%T", gmtime_r(&run->started.tv_sec, &utc));
	json_open(json, NULL, '{');
	json_number(json, "method", METHOD);
	json_string(json, "tool", "xperf " XPERF_VERSION);
	json_string(json, "started", format("%s.%06ldZ", date, run->started.tv_nsec / 1000));
	json_bool(json, "partial", run->partial);
	put_machine(json, run, true);
	put_settings(json, &run->settings);
	if (run->recording)
		put_recording(json, run);

	json_open(json, "probes", '{');
	for (result = run->results; result < end; result++)
		if (!result->skipped)
			put_probe(json, &run->clock, result);
	if (run->recording)
		put_rows(json, run);
	json_close(json, '}');
	json_open(json, "skipped", '{');
	for (result = run->results; result < end; result++)
		if (result->skipped)
			json_string(json, result->probe->name, result->skipped);
	json_close(json, '}');
	if (run->bounds.samples)
		put_spans(json, "bounds", &run->clock, &run->bounds, NULL);
	json_open(json, "metrics", '{');
	json_close(json, '}');
	json_close(json, '}');
}

static void put_cpu(struct json *json, const struct run *run)
{
	json_open(json, NULL, '{');
	put_machine(json, run, false);
	json_close(json, '}');
}

static void document_open(struct json *json, const char *name)
{
	json_open(json, NULL, '{');
	json_string(json, "format", name);
	json_number(json, "version", 1);
}

static void put_document(FILE *out, const char *name, const char *key, const struct run *runs,
			 int count, void (*put)(struct json *json, const struct run *run))
{
	struct json json = { .out = out };

	document_open(&json, name);
	json_open(&json, key, '[');
	for (int i = 0; i < count; i++)
		put(&json, &runs[i]);
	json_close(&json, ']');
	json_close(&json, '}');
}

void result_json(FILE *out, const struct run *runs, int count)
{
	put_document(out, "xperf-result", "runs", runs, count, put_run);
}

bool result_save(const char *path, const struct run *runs, int count)
{
	if (!path || file_print(path, result_json, runs, count))
		return true;
	complain("the result goes to standard output instead");
	return false;
}

void info_json(FILE *out, const struct run *runs, int count)
{
	put_document(out, "xperf-info", "cpus", runs, count, put_cpu);
}

void check_json(FILE *out, const struct run *run)
{
	struct json json = { .out = out };

	document_open(&json, "xperf-check");
	put_machine(&json, run, false);
	json_close(&json, '}');
}
