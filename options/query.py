"""Which of a stored result's rules are wanted, in what order, and how they are written."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from ..errors import UsageError
from .base import Options, one_of, option, positive, several, share, switch

MEASURES = (
    "support",
    "coverage",
    "confidence",
    "lift",
    "leverage",
    "conviction",
    "odds_ratio",
    "laplace",
    "wilson",
    "chi_squared",
    "fisher",
)
ORDERS = (*MEASURES, "count", "antecedent_count", "length")
DEFAULT_ALPHA = 0.05
DEFAULT_COVER = 20  # rules for each class


def _name(value: Any) -> str:
    return str(value).strip().lower().replace("-", "_")


def _order(value: Any) -> str:
    return str(one_of(*ORDERS)(_name(value)))


def _measures(value: Any) -> tuple[str, ...]:
    """Names, in a list or joined by commas. True or `all` is every one."""
    if isinstance(value, bool):
        return MEASURES if value else ()
    texts = value if isinstance(value, list | tuple) else [value]
    names = [_name(name) for text in texts for name in str(text).split(",")]
    if not set(names) <= {*MEASURES, "all"}:
        raise ValueError("all, or some of " + ", ".join(MEASURES))
    # A bare --measures arrives as an empty list.
    return MEASURES if "all" in names or value == [] else tuple(dict.fromkeys(names))


def _number(value: Any) -> float:
    try:
        number = float(Fraction(value) if "/" in str(value) else value)
    except (ValueError, TypeError, ZeroDivisionError, OverflowError):
        number = math.nan
    if math.isnan(number):
        raise ValueError("a number")
    return number


def probability(value: Any) -> float:
    """A float, because an exact share cannot be as small as a p-value."""
    number = float(share(value)) if str(value).endswith("%") else _number(value)
    if not 0 < number <= 1:
        raise ValueError("above 0 and at most 1, such as 0.05")
    return number


def _alpha(value: Any) -> float | None:
    if isinstance(value, bool):
        return DEFAULT_ALPHA if value else None
    return probability(value)


def _lowest(parse: Any, what: str) -> Any:
    return option(None, parse, f"lowest {what}", metavar="F")


@dataclass(frozen=True, kw_only=True)
class Query(Options):
    """which rules"""

    consequent: tuple[str, ...] = several(str, "only rules that predict one of these", "ITEM")
    has: tuple[str, ...] = several(str, "the antecedent has all these items or columns", "ITEM")
    lacks: tuple[str, ...] = several(str, "it has none of these items or columns", "ITEM")
    min_length: int | None = option(None, positive, "fewest items in an antecedent", metavar="K")
    max_length: int | None = option(None, positive, "most items in an antecedent", metavar="K")
    min_count: int | None = option(
        None, positive, "fewest rows that a rule is right about", metavar="N"
    )
    min_support: Fraction | None = _lowest(share, "share of all rows that a rule is right about")
    min_coverage: Fraction | None = _lowest(share, "share of all rows that match the antecedent")
    min_confidence: Fraction | None = _lowest(share, "confidence")
    min_lift: float | None = _lowest(_number, "lift")
    min_leverage: float | None = _lowest(_number, "leverage")
    min_conviction: float | None = _lowest(_number, "conviction")
    min_odds_ratio: float | None = _lowest(_number, "odds ratio")
    min_laplace: Fraction | None = _lowest(share, "Laplace estimate of confidence")
    min_wilson: Fraction | None = _lowest(share, "Wilson lower bound on confidence")
    min_chi_squared: float | None = _lowest(_number, "chi-squared")
    max_fisher: float | None = option(
        None, probability, "highest one-sided Fisher p-value, uncorrected", metavar="P"
    )
    significant: float | None = option(
        None,
        _alpha,
        f"only rules that chance cannot explain, given all that were searched "
        f"(default ALPHA {DEFAULT_ALPHA})",
        metavar="ALPHA",
        nargs="?",
        const=DEFAULT_ALPHA,
    )
    sort: str | None = option(
        None, _order, "best first, by one of " + ", ".join(ORDERS), metavar="MEASURE"
    )
    top: int | None = option(
        None, positive, "the first N of --sort or --cover, or else the best N", metavar="N"
    )
    cover: bool = switch(
        f"a greedy set of rules that covers each class (up to {DEFAULT_COVER}, or --top)"
    )
    holdout: Any = option(
        None, lambda source: source, "count the rules on this other data too", metavar="FILE"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.cover and self.sort:
            raise UsageError("A cover has its own order, so give --cover or --sort, not both.")
        if self.min_length and self.max_length and self.min_length > self.max_length:
            raise UsageError("--min-length must not be above --max-length.")


@dataclass(frozen=True, kw_only=True)
class Output(Options):
    """output"""

    measures: tuple[str, ...] = option(
        (),
        _measures,
        "add these measures as columns, or all if none is named: " + ", ".join(MEASURES),
        metavar="NAME",
        nargs="*",
        action="extend",
    )
    compact: bool = switch("write one line for each family of rules")
    counts_only: bool = switch("write only each rule and its two counts")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.counts_only and self.measures:
            raise UsageError("Give --counts-only or --measures, not both.")
