# SPDX-License-Identifier: GPL-2.0
"""Where a kernel boots: in an emulator (guest.py), or on a lab box (box.py, place.py)."""

from xperf_lab.target.base import Booted, Job, Target, Variant, Workload
from xperf_lab.target.lab import Lab

__all__ = ["Booted", "Job", "Lab", "Target", "Variant", "Workload"]
