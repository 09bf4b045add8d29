"""Which rules are wanted."""

import math
import re
from fractions import Fraction
from typing import Any

from ..errors import UsageError
from .base import Options, one_of, option, path, positive, several, share, switch

_UNITS = {"year": 365 * 86400, "day": 86400, "hour": 3600, "minute": 60, "second": 1}


def _duration(value: Any) -> float:
    """Seconds. A unit may be shortened, as in 90s, 30min or 2h."""
    text = str(value).strip().lower()
    if text in ("none", "inf"):
        return math.inf
    if match := re.fullmatch(r"(\d+\.?\d*|\.\d+) *([a-z]*)", text):
        for unit, seconds in reversed(_UNITS.items()):
            if f"{unit}s".startswith(match[2]) and float(match[1]):
                return float(match[1]) * seconds
    raise ValueError("a time such as 90s, 30min or 12h, or none")


def _lift(value: Any) -> Fraction:
    """Exact to nine decimals, so that its terms times a count of rows fit a word."""
    try:
        number = Fraction(str(value).strip())
    except (ValueError, ZeroDivisionError):
        number = Fraction(-1)
    if number < 0:
        raise ValueError("a number of 0 or more, such as 1.5")
    return min(number, Fraction(1 << 31)).limit_denominator(10**9)


def duration_text(seconds: float) -> str:
    unit = next((unit for unit, size in _UNITS.items() if seconds >= size), "second")
    amount = seconds / _UNITS[unit]
    text = f"{amount:,.0f}" if 10 <= amount < 1e6 else f"{amount:.2g}"
    return f"{text} {unit}{'s' * (text != '1')}"


def _max_time() -> Any:
    text = "refuse a search estimated at longer (default 1h; or none)"
    return option(3600.0, _duration, text, metavar="T")


class Search(Options):
    """what to find"""

    min_confidence: Fraction | None = option(
        None,
        share,
        "lowest confidence, such as 0.9 or 90% (default 0.8, or 0 with --top)",
        metavar="F",
    )
    min_lift: Fraction = option(
        Fraction(0), _lift, "lowest lift: confidence over the consequent's share", metavar="X"
    )
    top: int | None = option(
        None,
        positive,
        "only the K most significant rules that beat every shorter version",
        metavar="K",
    )
    min_support: Fraction | None = option(
        None, share, "lowest share of all rows that a rule is right about", metavar="F"
    )
    min_count: int | None = option(
        None, positive, "fewest rows that a rule is right about", metavar="N"
    )
    max_length: int | None = option(None, positive, "most items in an antecedent", metavar="K")
    general: bool = switch("only rules of which no shorter version is confident")
    min_improvement: Fraction | None = option(
        None, share, "only rules that beat every shorter version, by E or more", metavar="E"
    )
    consequent: tuple[str, ...] = several(str, "only rules that predict these items", "ITEM")
    any_consequent: bool = switch("let rules on a table predict any column, not just the target")
    itemsets: str | None = option(
        None, path, "also write the frequent itemsets to this file", metavar="FILE"
    )
    max_time: float = _max_time()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.min_support is not None and self.min_count is not None:
            raise UsageError("Give --min-support or --min-count, not both.")
        if self.top and (self.general or self.min_improvement is not None or self.itemsets):
            raise UsageError(
                "--top cannot be combined with --general, --min-improvement or --itemsets."
            )

    @property
    def confidence(self) -> Fraction:
        if self.min_confidence is not None:
            return self.min_confidence
        return Fraction(0) if self.top else Fraction(4, 5)


class ItemsetQuery(Options):
    """which itemsets"""

    min_support: Fraction | None = option(
        None, share, "lowest share of all rows that have an itemset", metavar="F"
    )
    min_count: int | None = option(None, positive, "fewest rows that have it", metavar="N")
    min_length: int | None = option(None, positive, "fewest items", metavar="K")
    max_length: int | None = option(None, positive, "most items", metavar="K")
    has: tuple[str, ...] = several(str, "only itemsets with all these items", "ITEM")
    lacks: tuple[str, ...] = several(str, "only itemsets with none of these", "ITEM")
    sort: str | None = option(
        None, one_of("count", "support", "length"), "highest first", metavar="count|length"
    )
    top: int | None = option(None, positive, "the first N of --sort, or the commonest", metavar="N")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.min_length and self.max_length and self.min_length > self.max_length:
            raise UsageError("--min-length must not be above --max-length.")


class ItemsetSearch(ItemsetQuery):
    """which itemsets"""

    closed: bool = switch("only itemsets to which no item can be added without losing a row")
    maximal: bool = switch("only itemsets that no frequent one contains")
    max_time: float = _max_time()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.min_support is not None and self.min_count is not None:
            raise UsageError("Give --min-support or --min-count, not both.")
        if self.closed and self.maximal:
            raise UsageError("Give --closed or --maximal, not both.")

    @property
    def kind(self) -> str:
        return "closed" if self.closed else "maximal" if self.maximal else "frequent"
