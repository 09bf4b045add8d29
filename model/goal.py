"""What a miner is asked for, in codes and counts."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from ..jit import Array, kernel
from ..jit.intrinsics import product_at_least
from .layout import Layout, antecedent_count_of, count_of
from .rows import Rows, Table

KINDS = ("rules", "frequent", "closed", "maximal")  # all but the first are of itemsets


class Thresholds(NamedTuple):
    """The thresholds that one rule's counts must clear, in the form that kernels take."""

    numerator: int
    denominator: int
    min_count: int


class Lift(NamedTuple):
    """The lowest lift, in the form that kernels take."""

    numerator: int
    denominator: int
    item_counts: Array
    total: int


@dataclass(frozen=True)
class Goal:
    min_confidence: Fraction
    min_count: int = 1
    max_length: int | None = None
    consequents: tuple[int, ...] | None = None  # rising items; None for every item
    general: bool = False
    min_improvement: Fraction | None = None
    itemsets: bool = False  # store the frequent itemsets too
    min_lift: Fraction = Fraction(0)
    top: int | None = None  # only so many non-redundant rules, by Fisher's p
    kind: str = "rules"  # for itemsets, `max_length` counts all their items

    def to_plain(self) -> dict[str, Any]:
        """Values that msgpack and JSON can hold."""
        improvement = self.min_improvement
        return vars(self) | {
            "min_confidence": str(self.min_confidence),
            "min_lift": str(self.min_lift),
            "consequents": self.consequents and list(self.consequents),
            "min_improvement": None if improvement is None else str(improvement),
        }

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> "Goal":
        improvement = plain["min_improvement"]
        exact: dict[str, Any] = {
            "min_confidence": Fraction(plain["min_confidence"]),
            "min_lift": Fraction(plain.get("min_lift", 0)),
            "consequents": plain["consequents"] and tuple(plain["consequents"]),
            "min_improvement": None if improvement is None else Fraction(improvement),
        }
        return cls(**(plain | exact))

    @property
    def thresholds(self) -> Thresholds:
        return Thresholds(
            self.min_confidence.numerator, self.min_confidence.denominator, self.min_count
        )

    def lift(self, rows: Rows) -> Lift:
        counts = np.array(rows.item_counts, np.int64)
        return Lift(self.min_lift.numerator, self.min_lift.denominator, counts, rows.total)

    @property
    def is_condensed(self) -> bool:
        return self.kind in ("closed", "maximal")

    def searches(self) -> list["Goal"]:
        """One goal for each thing that is wanted."""
        length = self.max_length and self.max_length + 1
        frequent = Goal(Fraction(0), self.min_count, length, kind="frequent")
        return [self, frequent] if self.itemsets and self.kind == "rules" else [self]

    def as_rules(self) -> "Goal":
        """For itemsets, the rules that name each one of two items or more once for each item."""
        if self.kind == "rules":
            return self
        return Goal(Fraction(0), self.min_count, self.max_length and max(1, self.max_length - 1))

    @property
    def compares_subsets(self) -> bool:
        return self.general or self.min_improvement is not None

    @property
    def is_rooted(self) -> bool:
        """Whether Apriori searches rules, each path hanging from a consequent, or itemsets."""
        return self.consequents is not None or self.compares_subsets

    def predicts_class(self, rows: object) -> bool:
        """Whether the rows are a table, and only its class is wanted as a consequent."""
        if not isinstance(rows, Table) or self.consequents is None:
            return False
        return self.consequents[0] in rows.classes

    def layout(self, rows: Rows, length: int) -> Layout:
        """How its rules of one length are packed."""
        if not isinstance(rows, Table):
            return Layout.of_baskets(len(rows.item_counts), length)
        return rows.layout if self.predicts_class(rows) else rows.any_consequent_layout

    def wanted_classes(self, table: Table) -> Array:
        """bool[class code]"""
        wanted = np.zeros(len(table.classes) + 1, bool)
        wanted[np.array(self.consequents) - table.classes.start + 1] = True
        return wanted


@kernel
def clears(counts: int, thresholds: Thresholds) -> bool:
    """Whether a word of counts is confident and frequent, compared exactly."""
    count, matched = count_of(counts), antecedent_count_of(counts)
    confident = product_at_least(count, thresholds.denominator, matched, thresholds.numerator)
    return bool(confident & (count >= thresholds.min_count))


@kernel
def has_lift(counts: int, consequent_count: int, lift: Lift) -> bool:
    """Whether a word of counts reaches the lift, compared exactly."""
    found, expected = count_of(counts) * lift.total, antecedent_count_of(counts) * consequent_count
    return product_at_least(found, lift.denominator, expected, lift.numerator)
