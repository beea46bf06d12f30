# SPDX-License-Identifier: GPL-2.0
"""The words that kbuild gets for a compiler."""

import pytest

from xperf_lab.kernel import KernelSpec, toolchain


@pytest.mark.parametrize(("default", "added"), [("gnu17", ""), ("gnu2x", " -std=gnu11")])
def test_only_a_compiler_that_defaults_to_c23_is_given_a_standard(write, default, added):
    compiler = write("cc", f'#!/bin/sh\nexec gcc -std={default} "$@"\n')
    compiler.chmod(0o755)
    assert toolchain.find(KernelSpec(cc=str(compiler))).variables == (f"CC={compiler}{added}",)
