"""Numbers as people write them: with either decimal mark, grouped thousands, a currency or %."""

import functools
import re

import numpy as np
import pyarrow as pa

from ..jit import Array
from .cells import view
from .texts import Texts

# Missing in a column of numbers, and ordinary values in a column of text.
NOT_AVAILABLE = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "\\N")

_FEW = 2000  # values that Python parses sooner than Arrow's functions are imported
_SPACES = " \u00a0\u202f"


def _pattern(mark: str, group: str) -> str:
    whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{group}'{_SPACES}][0-9]{{3}})+)"
    digits = f"(?:{whole}(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][+-]?[0-9]{{1,3}})?"
    return f"^[+-]?(?:[$€£]?{digits}(?:[{_SPACES}]?[%€])?|[iI]nf)$"


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_DECORATION = {".": f"[,'{_SPACES}$€£%]", ",": f"[.'{_SPACES}$€£%]"}


def parse(values: Texts, mark: str) -> Array:
    """float64[value]: its number with this decimal mark, or NaN if it is not one."""
    if values.size <= _FEW:
        return np.array([number_of(text, mark) for text in values.to_list()], np.float64)
    import pyarrow.compute as pc

    texts = values.to_arrow()
    if mark == "." and not values.data.tobytes().translate(None, b"0123456789.-"):
        try:
            return view(pc.cast(texts, pa.float64()), np.float64) + 0.0
        except pa.ArrowInvalid:
            pass
    valid = pc.match_substring_regex(texts, _PATTERNS[mark])
    bare = pc.replace_substring_regex(texts.filter(valid), _DECORATION[mark], "")
    parsed = pc.cast(pc.replace_substring(bare, ",", "."), pa.float64())
    numbers = np.full(values.size, np.nan)
    numbers[view(pc.cast(valid, pa.uint8()), np.bool_)] = view(parsed, np.float64) + 0.0
    return numbers


@functools.lru_cache(maxsize=4096)
def number_of(text: str, mark: str = ".") -> float:
    if text.isascii() and text.isdigit():
        return float(text)
    if not re.match(_PATTERNS[mark], text):
        return np.nan
    return float(re.sub(_DECORATION[mark], "", text).replace(",", ".")) + 0.0


def is_number(text: str) -> bool:
    return any(number_of(text, mark) == number_of(text, mark) for mark in ".,")


def has_leading_zero(values: Texts) -> bool:
    """Whether a value starts like 007, which marks a code rather than an amount."""
    starts = values.offsets[:-1][np.diff(values.offsets) > 1]
    second = values.data[starts[values.data[starts] == ord("0")] + 1]
    return bool(((second >= ord("0")) & (second <= ord("9"))).any())


def with_point(text: str, mark: str) -> str:
    """A number's text as it would stand in a file with decimal points."""
    return text if mark == "." else text.translate(str.maketrans(",.", ".,"))


def ordered(values: list[str]) -> list[str]:
    """The canonical order: numbers by size, and then other text by code point."""
    numbers = parse(Texts.of(values := sorted(values)), ".")
    return [values[index] for index in np.argsort(numbers, kind="stable").tolist()]
