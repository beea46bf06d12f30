# SPDX-License-Identifier: GPL-2.0
"""Fragments as people really save them read the same, or get a message with the line."""

import gzip
import lzma
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from xperf_lab import resources
from xperf_lab.errors import UsageError
from xperf_lab.kernel import config

CLEAN = '# Why.\nCONFIG_A=y\n# CONFIG_B is not set\nCONFIG_C=0x10\nCONFIG_D="é # \\"x\\""\n'
VALUES = {"CONFIG_A": "y", "CONFIG_B": "n", "CONFIG_C": "0x10", "CONFIG_D": '"é # \\"x\\""'}

SAVED = {
    "clean": CLEAN.encode(),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "cp1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "indented": CLEAN.replace("\n", " \n\t ").encode(),
    "spaced": CLEAN.replace("=", " = ").replace("# CONFIG", "#CONFIG").encode(),
    "no-break spaces": CLEAN.replace(" is not ", "\xa0is\xa0not\xa0").encode(),
    "remarks": CLEAN.replace("\n", "  # a remark\n").encode(),
    "no last newline": CLEAN.rstrip().encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_every_form_reads_the_same(form, write):
    settings = config.read_settings(write("a.config", SAVED[form]))
    assert config.values(settings) == VALUES
    assert [setting.line for setting in settings] == [2, 3, 4, 5]


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("SMP=y", "CONFIG_SMP=y"),
        ("config_smp=y", "CONFIG_SMP=y"),
        ("CONFIG_SMP", "CONFIG_SMP=y"),
        ("CONFIG_SMP=Y", "CONFIG_SMP=y"),
        ("CONFIG_SMP=off", "CONFIG_SMP=n"),
        ("CONFIG_SMP: y", "CONFIG_SMP=y"),
        ("CONFIG_LOCALVERSION=-mine", 'CONFIG_LOCALVERSION="-mine"'),
        ("CONFIG_SMP is not set", "'# CONFIG_SMP is not set'"),
        ("# CONFIG_SMP not set", "'# CONFIG_SMP is not set'"),
        ("# CONFIG_SMP is unset", "'# CONFIG_SMP is not set'"),
        ("# CONFIG_SMP is not set.", "'# CONFIG_SMP is not set'"),
        ("Dear list, here it is", "a line is CONFIG_NAME=VALUE"),
    ],
)
def test_a_bad_line_gets_its_number_and_advice(line, advice, write):
    with pytest.raises(UsageError, match=rf"a\.config:2: .*{re.escape(advice)}"):
        config.read(write("a.config", f"CONFIG_A=y\n{line}\n"))


def test_what_is_too_big_or_not_text_is_refused(write):
    big = b"#" * (config.CONFIG_LIMIT + 1)
    for path, message in [
        (write("big", big), "limit of 4 MiB"),
        (write("big.gz", gzip.compress(big)), "limit of 4 MiB"),
        (Path("/dev/zero"), "limit of 4 MiB"),
        (write("cut.gz", gzip.compress(CLEAN.encode())[:-9]), "damaged gzip"),
        (write("big.xz", lzma.compress(big)), "limit of 4 MiB"),
        (write("cut.xz", lzma.compress(CLEAN.encode())[:-9]), "damaged xz"),
        (write("blanks", "CONFIG_A=" + " " * 60_000 + "y y"), "200 blanks in a row"),
        (write("long", "CONFIG_A=" + "1" * 70_000), "limit of 65536 characters"),
        (write("elf", b"\x7fELF\0\0"), "not text"),
        (Path("/"), "Is a directory"),
    ]:
        with pytest.raises(UsageError, match=message):
            config.read(path)


def test_every_shipped_fragment_sets_something():
    fragments = list(resources.KCONFIG.rglob("*.config"))
    assert fragments
    assert all(config.read(path) for path in fragments)


@given(
    st.dictionaries(
        st.from_regex(r"CONFIG_[A-Z0-9_]{1,8}", fullmatch=True),
        st.from_regex(r'[ymn]|-?[0-9]{1,5}|0x[0-9a-f]{1,8}|"[ a-z#=]{0,8}"', fullmatch=True),
    )
)
def test_what_is_written_reads_back(options):
    assert config.values(config.parse_settings(config.render(options), Path("x"))) == options


BLANKS = st.text(" \t", max_size=2)


@given(
    st.sampled_from(["y", "n", "-1", "0x1f", '"a # b"']), st.tuples(*[BLANKS] * 4), st.booleans()
)
def test_a_setting_is_read_however_it_is_spaced(value, blanks, has_remark):
    line = "{}CONFIG_A{}={}{value}{}".format(*blanks, value=value)
    if has_remark:
        line += "# why"
    assert config.values(config.parse_settings(line, Path("x"))) == {"CONFIG_A": value}


@given(st.lists(st.sampled_from(["CONFIG_A", "=", "y", '"', " ", "#", "is not set", "\\", ":"])))
def test_a_line_is_a_setting_or_a_comment_or_an_error_that_names_it(pieces):
    line = "".join(pieces)
    try:
        settings = config.parse_settings(f"CONFIG_FIRST=y\n{line}", Path("x"))
    except UsageError as error:
        assert str(error).startswith("x:2: ")
        assert "CONFIG_A" in line or line.strip()[:1] not in ("", "#")
    else:
        assert len(settings) == 2 or line.strip()[:1] in ("", "#")
