# SPDX-License-Identifier: GPL-2.0
"""What every series of boots shares: their order (rounds.py), and where they go (folder.py)."""
