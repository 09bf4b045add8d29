"""Codes a staged table's cells, and packs each row into a record."""

import functools
from dataclasses import dataclass

import numpy as np

from ...jit import Array
from ...model.column import Column
from ...model.layout import NO_ITEM, SHIFT, WORD, Layout
from ...model.rows import TUPLES, Table
from ...model.schema import Schema
from ...scheduler import Pool
from ...storage import Bucket, BufferManager, Chain
from ..cells import StringSet
from .coder import Coder
from .staging import StagingTable


def pack_table(
    pool: Pool,
    staging: StagingTable,
    columns: dict[int, Column],
    has_class: bool,
    markers: tuple[str, ...],
) -> Table:
    """`columns` has those to keep, by their places in the staging table."""
    sizes = tuple(len(column.values) for column in columns.values())
    packer = _Packer(columns, Layout.of_table(sizes, has_class), has_class, markers)
    buckets, counts = zip(*pool.each("storing rows", packer.pack, staging.parts), strict=True)
    return Table(sizes, has_class, Chain(buckets), np.sum(counts, axis=0), staging.total)


@dataclass
class _Packer:
    columns: dict[int, Column]
    layout: Layout
    has_class: bool
    markers: tuple[str, ...]

    @functools.cached_property
    def _coders(self) -> list[Coder]:
        """Made once on each worker."""
        missing = StringSet(self.markers)
        return [Coder(column, missing) for column in self.columns.values()]

    def pack(self, buffers: BufferManager, number: int, part: StagingTable) -> tuple[Bucket, Array]:
        """Also returns the weight of each item."""
        layout, firsts = self.layout, Schema(tuple(self.columns.values())).first_items
        fields = list(range(1, len(self.columns) + 1 - self.has_class)) + [0] * self.has_class
        item_counts = np.zeros(firsts[-1], np.int64)
        like = np.empty((0, layout.words + 1), np.int64)
        writer = buffers.store.writer(TUPLES, 0, ("rows", number), like)
        for chunk in range(part.attach(buffers.store).chunks):
            cells, counts, tags = part.whole(chunk)
            words = np.zeros((layout.words + 1, len(tags)), np.int64)
            words[-1] = tags
            for index, coder, field, first in zip(
                self.columns, self._coders, fields, firsts, strict=False
            ):
                places = coder.places(cells[index].values).astype(np.int64)
                present = places != NO_ITEM
                weights = counts[index][present].astype(np.int64)
                np.add.at(item_counts, first + places[present], weights)
                bits = (places + 1) << layout.fields[field, SHIFT]
                words[layout.fields[field, WORD]] |= bits.take(cells[index].codes)
            writer.append(np.ascontiguousarray(words.T))
        return writer.close(), item_counts
