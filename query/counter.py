"""Rows that are read once, and then count any number of rules."""

import weakref
from collections.abc import Iterable, Iterator

import numpy as np

from ..jit import Array
from ..model.layout import NO_ITEM
from ..model.matching import RowBitmaps, row_bitmaps
from ..model.rows import RowBatch
from ..model.stored import Stored
from ..storage import Bucket, PageStore, scratch_store

BATCH_ITEMS = 1 << 18
_BITMAP_BYTES = 4 << 20


class RowCounter:
    """Holds the rows as bitmaps: in a quarter of the budget, and beyond that in a scratch store."""

    def __init__(self, stored: Stored, batches: Iterable[RowBatch]) -> None:
        self._held: list[RowBitmaps] = []
        self._spilled: list[list[Bucket]] = []
        self._removed: list[Array] = []
        self._store: PageStore | None = None
        room = _room(stored)
        for batch in batches:
            for whole in row_bitmaps(batch, len(stored.rows.item_counts), _BITMAP_BYTES):
                bitmaps = whole._replace(rows=np.empty(0, np.int64))
                room -= sum(array.nbytes for array in bitmaps)
                if room >= 0:
                    self._held.append(bitmaps)
                else:
                    self._spill(bitmaps)

    def count(self, antecedents: Array, consequents: Array) -> Array:
        """As `RowBitmaps.add_counts`, over all the rows."""
        totals = np.zeros(len(antecedents), np.int64)
        antecedents = np.ascontiguousarray(antecedents, np.int32)
        for bitmaps in self._bitmaps():
            bitmaps.add_counts(antecedents, consequents, totals)
        return totals

    def remove(self, antecedent: Array) -> None:
        """Stop counting the rows that match it."""
        items = antecedent[antecedent != NO_ITEM]
        self._removed.append(items)
        for bitmaps in self._held:
            _clear(bitmaps, items)

    def _bitmaps(self) -> Iterator[RowBitmaps]:
        yield from self._held
        if self._store:
            for buckets in self._spilled:
                bitmaps = RowBitmaps(*map(self._store.read, buckets))
                for items in self._removed:
                    _clear(bitmaps, items)
                yield bitmaps

    def _spill(self, bitmaps: RowBitmaps) -> None:
        if self._store is None:
            self._store = scratch_store()
            weakref.finalize(self, self._store.close, commit=False)
        store, number = self._store, len(self._spilled)
        self._spilled.append(
            [store.write("bitmaps", 0, (number, n), array) for n, array in enumerate(bitmaps)]
        )


def _room(stored: Stored) -> int:
    return max(stored.resources.memory // 4, _BITMAP_BYTES)


def _clear(bitmaps: RowBitmaps, items: Array) -> None:
    bitmaps.occupied[:] &= ~np.bitwise_and.reduce(bitmaps.bits[bitmaps.lines[items]])
