"""Counts the joins of a run of nodes against one T-block.

All the nodes that start with one item can match only the rows that have it. Those rows become
bitmaps, and the walk down the trie keeps only the words that are not zero, so one kernel suits
dense and sparse data. The nodes have two items or more. These are not the bitmaps of
`model.matching`, which intersects every word of every item again for each candidate.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from ...jit import Array, kernel
from ...jit.intrinsics import popcount
from ...model.layout import pack_counts
from ...storage import Buffer
from .blocks import IndexedRows, fetch_ahead, rows_with
from .trie import HEAD, LATER, NO_ROOT, ROOT, first_difference

_MAX_WORDS = 256
_MAX_BITMAP_BYTES = 1 << 20


class SparseBitmaps(NamedTuple):
    """Room for the bitmaps of up to `words` * 64 rows. The rows of a word share one weight."""

    lines: Array  # uint32[rank]: the item's bitmap; all 0, "not needed", between uses
    sibling_lines: Array  # uint32[rank]: the lines of one group of siblings
    bits: Array  # int64[word * lines + line]
    weights: Array  # int64[word]
    places: Array  # uint32[depth, word]: the words in which the path so far has rows
    values: Array  # int64[depth, word]: those words
    sizes: Array  # int64[depth]: how many there are


@contextmanager
def new_bitmaps(buffer: Buffer, room: int, ranks: int, length: int) -> Iterator[SparseBitmaps]:
    words = max(1, min(_MAX_WORDS, room // (48 * length)))
    cells = max(ranks + 1, min(room // 2, _MAX_BITMAP_BYTES) // 8)
    with (
        buffer.array((cells,)) as bits,
        buffer.array((words,)) as weights,
        buffer.array((length, words), np.uint32) as places,
        buffer.array((length, words)) as values,
    ):
        lines, sibling_lines = np.zeros((2, ranks), np.uint32)
        yield SparseBitmaps(
            lines, sibling_lines, bits, weights, places, values, np.zeros(length, np.int64)
        )


@kernel
def count_joins(
    block: IndexedRows, nodes: Array, last_items: Array, bitmaps: SparseBitmaps, counters: Array
) -> None:
    """Add the packed counts to the counter of each node and later sibling."""
    at = start = 0
    while start < len(nodes):
        stop, joins = start + 1, nodes[start, LATER]
        while stop < len(nodes) and nodes[stop, HEAD] == nodes[start, HEAD]:
            stop, joins = stop + 1, joins + nodes[stop, LATER]
        if joins:
            subtree, ends = nodes[start:stop], last_items[start : stop + nodes[stop - 1, LATER]]
            lines = _assign_lines(subtree, ends, bitmaps.lines)
            low, high = rows_with(block, nodes[start, HEAD])
            rows = block.occurrences[low:high]
            while len(rows):
                words = min(len(bitmaps.weights), len(bitmaps.bits) // lines)
                rows = rows[_fill_bitmaps(block, rows, subtree[0], bitmaps, lines, words) :]
                _walk(subtree, ends, bitmaps, lines, counters[at:])
            bitmaps.lines[:] = 0
        at, start = at + joins, stop


@kernel
def _assign_lines(subtree: Array, last_items: Array, lines: Array) -> int:
    """Give a bitmap to each root and to each item below the first. Line 0 takes all other items."""
    count = 1
    for node in range(len(last_items)):
        if not lines[last_items[node]]:
            lines[last_items[node]], count = count, count + 1
        if node < len(subtree) and (not node or not subtree[node - 1, LATER]):
            for item in subtree[node, ROOT:]:
                if item != NO_ROOT and not lines[item]:
                    lines[item], count = count, count + 1
    return count


@kernel
def _fill_bitmaps(
    block: IndexedRows, rows: Array, node: Array, bitmaps: SparseBitmaps, lines: int, words: int
) -> int:
    """Fill the bitmaps and depth 0 from as many rows as fit, and return how many that was."""
    first, length = node[HEAD], len(node) - HEAD
    lowest = first if node[ROOT] == NO_ROOT else 0  # a root may be any item
    word, bit, used, bits = -1, 64, 0, bitmaps.bits
    while used < len(rows):
        fetch_ahead(block, rows, used)
        row = rows[used]
        items = block.items[block.starts[row] : block.starts[row + 1]]
        if len(items) > length and items[-length - 1] >= first:  # else too few items follow
            if bit == 64 or block.weights[row] != bitmaps.weights[word]:
                if word + 1 == words:
                    break
                word, bit = word + 1, 0
                bitmaps.weights[word] = block.weights[row]
                bitmaps.places[0, word], bitmaps.values[0, word] = word, 0
                bits = bitmaps.bits[word * lines : (word + 1) * lines]
                bits[:] = 0
            bitmaps.values[0, word] |= 1 << bit
            for item in items[::-1]:
                if item < lowest:
                    break
                bits[bitmaps.lines[np.uint32(item)]] |= 1 << bit
            bit += 1
        used += 1
    bitmaps.sizes[0] = word + 1
    return used


@kernel
def _walk(
    subtree: Array, last_items: Array, bitmaps: SparseBitmaps, lines: int, counters: Array
) -> None:
    deepest, root_line = subtree.shape[1] - HEAD - 1, NO_ROOT
    at, previous, eldest, adjacent = 0, -1, 0, False
    for node in range(len(subtree)):
        later = subtree[node, LATER]
        if not later:
            continue
        changed = deepest
        if not node or not subtree[node - 1, LATER]:
            changed = 1 if previous < 0 else first_difference(subtree, previous, node, HEAD) - HEAD
            if subtree[node, ROOT] != NO_ROOT:
                root_line = bitmaps.lines[subtree[node, ROOT]] + 0
            eldest, adjacent = node, True
            for sibling in range(later):
                bitmaps.sibling_lines[sibling] = bitmaps.lines[last_items[node + 1 + sibling]]
                adjacent &= bitmaps.sibling_lines[sibling] == bitmaps.sibling_lines[0] + sibling
        for depth in range(changed, deepest + 1):
            _narrow(bitmaps, depth, lines, bitmaps.lines[subtree[node, HEAD + depth]])
        siblings = bitmaps.sibling_lines[node - eldest : node - eldest + later]
        _add_counts(bitmaps, deepest, lines, siblings, adjacent, root_line, counters[at:])
        at, previous = at + later, node


@kernel
def _narrow(bitmaps: SparseBitmaps, depth: int, lines: int, line: int) -> None:
    """Intersect the depth above with an item's bitmap, and keep the words that are not zero."""
    above, above_values = bitmaps.places[depth - 1], bitmaps.values[depth - 1]
    places, values, size = bitmaps.places[depth], bitmaps.values[depth], np.uint64(0)
    for n in range(bitmaps.sizes[depth - 1]):
        both = above_values[n] & bitmaps.bits[np.uint64(above[n] * lines + line)]
        places[size], values[size] = above[n], both
        size += np.uint64(both != 0)
    bitmaps.sizes[depth] = size


@kernel
def _add_counts(
    bitmaps: SparseBitmaps,
    depth: int,
    lines: int,
    siblings: Array,
    adjacent: bool,
    root_line: int,
    counters: Array,
) -> None:
    """The longer loop goes inside: siblings on sparse data, and words on dense data."""
    places, values, size = bitmaps.places[depth], bitmaps.values[depth], bitmaps.sizes[depth]
    bits, rooted = bitmaps.bits, root_line != NO_ROOT
    if len(siblings) <= size:
        for sibling in range(len(siblings)):
            total = 0
            for n in range(size):
                start = places[n] * lines
                rows = values[n] & bits[np.uint64(start + siblings[sibling])]
                with_root = bits[np.uint64(start + root_line)] if rooted else 0
                total += _counts(rows, rooted, with_root) * bitmaps.weights[places[n]]
            counters[sibling] += total
        return
    for n in range(size):
        word, rows, weight = bits[places[n] * lines :], values[n], bitmaps.weights[places[n]]
        with_root = word[root_line] if rooted else 0
        if adjacent:  # this loop is vectorized
            run = word[siblings[0] :]
            for sibling in range(len(siblings)):
                counters[sibling] += _counts(rows & run[sibling], rooted, with_root) * weight
        else:
            for sibling in range(len(siblings)):
                both = rows & word[siblings[sibling]]
                counters[sibling] += _counts(both, rooted, with_root) * weight


@kernel
def _counts(rows: int, rooted: bool, with_root: int) -> int:
    return int(
        pack_counts(popcount(rows & with_root), popcount(rows)) if rooted else popcount(rows)
    )
