"""A table stored column by column with its numbers and dates uncut, and conditions as its items."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..jit import Array
from ..storage import Bucket, Extent, PageStore
from .column import Column
from .conditions import Condition
from .layout import row_number_of, weight_of
from .rows import RowBatch, Table
from .schema import Schema

_COUNTED_ITEMS = 1 << 17
_FEWEST_ROWS = 1 << 14  # a page of numbers


@dataclass(frozen=True, eq=False)
class RawTable:
    """Record r of every bucket belongs to row r. The target is the last column, if there is one.

    A coded column's bucket holds signed integers. A raw one's holds float64 or int64.
    """

    columns: tuple[Column, ...]
    cells: tuple[Bucket, ...]  # one for each column
    tags: Bucket  # int64: see `pack_tag`
    total: int  # the weight of all rows

    @property
    def buckets(self) -> tuple[Bucket, ...]:
        return self.tags, *self.cells

    @property
    def records(self) -> int:
        return self.tags.records

    def slices(
        self, store: PageStore, indices: Sequence[int], rows: int
    ) -> Iterator[tuple[list[Array], Array, Array]]:
        """The cells of these columns, the weights and the row numbers, so many rows at a time."""
        for start in range(0, self.tags.records, rows):
            stop = min(start + rows, self.tags.records)
            tags = store.read(Extent(self.tags, start, stop))
            cells = [self.read(store, index, start, stop) for index in indices]
            yield cells, weight_of(tags), row_number_of(tags)

    def read(self, store: PageStore, index: int, start: int, stop: int) -> Array:
        """Some cells of one column. Dates are stored as their int64."""
        cells = store.read(Extent(self.cells[index], start, stop))
        return cells.view(np.dtype(self.columns[index].dtype or cells.dtype))

    def to_plain(self) -> dict[str, Any]:
        """Values that msgpack can hold, without the columns, which the schema has."""
        return {"buckets": [bucket.to_plain() for bucket in self.buckets], "total": self.total}

    @classmethod
    def from_plain(cls, plain: dict[str, Any], columns: tuple[Column, ...]) -> Self:
        tags, *cells = map(Bucket.from_plain, plain["buckets"])
        return cls(columns, tuple(cells), tags, plain["total"])


@dataclass(frozen=True, eq=False)
class ConditionRows:
    """A table's rows, each of which has as its items the conditions that it meets."""

    table: RawTable | Table
    columns: tuple[Column, ...]
    conditions: tuple[Condition, ...]
    item_counts: Array

    @classmethod
    def of(
        cls,
        store: PageStore,
        table: RawTable | Table,
        columns: tuple[Column, ...],
        conditions: Sequence[Condition],
    ) -> Self:
        rows = cls(table, columns, tuple(conditions), np.zeros(len(conditions), np.int64))
        for met, weights, _ in rows._met(store, _COUNTED_ITEMS):
            rows.item_counts[:] += met @ weights
        return rows

    @property
    def total(self) -> int:
        return self.table.total

    @property
    def records(self) -> int:
        return self.table.records

    @property
    def buckets(self) -> tuple[Bucket, ...]:
        return self.table.buckets

    def batches(self, store: PageStore, max_items: int) -> Iterator[RowBatch]:
        return itertools.starmap(RowBatch.of_masks, self._met(store, max_items))

    def to_plain(self) -> dict[str, Any]:
        """Values that msgpack can hold, without what the schema has. Only for a raw table."""
        assert isinstance(self.table, RawTable)
        return self.table.to_plain() | {"item_counts": self.item_counts.tolist()}

    @classmethod
    def from_plain(cls, plain: dict[str, Any], schema: Schema) -> Self:
        table = RawTable.from_plain(plain, schema.columns)
        return cls(table, schema.columns, schema.conditions, np.array(plain["item_counts"]))

    def _met(self, store: PageStore, max_items: int) -> Iterator[tuple[Array, Array, Array]]:
        """bool[condition, row], with the rows' weights and numbers."""
        named = {condition.column for condition in self.conditions}
        indices = [index for index, column in enumerate(self.columns) if column.name in named]
        rows = max(_FEWEST_ROWS, max_items // max(1, len(self.conditions)))
        for cells, weights, numbers in self.table.slices(store, indices, rows):
            columns = zip((self.columns[index] for index in indices), cells, strict=True)
            by_name = {each[0].name: each for each in columns}
            masks = [each.mask(*by_name[each.column or ""]) for each in self.conditions]
            yield np.array(masks, bool).reshape(-1, len(weights)), weights, numbers
