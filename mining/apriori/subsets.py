"""Finds each new node's subsets in the level above: Apriori's prune step.

The search also fetches what judging a rule needs: an antecedent's count, or its best confidence.
"""

import itertools
import random
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import numpy as np

from ...jit import Array, kernel
from ...jit.intrinsics import prefetch
from ...model.layout import high_of, low_of, pack_pair
from ...storage import Bucket, BufferManager, Extent, grouped
from .trie import ANTECEDENT_COUNT, BEST_ANTECEDENT_COUNT, BEST_COUNT, COUNT, HEAD, NO_ROOT, ROOT

NOT_FOUND = -1
_AHEAD = 4  # nodes between a prefetch and its use


class _Table(NamedTuple):
    """Finds a node's count, or its index from 1, by the hash of its items.

    The hash is an XOR of one random word for each item, so a subset's costs one more XOR. An empty
    slot is 0. Any other is a pair: 32 bits of the hash, and the value.
    """

    slots: Array
    words: Array  # int64[2, rank]: what an item and what a root add to a hash, by XOR


class Subsets:
    """A level, made searchable within `room` bytes of M2.

    Every subset of a frequent itemset is in the level. So a table of counts by hash answers
    exactly, without the nodes, once no search in it can stop at the wrong slot. Otherwise the
    table holds the nodes' indices, and the level passes through M2 in pieces if it must.
    """

    def __init__(
        self,
        buffers: BufferManager,
        stack: ExitStack,
        level: Sequence[Bucket],
        rooted: bool,
        ranks: int,
        room: int,
    ) -> None:
        self._buffers, self._ranks = buffers, ranks
        self._counts, self._resident = None, None
        self._spans: dict[int, list[list[int]]] = {}
        self.reserved = 0  # for the pieces that pass through
        nodes, node_bytes = sum(bucket.records for bucket in level), level[0].record_bytes
        self._pieces = grouped(level, room // (node_bytes + 24) * node_bytes)
        if not rooted and 10 * nodes + 8 <= room:
            slots = stack.enter_context(buffers.m2.array((min(3 * nodes, room // 8),)))
            tables = (self._table(slots, seed) for seed in itertools.count())
            self._counts = next(table for table in tables if self._enter_counts(table, level))
        elif len(self._pieces) == 1:
            self._resident = stack.enter_context(self._load(self._pieces[0]))
        else:
            self.reserved = room // 4
            self._pieces = grouped(level, self.reserved // (node_bytes + 24) * node_bytes)

    def look_up(self, batches: Sequence[tuple[Array, Array]]) -> None:
        """Fill each (children, counts): `counts[child, k]` is for the subset without item k.

        That is the subset's count, or in a rooted trie the rows that violate it. There, each
        child's BEST columns also become the best of its subsets'.
        """
        for children, subset_counts in batches:
            if self._counts:
                _look_up_counts(self._counts, children, subset_counts)
            else:
                subset_counts[:] = NOT_FOUND
            if self._resident:
                _look_up(*self._resident, children, subset_counts)
        if self.reserved:
            self._pass_through(batches)

    def _pass_through(self, batches: Sequence[tuple[Array, Array]]) -> None:
        """A subset starts with its child's first or second item, which rules out many pieces."""
        lowest = batches[0][0][0, ROOT : HEAD + 1].tolist()
        highest = max([children[-1, ROOT], children[:, HEAD + 1].max()] for children, _ in batches)
        for number, extents in enumerate(self._pieces):
            first, last = self._spans.get(number, (lowest, highest))
            if first <= highest and last >= lowest:
                with self._load(extents) as (table, nodes):
                    self._spans[number] = nodes[[0, -1], ROOT : HEAD + 1].tolist()
                    for children, subset_counts in batches:
                        _look_up(table, nodes, children, subset_counts)

    def _table(self, slots: Array, seed: int) -> _Table:
        slots[:] = 0
        words = np.frombuffer(random.Random(seed).randbytes(16 * self._ranks), np.int64)
        return _Table(slots, words.reshape(2, -1))

    def _enter_counts(self, table: _Table, level: Sequence[Bucket]) -> bool:
        m2 = self._buffers.m2
        for extents in grouped(level, min(m2.free, 1 << 20)):
            with self._buffers.block(extents, m2) as nodes:
                if not _enter(table, nodes, True):
                    return False
        return True

    @contextmanager
    def _load(self, extents: Sequence[Extent]) -> Iterator[tuple[_Table, Array]]:
        m2 = self._buffers.m2
        with (
            self._buffers.block(extents, m2) as nodes,
            m2.array((3 * len(nodes),)) as slots,
        ):
            table = self._table(slots, 0)
            _enter(table, nodes, False)
            yield table, nodes


@kernel
def _hash(table: _Table, node: Array) -> int:
    mixed: int = 0 if node[ROOT] == NO_ROOT else table.words[1, node[ROOT]]
    for item in node[HEAD:]:
        mixed ^= table.words[0, np.uint32(item)]
    return mixed


@kernel
def _home(slots: Array, mixed: int) -> Any:
    return np.uint64(high_of(low_of(mixed) * len(slots)))


@kernel
def _next(slots: Array, slot: Any) -> Any:
    return slot + np.uint64(1) if slot < len(slots) - 1 else np.uint64(0)


@kernel
def _enter(table: _Table, nodes: Array, counts: bool) -> bool:
    """Enter counts or indices from 1. Returns whether no node's search meets its own hash early."""
    slots, unambiguous = table.slots, True
    for node in range(len(nodes)):
        prefetch(slots, _home(slots, _hash(table, nodes[min(node + 2 * _AHEAD, len(nodes) - 1)])))
        mixed = _hash(table, nodes[node])
        slot = _home(slots, mixed)
        while slots[slot]:
            unambiguous &= high_of(slots[slot] ^ mixed) != 0
            slot = _next(slots, slot)
        slots[slot] = pack_pair(high_of(mixed), nodes[node, COUNT] if counts else node + 1)
    return unambiguous


@kernel
def _prefetch_subsets(table: _Table, children: Array, row: int) -> None:
    child = children[min(row + _AHEAD, len(children) - 1)]
    whole = _hash(table, child)
    for item in child[HEAD:]:
        prefetch(table.slots, _home(table.slots, whole ^ table.words[0, np.uint32(item)]))


@kernel
def _prefetch_nodes(table: _Table, nodes: Array, child: Array) -> None:
    whole = _hash(table, child)
    for item in child[HEAD:]:
        slot = table.slots[_home(table.slots, whole ^ table.words[0, np.uint32(item)])]
        prefetch(nodes, (low_of(slot) - 1) * nodes.shape[1] + ROOT)


@kernel
def _look_up_counts(table: _Table, children: Array, subset_counts: Array) -> None:
    slots = table.slots
    for row in range(len(children)):
        _prefetch_subsets(table, children, row)
        whole, path = _hash(table, children[row]), children[row, HEAD:]
        for lacking in range(len(path)):
            mixed = whole ^ table.words[0, np.uint32(path[lacking])]
            slot = _home(slots, mixed)
            while high_of(slots[slot] ^ mixed):
                slot = _next(slots, slot)
            subset_counts[row, lacking] = low_of(slots[slot])


@kernel
def _look_up(table: _Table, nodes: Array, children: Array, subset_counts: Array) -> None:
    slots = table.slots
    lowest, highest = _prefix(nodes[0], HEAD), _prefix(nodes[-1], HEAD)
    for row in range(len(children)):
        child = children[row]
        first, second = _prefix(child, HEAD), _prefix(child, HEAD + 1)
        if not (lowest <= first <= highest or lowest <= second <= highest):
            continue
        if lowest <= first <= highest:
            _prefetch_subsets(table, children, row)
            _prefetch_nodes(table, nodes, children[min(row + _AHEAD // 2, len(children) - 1)])
        whole = _hash(table, child)
        for lacking in range(subset_counts.shape[1] if lowest <= first <= highest else 1):
            mixed = whole ^ table.words[0, child[HEAD + lacking]]
            slot = _home(slots, mixed)
            while slots[slot]:
                if not high_of(slots[slot] ^ mixed):
                    subset = nodes[low_of(slots[slot]) - 1]
                    if _is_without(subset, child, HEAD + lacking):
                        subset_counts[row, lacking] = _subset_count(subset, child)
                        break
                slot = _next(slots, slot)


@kernel
def _subset_count(subset: Array, child: Array) -> int:
    if child[ROOT] == NO_ROOT:
        return int(subset[COUNT])
    raise_best(child, subset[BEST_COUNT], subset[BEST_ANTECEDENT_COUNT])
    return int(subset[ANTECEDENT_COUNT] - subset[COUNT])


@kernel
def raise_best(node: Array, count: int, antecedent_count: int) -> None:
    if count * node[BEST_ANTECEDENT_COUNT] > node[BEST_COUNT] * antecedent_count:
        node[BEST_COUNT], node[BEST_ANTECEDENT_COUNT] = count, antecedent_count


@kernel
def _prefix(node: Array, column: int) -> int:
    """The root and one item, as a number that sorts as the trie does."""
    prefix: int = pack_pair(node[ROOT], node[column])
    return prefix


@kernel
def _is_without(subset: Array, node: Array, lacking: int) -> bool:
    difference = 0
    for column in range(ROOT, len(subset)):
        difference |= subset[column] ^ node[column + (column >= lacking)]
    return difference == 0
