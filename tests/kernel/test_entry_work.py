# SPDX-License-Identifier: GPL-2.0
"""Conditions, the other ways out of the kernel, and interrupts."""

from itertools import islice

import pytest
from tests.results.schema import checked_runs

from xperf_lab import results, vm
from xperf_lab.count import traces
from xperf_lab.kernel import DEFAULT_LINE, config
from xperf_lab.trace import store

pytestmark = pytest.mark.full
one_line = pytest.mark.parametrize("line", [DEFAULT_LINE], indirect=True)

# The spans in which each condition must show.  It leaves the others as they are.
LANDS_IN = {
    "seccomp": {"entry"},
    "audit": {"entry", "exit"},
    "ptrace": {"entry", "exit"},
    "rseq": {"exit"},
    "signal-pending": {"exit"},
    "tracepoints": {"entry", "exit"},
}
SPANS = ("u2k", "entry", "handler", "exit", "k2u")


def lands_in(arch):
    """arm64 has one set of flags for both ways, so a filter also opens the slow way out."""
    return LANDS_IN | ({"seccomp": {"entry", "exit"}} if arch == "arm64" else {})


def medians(result, probe):
    (run,) = checked_runs(result.stdout)
    return {span: figures["p50"] for span, figures in run["probes"][probe]["spans"].items()}


@pytest.fixture(scope="module")
def measure(stamped, boot_on, check_output):
    def run(*argument_lists, append="", **options):
        boot = boot_on("switch", append, **options)
        commands = [vm.xperf_command(boot, ["--samples", "32", *words]) for words in argument_lists]
        output = vm.run_guest(stamped, boot, commands)
        check_output(output)
        return output.results

    return run


def around(condition):
    """The arguments for a run before a condition, one under it and one after it."""
    probe = ["--probe", "syscall"]
    return [probe, [*probe, "--with", condition], probe]


@pytest.fixture(scope="module")
def shared(measure):
    """The results of all that can share one boot, by name."""
    batches = {condition: around(condition) for condition in LANDS_IN if condition != "audit"}
    batches["ways out"] = [["--probe", "syscall,sleep,signal,sigreturn,sys:getppid"]]
    runs = [words for batch in batches.values() for words in batch]
    measured = iter(measure(*runs, append="preempt=full"))
    return {name: list(islice(measured, len(batch))) for name, batch in batches.items()}


@pytest.mark.parametrize("condition", LANDS_IN)
def test_a_condition_lands_in_its_spans_and_leaves_nothing_behind(measure, shared, arch, condition):
    measured = shared.get(condition) or measure(*around(condition), append="audit=1")
    before, during, after = (medians(result, "syscall") for result in measured)
    grown = {span: during[span] - before[span] for span in SPANS}
    print(grown)
    assert {span for span, count in grown.items() if count > 10} == lands_in(arch)[condition]
    assert grown["u2k"] == grown["handler"] == grown["k2u"] == 0
    assert after == before


@one_line
def test_the_tracer_moves_to_each_cpu_that_is_measured(measure):
    (result,) = measure(["--probe", "syscall", "--with", "ptrace", "--cpu", "0,1"], cpus=2)
    first, second = (run["probes"]["syscall"]["spans"] for run in checked_runs(result.stdout))
    for span in ("entry", "exit", "asleep"):
        assert second[span]["p50"] == pytest.approx(first[span]["p50"], rel=0.15)


def test_the_audit_rule_goes_even_if_xperf_is_killed(stamped, boot_on, programs, check_output):
    audited = [vm.XPERF, "--with", "audit", "--probe", "syscall"]
    commands = [audited, ["/bin/audit_rules", *audited, "--time", "100"]]
    boot = boot_on("plain", "audit=1", accel="emulated")
    output = vm.run_guest(stamped, boot, commands, programs("audit_rules"))
    check_output(output)
    assert output.results[1].stdout.count("ok ") == 3


def test_the_preemption_model_is_recorded_where_it_can_be_chosen(shared, stamped):
    (result,) = shared["ways out"]
    (run,) = checked_runs(result.stdout)
    dynamic = config.read(stamped.config).get("CONFIG_PREEMPT_DYNAMIC") == "y"
    assert run["environment"]["preempt"] == ("full" if dynamic else "unknown")


def test_the_other_ways_out(shared):
    (result,) = shared["ways out"]
    call, sleep, signal, back, own = (
        medians(result, probe)
        for probe in ("syscall", "sleep", "signal", "sigreturn", "sys:getppid")
    )
    assert own == call
    assert {spans["entry"] for spans in (sleep, signal, back)} == {call["entry"]}
    assert sleep["asleep"] > 100 and "asleep" not in signal
    assert sleep["total"] == sum(sleep[span] for span in (*SPANS, "instrument"))
    assert signal["exit"] > call["exit"] + 300  # the frame is built on the way out
    assert back["handler"] > call["handler"] + 50


def test_interrupts_are_split(measure):
    (result,) = measure(["--probe", "irq-timer,irq-ipi"], append="highres=on", cpus=2)
    timer, ipi = medians(result, "irq-timer"), medians(result, "irq-ipi")
    error = checked_runs(result.stdout)[0]["probes"]["irq-timer"]["u2k_error"]
    assert 0 < error < 20 and 0 < timer["u2k"] < 10 + error and 0 < timer["k2u"] < 10
    assert timer["handler"] > ipi["handler"] > 20
    assert abs(timer["entry"] - ipi["entry"]) < 10 < timer["entry"]


@one_line
@pytest.mark.parametrize("probe", ["irq-timer", "irq-ipi", "sleep", "signal", "sigreturn"])
def test_a_trace_follows_them_as_the_stamps_do(stamped, boot_on, probe):
    boot = boot_on("switch")
    spans = vm.measure(stamped, boot, ["--probe", probe])["runs"][0]["probes"][probe]["spans"]
    counts = traces(stamped, boot, [probe])[0].counts()
    print(counts, {span: figures["p50"] for span, figures in spans.items()})
    assert counts["entry"] == spans["entry"]["p50"] and counts["exit"] == spans["exit"]["p50"]
    # What the timer and the scheduler have to do differs from one time to the next.
    assert counts["handler"] == pytest.approx(spans["handler"]["p50"], rel=0.25)


@one_line
def test_a_trace_waits_for_a_call_that_leaves_the_cpu_idle(stamped, boot_on):
    trace = traces(stamped, boot_on("switch"), ["sys:nanosleep(buf,0)"])[0]
    symbols = {step.symbol for step in trace.instructions}
    assert {"schedule", "hrtimer_nanosleep"} <= symbols and "do_idle" not in symbols


@one_line
def test_a_gate_on_traces_covers_several_probes_and_the_slow_path(stamped, lab, tmp_path):
    base, new, plain = (tmp_path / f"{name}.json" for name in ("base", "new", "plain"))
    trace = ["trace", "--arch", stamped.arch, "--probe", "syscall,sys:getpid"]
    randomised = ["--append", "randomize_kstack_offset=on"]
    for path, words in ((base, ["--with", "seccomp"]), (new, ["--with=seccomp", *randomised])):
        done = lab(*trace, *words, "--timeout", 600, "-o", path)
        assert done.returncode == 0, done.stderr
    assert [one.probe for one in store.load_all(base)] == ["syscall", "sys:getpid"]
    assert "__seccomp_filter" in {step.symbol for step in store.load(base).instructions}

    gated = lab("compare", base, new, "--fail-above", "0")
    assert gated.returncode == 1 and "sys:getpid: the crossing" in gated.stderr
    assert lab(*trace, "--timeout", 600, "-o", plain).returncode == 0
    assert lab("compare", base, plain, "--fail-above", "0").returncode not in (0, 1)


@one_line
def test_the_study_shows_where_each_kind_of_work_lands(stamped, lab, tmp_path):
    done = lab("study", "entry-work", "--arch", stamped.arch, "--accel", "exact", "-o", tmp_path)
    assert done.returncode == 0, done.stderr
    print(done.stdout)
    spans = {r["variant"]: r["probes"]["syscall"]["spans"] for r in results.load(tmp_path)["runs"]}
    grown = {
        name: {span for span in SPANS if found[span]["net"] - spans["idle"][span]["net"] > 10}
        for name, found in spans.items()
    }
    assert {name: grown[name] for name in LANDS_IN} == lands_in(stamped.arch)
    assert "in the same way" not in done.stdout and "changed nothing" not in done.stdout
    assert "with: seccomp" in done.stdout and "preempt: none" in done.stdout
    assert grown["nohz-full"] == {"entry", "exit"}
    assert spans["stack-offset"]["total"]["net"] > spans["idle"]["total"]["net"]
