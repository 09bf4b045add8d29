"""Counts the rows that a few rules share, with bitmaps of their own items alone."""

from typing import Self

import numpy as np

from ..jit import Array
from ..model.layout import NO_ITEM, count_of
from ..model.rows import RowBatch
from ..model.stored import Stored
from .counter import BATCH_ITEMS, RowCounter


class ItemCounter(RowCounter):
    """Knows only some items, as bitmaps of a large dictionary would dwarf the rows.

    An itemset is a row of an int32 matrix, padded with NO_ITEM, and is never empty.
    """

    def __init__(self, stored: Stored, itemsets: Array) -> None:
        # NO_ITEM takes the last place.
        self.known = np.zeros(len(stored.rows.item_counts) + 1, bool)
        self.known[itemsets] = self.known[NO_ITEM] = True
        self._codes = np.cumsum(self.known, dtype=np.int32) * self.known - 1
        self._codes[NO_ITEM] = NO_ITEM
        size = min(max(stored.resources.memory >> 9, BATCH_ITEMS // 8), BATCH_ITEMS)
        batches = stored.rows.batches(stored.store, size)
        items = int(self.known.sum()) - 1
        super().__init__(
            stored, batches if self.known.all() else map(self._recoded, batches), items
        )

    def having(self, itemsets: Array) -> Array:
        counts: Array = count_of(self.count(self._codes[itemsets], np.full(len(itemsets), NO_ITEM)))
        return counts

    def without(self, itemsets: Array) -> Self:
        """A counter of the rows that have none of the itemsets, valid while this one lives."""
        other = self.copy()
        for itemset in self._codes[itemsets]:
            other.remove(itemset)
        return other

    def _recoded(self, batch: RowBatch) -> RowBatch:
        batch = batch.recoded(self._codes)
        is_filled = batch.starts[1:] > batch.starts[:-1]
        return batch if is_filled.mean() > 0.9 else batch.where(is_filled)


def covered(rows: ItemCounter, itemsets: Array) -> int:
    """How many rows have any of the itemsets."""
    return sum(
        int(rows.without(itemsets[:place]).having(itemsets[place : place + 1])[0])
        for place in range(len(itemsets))
    )
