"""A table stored column by column, with its numbers and dates uncut."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..jit import Array
from ..storage import Bucket, Extent, PageStore
from .column import Column
from .layout import row_number_of, weight_of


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
