# SPDX-License-Identifier: GPL-2.0
"""A baseline and its variants, from one file to one table.

reader.py turns the file into a Study (model.py). campaign.py boots its variants
in turn, each on its target. summary.py shows the outcome.
"""
