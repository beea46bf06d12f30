# SPDX-License-Identifier: GPL-2.0
"""What the instrument costs those who do not use it."""

import pytest

from xperf_lab.kernel import KernelSpec, build

pytestmark = pytest.mark.full

DORMANT_LIMIT = 12
UNARMED_LIMIT = 30


def test_a_syscall_pays_little_for_stamps_that_it_does_not_want(kernel, routes, counts):
    unpatched = build(KernelSpec(arch=kernel.arch, stamps=False))
    for route in routes:
        for probe in ("syscall", "syscall-null"):
            base = counts(unpatched, route)[probe]["total"]
            dormant = counts(kernel, route, append="xperf=off")[probe]["total"] - base
            unarmed = counts(kernel, route, "--no-split")[probe]["total"] - base
            assert 0 < dormant <= DORMANT_LIMIT and dormant < unarmed <= UNARMED_LIMIT, route
