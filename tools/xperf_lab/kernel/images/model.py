# SPDX-License-Identifier: GPL-2.0
"""The values that the readers of an image hand to one another."""

from typing import NamedTuple

from xperf_lab import files

# This holds for a file, and for whatever it unpacks to.  A vmlinux with debug information is large.
SIZE_LIMIT = 2048 * files.MIB


class BadImage(Exception):
    """The message continues a sentence that begins with the file's name."""


class ForeignImage(BadImage):
    """It is a sound kernel, of a kind that xperf-lab cannot boot or read."""


class Segment(NamedTuple):
    """Bytes of the kernel, and the address at which they were linked."""

    address: int
    data: bytes


class Symbol(NamedTuple):
    """A line of /proc/kallsyms.  kind is the letter that nm gives it."""

    address: int
    kind: str
    name: str
