# SPDX-License-Identifier: GPL-2.0
"""Every kernel instruction of one crossing, stepped through an emulator's debugger.

record.py turns a kernel into a trace (model.py), listing.py shows one, and
diff.py compares two.  net_counts.py adds what traces tell to a run's counts.
"""
