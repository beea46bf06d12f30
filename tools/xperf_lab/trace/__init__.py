# SPDX-License-Identifier: GPL-2.0
"""Every kernel instruction of a probe's crossings.

assemble.py turns executed addresses into a trace (model.py), store.py keeps one in a file,
listing.py and tree.py show one, and diff.py compares two.
"""
