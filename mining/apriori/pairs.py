"""Counts the items that occur with a given one. It keeps only the pairs that occur at all, in a
hash table, because a matrix of all pairs would be quadratic in the items."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ...jit import Array, Records, kernel
from ...model.hashing import HashTable, find
from ...model.layout import antecedent_count_of, count_of, high_of, low_of, pack_counts, pack_pair
from .blocks import IndexedRows, fetch_ahead, rows_with
from .trie import HEAD, NO_ROOT, ROOT

PAIR_BYTES = 64  # the most that a pair takes of M2, while it is counted and sorted
_NO_NODE = -1


class _PairTable(NamedTuple):
    hashed: HashTable
    filled: Array  # int64[1]: its entries
    probe: Records  # int64[1, 2]
    mask: Array

    @classmethod
    def of(cls, index: HashTable) -> "_PairTable":
        index.slots[:] = 0
        return cls(index, np.zeros(1, np.int64), np.zeros((1, 2), np.int64), np.full(1, -1))


class Pairs(NamedTuple):
    """Frequent pairs, by `first` and then by `item`."""

    first: Array  # an index into the nodes
    item: Array
    counts: Array  # packed
    tried: int


def pair_with_roots(
    index: HashTable, blocks: Iterable[IndexedRows], nodes: Array, is_root: Array
) -> Array:
    """Count each node's item with each root. Returns the entries: (node, root), and the counts."""
    table = _PairTable.of(index)
    for block in blocks:
        _count_roots(block, nodes, is_root, table)
    return index.entries[1 : table.filled[0] + 1]


def pair_with_later(
    index: HashTable, blocks: Iterable[IndexedRows], nodes: Array, ranks: int
) -> Array:
    """Count each node with each later item. Returns the entries: (node, item), and the counts.

    Nodes that differ only in their root share an antecedent, which the eldest of them counts.
    """
    table, places = _PairTable.of(index), np.full(ranks, _NO_NODE, np.int32)
    eldest = nodes[:, HEAD].searchsorted(nodes[:, HEAD])
    stops = nodes[:, HEAD].searchsorted(nodes[:, HEAD], "right")
    for block in blocks:
        _count_later(block, nodes, stops, places, np.empty_like(places), table)
    _share_antecedents(table, eldest)
    return index.entries[1 : table.filled[0] + 1]


def frequent_pairs(counted: Array, min_count: int) -> Pairs:
    entries = counted.compress(count_of(counted[:, 1]) >= min_count, axis=0)
    keys, counts = entries.take(entries[:, 0].argsort(), axis=0).T
    return Pairs(high_of(keys), low_of(keys), counts, len(counted))


def bounded_ranges(sizes: Array, most: int) -> Iterator[tuple[int, int]]:
    """Ranges whose sizes sum to more than 0 and at most `most`, unless a single one is larger.

    `in_batches` would take a step of Python for each of millions of nodes.
    """
    ends = np.cumsum(sizes)
    start = before = 0
    while start < len(ends):
        stop = max(start + 1, int(np.searchsorted(ends, before + most, "right")))
        if ends[stop - 1] > before:
            yield start, stop
        start, before = stop, int(ends[stop - 1])


@kernel
def _counter(table: _PairTable, node: int, item: int) -> int:
    """The pair's entry, which is added if it is new."""
    entries, slots = table.hashed.entries, table.hashed.slots
    table.probe[0, 0] = pack_pair(node, item)
    slot = find(slots, entries, table.probe, 0, table.mask)
    if not slots[slot]:
        slots[slot] = table.filled[0] = table.filled[0] + 1
        entries[slots[slot], 0], entries[slots[slot], 1] = table.probe[0, 0], 0
    return int(slots[slot])


@kernel
def _count_roots(block: IndexedRows, nodes: Array, is_root: Array, table: _PairTable) -> None:
    for node in range(len(nodes)):
        low, high = rows_with(block, nodes[node, HEAD])
        rows = block.occurrences[low:high]
        for used, row in enumerate(rows):
            fetch_ahead(block, rows, used)
            counts = pack_counts(np.int64(block.weights[row]), 0)
            for item in block.items[block.starts[row] : block.starts[row + 1]]:
                if is_root[np.uint32(item)] and item != nodes[node, HEAD]:
                    table.hashed.entries[_counter(table, node, item + 0), 1] += counts


@kernel
def _count_later(
    block: IndexedRows, nodes: Array, stops: Array, places: Array, present: Array, table: _PairTable
) -> None:
    """`places` takes each root's node for one item at a time, and `present` those of one row."""
    entries, eldest = table.hashed.entries, 0
    while eldest < len(nodes):
        first, stop = nodes[eldest, HEAD], stops[eldest]
        is_rooted = nodes[eldest, ROOT] != NO_ROOT
        for node in range(eldest, stop if is_rooted else eldest):
            places[nodes[node, ROOT]] = node
        low, high = rows_with(block, first)
        rows = block.occurrences[low:high]
        for used, row in enumerate(rows):
            fetch_ahead(block, rows, used)
            items = block.items[block.starts[row] : block.starts[row + 1]]
            weight, roots = np.int64(block.weights[row]), np.uint64(0)
            for item in items[: len(items) * is_rooted]:
                present[roots] = item
                roots += np.uint64(places[np.uint32(item)] != _NO_NODE)
            counts, with_root = (
                pack_counts(weight * (not is_rooted), weight),
                pack_counts(weight, 0),
            )
            for item in items[::-1]:
                if item == first:
                    break
                entries[_counter(table, eldest, item + 0), 1] += counts
                for root in present[:roots]:
                    if root != item:
                        entries[_counter(table, places[root] + 0, item + 0), 1] += with_root
        for node in range(eldest, stop if is_rooted else eldest):
            places[nodes[node, ROOT]] = _NO_NODE
        eldest = stop


@kernel
def _share_antecedents(table: _PairTable, eldest: Array) -> None:
    entries = table.hashed.entries
    for entry in range(1, table.filled[0] + 1):
        counted = _counter(table, eldest[high_of(entries[entry, 0])], low_of(entries[entry, 0]))
        matched = antecedent_count_of(entries[counted, 1])
        entries[entry, 1] = pack_counts(count_of(entries[entry, 1]), matched)
