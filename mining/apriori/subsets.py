"""Finds each new node's subsets in the level above: Apriori's prune step.

The search also fetches what judging a rule needs: an antecedent's count, or its best confidence.
"""

import itertools
import random
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import numpy as np

from ...jit import Array, Records, jitable, kernel
from ...jit.intrinsics import prefetch
from ...model.hashing import RUN, HashTable, find, find_all, home, index_bytes, new_index
from ...model.layout import high_of, low_of, pack_pair
from ...storage import Bucket, BufferManager, Extent, grouped
from .trie import ANTECEDENT_COUNT, BEST_ANTECEDENT_COUNT, BEST_COUNT, COUNT, HEAD, NO_ROOT, ROOT

NOT_FOUND = -1
_AHEAD = 12  # nodes between a prefetch and its use


class _NodeHashTable(NamedTuple):
    """Node n is entry n + 1 of the table. No two have the same signature, which is the key.

    A signature is an XOR of one random word for each item, so a subset's costs one more XOR.
    """

    nodes: Array
    table: HashTable
    words: Array  # int64[2, rank]: what an item and what a root add to a signature
    mask: Array
    probes: Records  # int64[RUN, 2]: a subset's signature, then its child and the place it lacks


class Subsets:
    """A level, made searchable within `room` bytes of M2. If it must, it passes in pieces."""

    def __init__(
        self,
        buffers: BufferManager,
        stack: ExitStack,
        level: Sequence[Bucket],
        ranks: int,
        room: int,
    ) -> None:
        self._buffers, self._ranks = buffers, ranks
        self._resident = None
        self._spans: dict[int, Array] = {}  # each piece's first and last prefix, once it is known
        self.reserved = 0  # for the pieces that pass through
        node_bytes = level[0].record_bytes
        indexed_bytes = node_bytes + index_bytes(16)
        self._pieces = grouped(level, room // indexed_bytes * node_bytes)
        if len(self._pieces) == 1:
            self._resident = stack.enter_context(self._load(self._pieces[0], room))
        else:
            self.reserved = room // 4
            self._pieces = grouped(level, self.reserved // indexed_bytes * node_bytes)

    def look_up(self, batches: Sequence[tuple[Array, Array]]) -> None:
        """Fill each (children, counts): `counts[child, k]` is for the subset without item k.

        That is the subset's count, or in a rooted trie the rows that violate it. There, each
        child's BEST columns also become the best of its subsets'.
        """
        for children, subset_counts in batches:
            subset_counts[:] = NOT_FOUND
            if self._resident:
                _look_up(self._resident, children, subset_counts)
        if self.reserved:
            self._pass_through(batches)

    def _pass_through(self, batches: Sequence[tuple[Array, Array]]) -> None:
        """A subset starts with its child's first or second item, which rules out many pieces."""
        starts = [_prefix(nodes.T, column) for nodes, _ in batches for column in (HEAD, HEAD + 1)]
        wanted = np.unique(
            np.concatenate([each[np.diff(each, prepend=-1) != 0] for each in starts])
        )
        for number, extents in enumerate(self._pieces):
            first, last = self._spans.get(number, wanted[[0, -1]])
            if wanted.searchsorted(first) < wanted.searchsorted(last, "right"):
                with self._load(extents, self.reserved) as piece:
                    self._spans[number] = _prefix(piece.nodes[[0, -1]].T, HEAD)
                    for children, subset_counts in batches:
                        _look_up(piece, children, subset_counts)

    @contextmanager
    def _load(self, extents: Sequence[Extent], room: int) -> Iterator[_NodeHashTable]:
        m2 = self._buffers.m2
        with (
            self._buffers.block(extents, m2) as nodes,
            new_index(m2, len(nodes), 2, room - nodes.nbytes) as index,
        ):
            for seed in itertools.count():
                words = np.frombuffer(random.Random(seed).randbytes(16 * self._ranks), np.int64)
                probes = np.empty((RUN, 2), np.int64)
                piece = _NodeHashTable(nodes, index, words.reshape(2, -1), np.full(1, -1), probes)
                if _enter(piece):
                    yield piece
                    return


@kernel
def _signature(words: Array, node: Array) -> int:
    mixed: int = 0 if node[ROOT] == NO_ROOT else words[1, node[ROOT]]
    for item in node[HEAD:]:
        mixed ^= words[0, np.uint32(item)]
    return mixed


@kernel
def _enter(piece: _NodeHashTable) -> bool:
    """Returns whether the signatures all differ."""
    entries, slots = piece.table.entries, piece.table.slots
    slots[:] = 0
    for entry in range(1, len(entries)):
        entries[entry, 0] = _signature(piece.words, piece.nodes[entry - 1])
    for entry in range(1, len(entries)):
        ahead = min(entry + _AHEAD, len(entries) - 1)
        prefetch(slots, home(slots, entries, min(ahead + _AHEAD, len(entries) - 1), piece.mask))
        prefetch(entries, 2 * slots[home(slots, entries, ahead, piece.mask)])
        slot = find(slots, entries, entries, entry, piece.mask)
        if slots[slot]:
            return False
        slots[slot] = entry
    return True


@kernel
def _look_up(piece: _NodeHashTable, children: Array, subset_counts: Array) -> None:
    lowest, highest = _prefix(piece.nodes[0], HEAD), _prefix(piece.nodes[-1], HEAD)
    slots, waiting = piece.table.slots, 0
    for row in range(len(children)):
        child = children[row]
        first = 0 if lowest <= _prefix(child, HEAD + 1) <= highest else 1
        stop = subset_counts.shape[1] if lowest <= _prefix(child, HEAD) <= highest else 1
        whole = _signature(piece.words, child) if first < stop else 0
        for lacking in range(first, stop):
            piece.probes[waiting, 0] = whole ^ piece.words[0, child[HEAD + lacking]]
            piece.probes[waiting, 1] = pack_pair(row, lacking)
            prefetch(slots, home(slots, piece.probes, waiting, piece.mask))
            waiting += 1
            if waiting == RUN:
                _answer(piece, waiting, children, subset_counts)
                waiting = 0
    _answer(piece, waiting, children, subset_counts)


@kernel
def _answer(piece: _NodeHashTable, probes: int, children: Array, subset_counts: Array) -> None:
    listed: Any = np.int64(find_all(piece.table, piece.probes[:probes], piece.mask))
    found, nodes = piece.table.found, piece.nodes
    for n in range(listed):
        prefetch(nodes, (found[min(n + _AHEAD, listed - 1)] - 1) * nodes.shape[1] + ROOT)
        if found[n]:
            place = piece.probes[piece.table.rows[n], 1]
            row, lacking = high_of(place), low_of(place)
            subset = nodes[found[n] - 1]
            if _is_without(subset, children[row], HEAD + lacking):
                subset_counts[row, lacking] = _subset_count(subset, children[row])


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


@jitable
def _prefix(node: Array, column: int) -> Any:
    """One item and the root, as a number that sorts as the trie does. Takes a node or columns."""
    return pack_pair(np.int64(node[column]), node[ROOT] - NO_ROOT)


@kernel
def _is_without(subset: Array, node: Array, lacking: int) -> bool:
    difference = 0
    for column in range(ROOT, len(subset)):
        difference |= subset[column] ^ node[column + (column >= lacking)]
    return difference == 0
