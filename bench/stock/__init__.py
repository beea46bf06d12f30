# SPDX-License-Identifier: GPL-2.0
"""Kernels as a distribution ships them, for the benchmarks and the tests."""
