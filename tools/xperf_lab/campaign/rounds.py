# SPDX-License-Identifier: GPL-2.0
"""The order of boots.  Rounds take turns in direction, so that a steady drift cancels."""

from collections.abc import Sequence
from typing import TypeVar

MOST_BOOTS = 1000  # of each variant

Variant = TypeVar("Variant")


def order(variants: Sequence[Variant], number: int) -> Sequence[Variant]:
    """Return the variants as one round boots them.  The first round is 1."""
    return variants if number % 2 else variants[::-1]


def schedule(variants: Sequence[Variant], rounds: int) -> list[tuple[int, Variant]]:
    """List every boot, with its round."""
    return [(n, variant) for n in range(1, rounds + 1) for variant in order(variants, n)]
