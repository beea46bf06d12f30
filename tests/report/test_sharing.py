# SPDX-License-Identifier: GPL-2.0
"""--anonymize keeps figures and warnings and nothing that identifies; text stays text."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.report.rendered import rendered
from tests.report.test_report import output
from tests.results.synthetic import metrics, run, saved

from xperf_lab import cli, report, results
from xperf_lab.report import safe_keys
from xperf_lab.report.anonymize import Anonymizer

# The schema's keys that are left out on purpose.  Every other belongs in report/safe_keys.py.
WITHHELD = {
    "host.kernel_build", "recording.command", "recording.pid", "box.tuned", "source",
    "study.title", "study.fingerprint", "study.note", "study.published", "study.inputs",
}  # fmt: skip


def shared(*runs):
    return list(map(Anonymizer(runs).run, runs))


@pytest.fixture(params=["result-v1.json", "result-v1-stock.json"])
def stored(request, repo):
    return json.loads((repo / "tests/compat" / request.param).read_text())


def rewritten(value, change):
    """Return a JSON value with change() applied to each object and each string."""
    if isinstance(value, list):
        return [rewritten(item, change) for item in value]
    if isinstance(value, dict):
        value = {key: rewritten(item, change) for key, item in value.items()}
    return change(value) if isinstance(value, dict | str) else value


@pytest.mark.parametrize("format", [*report.FORMATS, "json"])
def test_anonymize_removes_identifiers_and_keeps_the_figures(tmp_path, capsys, format):
    uuid = "0f3c2a9e-1111-2222-3333-444455556666"
    host = {
        "hostname": "Secret-Box.corp.example",
        "kernel": "6.12.0-secret-box",
        "cmdline": f"root=UUID={uuid} ip=10.1.2.3 lvm=secretvg/root pti=on -- secretarg",
        "serial": "secret123",
    }
    build = {"patches": ["/home/secretuser/fix.patch"], "options": {"CONFIG_NAME": '"secret"'}}
    keys = {"boot": uuid, "host": host, "build": build, "warnings": ["secret@corp via 10.1.2.3"]}
    first = saved(tmp_path / "secret-a.json", run(123, **keys) | metrics({"to secret-box": 1}))
    second = saved(tmp_path / "secret-b.json", run(456, variant="on SECRET-BOX", future="secret"))
    text = output(capsys, first, second, "--anonymize", "--format", format)
    assert not re.search(rf"(?i)secret|corp|{uuid}|10\.1\.2\.3", text)
    assert "123" in text
    assert "456" in text
    assert format in ("csv", "benchstat") or "pti=on" in text


def test_files_anonymized_apart_can_be_pooled(tmp_path, capsys):
    (tmp_path / "pool").mkdir()
    for name in "abc":
        path = saved(tmp_path / name, run(100, boot=None, host={"hostname": f"box-{name}"}))
        output(capsys, path, "--anonymize", "-o", tmp_path / "pool" / f"{name}.json")
    runs = results.load(tmp_path / "pool")["runs"]
    assert len({one["host"]["boot_id"] for one in runs}) == 3
    assert "| Model A | unknown | 3 | 3 | 100 |" in rendered(runs, "markdown")


def test_every_key_of_the_schema_is_listed_as_safe_or_withheld(repo):
    definitions = json.loads((repo / "docs/xperf-result.schema.json").read_text())["$defs"]

    def unlisted(node, shape, path):
        if "$ref" in node:
            node = definitions[node["$ref"].rpartition("/")[2]]
        if isinstance(node.get("items"), dict):
            yield from unlisted(node["items"], shape, path)
        if isinstance(each := node.get("additionalProperties"), dict):
            yield from unlisted(each, shape.value, path)
        for key, child in node.get("properties", {}).items():
            if key in shape:
                yield from unlisted(child, shape[key], f"{path}{key}.")
            else:
                yield path + key

    assert set(unlisted(definitions["run"], safe_keys.RUN, "")) - WITHHELD == set()


def test_a_new_key_cannot_leak_at_any_depth(stored):
    def plant(value):
        is_record = isinstance(value, dict) and not all(isinstance(v, str) for v in value.values())
        return value | {"later": "secret"} if is_record else value

    (clean, *_) = shared(*rewritten(stored["runs"], plant))
    assert not re.search("later|secret", json.dumps(clean))
    assert clean["probes"] == stored["runs"][0]["probes"]


def test_the_warnings_stay():
    one = run(
        1,
        partial=True,
        recording={"lost": 7, "privileged": 1, "command": ["/home/a/job"]},
        warnings=["CPU 1 is not isolated"],
        checks=[{"check": "sum", "verdict": "failed", "text": "9 ticks off"}],
        findings=[{"check": "load", "level": "warning", "text": "is 5.47"}],
    )
    (clean,) = shared(one)
    assert results.model.warnings([clean]) == results.model.warnings([one])
    assert "the recording lost 7 records" in rendered([clean])


@pytest.mark.parametrize(
    ("text", "clean"),
    [
        ('sys:access("/home/a/key.pem",0)', "sys:access(...,0)"),
        ('sys:rename("salary, (old)","b")', "sys:rename(...,...)"),
        ("sys:read(file:notes.txt,buf,64)", "sys:read(file:...,buf,64)"),
        ("cat /key.pem ~ann/x ./y ../z -I/opt/w", "cat ... ... ... ... ..."),
        ("wc '/home/a/my notes' /a/my\\ notes", "wc '...' ..."),
        ("curl https://intranet/x from 10.1.2.3. Or fe80::1", "curl ... from .... Or ..."),
        ("sh clients/acme/run.sh", "sh ..."),
        ("write 1 to /sys/devices/system/cpu/smt", "write 1 to /sys/devices/system/cpu/smt"),
        ("user/kernel in MB/s, 6.12.1", "user/kernel in MB/s, 6.12.1"),
    ],
)
def test_paths_go_from_names_and_texts(text, clean):
    one = run(1, probe=text, skipped={text: text}, warnings=[text])
    one["probes"][text]["call"] = text
    (one,) = shared(one)
    assert (one["probes"][clean]["call"], one["skipped"], one["warnings"]) == (
        clean,
        {clean: clean},
        [clean],
    )


def test_a_box_and_compiler_flags_give_nothing_away():
    box = {"host": "ann@Secret7.lab", "place": "secret-rack"}
    build = {"cflags": "-O2 -mfunction-return=keep -DKEY=secret -I secret"}
    (clean,) = shared(run(1, box=box, build=build, warnings=["secret7 in secret-rack is warm"]))
    assert not re.search("(?i)secret|ann", json.dumps(clean))
    assert clean["build"]["cflags"] == "-O2 -mfunction-return=keep ... ... ..."


@given(st.lists(st.text("/ab .", min_size=1, max_size=5), min_size=1, unique=True))
def test_names_that_differ_stay_apart(names):
    values = {name: number for number, name in enumerate(names)}
    runs = shared(*(metrics(values, variant=name) for name in names))
    assert len({one["variant"] for one in runs}) == len(names)
    assert [metric["value"] for metric in runs[0]["metrics"].values()] == list(values.values())


STEERING = "\x1b]0;x\x07\x9b2J\r\u202e"


@pytest.mark.parametrize(
    "command",
    [
        *(f"report A B --format {format}" for format in [*report.FORMATS, "json"]),
        "report A",
        "report A B --by machine",
        "report A B --baseline absent",
        "compare A B",
        "compare A B --json",
    ],
)
def test_no_text_from_a_file_steers_the_terminal(stored, tmp_path, capsys, command):
    fixed = {"xperf-result", "instructions", "ticks", "warning", "lower", "higher"}

    def spoil(value):
        if isinstance(value, str):
            return value if value in fixed else value + STEERING
        for group in {"probes", "skipped", "vulnerabilities", "dropped", "options"} & set(value):
            value[group] = {key + STEERING: item for key, item in value[group].items()}
        return value

    words = command.split()
    for word in set(words) & {"A", "B"}:
        runs = [
            one | {"variant": word, "started": word, "warnings": [""]} for one in stored["runs"]
        ]
        path = tmp_path / f"{word}{STEERING}.json"
        path.write_text(json.dumps(rewritten(stored | {"runs": runs}, spoil)))
        words[words.index(word)] = str(path)
    assert cli.main(words) == (2 if "absent" in words else 0)
    assert not set("\x1b\x07\x9b\r\u202e") & set("".join(capsys.readouterr()))
