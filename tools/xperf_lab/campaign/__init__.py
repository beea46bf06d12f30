# SPDX-License-Identifier: GPL-2.0
"""Variants on targets, in rounds.

runner.py boots them, folder.py keeps each boot, and resume.py says which boots still count.
"""
