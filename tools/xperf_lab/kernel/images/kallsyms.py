# SPDX-License-Identifier: GPL-2.0
"""Decoding the symbol table that a kernel keeps for /proc/kallsyms.

scripts/kallsyms.c writes these arrays into .rodata.  Nothing in a stripped image points to them,
so each is found by its shape, from the one before:

    token table   256 strings, of which names are composed
    token index   where each of those strings begins
    markers       where every 256th name begins
    names         for each symbol a length, and so many tokens; the first letter is its kind
    count         the number of symbols
    offsets       the addresses, in order, in 32 bits each

Their order, where (sorted) is an index that some kernels have and we do not need:

    before 6.4    offsets, base, count, names, markers, (sorted), token table, token index
    from 6.4      count, names, markers, token table, token index, offsets, base, (sorted)
    from 7.0      the same without a base, and aligned to 4 bytes in place of 8
"""

import struct
from collections.abc import Iterator, Sequence
from itertools import accumulate, islice, pairwise
from typing import NamedTuple

from xperf_lab.kernel.images.model import Segment, Symbol

_WORD = (1 << 64) - 1
_TOKENS = 256
_NAMES_PER_MARKER = 256
# A name has at most KSYM_NAME_LEN bytes, behind a length of at most two.
_LONGEST_NAME = 512 + 2
_LONGEST_STRIDE = _NAMES_PER_MARKER * _LONGEST_NAME
_FEWEST_SYMBOLS, _MOST_SYMBOLS = 4 * _NAMES_PER_MARKER, 1 << 21
# Each character that occurs in a name is the token with its own number.
_DIGITS = b"".join(b"%d\0" % digit for digit in range(10))
# Other data can look like markers, but not so often.
_MOST_GUESSES = 4


class _Names(NamedTuple):
    """The compressed names, and where their count is."""

    count_at: int
    compressed: list[bytes]


def read(segment: Segment) -> list[Symbol]:
    """Return the symbols in order of their addresses, or none if the segment has no table.

    Where the base is left for the kernel to relocate, it reads as 0 and the addresses are low.
    """
    data = segment.data
    for table_at, index_end, tokens in _token_tables(data):
        for markers_at in islice(_markers(data, table_at), _MOST_GUESSES):
            names = _names(data, markers_at)
            if names and (addresses := _addresses(segment, names, index_end)):
                texts = (name.decode("latin-1").translate(tokens) for name in names.compressed)
                return [
                    Symbol(address, text[:1], text[1:])
                    for address, text in zip(addresses, texts, strict=True)
                ]
    return []


def _token_tables(data: bytes) -> Iterator[tuple[int, int, list[str]]]:
    """Yield the start of each token table, the end of its index, and its tokens."""
    digits = -1
    while (digits := data.find(_DIGITS, digits + 1)) >= 0:
        rest = data[digits : digits + _TOKENS * _LONGEST_NAME].split(b"\0", _TOKENS - ord("0"))
        end = digits + sum(len(token) + 1 for token in rest[:-1])
        for index_at in dict.fromkeys((_up(end, 4), _up(end, 8))):
            if index_at + 2 * _TOKENS > len(data):
                continue
            index = struct.unpack_from(f"<{_TOKENS}H", data, index_at)
            start = digits - index[ord("0")]
            tokens = data[max(start, 0) : end].split(b"\0")[:-1]
            if index == (0, *accumulate(len(token) + 1 for token in tokens[:-1])):
                yield start, index_at + 2 * _TOKENS, [token.decode("latin-1") for token in tokens]


def _markers(data: bytes, table_at: int) -> Iterator[int]:
    """Yield the places before the token table at which markers may begin, nearest first."""
    # The sorted index may lie between them, with three bytes for each symbol.
    for at in range(table_at - 16, max(table_at - 4 * _MOST_SYMBOLS, 0), -4):
        if data.startswith(b"\0\0\0\0", at):
            strides = (b - a for a, b in pairwise(struct.unpack_from("<4I", data, at)))
            if all(2 * _NAMES_PER_MARKER <= stride <= _LONGEST_STRIDE for stride in strides):
                yield at


def _names(data: bytes, markers_at: int) -> _Names | None:
    """Find the count before the markers from which the names lead to each marker in turn."""
    words = memoryview(data)[: len(data) // 4 * 4].cast("I")
    first = markers_at // 4
    for place in range(first - 1, -1, -1):
        count = words[place]
        if not _FEWEST_SYMBOLS <= count <= _MOST_SYMBOLS:
            continue
        markers = words[first : first + _up(count, _NAMES_PER_MARKER) // _NAMES_PER_MARKER]
        if not 0 < 4 * (first - place) - markers[-1] <= _LONGEST_STRIDE + 16:
            continue
        # No name is empty, so a 0 behind the count is padding.
        start = 4 * place + (4 if words[place + 1] else 8)
        if compressed := _split(data[start:markers_at], count, markers):
            return _Names(4 * place, compressed)
    return None


def _split(stream: bytes, count: int, markers: Sequence[int]) -> list[bytes]:
    """Cut a stream into so many names, or into none if they do not fit it and the markers."""
    names, at = [], 0
    try:
        for number in range(count):
            if number % _NAMES_PER_MARKER == 0 and markers[number // _NAMES_PER_MARKER] != at:
                return []
            length, at = stream[at], at + 1
            # Before 6.1 no name was long enough to set this bit, which announces a second byte.
            if length & 0x80:
                length, at = length & 0x7F | stream[at] << 7, at + 1
            names.append(stream[at : at + length])
            at += length
    except IndexError:
        return []
    return names if 0 <= len(stream) - at < 8 else []


def _addresses(segment: Segment, names: _Names, index_end: int) -> list[int]:
    """Try each place and meaning of the offsets.  Only the right one puts them in order."""
    data, count = segment.data, len(names.compressed)
    size = _up(4 * count, 8)
    for at in (names.count_at - 8 - size, _up(index_end, 8)):
        if at >= 0 and at + size + 8 <= len(data):
            (base,) = struct.unpack_from("<Q", data, at + size)
            if found := _from_base(struct.unpack_from(f"<{count}i", data, at), base):
                return found
    if index_end + 4 * count > len(data):
        return []
    # Each offset counts from its own address.
    offsets = struct.unpack_from(f"<{count}i", data, index_end)
    table = segment.address + index_end
    return _if_sorted([(table + 4 * place + to) & _WORD for place, to in enumerate(offsets)])


def _from_base(offsets: Sequence[int], base: int) -> list[int]:
    """The base is the lowest address that can move."""
    if base and not base >> 63:
        return []
    if -1 in offsets:
        # Until 6.15, x86 has per-CPU variables at fixed low addresses.  The rest count downwards.
        return _if_sorted([to if to >= 0 else (base - 1 - to) & _WORD for to in offsets])
    return _if_sorted([(base + to) & _WORD for to in offsets]) if offsets[0] == 0 else []


def _if_sorted(addresses: list[int]) -> list[int]:
    """Zeros are in order too, but most symbols have an address of their own."""
    is_varied = len(set(addresses)) > len(addresses) // 2
    return addresses if is_varied and addresses == sorted(addresses) else []


def _up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple
