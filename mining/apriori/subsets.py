"""Finds each new node's subsets in the level above: Apriori's prune step.

The search also fetches what judging a rule needs: an antecedent's count, or its best confidence.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import numpy as np

from ...jit import Array, kernel
from ...jit.intrinsics import lowest_bit, scramble
from ...storage import Bucket, BufferManager, Extent
from ..hashing import power_of_two
from .trie import ANTECEDENT_COUNT, BEST_ANTECEDENT_COUNT, BEST_COUNT, COUNT, HEAD, NO_ROOT, ROOT

NOT_FOUND = -1


class _Piece(NamedTuple):
    """Consecutive nodes of a level, and a hash table of their indices from 1."""

    nodes: Array
    slots: Array


class Subsets:
    """A level that stays in `room` bytes of M2 if it fits, and otherwise passes through them."""

    def __init__(
        self, buffers: BufferManager, stack: ExitStack, level: Sequence[Bucket], room: int
    ) -> None:
        self._buffers = buffers
        node_bytes = level[0].record_bytes
        self._pieces = list(_grouped(level, room // (node_bytes + 16) * node_bytes))
        self._spans: dict[int, tuple[list[int], list[int]]] = {}
        self._resident = None
        if len(self._pieces) == 1:
            self._resident = stack.enter_context(self._load(self._pieces[0], room))
        self.reserved = 0 if self._resident else room  # for the pieces that pass through

    def look_up(self, children: Array, notes: Array) -> None:
        """Fill `notes[child, k]` from the subset that lacks the child's k-th item.

        The note is the subset's count, or in a rooted trie the rows that violate it. There, each
        child's BEST columns also become the best of its subsets'.
        """
        notes[:] = NOT_FOUND
        if self._resident:
            _look_up(self._resident, children, notes)
            return
        lowest = children[0, ROOT : HEAD + 1].tolist()
        highest = [int(children[-1, ROOT]), int(children[:, HEAD : HEAD + 2].max())]
        for number, extents in enumerate(self._pieces):
            first, last = self._spans.get(number, (lowest, highest))
            if first <= highest and last >= lowest:
                with self._load(extents, self.reserved) as piece:
                    self._spans[number] = tuple(piece.nodes[[0, -1], ROOT : HEAD + 1].tolist())
                    _look_up(piece, children, notes)

    @contextmanager
    def _load(self, extents: Sequence[Extent], room: int) -> Iterator[_Piece]:
        m2 = self._buffers.m2
        with self._buffers.block(extents, m2) as nodes:
            size = power_of_two(2 * len(nodes))
            size *= 2 if nodes.nbytes + 8 * size <= room else 1
            with m2.array((size,), np.uint32) as slots:
                _enter(_Piece(nodes, slots))
                yield _Piece(nodes, slots)


def _grouped(level: Sequence[Bucket], max_bytes: int) -> Iterator[list[Extent]]:
    group: list[Extent] = []
    used = 0
    for extent in (extent for bucket in level for extent in bucket.pieces(max_bytes)):
        if group and used + extent.nbytes > max_bytes:
            yield group
            group, used = [], 0
        group.append(extent)
        used += extent.nbytes
    yield group


@kernel
def _share(item: int) -> int:
    """An item's part of a path's hash. The parts are XORed, so one is easily taken out."""
    return scramble(scramble(item + 2) >> 29 ^ item)


@kernel
def _hash(nodes: Array, node: int) -> int:
    mixed = 0
    for item in nodes[node, HEAD:]:
        mixed ^= _share(item)
    return mixed ^ _share(-nodes[node, ROOT] - 4)


@kernel
def _enter(piece: _Piece) -> None:
    nodes, slots = piece
    slots[:] = 0
    for node in range(len(nodes)):
        slot = _hash(nodes, node) >> 63 - lowest_bit(len(slots))
        while slots[slot]:
            slot = (slot + 1) & (len(slots) - 1)
        slots[slot] = node + 1


@kernel
def _look_up(piece: _Piece, children: Array, notes: Array) -> None:
    nodes, slots = piece
    lowest, highest = _opening(nodes[0], HEAD), _opening(nodes[-1], HEAD)
    for row in range(len(children)):
        child, whole = children[row], _hash(children, row)
        for lacking in range(notes.shape[1]):
            if not lowest <= _opening(child, HEAD + (lacking == 0)) <= highest:
                continue
            slot = (whole ^ _share(child[HEAD + lacking])) >> 63 - lowest_bit(len(slots))
            while slots[slot] and not _is_without(nodes[slots[slot] - 1], child, HEAD + lacking):
                slot = (slot + 1) & (len(slots) - 1)
            if not slots[slot]:
                continue
            subset = nodes[slots[slot] - 1]
            if child[ROOT] == NO_ROOT:
                notes[row, lacking] = subset[COUNT]
            else:
                notes[row, lacking] = subset[ANTECEDENT_COUNT] - subset[COUNT]
                raise_best(child, subset[BEST_COUNT], subset[BEST_ANTECEDENT_COUNT])


@kernel
def raise_best(node: Array, count: int, antecedent_count: int) -> None:
    if count * node[BEST_ANTECEDENT_COUNT] > node[BEST_COUNT] * antecedent_count:
        node[BEST_COUNT], node[BEST_ANTECEDENT_COUNT] = count, antecedent_count


@kernel
def _opening(node: Array, column: int) -> int:
    """The root and one item, as a number that sorts as the trie does."""
    opening: int = (node[ROOT] << 32) + node[column]
    return opening


@kernel
def _is_without(subset: Array, node: Array, lacking: int) -> bool:
    difference = 0
    for column in range(ROOT, len(subset)):
        difference |= subset[column] ^ node[column + (column >= lacking)]
    return difference == 0
