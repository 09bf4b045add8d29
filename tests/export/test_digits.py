import math
import random
import struct

import numpy as np

from rulevault.export.digits import EXACT, WIDEST, decades, put_float, put_int
from rulevault.jit import Array, kernel


@kernel
def _put_all(values: Array, digits: int, table: Array, out: Array) -> int:
    at = 0
    for value in values:
        at = put_float(out, at, value, digits, table) if digits else put_int(out, at, int(value))
        out[at] = 32
        at += 1
    return at


def spell(values, digits=EXACT):
    out = np.empty(len(values) * (WIDEST + 1), np.uint8)
    return bytes(out[: _put_all(np.array(values, float), digits, decades(), out)]).decode().split()


def test_every_double_reads_back_as_itself():
    chance = random.Random(1)
    values = [struct.unpack("d", chance.randbytes(8))[0] for _ in range(50_000)]
    edges = [float(f"1e{e}") for e in range(-323, 309)] + [2.0**e for e in range(-1074, 1024)]
    values += [*edges, *np.nextafter(edges, 0), *np.nextafter(edges, math.inf)]
    values = [value for value in values if math.isfinite(value)]
    assert [float(text) for text in spell(values)] == values


def test_ratios_take_no_more_digits_than_they_need():
    chance = random.Random(2)
    values = [chance.randint(1, 3000) / chance.randint(1, 3000) for _ in range(50_000)]
    assert spell(values) == [repr(value) for value in values]


def test_notation():
    values = [0, 1, 0.8, -2.5, 100, 1e-5, 1.5e-6, 4.5e-10, 123456789012345, 1e15, 2.5e300]
    assert " ".join(spell(values)) == (
        "0.0 1.0 0.8 -2.5 100.0 0.00001 0.0000015 4.5e-10 123456789012345.0 1.0e15 2.5e300"
    )


def test_fewer_digits_are_rounded():
    assert spell([2 / 3, 0.9999996, 1234.5678, 1e-9 / 3], 6) == [
        "0.666667",
        "1.0",
        "1234.57",
        "3.33333e-10",
    ]


def test_whole_numbers():
    values = [10**power + step for power in range(16) for step in (-1, 0, 1)] + [2**31 - 1]
    assert spell(values, 0) == [str(value) for value in values]


def test_the_smallest_doubles_read_back():
    chance = random.Random(3)
    values = [chance.getrandbits(bits) * 5e-324 for bits in range(1, 54) for _ in range(200)]
    assert [float(text) for text in spell(values)] == values
