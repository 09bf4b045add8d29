import random
from typing import NamedTuple

import numpy as np
import pytest

from rulevault.jit import Array, Records, intrinsics, kernel
from rulevault.jit.intrinsics import lowest_bit, popcount, product_at_least, scramble
from rulevault.jit.kernel import CHECKED

pytestmark = pytest.mark.skipif(CHECKED, reason="checked kernels run under Numba's own runtime")


class Scale(NamedTuple):
    by: float
    plus: int


@kernel
def apply_intrinsics(words: Records, out: Array) -> None:
    for row in range(len(words)):
        a, b = words[row, 0], words[row, 1]
        out[row, 0], out[row, 1], out[row, 2] = popcount(a), lowest_bit(a), scramble(a)
        out[row, 3] = product_at_least(a, b, a + 1, b - 1)


@kernel
def scaled_width(records: Records, scale: Scale) -> int:
    return int(records.shape[1] * scale.by) + scale.plus


@kernel
def may_raise(values: Array) -> int:
    if values[0]:
        raise ValueError
    return 0


def test_compiled_intrinsics_equal_their_definitions():
    chance = random.Random(0)
    words = [[chance.getrandbits(64) - (1 << 63), chance.getrandbits(62)] for _ in range(200)]
    out = np.empty((200, 4), np.int64)
    apply_intrinsics(np.array(words), out)
    assert out.tolist() == [
        [
            intrinsics.popcount(a),
            intrinsics.lowest_bit(a),
            intrinsics.scramble(a),
            a * b >= (a + 1) * (b - 1),
        ]
        for a, b in words
    ]


def test_each_width_gets_the_right_code():
    widths = [1, 2, 7, 9, 2]
    assert [scaled_width(np.empty((1, w)), Scale(2.5, -1)) for w in widths] == [1, 4, 16, 21, 4]


def test_what_a_kernel_cannot_do_is_refused():
    with pytest.raises(RuntimeWarning, match="may allocate or raise"):
        may_raise(np.zeros(1))
    with pytest.raises(TypeError, match="C-contiguous"):
        scaled_width(np.empty((4, 4))[:, :2], Scale(1.0, 0))


@pytest.mark.filterwarnings("ignore:Kernels run through plain Numba")
def test_plain_numba_takes_the_same_arguments(monkeypatch):
    monkeypatch.setattr("rulevault.jit.cache.link", None)
    records = np.empty((1, 7))
    records.flags.writeable = False
    assert kernel(scaled_width.py_func)(records, Scale(2.5, np.int8(-1))) == 16
