"""The training rows that are held in memory: all of them, or a random sample of a large table.

The sample's size follows from the table's shape alone, so the budget never changes the model.
"""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..jit import Array
from ..model.column import Column
from ..model.conditions import Condition, exact_number
from ..model.layout import NO_ITEM, weight_of
from ..model.rows import Table
from ..model.schema import Schema
from ..storage import PageStore

_MOST_ROWS = 100_000
_MOST_BYTES = 24 << 20  # within the process's fixed allowance
_WORKING_BYTES = 100  # for each row, besides its codes and its class scores
_MOST_VALUES = 1000  # of a text column: the most frequent
_BATCH_CELLS = 1 << 18

Span = tuple[int, int, int]  # a column, and the first and last of some codes in it


class Draft(NamedTuple):
    """An antecedent in the sample's terms."""

    allowed: Array  # bool[slot]; False for a missing cell, and in a column with no condition
    costs: Array  # float[column]: how complex its condition is; 0 for none


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows in random order, each of weight 1.

    Code 0 is a missing cell, and code k is the column's k-th value. Slots number the codes of all
    the columns end to end.
    """

    columns: tuple[Column, ...]
    codes: Array  # uint16[row, column]
    labels: Array  # int32[row]
    class_counts: Array  # in the whole table
    own_items: Array  # int32[stored item]: its number among the values of `columns` and the classes

    @property
    def classes(self) -> int:
        return len(self.class_counts)

    @functools.cached_property
    def sizes(self) -> Array:
        return np.array([len(column.values) for column in self.columns], np.int64)

    @functools.cached_property
    def ordered(self) -> Array:
        return np.array([column.cuts is not None for column in self.columns], bool)

    @functools.cached_property
    def starts(self) -> Array:
        """Each column's first slot, and then the number of slots."""
        return np.concatenate([[0], np.cumsum(self.sizes + 1)])

    def conditions(self, draft: Draft) -> tuple[Condition, ...]:
        return tuple(self._condition(draft, at) for at in np.flatnonzero(draft.costs).tolist())

    def _condition(self, draft: Draft, at: int) -> Condition:
        column = self.columns[at]
        places = draft.allowed[self.starts[at] + 1 : self.starts[at + 1]].nonzero()[0].tolist()
        if column.cuts is None:
            return Condition(column.name, tuple(column.values[place] for place in places))
        bounds = (None, *column.cuts, None)
        return Condition(column.name, (), bounds[places[0]], bounds[places[-1] + 1])


def stored_items(store: PageStore, table: Table) -> Iterator[tuple[Array, Array]]:
    """Batches of int32[row, schema column], with the rows' weights."""
    rows = max(1, _BATCH_CELLS // len(table.cardinalities))
    for records in store.scan(table.tuples, rows * table.tuples.record_bytes):
        yield np.roll(table.layout.unpack(records), -1, axis=1), weight_of(records[:, -1])


def draw(store: PageStore, table: Table, schema: Schema) -> Sample:
    firsts, chance = schema.first_items, np.random.default_rng(0)
    code_of = np.zeros(firsts[-1] + 1, np.uint16)  # the extra place serves NO_ITEM
    own_items, columns, named = np.full(len(code_of), NO_ITEM, np.int32), [], 0
    for column, first, end in zip(schema.columns[:-1], firsts, firsts[1:], strict=False):
        kept, code_of[first:end] = _coded(column, table.item_counts[first:end])
        its_codes = code_of[first:end].astype(np.int32)
        own_items[first:end] = np.where(its_codes, named + its_codes - 1, NO_ITEM)
        columns.append(kept)
        named += len(kept.values)
    own_items[firsts[-2] : -1] = named + np.arange(len(table.classes))

    row_bytes = 2 * len(columns) + 8 * len(table.classes) + _WORKING_BYTES
    size = min(table.total, _MOST_ROWS, _MOST_BYTES // row_bytes)
    # A row of weight w stands for w places, and a sample of places is drawn without replacement.
    places = _distinct(chance, table.total, size)
    shuffled = chance.permutation(size)
    codes, labels = np.empty((size, len(columns)), np.uint16), np.empty(size, np.int32)
    passed = 0
    for items, weights in stored_items(store, table):
        ends = passed + np.cumsum(weights)
        here = slice(*places.searchsorted([passed, ends[-1]]))
        rows, passed = ends.searchsorted(places[here], "right"), ends[-1]
        codes[shuffled[here]] = code_of[items[:, :-1]][rows]
        labels[shuffled[here]] = items[rows, -1] - firsts[-2]
    return Sample(tuple(columns), codes, labels, table.item_counts[firsts[-2] :], own_items)


def _distinct(chance: np.random.Generator, total: int, size: int) -> Array:
    """One random number from each of `size` equal stretches of range(total)."""
    edges = np.arange(size + 1) * total // size
    return chance.integers(edges[:-1], edges[1:])


def _coded(column: Column, counts: Array) -> tuple[Column, Array]:
    """The column with the values that rules may name, and the code of each value that it had."""
    if column.cuts is not None:
        return column, np.arange(1, len(counts) + 1)
    same = np.arange(len(counts))
    if column.numeric:  # 1 and 1.0 are one value
        first: dict[float, int] = {}
        same = np.array([first.setdefault(exact_number(v), k) for k, v in enumerate(column.values)])
    counts = np.bincount(same, counts, len(counts))
    kept = np.sort(
        np.argsort(-counts, kind="stable")[: min(_MOST_VALUES, np.count_nonzero(counts))]
    )
    codes = np.zeros(len(counts), np.int64)
    codes[kept] = np.arange(1, len(kept) + 1)
    return replace(column, values=tuple(column.values[at] for at in kept)), codes[same]
