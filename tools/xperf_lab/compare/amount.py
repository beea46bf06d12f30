# SPDX-License-Identifier: GPL-2.0
"""Sizes of change as users write them: 3%, 20, 20ticks, 5ns."""

import re
from dataclasses import dataclass

from xperf_lab.errors import UsageError
from xperf_lab.results.model import SECONDS


@dataclass(frozen=True)
class Amount:
    """A size in percent ("%"), in a named unit, or in the row's own unit ("")."""

    size: float
    unit: str

    @classmethod
    def parse(cls, text: str) -> "Amount":
        """Read an amount, or raise UsageError."""
        match = re.fullmatch(r"\s*\+?(\d+\.?\d*|\.\d+)\s*(%|[A-Za-z][A-Za-z/ ]*?|)\s*", text)
        if not match:
            raise UsageError(
                f"{text!r} is not an amount: give a percentage (3%), "
                "or a number with or without its unit (20, 20ticks, 5ns)"
            )
        return cls(float(match[1]), match[2])

    def __str__(self) -> str:
        return f"{self.size:g}%" if self.unit == "%" else f"{self.size:g} {self.unit}".strip()

    def within(self, base: float, unit: str, hz: float | None = None) -> float | None:
        """Express the amount in a row's unit, if it can be. hz is the rate of ticks."""
        if self.unit == "%":
            return abs(base) * self.size / 100
        if self.unit in ("", unit) or f"{self.unit}s" == unit:
            return self.size
        per_unit = 1 / hz if hz else SECONDS.get(unit)
        if self.unit in SECONDS and per_unit:
            return self.size * SECONDS[self.unit] / per_unit
        return None
