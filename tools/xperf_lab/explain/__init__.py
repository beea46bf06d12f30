# SPDX-License-Identifier: GPL-2.0
"""From a patch, two commits or two kernels to the reason for a change.

steps.py says which kernels there are, and inquiry.py counts and times them.  The comparison is that
of trace/.  To it reasons.py adds the source: frames.py finds each instruction's line, and edits.py
how the lines differ.  output.py has the formats.
"""
