"""What a miner is asked for, in codes and counts."""

from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from ..jit import kernel
from ..jit.intrinsics import product_at_least
from .layout import LOW


class Bar(NamedTuple):
    """The thresholds that one rule's counts must clear, in the form that kernels take."""

    numerator: int
    denominator: int
    min_count: int


@dataclass(frozen=True)
class Goal:
    min_confidence: Fraction
    min_count: int = 1
    max_length: int | None = None
    consequents: tuple[int, ...] | None = None  # rising items; None for every item
    general: bool = False
    min_improvement: Fraction | None = None
    itemsets: bool = False  # store the frequent itemsets too

    @property
    def bar(self) -> Bar:
        return Bar(self.min_confidence.numerator, self.min_confidence.denominator, self.min_count)

    @property
    def compares_subsets(self) -> bool:
        return self.general or self.min_improvement is not None


@kernel
def clears(counts: int, bar: Bar) -> bool:
    """Whether a word of counts is confident and frequent, compared exactly."""
    count = counts & LOW
    confident = product_at_least(count, bar.denominator, counts >> 32, bar.numerator)
    return confident & (count >= bar.min_count)
