# SPDX-License-Identifier: GPL-2.0
"""What every series of boots shares: their order, their folder, and what took effect."""
