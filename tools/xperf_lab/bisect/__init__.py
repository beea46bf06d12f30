# SPDX-License-Identifier: GPL-2.0
"""Finds the commit that changed the cost of a crossing.

search.py steers git (repository.py) by what a meter (meters.py) says of each
commit. bench.py builds and boots the commits, and keeps what it measured.
"""
