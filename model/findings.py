"""What a result of `discover` holds beside its rules."""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from ..jit import Array
from .layout import NO_ITEM
from .rules import RuleBatch


class Coverage(NamedTuple):
    """A consequent that was searched for, and the rows that match any of its findings."""

    consequent: int
    right: int  # of those rows, the ones that have the consequent
    matched: int
    averages: dict[str, float]  # of an amount, over all the table's rows


@dataclass(frozen=True, eq=False)
class Findings:
    """Each list has an entry for each finding, in the order of the result."""

    rules: list[list[int]]  # the consequent, and then the antecedent's items
    columns: dict[str, list[Any]]  # p_value, new_count, and for an amount mean and median
    parents: list[int | None]  # the earlier finding that it sharpens
    groups: list[Coverage]

    @property
    def column_types(self) -> dict[str, type]:
        return {name: int if name == "new_count" else float for name in self.columns}

    def column(self, name: str, batch: RuleBatch) -> Array:
        """The values of one of the `columns` for some of the findings."""
        rules = batch.layout.unpack(batch.records).tolist()
        places = [self._places[*(item for item in rule if item != NO_ITEM)] for rule in rules]
        return np.array(self.columns[name], self.column_types[name]).take(places)

    @functools.cached_property
    def _places(self) -> dict[tuple[int, ...], int]:
        return {tuple(rule): place for place, rule in enumerate(self.rules)}

    def to_plain(self) -> list[Any]:
        """Values that msgpack can hold."""
        return [self.rules, self.columns, self.parents, self.groups]

    @classmethod
    def from_plain(cls, plain: list[Any]) -> Self:
        rules, columns, parents, groups = plain
        return cls(rules, columns, parents, [*map(Coverage._make, groups)])
