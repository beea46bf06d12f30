# SPDX-License-Identifier: GPL-2.0
"""Decoding kallsyms, in each of its layouts."""

import random
import string

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tests.images import made_up

from xperf_lab.kernel.images import kallsyms, reader
from xperf_lab.kernel.images.model import BadImage, Segment, Symbol

START = made_up.TEXT["x86_64"]
LETTERS = string.ascii_letters + string.digits + "_."


def random_symbols(chance, count, per_cpu):
    """Some share an address, and some names need two bytes for their length."""
    lengths = chance.choices([1, 9, 30, 127, 128, 500], [5, 50, 40, 1, 1, 1], k=count)
    addresses = [64 * number for number in range(per_cpu)] + [START]
    while len(addresses) < count:
        addresses.append(addresses[-1] + chance.choice([0, 1, 4, 16, 4096]))
    return [
        Symbol(address, chance.choice("tTdW"), "".join(chance.choices(LETTERS, k=length)))
        for address, length in zip(addresses, lengths, strict=True)
    ]


@pytest.mark.parametrize("layout", made_up.LAYOUTS)
@settings(max_examples=12)
@given(
    seed=st.integers(0, 1 << 32),
    count=st.sampled_from([1024, 1025, 1279, 1280, 1281, 1502]),
    per_cpu=st.sampled_from([0, 1, 40]),
)
def test_any_table_is_found_among_other_data(layout, seed, count, per_cpu):
    chance = random.Random(seed)
    symbols = random_symbols(chance, count, 0 if layout == "7.3" else per_cpu)
    # A table of digits, as a driver may have, and the zeros of a variable.
    decoys = [b"0\x001\x002\x003\x004\x005\x006\x007\x008\x009\0", bytes(8000), b"\xff" * 8000]
    before, after = (
        chance.randbytes(chance.randrange(3000)) + b"".join(chance.sample(decoys, 2))
        for _ in range(2)
    )
    data = made_up.with_kallsyms(before, START, symbols, layout) + after
    assert kallsyms.read(Segment(START, data)) == symbols


@pytest.mark.parametrize("make", [made_up.arm64_image, lambda: made_up.vmlinux("arm64")])
def test_damage_gives_a_kernel_or_a_refusal(make):
    whole, chance, refused = make(), random.Random(0), 0
    for _ in range(60):
        data = bytearray(whole[: chance.choice([len(whole), chance.randrange(len(whole))])])
        # The headers are at the start, and the tables at the end.
        for reach in (200, -400, -20000):
            place = chance.randrange(min(reach, 0), max(reach, 0))
            if abs(place) < len(data):
                data[place] = chance.randrange(256)
        try:
            assert reader.read(bytes(data)).arch == "arm64"
        except BadImage:
            refused += 1
    assert 0 < refused < 60
