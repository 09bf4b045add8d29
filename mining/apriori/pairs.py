"""Counts the items that occur with a given one. It keeps only the pairs that occur at all, in a
hash table, because a matrix of all pairs would be quadratic in the items."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ...jit import Array, Records, kernel
from ...model.hashing import HashTable, find, new_index
from ...model.layout import count_of, high_of, low_of, pack_counts, pack_pair
from ...storage import Buffer
from .blocks import TBlock, fetch_ahead, has_item, rows_with
from .trie import NO_ROOT

PAIR_BYTES = 64  # the most that a pair takes of M2, while it is counted and sorted


class Pairs(NamedTuple):
    """Frequent pairs, by `first` and then by `item`."""

    first: Array  # an index into the items that were asked about
    item: Array
    counts: Array  # packed
    tried: int


def frequent_pairs(
    buffer: Buffer,
    blocks: Iterable[TBlock],
    firsts: Array,
    roots: Array | None,
    most: int,
    min_count: int,
) -> Pairs:
    """Pair each of `firsts` with every later item, and count the pair's rows with and without its
    root. With no `roots`, pair it with every other item. There are at `most` so many pairs."""
    everything, probe = np.full(1, -1), np.zeros((1, 2), np.int64)
    firsts = np.ascontiguousarray(firsts)
    roots = firsts[:0] if roots is None else np.ascontiguousarray(roots)
    with new_index(buffer, most, 2) as index:
        index.slots[:] = filled = 0
        for block in blocks:
            filled = _count(block, firsts, roots, index, filled, probe, everything)
        entries = index.entries[1 : filled + 1]
        entries = entries.compress(count_of(entries[:, 1]) >= min_count, axis=0)
    keys, counts = entries.take(entries[:, 0].argsort(), axis=0).T
    return Pairs(high_of(keys), low_of(keys), counts, filled)


def bounded_ranges(sizes: Array, most: int) -> Iterator[tuple[int, int]]:
    """Ranges whose sizes sum to more than 0 and at most `most`, unless a single one is larger."""
    ends = np.cumsum(sizes)
    start = before = 0
    while start < len(ends):
        stop = max(start + 1, int(np.searchsorted(ends, before + most, "right")))
        if ends[stop - 1] > before:
            yield start, stop
        start, before = stop, int(ends[stop - 1])


@kernel
def _count(
    block: TBlock,
    firsts: Array,
    roots: Array,
    index: HashTable,
    filled: int,
    probe: Records,
    mask: Array,
) -> int:
    entries, slots = index.entries, index.slots
    for place in range(len(firsts)):
        first, root = firsts[place], roots[place] if len(roots) else NO_ROOT
        low, high = rows_with(block, first)
        rows = block.occurrences[low:high]
        for used, row in enumerate(rows):
            fetch_ahead(block, rows, used)
            items = block.items[block.starts[row] : block.starts[row + 1]]
            weight = np.int64(block.weights[row])
            counted = pack_counts(weight * (root == NO_ROOT or has_item(items, root)), weight)
            for item in items[::-1]:
                if item == first and len(roots):
                    break
                if item != first and item != root:
                    probe[0, 0] = pack_pair(place, item)
                    slot = find(slots, entries, probe, 0, mask)
                    if not slots[slot]:
                        slots[slot] = filled = filled + 1
                        entries[filled, 0], entries[filled, 1] = probe[0, 0], 0
                    entries[slots[slot], 1] += counted
    return filled
