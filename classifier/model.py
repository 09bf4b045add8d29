"""A trained classifier, as plain values."""

import functools
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..jit import Array
from ..model.column import INTEGERS, Column
from ..model.conditions import Condition, exact_number
from ..model.notation import AND, joinable
from ..model.schema import Schema

POINTS = 1000  # for one unit of log-odds. Whole points add up alike in any order and any program.
DEFAULT = "default"


@dataclass(frozen=True)
class ModelRule:
    """`counts` are the training rows that it matches, by class.

    Under the strategy "list", and for CBA's default rule, they are only those that it decides.
    """

    conditions: tuple[Condition, ...]
    label: int  # the place of its class
    points: int = 0  # in a vote, above 0
    counts: tuple[float, ...] = ()  # whole, unless rows had sample weights

    @property
    def antecedent(self) -> str:
        return AND.join(joinable(condition.text) for condition in self.conditions) or DEFAULT


@dataclass(frozen=True)
class Model:
    """The last rule is the default rule, which has no condition.

    In a list the first matching rule gives the probabilities, and the likeliest class wins. That
    is not the rule's own class if the rule only marks a raised risk. In a vote each class has its
    `start` and the points of its matching rules, and the first class with the most wins. A vote's
    rules fall by points, and the deciding one is the winner's first match.
    """

    strategy: str
    schema: Schema  # a column that is cut has every bound in the rules among its cuts
    rules: tuple[ModelRule, ...]
    start: tuple[int, ...] = ()  # empty for a list
    class_weights: tuple[float, ...] = ()  # if any were given. A vote has them in `start` as well
    class_counts: tuple[float, ...] = ()  # of the training rows; version 1 did not keep them

    @property
    def is_vote(self) -> bool:
        return bool(self.start)

    @property
    def features(self) -> dict[str, Column]:
        return {column.name: column for column in self.schema.columns[:-1]}

    @property
    def target(self) -> Column:
        return self.schema.columns[-1]

    @property
    def classes(self) -> tuple[str, ...]:
        return self.target.values

    @property
    def texts(self) -> list[str]:
        return list(map(self.text_of, self.rules))

    def text_of(self, rule: ModelRule) -> str:
        return f"{rule.antecedent} -> {self.target.name}={self.classes[rule.label]}"

    @functools.cached_property
    def shares(self) -> Array:
        """float[rule, class]: in a list, the probabilities that each rule gives."""
        counts = np.array([rule.counts for rule in self.rules]) + 1 / len(self.classes)
        counts *= self.class_weights or 1
        shares: Array = counts / counts.sum(axis=1, keepdims=True)
        return shares

    @property
    def outcomes(self) -> list[int]:
        """The class that each rule gives its points to, or in a list predicts."""
        if self.is_vote:
            return [rule.label for rule in self.rules]
        return [int(label) for label in self.shares.argmax(axis=1)]

    @property
    def commonest(self) -> int:
        """The class with the most training rows, as far as the counts show."""
        counted = self.rules[-1:] if self.is_vote else self.rules
        totals = self.class_counts or np.sum([rule.counts for rule in counted], axis=0)
        return int(np.argmax(totals))

    def trimmed(self) -> Self:
        """Without the columns that no rule uses."""
        used = {condition.column for rule in self.rules for condition in rule.conditions}
        columns = (column for name, column in self.features.items() if name in used)
        return replace(self, schema=replace(self.schema, columns=(*columns, self.target)))


def with_export_dtype(column: Column) -> Column:
    """The column, marked as INTEGERS if its numbers are whole and a double would round some."""
    numbers = (column.cuts or [*map(exact_number, column.values)]) if column.numeric else ()
    is_whole = all(number % 1 == 0 and abs(number) < 2**63 for number in numbers)
    is_wide = is_whole and any(isinstance(n, int) and abs(n) >= 2**53 for n in numbers)
    return replace(column, dtype=INTEGERS) if is_wide else column
