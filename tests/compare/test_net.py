# SPDX-License-Identifier: GPL-2.0
"""Net figures, the turns of rep, and costly classes: in tables, in JSON and in the gate."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.report.rendered import rendered
from tests.results.schema import checked_comparison
from tests.results.synthetic import run, saved, tallied

from xperf_lab import cli, results
from xperf_lab.compare import Amount, apply_gate, as_json, compare, render
from xperf_lab.results.costly import BARRIER, BUFFERS, CLASSES, RETURN_THUNK

OWN = {"entry": 20, "exit": 30}


def fault(handler=5000, turns=4000, unit="instructions", own=OWN, costly=None, **keys):
    """Its net total without the turns is 1200."""
    spans = {"u2k": 5, "entry": 120, "handler": handler, "instrument": 100, "exit": 120, "k2u": 5}
    spans["exit"] += own["exit"] - OWN["exit"]
    one = run(spans | {"total": sum(spans.values())}, unit, probe="fault", **keys)
    return tallied(one, own, {"handler": turns} if turns else None, costly)


def against(base, new, **options):
    return compare(results.new([base]), results.new([new]), **options)


def gate(base, new, limit="3%", only=(), **options):
    return apply_gate(against(base, new, only=only), Amount.parse(limit), **options)


def test_the_table_leads_with_net_and_the_json_keeps_its_meaning():
    comparison = against(fault(), fault(5060))
    rows = [line.split() for line in render(comparison).splitlines()]
    assert ["fault/total", "5200", "5260", "+60", "+5.00%", "exact", "slower"] in [
        r[:7] for r in rows
    ]
    assert ["of", "that,", "turns", "of", "rep", "4000", "4000", "0"] in rows
    total = as_json(comparison)["rows"][-1]
    assert (total["base"], total["new"], round(total["percent"], 2)) == (5350, 5410, 1.12)
    assert (total["net"]["base"], total["net"]["percent"]) == (5200, 5)


def test_the_gate_holds_the_amount_against_the_net_figure_too():
    assert gate(fault(), fault(5060), only=["*/total"]).failed == ["fault/total"]
    assert gate(fault(), fault(5030), only=["*/total"]).outcome == "pass"


def test_more_turns_are_no_percentage_but_do_not_slip_through():
    new = fault(9000, turns=8000)
    assert against(fault(), new).rows[-1].net.percent == 0
    assert gate(fault(), new).outcome == "fail"


def test_fewer_turns_hide_no_growth():
    assert gate(fault(), fault(1100, turns=0), only=["*/total"]).outcome == "fail"


def test_a_smaller_instrument_hides_no_growth():
    new = fault(5010, own=OWN | {"exit": 0})
    assert against(fault(), new).rows[-1].delta == -20
    assert gate(fault(), new, "0", only=["*/total"]).outcome == "fail"


def test_timings_keep_their_change_and_lose_the_share():
    def side(handler, first):
        runs = (fault(handler + n, 0, "ticks", boot=None, at=first + 2 * n) for n in range(5))
        return results.new(runs)

    row = compare(side(1000, 0), side(1120, 1)).rows[-1]
    assert (row.net.base, row.net.delta, row.net.ci95) == (1202, row.delta, row.ci95)


def test_a_side_without_net_gives_none():
    old = run({"total": 5350}, "instructions", probe="fault")
    assert against(old, fault()).rows[0].net is None


@given(
    st.sampled_from(CLASSES),
    st.sampled_from(["u2k", "entry", "handler", "exit", "k2u"]),
    st.sampled_from([(), ("*/total",)]),
    st.sampled_from(["0", "50%", "1000"]),
    st.sampled_from(["plain", "shorter", "uncounted", "one boot", "swapped"]),
)
def test_a_costly_instruction_in_a_nops_place_never_passes(kind, span, only, limit, disguise):
    other = next(name for name in CLASSES if name != kind)
    base = [fault(costly={span: {other: 1}}, boot=None) for _ in range(5)]
    planted = {span: {kind: 1} if disguise == "swapped" else {kind: 1, other: 1}}
    length = 4901 if disguise == "shorter" else 5000
    new = [fault(length, costly=planted, boot=None) for _ in base]
    if disguise == "uncounted":
        del new[0]["probes"]["fault"]["costly"]
    if disguise == "one boot":
        new[1:] = [fault(costly={span: {other: 1}}, boot=None) for _ in range(4)]
    comparison = compare(results.new(base), results.new(new), only=only)
    assert apply_gate(comparison, Amount.parse(limit)).outcome != "pass"


def test_a_base_from_before_the_classes_is_named_in_the_last_line():
    base = fault()
    del base["probes"]["fault"]["costly"]
    assert "costly instructions, which the base has not counted" in gate(base, fault()).explain()


def test_a_lost_class_fails_on_request():
    base = fault(costly={"exit": {BUFFERS: 1}})
    assert gate(base, fault()).outcome == "pass"
    assert gate(base, fault(), either_way=True).failed == [f"fault/exit: {BUFFERS}"]


@pytest.fixture
def command(tmp_path, capsys):
    def call(*words, arch="x86_64"):
        costly = {"exit": {BUFFERS: 1, RETURN_THUNK: 2}}
        base = saved(tmp_path / "a", fault(host={"arch": arch}))
        new = saved(tmp_path / "b", fault(host={"arch": arch}, costly=costly))
        return cli.main(["compare", str(base), str(new), *words]), *capsys.readouterr()

    return call


def test_named_classes_may_grow(command):
    one = ["--fail-above", "0", "--allow", "clears-cpu-buffers"]
    assert command(*one)[0] == 1
    status, _, said = command(*one, "--allow", RETURN_THUNK)
    assert status == 0 and f"{BUFFERS}; {RETURN_THUNK}" in said
    assert "did you mean barrier" in command("--fail-above", "0", "--allow", "barier")[2]


def test_a_published_price_stands_beside_its_class_and_nowhere_else(command):
    status, text, _ = command("--prices", "Skylake client")
    lines = {line.split("  ")[0]: line for line in text.splitlines()}
    assert lines[f"fault/exit: {BUFFERS}"].endswith("+1  published price: 518 cycles for a verw")
    assert lines[f"fault/exit: {RETURN_THUNK}"].endswith("+2")
    assert status == 0 and "Behrens" in text and "slower" not in text
    rows = checked_comparison(command("--prices", "broadwell", "--json")[1])["costly"]
    assert [row.get("price", {}).get("cycles") for row in rows] == [610, None]
    for words, arch in ((["--prices", "zen3"], "x86_64"), (["--prices", "broadwell"], "arm64")):
        assert "ublished" not in command(*words, arch=arch)[1]
    assert command("--prices", "pentium")[0] == 2


def test_a_report_shows_no_bare_0_where_a_class_changed():
    runs = [fault(variant="off"), fault(variant="on", costly={"entry": {BARRIER: 1}})]
    text = rendered(runs, "markdown")
    assert "| fault/total | instructions | 5200 | 0% (1 more costly) |" in text
    assert "| on | 0 | 0 | 0 | 0 | 0 | 0 | barrier: +1 in entry |" in text
    assert "- on: fault: the same count. Costly instructions: barrier: +1 in entry." in text


def timed(u2k, hz=2e9, **keys):
    """Boots whose u2k holds 50 ticks of the instrument's, and a little noise."""
    runs = []
    for noise in (0, 0.1, -0.1, 0.05, -0.05):
        spans = {"u2k": u2k + noise, "entry": 150 + noise, "total": 1000 + noise}
        one = tallied(run(spans, boot=None), {"u2k": 50})
        one["clock"] |= {"hz": hz, "empty_span": keys.get("empty_span", 0)}
        one["probes"]["syscall"]["net_bound"] = keys.get("net_bound", 0)
        runs.append(one)
    return results.new(runs)


@pytest.mark.parametrize("keys", [{"empty_span": 20}, {"net_bound": 10}])
@pytest.mark.parametrize("hz", [2e9, 2.02e9])
def test_a_net_near_zero_has_no_percentage(keys, hz):
    u2k, entry, _ = compare(timed(54, **keys), timed(60, hz, **keys)).rows
    assert (u2k.net.percent, u2k.net.ci95_percent) == (None, None)
    assert entry.net.percent is not None
    assert compare(timed(58, **keys), timed(60, hz, **keys)).rows[0].net.percent is not None


@pytest.mark.parametrize(("u2k", "outcome"), [(51.5, "pass"), (60, "fail")])
def test_the_gate_judges_a_net_near_zero_by_its_raw_figure(u2k, outcome):
    found = compare(timed(51, net_bound=10), timed(u2k, net_bound=10))
    assert apply_gate(found, Amount.parse("3%")).outcome == outcome


@pytest.mark.parametrize(("u2k", "said"), [(47, "zero within"), (30, "below zero by more than")])
def test_the_summary_says_how_far_a_net_can_be_trusted(u2k, said):
    text = results.render(timed(u2k, net_bound=10))
    assert "up to 10 from the truth" in text and f"net u2k is {said} the error" in text
    assert "net entry" not in text
