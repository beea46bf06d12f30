# SPDX-License-Identifier: GPL-2.0
"""A distribution's config builds without its build machine, or is refused before it compiles."""

import lzma
from pathlib import Path

import pytest

from xperf_lab.errors import UnsupportedError
from xperf_lab.kernel import KernelSpec, build, config, repair


@pytest.fixture
def uninstall(tmp_path, monkeypatch):
    """Take programs off the PATH."""
    folder = tmp_path / "bin"
    folder.mkdir()
    for program in Path("/usr/bin").iterdir():
        (folder / program.name).symlink_to(program)
    monkeypatch.setenv("PATH", str(folder))

    def remove(*names):
        for name in names:
            (folder / name).unlink(missing_ok=True)

    return remove


def built(tree, path, *fragments):
    spec = KernelSpec(str(tree), "x86_64", path, fragments, stamps=False)
    return config.read(build(spec).config)


def test_files_that_are_not_here_are_dropped_and_named(tree, write, capsys):
    (tree / "mine.pem").touch()
    text = """
        CONFIG_SYSTEM_TRUSTED_KEYS="vendor/certs.pem"
        CONFIG_SYSTEM_REVOCATION_KEYS="mine.pem"
        CONFIG_MODULE_SIG_KEY="vendor/key.pem"
        CONFIG_EXTRA_FIRMWARE="board/a.bin"
        CONFIG_EXTRA_FIRMWARE_DIR="vendor"
    """
    assert built(tree, write("config.xz", lzma.compress(text.encode()))) == {
        "CONFIG_SYSTEM_TRUSTED_KEYS": '""',
        "CONFIG_SYSTEM_REVOCATION_KEYS": '"mine.pem"',
        "CONFIG_MODULE_SIG_KEY": '"certs/signing_key.pem"',
        "CONFIG_EXTRA_FIRMWARE": '""',
        "CONFIG_EXTRA_FIRMWARE_DIR": '"vendor"',
    }
    assert 'CONFIG_EXTRA_FIRMWARE: "board/a.bin" -> ""' in capsys.readouterr().err


def test_firmware_that_is_here_and_a_key_in_a_token_stay(write, tmp_path):
    write("a.bin", "")
    options = {
        "CONFIG_EXTRA_FIRMWARE": '"a.bin"',
        "CONFIG_EXTRA_FIRMWARE_DIR": f'"{tmp_path}"',
        "CONFIG_MODULE_SIG_KEY": '"pkcs11:id=%01"',
    }
    assert list(repair.repairs(options)) == []


def test_btf_and_compressors_give_way_when_their_programs_are_missing(tree, write, uninstall):
    names = ("DEBUG_INFO_BTF", "KERNEL_LZ4", "MODULE_COMPRESS_ZSTD")
    path = write("config", "".join(f"CONFIG_{name}=y\n" for name in names))
    uninstall("pahole", "lz4", "zstd")
    on = {name for name, value in built(tree, path).items() if value == "y"}
    assert on == {"CONFIG_KERNEL_GZIP", "CONFIG_MODULE_COMPRESS_GZIP"}


def test_a_compressor_that_is_here_stays():
    assert list(repair.repairs({"CONFIG_KERNEL_XZ": "y"})) == []


@pytest.mark.parametrize(("option", "program"), [("IKHEADERS", "cpio"), ("MODULE_SIG", "openssl")])
def test_another_missing_program_is_named_before_anything_compiles(
    tree, write, uninstall, empty_cache, option, program
):
    uninstall(program)
    with pytest.raises(UnsupportedError, match=f"{program} is missing, and CONFIG_{option} needs"):
        built(tree, write("config", f"CONFIG_{option}=y\n"))
    assert list(empty_cache.rglob("*.o")) == []
