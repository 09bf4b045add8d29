"""Which rules are wanted."""

from dataclasses import dataclass
from fractions import Fraction

from ..errors import UsageError
from .base import Options, option, path, positive, several, share, switch


@dataclass(frozen=True, kw_only=True)
class Search(Options):
    """what to find"""

    min_confidence: Fraction = option(
        Fraction(4, 5), share, "lowest confidence, such as 0.9 or 90% (default 0.8)", metavar="F"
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

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.min_support is not None and self.min_count is not None:
            raise UsageError("Give --min-support or --min-count, not both.")
