# SPDX-License-Identifier: GPL-2.0
"""Comparing at equal pace: it must sharpen a comparison, and never bend it."""

import json
import random

import pytest
from tests.report.rendered import rendered
from tests.results.synthetic import run, saved

from xperf_lab import cli, results
from xperf_lab.compare import compare
from xperf_lab.errors import UsageError


def sides(rng, dearer=1.0, follows=0.5, slower_core=1.0, pairs=10):
    """A sibling thread comes and goes. Crossings follow the pace by a share, or not at all."""
    found = {"base": [], "new": []}
    for number in range(pairs):
        for name, runs in found.items():
            new = name == "new"
            pace = 270 * rng.uniform(1, 1.6) * (slower_core if new else 1)
            cost = 1000 * (1 + follows * (pace / 270 - 1)) * (dearer if new else 1)
            runs.append(run(cost * rng.gauss(1, 0.01), round=number, variant=name))
            runs[-1]["probes"]["syscall"]["pace"] = pace * rng.gauss(1, 0.01)
    return results.new(found["base"]), results.new(found["new"])


def rows(count, pace=True, **options):
    rng = random.Random(1)
    return [compare(*sides(rng, **options), pace=pace).rows[0] for _ in range(count)]


def test_it_finds_what_the_noise_would_hide():
    sharp, blunt = (rows(100, pace, dearer=1.05) for pace in (True, False))
    assert sum(row.verdict == "slower" for row in sharp) >= 95
    assert sum(row.verdict == "slower" for row in blunt) <= 30
    assert all(row.paced for row in sharp) and not any(row.paced for row in blunt)


@pytest.mark.parametrize("dearer", [1.0, 1.1])
@pytest.mark.parametrize("pairs", [5, 10])
def test_the_interval_still_covers_the_truth(dearer, pairs):
    truth = 100 * (dearer - 1)
    intervals = [row.ci95_percent for row in rows(400, dearer=dearer, pairs=pairs)]
    assert sum(low <= truth <= high for low, high in intervals) >= 0.94 * 400


def test_a_pace_that_explains_nothing_is_left_out():
    assert sum(row.paced for row in rows(200, follows=0)) <= 6


def test_a_change_that_slows_the_whole_core_is_not_taken_out():
    for row in rows(20, slower_core=3):
        assert (row.paced, row.verdict) == (False, "slower")


def test_it_takes_five_pairs_and_a_pace_in_every_run():
    assert not rows(1, pairs=4)[0].paced
    base, new = sides(random.Random(2))
    del new["runs"][3]["probes"]["syscall"]["pace"]
    assert not compare(base, new).rows[0].paced


def test_the_output_says_so_and_the_option_turns_it_off(tmp_path, capsys):
    base, new = sides(random.Random(2))
    files = [str(saved(tmp_path / n, *side["runs"])) for n, side in (("a", base), ("b", new))]
    for options, paced in (([], True), (["--no-pace"], False)):
        assert cli.main(["compare", *files, "--json", *options]) == 0
        found = json.loads(capsys.readouterr().out)
        assert found["rows"][0]["paced"] == paced
        assert ("at equal pace" in " ".join(found["notes"])) == paced


def test_the_geometric_mean_of_one_row_has_that_rows_interval():
    text = rendered(results.merge(sides(random.Random(2), dearer=1.2)))
    row, mean = (line for line in text.splitlines() if "% [" in line)
    assert mean.startswith("geometric mean")
    ends = [json.loads(line[line.index("[") :].replace("+", "")) for line in (row, mean)]
    assert ends[1] == pytest.approx(ends[0], abs=0.2)


def test_a_pace_that_is_no_number_is_refused():
    base, _ = sides(random.Random(2))
    base["runs"][0]["probes"]["syscall"]["pace"] = "fast"
    with pytest.raises(UsageError, match=r"r.json: runs\[0\].probes.syscall.pace"):
        results.parse(results.dumps(base), "r.json")
