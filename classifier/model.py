"""A trained classifier, as plain values."""

from dataclasses import dataclass, replace
from typing import Self

from ..ingest.inference.discretize import labels
from ..model.column import INTEGERS, Column
from ..model.conditions import Condition, Cut, exact_number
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
    counts: tuple[int, ...] = ()

    @property
    def antecedent(self) -> str:
        return AND.join(joinable(condition.text) for condition in self.conditions) or DEFAULT


@dataclass(frozen=True)
class Model:
    """The last rule is the default rule, which has no condition.

    In a list the first matching rule decides. In a vote each class has its `start` and the points
    of its matching rules, and the first class with the most wins. A vote's rules fall by points,
    and the deciding one is the winner's first match. Only the default class can win without one.
    """

    strategy: str
    schema: Schema  # its cuts include every bound in the rules
    rules: tuple[ModelRule, ...]
    start: tuple[int, ...] = ()  # empty for a list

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
        """Each rule as `antecedent -> target=class`."""
        target, classes = self.target.name, self.classes
        return [f"{rule.antecedent} -> {target}={classes[rule.label]}" for rule in self.rules]

    def trimmed(self) -> Self:
        """Without the columns and the cuts that no rule uses."""
        bounds: dict[str, set[Cut | None]] = {}
        for condition in (each for rule in self.rules for each in rule.conditions):
            bounds.setdefault(condition.subject, set()).update((condition.low, condition.high))
        columns = []
        for column in (each for each in self.features.values() if each.name in bounds):
            if column.cuts is not None:
                cuts = tuple(c for c in column.cuts if c in bounds[column.name]) or column.cuts[:1]
                column = replace(column, cuts=cuts, values=labels(cuts))
            columns.append(column)
        return replace(self, schema=replace(self.schema, columns=(*columns, self.target)))


def exported(column: Column) -> Column:
    """Marked as INTEGERS if its numbers are whole, and a double would round some of them."""
    numbers = (column.cuts or [*map(exact_number, column.values)]) if column.numeric else ()
    is_whole = all(number % 1 == 0 and abs(number) < 2**63 for number in numbers)
    is_wide = is_whole and any(isinstance(n, int) and abs(n) >= 2**53 for n in numbers)
    return replace(column, dtype=INTEGERS) if is_wide else column
