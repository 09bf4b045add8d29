"""Numbers as decimal text, for kernels. Each `put` returns the offset after what it wrote."""

import functools
import math

import numpy as np

from ...jit import Array, kernel
from ...jit.intrinsics import lowest_bit, popcount
from ...mining.layout import LOW

WIDEST = 26  # bytes that any number may touch
EXACT = 17  # significant digits that always identify a double

# The columns of `decades`, and the row of 10^0.
_FLOOR, _BINARY, _HIGH, _LOW = range(4)
_UNITS = 324

_ZERO, _POINT, _MINUS, _E = b"0.-e"
_ZEROS = 0x3030303030303030
_POSITIVE = (1 << 63) - 1  # a mask that shows the compiler the sign, so that it divides faster


@functools.cache
def decades() -> Array:
    """For each 10^e: itself, a power of two that brings it near 1, and 10^(16 - e) over that power.

    The last is the sum of two doubles, so it has about 32 digits.
    """
    rows = []
    for e in range(-_UNITS, 309):
        twos = max(-900, min(900, round(-e * math.log2(10))))
        top = 10 ** max(16 - e, 0) << max(-twos, 0)
        bottom = 10 ** max(e - 16, 0) << max(twos, 0)
        high = top / bottom
        high_top, high_bottom = high.as_integer_ratio()
        low = (top * high_bottom - high_top * bottom) / (bottom * high_bottom)
        rows.append((float(f"1e{e}"), 2.0**twos, high, low))
    return np.array([*rows, (math.inf, 0, 0, 0)])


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
    row = _UNITS
    while 0 < value < decades[row, _FLOOR]:
        row -= 1
    while value >= decades[row + 1, _FLOOR]:
        row += 1
    number = _significand(value, digits, decades, row)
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
    for place in range(at, at + whole):
        out[place] = out[place + 1]
    out[point] = _POINT
    end = max(point + 2, first + 1 + _needed(middle | (last != 0) << 56) + _needed(last))
    if whole == exponent + 1:
        return end
    out[end], out[end + 1] = _E, _MINUS
    return put_int(out, end + 1 + (exponent < 0), abs(exponent))


@kernel
def _significand(value: float, digits: int, decades: Array, row: int) -> int:
    """The value's first 17 digits as an integer, with zeros for those that it does not need."""
    scaled, high = value * decades[row, _BINARY], decades[row, _HIGH]
    product = scaled * high  # above 2^53, so it is whole
    error = _product_error(scaled, high, product) + scaled * decades[row, _LOW]
    carry = np.floor(error + 0.5)
    number, rest = int(product) + int(carry), error - carry
    if digits < EXACT:
        unit: int = 10 ** (EXACT - digits)
        return (number + unit // 2) // unit * unit
    # Fewer digits will do if moving to them changes the value by less than a double can show.
    # The factor keeps clear of ties, which a reader might break the other way.
    step, nearly = 1.000001 / high, (number - (rest < 0)) & _POSITIVE >> 1
    to_16, to_15 = (nearly + 5) // 10 * 10 - number, (nearly + 50) // 100 * 100 - number
    move: int = to_16 if scaled + (to_16 - rest) * step == scaled else 0
    move = to_15 if scaled + (to_15 - rest) * step == scaled else move
    return number + move


@kernel
def _product_error(a: float, b: float, product: float) -> float:
    """a * b - product, exactly (Dekker, 1971)."""
    a_wide, b_wide = a * 134217729.0, b * 134217729.0
    a_high, b_high = a_wide - (a_wide - a), b_wide - (b_wide - b)
    a_low, b_low = a - a_high, b - b_high
    return a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low


@kernel
def _eight_digits(number: int) -> int:
    """A digit in each byte, the first in the lowest. The digits are halved three times."""
    lanes = number // 10000 | number % 10000 << 32
    high = lanes * 10486 >> 20 & 0x7F0000007F
    lanes = high | (lanes - 100 * high) << 16
    high = lanes * 103 >> 10 & 0x000F000F000F000F
    return high | (lanes - 10 * high) << 8


@kernel
def _needed(digits: int) -> int:
    """How many of the eight come before the trailing zeros."""
    digits |= digits >> 8
    digits |= digits >> 16
    digits |= digits >> 32
    return popcount(digits + 0x0F0F0F0F0F0F0F0F & 0x1010101010101010)


@kernel
def _put_word(out: Array, at: int, word: int) -> None:
    for place in range(8):
        out[(at & LOW) + place] = word >> 8 * place & 0xFF
