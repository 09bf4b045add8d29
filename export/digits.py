"""Numbers as decimal text, for kernels. Each `put` returns the offset after what it wrote."""

import functools
import math

import numpy as np

from ..jit import Array, kernel
from ..jit.intrinsics import float_bits, lowest_bit, popcount, product_shifted
from ..model.layout import high_of, low_of, pack_pair

WIDEST = 26  # bytes that any number may touch
EXACT = 17  # significant digits that always identify a double

# The columns of `decades`, and the row of 10^0.
_FLOOR, _SCALE, _SHIFT = range(3)
_UNITS = 324

_FRACTION = 20  # bits kept below the 17th digit

_MOST_NUMERALS = 1 << 16
_ZERO, _POINT, _MINUS, _E = b"0.-e"
_ZEROS = 0x3030303030303030
_POSITIVE = (1 << 63) - 1  # a mask that shows the compiler the sign, so that it divides faster


@functools.cache
def decades() -> Array:
    """For each 10^e: its bits as a double, and 10^(16 - e) as 63 bits and a right shift."""
    rows = []
    for e in range(-_UNITS, 309):
        top, bottom = 10 ** max(16 - e, 0) << 1100, 10 ** max(e - 16, 0)
        excess = (top // bottom).bit_length() - 63
        scale = top // bottom >> excess
        scale |= (scale << excess) * bottom != top
        rows.append((float_bits(float(f"1e{e}")), scale, 1100 - excess))
    return np.array([*rows, (float_bits(math.inf), 0, 0)], np.int64)


def numerals(largest: int) -> Array:
    """For `put_count`: the text of each small number in a word, whose top byte is its size."""
    text = np.zeros(8 * min(largest + 1, _MOST_NUMERALS), np.uint8)
    _spell_numerals(text)
    return text.view(np.int64)


@kernel
def _spell_numerals(text: Array) -> None:
    for number in range(len(text) // 8):
        text[8 * number + 7] = put_int(text, 8 * number, number) - 8 * number


@kernel
def put_count(out: Array, at: int, number: int, numerals: Array) -> int:
    """As `put_int`, in a fifth of the time if the number is small."""
    if number >= len(numerals):
        return put_int(out, at, number)
    word = numerals[number]
    _put_word(out, at, word)
    return int(at + (word >> 56))


@kernel
def put_int(out: Array, at: int, number: int) -> int:
    """For a number from 0 to 10^16 - 1."""
    number &= _POSITIVE
    if number >= 10**8:
        at = _put_short(out, at, number // 10**8)
        _put_word(out, at, _eight_digits(number % 10**8) | _ZEROS)
        return at + 8
    return _put_short(out, at, number)


@kernel
def _put_short(out: Array, at: int, number: int) -> int:
    digits = _eight_digits(number)
    zeros = lowest_bit(digits | 1 << 56) >> 3
    _put_word(out, at, (digits | _ZEROS) >> 8 * zeros)
    return at + 8 - zeros


@kernel
def put_float(out: Array, at: int, value: float, digits: int, decades: Array) -> int:
    """A finite value, with a point, to `digits` digits or the fewest that read back as it."""
    if value < 0:
        out[at] = _MINUS
        at, value = at + 1, -value
    bits = float_bits(value) & _POSITIVE
    row = _UNITS + (((bits >> 52) - 1023) * 1233 >> 12) if bits else _UNITS  # log10(2) ~ 1233/4096
    row += bits >= decades[row + 1, _FLOOR]
    while 0 < bits < decades[row, _FLOOR]:
        row -= 1
    while bits >= decades[row + 1, _FLOOR]:
        row += 1
    number = _significand(bits, digits, decades, row) if bits else 0
    exponent = row - _UNITS
    if number == 10**EXACT:
        number, exponent = number // 10, exponent + 1

    whole = exponent + 1 if -6 <= exponent < 15 else 1  # digits before the point
    point = at + max(whole, 1)
    first = at + 1 if whole > 0 else at + 2 - whole
    number &= _POSITIVE
    middle, last = _eight_digits(number // 10**8 % 10**8), _eight_digits(number % 10**8)
    _put_word(out, at, _ZEROS)
    out[first] = _ZERO + number // 10**16
    _put_word(out, first + 1, middle | _ZEROS)
    _put_word(out, first + 9, last | _ZEROS)
    out[at] = _ZERO + (number // 10**16) * (whole > 0)
    for place in range(at + 1, at + whole):
        out[place] = out[place + 1]
    out[point] = _POINT
    end = max(point + 2, first + 1 + _needed(middle | (last != 0) << 56) + _needed(last))
    if whole == exponent + 1:
        return end
    out[end], out[end + 1] = _E, _MINUS
    return put_int(out, end + 1 + (exponent < 0), abs(exponent))


@kernel
def _significand(bits: int, digits: int, decades: Array, row: int) -> int:
    """A double's first 17 digits as an integer, with zeros for those that it does not need.

    Half the gap to the next double is over 0.55 of the last digit, and `scale` errs by under 0.03.
    """
    twos, fraction = bits >> 52, bits & (1 << 52) - 1
    scale, shift = decades[row, _SCALE], decades[row, _SHIFT] + 1075 - max(twos, 1)
    mantissa = fraction | (twos > 0) << 52
    whole = product_shifted(mantissa, scale, shift) & _POSITIVE >> 1
    if digits < EXACT:
        unit: int = 10 ** (EXACT - digits)
        return (whole + unit // 2) // unit * unit
    rest = product_shifted(mantissa, scale, max(shift - _FRACTION, 0)) & (1 << _FRACTION) - 1
    # Fewer digits will do if they are nearer to this double than to its neighbours. An odd scale
    # may have been rounded, and then a wider margin is kept.
    half_gap = scale >> max(shift + 1 + (fraction == 0) - _FRACTION, 0)
    reach = half_gap - 2 - (half_gap >> 8) * (scale & 1)
    to_16, to_15 = (whole + 5) // 10 * 10 - whole, (whole + 50) // 100 * 100 - whole
    move = to_16 if abs((to_16 << _FRACTION) - rest) < reach else rest >> _FRACTION - 1
    return int(whole + (to_15 if abs((to_15 << _FRACTION) - rest) < reach else move))


@kernel
def _eight_digits(number: int) -> int:
    """A digit in each byte, the first in the lowest. The digits are halved three times."""
    lanes = pack_pair(number % 10000, number // 10000)
    high = lanes * 10486 >> 20 & 0x7F0000007F
    lanes = high | (lanes - 100 * high) << 16
    high = lanes * 103 >> 10 & 0x000F000F000F000F
    return int(high | (lanes - 10 * high) << 8)


@kernel
def _needed(digits: int) -> int:
    """How many of the eight come before the trailing zeros."""
    digits |= digits >> 8
    digits |= digits >> 16
    digits |= high_of(digits)
    return popcount(digits + 0x0F0F0F0F0F0F0F0F & 0x1010101010101010)


@kernel
def _put_word(out: Array, at: int, word: int) -> None:
    for place in range(8):
        out[low_of(at) + place] = word >> 8 * place & 0xFF
