# SPDX-License-Identifier: GPL-2.0
"""Adapting a config to a box, and the options of `build --package`."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from xperf_lab.errors import UsageError
from xperf_lab.package import box_config
from xperf_lab.package.trim import parse_modules

OPTIONS = st.dictionaries(
    st.sampled_from([f"CONFIG_{c}" for c in "ABCDEF"]), st.sampled_from("ymn")
)


def prepared(options):
    return options | {change.name: change.value for change in box_config.changes(options)}


def test_files_of_the_distributions_build_are_dropped_but_the_users_are_kept(tmp_path):
    (tmp_path / "mine.pem").touch()
    options = prepared({
        "CONFIG_SYSTEM_TRUSTED_KEYS": f'"{tmp_path}/mine.pem"',
        "CONFIG_SYSTEM_REVOCATION_KEYS": '"debian/canonical-revoked-certs.pem"',
        "CONFIG_MODULE_SIG": "y",
        "CONFIG_MODULE_SIG_KEY": '"output/signing_key.pem"',
    })  # fmt: skip
    assert options["CONFIG_SYSTEM_TRUSTED_KEYS"] == f'"{tmp_path}/mine.pem"'
    assert options["CONFIG_SYSTEM_REVOCATION_KEYS"] == '""'
    assert options["CONFIG_MODULE_SIG_KEY"] == '"certs/signing_key.pem"'
    assert options["CONFIG_MODULE_SIG_ALL"] == "y"


def test_a_built_in_command_line_cannot_override_the_one_shot_options():
    assert prepared({"CONFIG_CMDLINE_OVERRIDE": "y"})["CONFIG_CMDLINE_OVERRIDE"] == "n"


def test_every_change_has_a_reason():
    assert all(
        change.reason.endswith(".") for change in box_config.changes({"CONFIG_MODULE_SIG": "y"})
    )


@pytest.mark.parametrize(
    ("old", "new"), [('""', '"-xperf"'), ('"-rt"', '"-rt-xperf"'), ('"-xperf"', '"-xperf"')]
)
def test_the_suffix_is_added_once(old, new):
    assert box_config.suffix({"CONFIG_LOCALVERSION": old}).value == new


@given(OPTIONS, OPTIONS, OPTIONS)
def test_the_account_lists_exactly_what_changed(before, after, wanted):
    changes = box_config.account(
        before, after, [box_config.Change(*pair, "Why.") for pair in wanted.items()]
    )
    differing = {name for name in before | after if before.get(name, "n") != after.get(name, "n")}
    assert sorted(change.name for change in changes) == sorted(differing)
    for change in changes:
        assert change.value == after.get(change.name, "n")
        assert change.deliberate == (wanted.get(change.name) == change.value)


@pytest.mark.parametrize(
    "text",
    [
        "Module                  Size  Used by\nkvm_intel  380928  0\next4  983040  2 a,b\n",
        "kvm_intel 380928 0 - Live 0x0\next4 983040 2 - Live 0x0\n",
        "# mine\nkvm-intel\n\n  ext4\n",
    ],
)
def test_module_lists(text):
    assert parse_modules(text, "list") == ["kvm_intel", "ext4"]


@pytest.mark.parametrize("text", ["", "Module Size Used by\n", "CONFIG_EXT4_FS=m\n"])
def test_a_list_that_would_trim_everything_is_refused(text):
    with pytest.raises(UsageError):
        parse_modules(text, "list")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--trim-modules", "needs --package"),
        ("--package tar --trim-modules", "needs --host"),
        ("--package tar --sign-key config", "go together"),
        ("--package tar --config config --sign-key config --sign-cert config", "not a private key"),
        ("--package tar --config config --arch x86_64", "the config is for arm64"),
    ],
)
def test_mistakes_show_before_any_build(lab, tmp_path, options, cause):
    (tmp_path / "config").write_text("CONFIG_ARM64=y\n")
    done = lab(
        "build", *options.split(), cwd=tmp_path, env={"XPERF_CACHE": str(tmp_path / "cache")}
    )
    assert done.returncode == 2
    assert cause in done.stderr
