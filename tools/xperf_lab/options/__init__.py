# SPDX-License-Identifier: GPL-2.0
"""Options and study keys.  declared.py lists each once, and specs.py turns them into a variant."""
