"""Counts any given rules on any rows, with one bitmap an item."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ..jit import Array, kernel
from ..jit.intrinsics import popcount
from .layout import NO_ITEM
from .rows import RowBatch

_MAX_WORDS = 512  # a slice of 32,768 rows, whose bitmaps stay in the cache


class RowBitmaps(NamedTuple):
    """Some rows of a batch. The 64 rows of a word share one weight, so a popcount can be scaled."""

    bits: Array  # int64[line, word]; line 0 is empty
    lines: Array  # int32[item]: the item's line, 0 if no row here has it
    occupied: Array  # int64[word]: the bits that stand for a row
    weights: Array  # int64[word]
    rows: Array  # int64[word * 64 + bit]: the row's index in its batch, or -1

    def add_counts(self, antecedents: Array, consequents: Array, totals: Array) -> None:
        """Add `count | antecedent_count << 32` for each rule to `totals`, an int64 array.

        `antecedents` is [rule, k], padded with NO_ITEM. A consequent of NO_ITEM matches every row.
        """
        antecedents = np.ascontiguousarray(antecedents, np.int32)
        consequents = np.ascontiguousarray(consequents, np.int32)
        _count(self, antecedents, consequents, np.empty_like(self.occupied), totals)

    def matching(self, items: Iterable[int]) -> Array:
        """The batch's indices of the rows here that have all the items, in no set order."""
        words = np.bitwise_and.reduce([self.occupied, *(self.bits[self.lines[i]] for i in items)])
        return self.rows.compress(np.unpackbits(words.view(np.uint8), bitorder="little"))


def row_bitmaps(batch: RowBatch, items: int, max_bytes: int = 16 << 20) -> Iterator[RowBitmaps]:
    """Cover a batch with bitmaps of at most `max_bytes` each. `items` is the dictionary's size."""
    present = np.zeros(items, bool)
    present[batch.items] = True
    lines = (np.cumsum(present) * present).astype(np.int32)
    height = int(present.sum()) + 1
    width = min(max(1, max_bytes // (8 * height)), _MAX_WORDS)
    order = np.argsort(batch.weights, kind="stable")
    batch = RowBatch(*map(np.ascontiguousarray, batch))
    while len(order):
        weights = np.unique(batch.weights[order[: width * 64]], return_counts=True)[1]
        words = min(width, int((-(-weights // 64)).sum()))
        bitmaps = RowBitmaps(
            np.zeros((height, words), np.int64),
            lines,
            np.zeros(words, np.int64),
            np.zeros(words, np.int64),
            np.full(words * 64, -1),
        )
        order = order[_fill(bitmaps, batch, order) :]
        yield bitmaps


def count_itemsets(
    batches: Iterable[RowBatch], items: int, antecedents: Array, consequents: Array
) -> Array:
    """`count | antecedent_count << 32` for each rule over the batches, as in `RowBitmaps`."""
    totals = np.zeros(len(antecedents), np.int64)
    for batch in batches:
        for bitmaps in row_bitmaps(batch, items):
            bitmaps.add_counts(antecedents, consequents, totals)
    return totals


@kernel
def _fill(bitmaps: RowBitmaps, batch: RowBatch, order: Array) -> int:
    """Place rows in `order` until the words run out, and return how many were placed."""
    word, bit = -1, 64
    for placed in range(len(order)):
        row = order[placed]
        if bit == 64 or batch.weights[row] != bitmaps.weights[word]:
            word, bit = word + 1, 0
            if word == len(bitmaps.weights):
                return placed
            bitmaps.weights[word] = batch.weights[row]
        bitmaps.occupied[word] |= 1 << bit
        bitmaps.rows[word * 64 + bit] = row
        for item in batch.items[batch.starts[row] : batch.starts[row + 1]]:
            bitmaps.bits[bitmaps.lines[item], word] |= 1 << bit
        bit += 1
    return len(order)


@kernel
def _count(
    bitmaps: RowBitmaps, antecedents: Array, consequents: Array, match: Array, totals: Array
) -> None:
    for rule in range(len(antecedents)):
        source, alive = bitmaps.occupied, 1
        for item in antecedents[rule]:
            if item != NO_ITEM and alive:
                line, alive = bitmaps.bits[bitmaps.lines[item]], 0
                for word in range(len(match)):
                    match[word] = source[word] & line[word]
                    alive |= match[word]
                source = match
        if alive:
            item = consequents[rule]
            line = source if item == NO_ITEM else bitmaps.bits[bitmaps.lines[item]]
            total = 0
            for word in range(len(match)):
                both = popcount(source[word] & line[word]) | popcount(source[word]) << 32
                total += both * bitmaps.weights[word]
            totals[rule] += total
