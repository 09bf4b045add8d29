"""Rows that are read once, and then count any number of rules."""

import copy
from collections.abc import Iterable, Iterator
from typing import Self

import numpy as np

from ..jit import Array
from ..model.matching import RowBitmaps, row_bitmaps
from ..model.rows import RowBatch
from ..model.stored import StoredResult
from .spool import Spool

BATCH_ITEMS = 1 << 18
_BITMAP_BYTES = 4 << 20


class RowCounter:
    """Holds the rows as bitmaps: in a quarter of the budget, and beyond that in a scratch store."""

    def __init__(self, stored: StoredResult, batches: Iterable[RowBatch], items: int = 0) -> None:
        """`items` is the size of the batches' dictionary, if it is not the result's own."""
        self._spool = Spool(_room(stored))
        self._removed: list[Array] = []
        for batch in batches:
            for bitmaps in row_bitmaps(batch, items or len(stored.rows.item_counts), _BITMAP_BYTES):
                self._spool.append(bitmaps._replace(rows=np.empty(0, np.int64)))
        self._held = [*map(RowBitmaps._make, self._spool.held)]

    def count(self, antecedents: Array, consequents: Array, only_new: bool = False) -> Array:
        """As `RowBitmaps.add_counts`, over all the rows."""
        totals = np.zeros(len(antecedents), np.int64)
        antecedents = np.ascontiguousarray(antecedents, np.int32)
        for bitmaps in self._bitmaps():
            bitmaps.add_counts(antecedents, consequents, totals, only_new)
        return totals

    def remove(self, antecedent: Array) -> None:
        """Stop counting the rows that match it."""
        self._removed.append(antecedent)
        for bitmaps in self._held:
            bitmaps.remove(antecedent)

    def copy(self) -> Self:
        """A counter from which rows are removed apart. It is valid while this one lives."""
        other = copy.copy(self)
        other._held = [each._replace(occupied=each.occupied.copy()) for each in self._held]
        other._removed = [*self._removed]
        return other

    def _bitmaps(self) -> Iterator[RowBitmaps]:
        yield from self._held
        for bitmaps in map(RowBitmaps._make, self._spool.spilled()):
            for antecedent in self._removed:
                bitmaps.remove(antecedent)
            yield bitmaps


def _room(stored: StoredResult) -> int:
    return max(stored.resources.memory // 4, _BITMAP_BYTES)
