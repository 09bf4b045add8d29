"""What a condition can test, with its cells as ranks, and conditions on those ranks."""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...jit import Array
from ...model.column import DATES, TIME_OF_DAY, Column
from ...model.conditions import DATE_PARTS, date_part
from ...model.layout import NO_ITEM
from ...model.raw import RawTable
from ...storage import PageStore

FEW_NUMBERS = 12  # so few may be codes, so they are tried in sets as well as in ranges

_SLICE_ROWS = 1 << 16
_ROW_BYTES = 160  # of the budget, for each row that rules are placed and tested on
_FEWEST_ROWS = 1 << 18  # fit a process's fixed allowance


class Feature(NamedTuple):
    """A column, or a part of a column of dates."""

    column: int
    part: str | None = None


class RankCondition(NamedTuple):
    """A condition on ranks: one of `members` (or with `negated` none), or else in [low, high)."""

    feature: Feature
    low: int = 0
    high: int = 0
    members: tuple[int, ...] = ()
    negated: bool = False

    @property
    def is_range(self) -> bool:
        return not self.members and self.low != NO_ITEM


Antecedent = tuple[RankCondition, ...]


def missing(feature: Feature) -> RankCondition:
    return RankCondition(feature, NO_ITEM, 0)


@dataclass(frozen=True, eq=False)
class RankedFeature:
    """A feature's cells as places among its distinct `values`, with NO_ITEM where missing."""

    feature: Feature
    column: Column
    values: Array  # rising; a coded column's are its codes
    ranks: Array  # int32[row]

    @classmethod
    def of(cls, feature: Feature, column: Column, cells: Array) -> "RankedFeature":
        if column.dtype is None:
            return cls(feature, column, np.arange(len(column.values)), cells.astype(np.int32))
        present, ranks = ~column.is_missing(cells), np.full(len(cells), NO_ITEM, np.int32)
        values, ranks[present] = np.unique(cells[present], return_inverse=True)
        return cls(feature, column, values, ranks)

    @functools.cached_property
    def size(self) -> int:
        return len(self.values)

    @functools.cached_property
    def has_ranges(self) -> bool:
        return has_ranges(self.column)

    @functools.cached_property
    def has_sets(self) -> bool:
        return has_sets(self.feature, self.column, self.size)

    @functools.cached_property
    def has_missing(self) -> bool:
        return bool(self.ranks.min() == NO_ITEM)

    def mask(self, selector: RankCondition, ranks: Array | None = None) -> Array:
        """bool[row], for all the rows or for those with these ranks."""
        ranks = self.ranks if ranks is None else ranks
        if not selector.members:
            within: Array = (ranks >= selector.low) & (ranks < selector.high)
            return within
        accepted = np.full(self.size + 1, selector.negated)
        accepted[list(selector.members)], accepted[NO_ITEM] = not selector.negated, False
        return accepted.take(ranks)


def has_ranges(column: Column) -> bool:
    return column.dtype is not None or column.cuts is not None


def has_sets(feature: Feature, column: Column, values: int) -> bool:
    is_few = 3 < values <= FEW_NUMBERS and column.dtype != DATES and column.cuts is None
    return is_few or feature.part is not None or not has_ranges(column)


def parts_of(column: Column) -> tuple[str | None, ...]:
    if column.dtype != DATES:
        return (None,)
    return ("hour",) if column.date_order == TIME_OF_DAY else (None, *DATE_PARTS)


class RankedSample:
    """The rows that rules are placed and tested on: all of them, or as many as the budget holds."""

    def __init__(self, store: PageStore, table: RawTable, memory: int) -> None:
        self.store, self.table = store, table
        rows, most = table.tags.records, max(memory // _ROW_BYTES, _FEWEST_ROWS)
        self._share = min(1.0, most / rows)
        slices = table.slices(store, [], _SLICE_ROWS)
        self.weights = np.concatenate([self._thinned(n, w) for n, (_, w, _) in enumerate(slices)])
        cached = max(6, memory // (28 * len(self.weights)))
        self.ranked = functools.lru_cache(cached)(self._ranked)
        self.mask = functools.lru_cache(min(2 * cached, 256))(self._mask)

    def features(self, target: int) -> list[Feature]:
        """All but those of the target's column."""
        return [
            Feature(index, part)
            for index, column in enumerate(self.table.columns)
            for part in parts_of(column)
            if index != target
        ]

    def cells(self, feature: Feature) -> tuple[Column, Array]:
        slices = range(0, self.table.tags.records, _SLICE_ROWS)
        cells = np.concatenate([self._slice(feature.column, start) for start in slices])
        column = self.table.columns[feature.column]
        return date_part(column, cells, feature.part) if feature.part else (column, cells)

    def matching(self, antecedent: Antecedent) -> Array:
        """bool[row]"""
        masks = map(self.mask, antecedent)
        return functools.reduce(np.logical_and, masks, np.ones(len(self.weights), bool))

    def _ranked(self, feature: Feature) -> RankedFeature:
        return RankedFeature.of(feature, *self.cells(feature))

    def _mask(self, selector: RankCondition) -> Array:
        return self.ranked(selector.feature).mask(selector)

    def _slice(self, column: int, start: int) -> Array:
        stop = min(start + _SLICE_ROWS, self.table.tags.records)
        return self._thinned(start // _SLICE_ROWS, self.table.read(self.store, column, start, stop))

    def _thinned(self, seed: int, cells: Array) -> Array:
        if self._share == 1:
            return cells
        kept: Array = cells[np.random.default_rng(seed).random(len(cells)) < self._share]
        return kept
