# SPDX-License-Identifier: GPL-2.0
"""Reading study files."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from xperf_lab import resources
from xperf_lab.errors import UsageError
from xperf_lab.options import toml_file
from xperf_lab.study import reader, summary

STUDY = """\
title = "Coût"
probes = ["syscall", "fault"]

[baseline]
append = "pti=off nospectre_v1"
cflags = "-O1"
arm64.append = "kpti=0"

[[variant]]
name = "pti"
append = "pti=on"

[[variant]]
name = "ibt"
only = "x86_64"
without = ["nospectre*"]
fragments = ["hardening/ibt.config"]
cflags = "-fno-inline"

[[workload]]
name = "null"
command = ["lat_syscall", "a b"]
"""


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("study") / "s.toml"

    def run(text, encoding="utf-8", **overrides):
        path.write_bytes(text.encode(encoding))
        return reader.read(path, {"arch": "x86_64"} | overrides)

    return run


def test_a_variant_is_the_baseline_with_changes(read):
    study = read(STUDY)
    assert [(v.name, v.boot.append, v.kernel.cflags) for v in study.variants] == [
        ("baseline", "pti=off nospectre_v1", "-O1"),
        ("pti", "nospectre_v1 pti=on", "-O1"),
        ("ibt", "pti=off", "-O1 -fno-inline"),
    ]
    assert study.variants[2].kernel.fragments == (resources.KCONFIG / "hardening/ibt.config",)
    assert study.job.probes == ("syscall", "fault")
    assert study.job.workloads[0].command == ("lat_syscall", "a b")


def test_the_command_line_chooses_architecture_and_box(read):
    study = read(STUDY, arch="arm64", host="lab1")
    assert [(v.name, v.boot.append, v.box.host) for v in study.variants] == [
        ("baseline", "pti=off nospectre_v1 kpti=0", "lab1"),
        ("pti", "nospectre_v1 kpti=0 pti=on", "lab1"),
    ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_files_as_editors_save_them(read, encoding):
    untidy = "".join(f"  \t{line}  \r\n" for line in STUDY.splitlines())
    assert read(untidy, encoding) == read(STUDY)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('append = "pti=on"', 'apend = "pti=on"', r":11: .* no key 'apend'; did you mean append\?"),
        ('cflags = "-fno', 'CFLAGS = "-fno', r":18: .*did you mean cflags\?"),
        ("arm64.append", "arm64.apend", r":7: \[baseline.arm64\] has no key"),
        ("[[workload]]", "[[workloads]]", r":20: .*did you mean workload\?"),
        ("[[workload]]", "[workload]", r":20: workload must be written \[\[workload\]\]"),
        ('name = "ibt"', 'name = "pti"', r":14: the name pti is used twice"),
        ('name = "ibt"', 'name = "../x"', r":14: a name starts with"),
        ('name = "pti"\n', "", r":10: this \[\[variant\]\] has no name"),
        ('only = "x86_64"', 'only = "x86-64"', r":15: .*did you mean x86_64\?"),
        ("nospectre*", "nospectre_v", r":16: .*did you mean nospectre_v1\?"),
        ("ibt.config", "ibt.cnfig", r":17: .*did you mean ibt.config\?"),
        ('title = "Coût"', 'boots = "3"', r":1: boots must be a whole number, not '3'"),
        ('title = "Coût"', "boots = 100000", r":1: boots must be from 1 to 1000"),
        ('title = "Coût"', "time = nan", r":1: time must be above 0"),
        ('title = "Coût"', "time = 1,5", r"not valid TOML.*line 1.*\n  time = 1,5"),
        ('title = "Coût"', "version = 2", r"version 2 is newer"),
        ('name = "null"', 'name = "n"\npattern = "(x)"', r":22: pattern, unit and better go"),
    ],
)
def test_a_mistake_gets_its_line_and_a_suggestion(read, old, new, message):
    assert old in STUDY
    with pytest.raises(UsageError, match=rf"s\.toml.*{message}"):
        read(STUDY.replace(old, new))


def test_a_file_past_the_limit_is_refused(read):
    with pytest.raises(UsageError, match="limit of 256 KiB"):
        read(STUDY + "#" * toml_file.SIZE_LIMIT)


values = st.sampled_from(
    ["1", "-1", "true", "1e400", '""', '"x"', '"\\u0000"', "[]", "[1]", '[""]', "{}", "1979-05-27"]
)
keys = st.sampled_from([*reader.STUDY_KEYS, *reader.VARIANT_KEYS, *reader.WORKLOAD_KEYS, "arm64"])


@given(st.lists(st.tuples(st.integers(0, 22), keys, values), min_size=1, max_size=2))
def test_any_key_with_any_value_is_read_or_refused(read, edits):
    lines = STUDY.splitlines()
    for place, key, value in edits:
        lines.insert(place, f"{key} = {value}")
    try:
        study = read("\n".join(lines))
    except UsageError as error:
        assert "s.toml" in str(error)
    else:
        assert "pti" in summary.plan(study)


@pytest.mark.parametrize("setting", ['probes = ["sycall"]', 'working_set = "lots"'])
def test_what_xperf_would_refuse_is_refused_before_any_build(lab, tmp_path, setting):
    (tmp_path / "s.toml").write_text(f'{setting}\n[[variant]]\nname = "a"\n')
    done = lab("study", "s.toml", "-o", "out", cwd=tmp_path)
    assert done.returncode == 2 and not (tmp_path / "out").exists()
    assert "s.toml: baseline: --" in done.stderr and setting.split('"')[1] in done.stderr


@pytest.mark.parametrize("name", ["mitigations", "kpti-pcid", "hardening"])
def test_the_shipped_studies_are_found_by_name(lab, tmp_path, name, arch):
    done = lab("study", name, "--arch", arch, "--dry-run", cwd=tmp_path)
    assert done.returncode == 0 and f"6.12 {arch}" in done.stdout


def test_the_command_line_gives_a_study_ones_own_cpu_and_config(read, tmp_path):
    study = read(STUDY, config=tmp_path / "mine", slim=True, cpu_model="EPYC")
    found = {(v.kernel.config, v.kernel.slim, v.boot.cpu_model, v.builds) for v in study.variants}
    assert found == {(tmp_path / "mine", True, "EPYC", True)}


def test_values_as_people_type_them(read):
    top = 'probes = "syscall, fault"\nworking_set = 262144\ntime = 0.50\n'
    study = read(top + '[baseline]\nkernel = 6.10\n[[variant]]\nname = "a"\n')
    assert " ".join(study.job.options()) == "--probe syscall,fault --time 0.5 --working-set 262144"
    assert study.variants[0].kernel.kernel == "6.10"


@pytest.mark.parametrize("form", ["{} = 1", "[{}]", "x = {{ {} = 1 }}"])
@pytest.mark.parametrize("part", ["a", ' "a" '])
def test_a_key_of_endless_parts_is_refused_before_it_is_parsed(read, form, part):
    with pytest.raises(UsageError, match=":1: not a study: this key has over 100 dots"):
        read(form.format(".".join([part] * 30_000)))


def test_a_dry_run_refuses_a_variants_misspelt_condition(lab, tmp_path):
    (tmp_path / "s.toml").write_text('[[variant]]\nname = "a"\nwith = "secomp"\n')
    done = lab("study", "s.toml", "--dry-run", cwd=tmp_path)
    assert done.returncode == 2 and "s.toml: a: --with takes" in done.stderr


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("lease = 5", "lease needs host, place or place_tags"),
        ("tune = false", "tune needs host"),
        ('host = "lab1"\ncpu_model = "EPYC"', "cpu_model is for an emulator"),
        ('host = "lab1"\nplace = "one"', "exactly one of host, place"),
        ('host = "lab1"\nrelease = "6-xperf"\ncflags = "-O1"', "give no kernel options"),
    ],
)
def test_a_key_that_cannot_apply_is_refused(read, keys, message):
    with pytest.raises(UsageError, match=rf"s\.toml:2: a: .*{message}"):
        read(f'[[variant]]\nname = "a"\n{keys}\n')


def test_a_box_takes_the_place_of_the_baselines_emulator_but_not_of_a_variants(read, capsys):
    text = '[baseline]\ncpus = 2\ntimeout = 7200\n[[variant]]\nname = "a"\n'
    assert [one.box.timeout for one in read(text, host="lab1").variants] == [7200, 7200]
    assert "with its cpus" in capsys.readouterr().err
    with pytest.raises(UsageError, match="a: cpus is for an emulator"):
        read(f"{text}cpus = 4\n", host="lab1")
