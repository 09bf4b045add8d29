"""Which of a stored result's rules are wanted, in what order, and how they are written."""

import math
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
    "jaccard",
    "cosine",
    "kulczynski",
    "all_confidence",
    "zhang",
)
HOLDOUT_COLUMNS = (
    "holdout_count",
    "holdout_antecedent_count",
    "holdout_confidence",
    "holdout_lift",
)
ORDERS = (*MEASURES, "count", "antecedent_count", "length")
# What needs the mined rows, and what needs no more than each rule's own two counts.
ROW_FILTERS = ("significant", "general", "min_improvement", "cover")
SIZELESS_ORDERS = ("confidence", "laplace", "wilson", *ORDERS[len(MEASURES) :], *HOLDOUT_COLUMNS)
COUNT_FILTERS = (
    *("consequent", "has", "lacks", "min_length", "max_length", "top"),
    *("min_count", "min_confidence", "min_laplace", "min_wilson"),
    *(
        "holdout",
        "broken",
        *(f"{end}_{name}" for name in HOLDOUT_COLUMNS for end in ("min", "max")),
    ),
)
DEFAULT_ALPHA = 0.05
DEFAULT_COVER = 20  # rules for each class


def _name(value: Any) -> str:
    return str(value).strip().lower().replace("-", "_")


def _order(value: Any) -> str:
    return str(one_of(*ORDERS, *HOLDOUT_COLUMNS)(_name(value)))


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
    max_lift: float | None = option(None, _number, "highest lift", metavar="F")
    min_leverage: float | None = _lowest(_number, "leverage")
    min_conviction: float | None = _lowest(_number, "conviction")
    min_odds_ratio: float | None = _lowest(_number, "odds ratio")
    min_laplace: Fraction | None = _lowest(share, "Laplace estimate of confidence")
    min_wilson: Fraction | None = _lowest(share, "Wilson lower bound on confidence")
    min_chi_squared: float | None = _lowest(_number, "chi-squared")
    min_jaccard: float | None = _lowest(_number, "Jaccard coefficient")
    min_cosine: float | None = _lowest(_number, "cosine")
    min_kulczynski: float | None = _lowest(_number, "Kulczynski measure")
    min_all_confidence: float | None = _lowest(_number, "all-confidence")
    min_zhang: float | None = _lowest(_number, "Zhang's measure")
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
    general: bool = switch("only rules of which no shorter version is confident")
    min_improvement: Fraction | None = _lowest(
        share, "gain in confidence over every shorter version"
    )
    sort: str | None = option(
        None,
        _order,
        "order the rules, as for --top, by one of " + ", ".join(ORDERS + HOLDOUT_COLUMNS),
        metavar="MEASURE",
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
    broken: float | None = option(
        None,
        _alpha,
        "only rules whose confidence fell on the holdout by more than chance, the worst first "
        f"(default ALPHA {DEFAULT_ALPHA})",
        metavar="ALPHA",
        nargs="?",
        const=DEFAULT_ALPHA,
    )
    min_holdout_count: int | None = option(
        None, positive, "fewest holdout rows that a rule is right about", metavar="N"
    )
    min_holdout_antecedent_count: int | None = option(
        None, positive, "fewest holdout rows that match the antecedent", metavar="N"
    )
    min_holdout_confidence: Fraction | None = _lowest(share, "confidence on the holdout")
    max_holdout_confidence: Fraction | None = option(
        None, share, "highest confidence on the holdout", metavar="F"
    )
    min_holdout_lift: float | None = _lowest(_number, "lift on the holdout")
    max_holdout_lift: float | None = option(
        None, _number, "highest lift on the holdout", metavar="F"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.cover and self.sort:
            raise UsageError("A cover has its own order, so give --cover or --sort, not both.")
        if self.min_length and self.max_length and self.min_length > self.max_length:
            raise UsageError("--min-length must not be above --max-length.")
        if self.cover and self.broken:
            raise UsageError("Each has its own order, so give --cover or --broken, not both.")

    @property
    def names(self) -> list[str]:
        """Of the options that were given. A holdout may be a frame, which cannot be compared."""
        return [
            name
            for name, value in vars(self).items()
            if not (value is None or value is False or (isinstance(value, tuple) and not value))
        ]

    @property
    def holdout_bounds(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.names if name[4:] in HOLDOUT_COLUMNS}


class ApplyOptions(Options):
    """what to list"""

    violations: bool = switch("only the rows that contradict a rule, with the actual value")
    recommend: int | None = option(
        None, positive, "up to N products that each basket lacks", metavar="N"
    )
    keep: tuple[str, ...] = several(
        str, "copy these columns, such as an id, to the output", "COLUMN"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.violations and self.recommend:
            raise UsageError("Give --violations or --recommend, not both.")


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
