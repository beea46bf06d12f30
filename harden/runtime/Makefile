# SPDX-License-Identifier: GPL-2.0

obj-y += krx.o mpx.o stubs.o
