"""The round supports from which a default or a remedy is chosen."""

import math
from fractions import Fraction

_ROUND = (
    *(Fraction(digit, 10**places) for places in range(9, 1, -1) for digit in (1, 2, 3, 5)),
    *(Fraction(percent, 100) for percent in range(10, 101, 5)),
)


def round_counts(least: int, total: int) -> list[int]:
    """`least`, and then the count of each round support above it, among `total` rows."""
    return sorted({least} | {max(math.ceil(support * total), least) for support in _ROUND})


def round_support(count: int, total: int) -> str:
    """The highest round support with one of those counts, as it is typed."""
    support = max(each for each in _ROUND if math.ceil(each * total) <= count)
    return f"{float(support * 100):.7f}".rstrip("0").removesuffix(".") + "%"
