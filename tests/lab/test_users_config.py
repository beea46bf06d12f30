# SPDX-License-Identifier: GPL-2.0
"""A user's config keeps its values across renames, or is refused for what cannot be built."""

import pytest

from xperf_lab.errors import UnsupportedError, UsageError
from xperf_lab.kernel import KernelSpec, build, config, configure, renames
from xperf_lab.package.builder import prepared

PTI = "MITIGATION_PAGE_TABLE_ISOLATION"


@pytest.fixture
def spec(tree, write):
    def make(text, fragment=""):
        fragments = (write("fragment", fragment),) if fragment else ()
        return KernelSpec(str(tree), "x86_64", write("config", text), fragments, stamps=False)

    return make


def as_package(spec):
    with prepared(spec) as box:
        return box


@pytest.mark.parametrize(
    ("text", "name", "value"),
    [
        ("CONFIG_RETPOLINE=y", "MITIGATION_RETPOLINE", "y"),
        ("# CONFIG_RETPOLINE is not set", "MITIGATION_RETPOLINE", "n"),
        ("CONFIG_RETPOLINE=y\nCONFIG_MITIGATION_RETPOLINE=n", "MITIGATION_RETPOLINE", "n"),
        ("CONFIG_BASE_FULL=n\nCONFIG_BASE_SMALL=1", "BASE_SMALL", "y"),
    ],
)
def test_a_renamed_option_keeps_its_value(spec, text, name, value):
    assert config.read(build(spec(text)).config)[f"CONFIG_{name}"] == value


def test_a_newer_config_keeps_its_value_in_an_older_tree(spec, tree):
    with (tree / "Kconfig").open("a") as kconfig:
        kconfig.write('config PAGE_TABLE_ISOLATION\n\tbool "PTI"\n')
    options = config.read(configure(spec(f"# CONFIG_{PTI} is not set")))
    assert options["CONFIG_PAGE_TABLE_ISOLATION"] == "n"


@pytest.mark.parametrize("name", ["RETPOLINE", "MITIGATION_RETPOLINE"])
def test_a_fragment_overrides_the_config_under_either_name(spec, name):
    options = config.read(configure(spec("CONFIG_RETPOLINE=y", f"CONFIG_{name}=n")))
    assert options["CONFIG_MITIGATION_RETPOLINE"] == "n"


def test_a_package_accounts_for_a_rename(spec):
    changes = {change.name: change for change in as_package(spec("CONFIG_RETPOLINE=y")).changes}
    assert changes["CONFIG_MITIGATION_RETPOLINE"].formerly == "CONFIG_RETPOLINE"


@pytest.mark.parametrize("step", [build, configure, as_package])
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("CONFIG_LTO_CLANG_THIN=y", "CONFIG_LTO_CLANG_THIN needs LLVM; install clang, lld"),
        (
            'CONFIG_SLS=y\nCONFIG_CC_VERSION_TEXT="gcc 14"',
            'CONFIG_MITIGATION_SLS depends on CC_HAS_SLS && PARENT; install "gcc 14"',
        ),
    ],
)
def test_what_the_toolchain_cannot_give_is_refused_every_time(spec, step, text, message):
    for _ in range(2):
        with pytest.raises(UnsupportedError, match=message):
            step(spec(text))


@pytest.mark.parametrize(
    ("text", "fragment"),
    [
        ("CONFIG_LTO_CLANG_THIN=y", "# CONFIG_LTO_CLANG_THIN is not set"),
        ("CONFIG_LTO_CLANG_THIN=y", "CONFIG_LTO_NONE=y"),
        ("CONFIG_SLS=y", "# CONFIG_SLS is not set"),
        ("CONFIG_SLS=y", "# CONFIG_PARENT is not set"),
    ],
)
def test_a_fragment_that_turns_it_off_is_the_way_past(spec, text, fragment):
    options = build(spec(text, fragment)).describe()["options"]
    assert not {"CONFIG_LTO_CLANG_THIN", "CONFIG_MITIGATION_SLS"} & set(options)


def test_another_loss_gets_a_warning_if_it_shapes_a_crossing(spec, capsys):
    configure(spec("CONFIG_PREEMPT_OLD=y\nCONFIG_CHILD=y"))
    assert "is built without them: CONFIG_PREEMPT_OLD\n" in capsys.readouterr().err


def test_a_config_for_another_architecture_is_refused(spec):
    with pytest.raises(UsageError, match="give --arch arm64"):
        configure(spec("CONFIG_ARM64=y"))


def test_no_name_is_in_two_renames():
    names = [name for rename in renames.RENAMES for name in (rename.old, rename.new)]
    assert len(names) == len(set(names))


X86 = "CONFIG_64BIT=y\nCONFIG_X86_64=y\nCONFIG_SMP=y\n"


@pytest.mark.full
def test_mitigations_that_were_off_in_6_1_stay_off_and_slim_needs_no_debug_menu(write):
    text = X86 + "CONFIG_PAGE_TABLE_ISOLATION=n\nCONFIG_RETPOLINE=n\nCONFIG_DEBUG_KERNEL=n\n"
    options = config.read(configure(KernelSpec("6.12", "x86_64", write("config", text), slim=True)))
    assert {options[f"CONFIG_{name}"] for name in (PTI, "MITIGATION_RETPOLINE")} == {"n"}


@pytest.mark.full
def test_stackleak_is_refused_without_gccs_plugin_headers(write):
    gcc = write(
        "gcc",
        '#!/bin/sh\ncase "$*" in *-print-file-name=plugin) echo plugin ;;\n'
        '*) exec x86_64-linux-gnu-gcc "$@" ;; esac\n',
    )
    gcc.chmod(0o755)
    path = write("config", X86 + "CONFIG_GCC_PLUGINS=y\nCONFIG_GCC_PLUGIN_STACKLEAK=y\n")
    with pytest.raises(UnsupportedError, match=r"STACKLEAK needs .* install gcc-\d+-plugin-dev"):
        configure(KernelSpec("6.12", "x86_64", path, cc=str(gcc), slim=True))
