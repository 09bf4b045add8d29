"""Parses a column of numbers at once, in the forms that `model.numbers` defines."""

from contextlib import suppress

import numpy as np
import pyarrow as pa

from ..jit import Array, kernel
from ..model.numbers import DECORATION, PATTERNS, exact_number_of, number_of
from .cells import mask_of, view
from .texts import Texts

_FEW = 2000  # values that Python parses sooner than Arrow's functions are imported
_EXACT_DIGITS = 15
_ZERO, _NINE, _MINUS = b"09-"


def parse(values: Texts, mark: str) -> Array:
    """float64[value]: its number with this decimal mark, or NaN if it is not one."""
    if values.size > _FEW and values.offsets[-1] > (_EXACT_DIGITS + 1) * values.size:
        return _parse_many(values, mark)
    numbers = np.empty(values.size)
    if _parse_plain(values, ord(mark), numbers):
        others = np.isnan(numbers)
        rest = values.where(others)
        numbers[others] = (
            [number_of(t, mark) for t in rest.to_list()]
            if rest.size <= _FEW
            else _parse_many(rest, mark)
        )
    return numbers


@kernel
def _parse_plain(values: Texts, mark: int, numbers: Array) -> int:
    """Fill in numbers like -12.5, which one division gives exactly. Count the other values.

    An empty value is NaN too, but is not counted.
    """
    others = 0
    for index in range(len(numbers)):
        start, stop = int(values.offsets[index]), int(values.offsets[index + 1])
        negative = start < stop and values.data[start] == _MINUS
        whole = digits = scale = 0
        for at in range(start + negative, stop):
            byte = values.data[at]
            if _ZERO <= byte <= _NINE and digits < _EXACT_DIGITS:
                whole, digits, scale = whole * 10 + (byte - _ZERO), digits + 1, scale * 10
            elif byte == mark and not scale:
                scale = 1
            else:
                digits = 0
                break
        numbers[index] = (-whole if negative else whole) / max(scale, 1) if digits else np.nan
        others += not digits and start < stop
    return others


def parse_bare(values: Texts) -> Array | None:
    """As `parse`, if every value is empty or an undecorated number with a point. Otherwise None."""
    numbers = np.empty(values.size)
    is_short = values.offsets[-1] <= (_EXACT_DIGITS + 1) * values.size
    if is_short and not _parse_plain(values, ord("."), numbers):
        return numbers
    if values.data.tobytes().translate(None, b"0123456789.-+eE"):
        return None
    filled = np.diff(values.offsets) > 0
    texts = Texts(np.append(values.offsets[:1], values.offsets[1:][filled]), values.data)
    try:
        numbers[filled] = view(texts.to_arrow().cast(pa.float64()), np.float64) + 0.0
    except pa.ArrowInvalid:
        return None
    numbers[~filled] = np.nan
    return numbers


def _parse_many(values: Texts, mark: str) -> Array:
    import pyarrow.compute as pc

    if mark == "." and (numbers := parse_bare(values)) is not None:
        return numbers
    texts = values.to_arrow()
    valid = pc.match_substring_regex(texts, PATTERNS[mark])
    bare = pc.replace_substring_regex(texts.filter(valid), DECORATION[mark], "")
    parsed = pc.cast(pc.replace_substring(bare, ",", "."), pa.float64())
    numbers = np.full(values.size, np.nan)
    numbers[mask_of(valid)] = view(parsed, np.float64) + 0.0
    return numbers


def parse_integers(values: Texts, mark: str, dtype: type) -> Array | None:
    """The numbers with no rounding, or None unless all are whole and fit the NumPy type."""
    with suppress(pa.ArrowInvalid):
        return view(values.to_arrow().cast(pa.from_numpy_dtype(dtype)), dtype)
    limits, integers = np.iinfo(dtype), []
    for text in values.to_list():
        number = exact_number_of(text, mark)
        if not limits.min <= number <= limits.max or number != int(number):
            return None
        integers.append(int(number))
    return np.array(integers, dtype)


def leading_zeros(values: Texts) -> Array:
    """bool[value]: whether it starts like 007, which marks a code rather than an amount."""
    padded = np.empty(values.size, bool)
    _find_padded(values, padded)
    return padded


@kernel
def _find_padded(values: Texts, padded: Array) -> None:
    for index in range(len(padded)):
        start = values.offsets[index]
        is_long = values.offsets[index + 1] > start + 1
        padded[index] = (
            is_long and values.data[start] == _ZERO and _ZERO <= values.data[start + 1] <= _NINE
        )


def sort_values(values: list[str]) -> list[str]:
    """The canonical order: numbers by size, and then other text by code point."""
    numbers = parse(Texts.of(values := sorted(values)), ".")
    return [values[index] for index in np.argsort(numbers, kind="stable").tolist()]
