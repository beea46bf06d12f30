# SPDX-License-Identifier: GPL-2.0
"""Debian's real configs, adapted.  Building them would take hours, so they are only configured."""

import lzma
from pathlib import Path

import pytest

from xperf_lab.kernel import KernelSpec, config, configure, host_arch
from xperf_lab.package.builder import prepared

pytestmark = pytest.mark.full

CONFIGS = Path("/usr/src/linux-config-6.12")


def test_debians_config_is_adapted_and_trimmed(tmp_path):
    name = {"x86_64": "amd64", "arm64": "arm64"}[host_arch()]
    text = lzma.decompress((CONFIGS / f"config.{name}_none_{name}.xz").read_bytes())
    (tmp_path / "config").write_bytes(text)
    with prepared(KernelSpec(config=tmp_path / "config"), ["ext4", "e1000e", "nvme"]) as box:
        options = config.read(configure(box.spec))
    assert (options["CONFIG_XPERF"], options["CONFIG_LOCALVERSION"]) == ("y", '"-xperf"')
    assert box.original["CONFIG_DEBUG_INFO"] == "y" and "CONFIG_DEBUG_INFO" not in options
    assert options["CONFIG_MODULE_SIG_ALL"] == "y"
    assert options["CONFIG_MODULE_SIG_KEY"] == '"certs/signing_key.pem"'
    assert {options[f"CONFIG_{name}"] for name in ("EXT4_FS", "E1000E", "BLK_DEV_NVME")} == {"m"}
    assert list(options.values()).count("m") < 100 < list(box.original.values()).count("m")

    accounted = box.original | {change.name: change.value for change in box.changes}
    assert {n: v for n, v in accounted.items() if v != "n"} == {
        n: v for n, v in options.items() if v != "n"
    }
