# SPDX-License-Identifier: GPL-2.0
"""How exact mode counts: QEMU runs our plugin, and Bochs is stepped.

plugin.py builds the plugin, landmarks.py tells it where to look, and output.py reads what it
found. tracer.py makes traces of that, which witness.py holds against the stamps. probes.py and
program.py put the counts into the result, and boot.py joins all this for one boot.
"""

from xperf_lab.count.boot import measure, traces
from xperf_lab.count.probes import counted_path

__all__ = ["counted_path", "measure", "traces"]
