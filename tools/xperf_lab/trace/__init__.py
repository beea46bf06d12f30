# SPDX-License-Identifier: GPL-2.0
"""Every kernel instruction of one crossing, stepped through QEMU's gdb stub.

record.py turns a kernel into a trace (model.py), listing.py shows one, and
diff.py compares two.
"""
