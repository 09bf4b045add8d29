"""Numbers as people write them: with either decimal mark, grouped thousands, a currency or %."""

import functools
import math
import re
from decimal import Decimal

EXACT = 1 << 53  # from here on, a float stands for more than one whole number

# Missing in a column of numbers, and ordinary values in a column of text.
NOT_AVAILABLE = (
    *("NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "\\N"),
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"),
)

_SPACES = " \u00a0\u202f"


def _pattern(mark: str, group: str) -> str:
    whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{group}'{_SPACES}][0-9]{{3}})+)"
    digits = f"(?:{whole}(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][+-]?[0-9]+)?"
    return f"^[+-]?(?:[$€£]?{digits}(?:[{_SPACES}]?[%€])?|[iI]nf(?:inity)?)$"


PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}
DECORATION = {".": f"[,'{_SPACES}$€£%]", ",": f"[.'{_SPACES}$€£%]"}


@functools.lru_cache(maxsize=4096)
def number_of(text: str, mark: str = ".") -> float:
    if not re.match(PATTERNS[mark], text):
        return math.nan
    return float(_bare(text, mark)) + 0.0


def exact_number_of(text: str, mark: str = ".") -> Decimal:
    """What `number_of` rounds. The text must be a number."""
    return Decimal(_bare(text, mark))


def _bare(text: str, mark: str) -> str:
    return re.sub(DECORATION[mark], "", text).replace(",", ".")


def is_number(text: str) -> bool:
    return not all(math.isnan(number_of(text, mark)) for mark in ".,")


def with_point(text: str, mark: str) -> str:
    """A number's text as it would stand in a file with decimal points."""
    return text if mark == "." else text.translate(str.maketrans(",.", ".,"))
