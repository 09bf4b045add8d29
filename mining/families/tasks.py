"""A worker's share of the search. Tuples that outgrow M1 are dealt into buckets by value first."""

import itertools
import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ...jit import Array
from ...model.layout import MASK, Layout
from ...model.rules import RuleBatch, RuleBucket
from ...scheduler import balanced_hash, scatter
from ...storage import Bucket, BufferManager
from .search import (
    CURSOR,
    DEPTH,
    LENGTH,
    MADE,
    OPEN,
    OPTIONALS,
    PLACE,
    START,
    STOP,
    Wanted,
    new_stack,
    search,
    visit,
)

_LARGEST_BUCKET = 4 << 20


class Node(NamedTuple):
    """A frame of the search, outside the stack. Its children on `columns[0]` are to be visited."""

    keys: Array
    length: int
    optionals: int
    columns: list[int]


class Branch(NamedTuple):
    """The antecedents whose first column is `columns[0]`, with a code that `chosen` marks."""

    number: int
    columns: list[int]
    chosen: Array


@dataclass
class Output:
    levels: dict[int, tuple[int, int]] = field(default_factory=dict)  # nodes visited, rules
    families: list[RuleBucket] = field(default_factory=list)


class _OutOfRoom(Exception):
    """The task has written more than the store may hold, as the driver will see."""


def search_branch(
    buffers: BufferManager,
    branch: Branch,
    tuples: Bucket,
    layout: Layout,
    wanted: Wanted,
    max_bytes: int,
) -> Output:
    width = 2 * layout.words + 1
    room = min(buffers.m2.capacity // 2, _LARGEST_BUCKET) // (8 * width)
    with buffers.m2.array((max(room, 2 * len(wanted.classes)), width)) as out:
        searcher = _Searcher(buffers, branch.number, layout, wanted, out, max_bytes)
        try:
            searcher.expand(
                Node(np.zeros(width - 1, np.int64), 0, 0, branch.columns), tuples, branch.chosen
            )
            searcher.flush()
        except _OutOfRoom:
            pass
    return searcher.output()


class _Searcher:
    def __init__(
        self,
        buffers: BufferManager,
        number: int,
        layout: Layout,
        wanted: Wanted,
        out: Array,
        max_bytes: int,
    ) -> None:
        self._buffers, self._layout, self._wanted, self._out = buffers, layout, wanted, out
        self._room = max_bytes
        self._stack = new_stack(layout.fields)
        self._names = ((number, serial) for serial in itertools.count())
        self._families: list[RuleBucket] = []

    def expand(self, node: Node, tuples: Bucket, chosen: Array) -> None:
        """Visit the node's children on its first column. `tuples` has all the tuples of those."""
        buffers, column = self._buffers, node.columns[0]
        if 2 * tuples.nbytes <= buffers.m1.free:
            self._search(node, tuples, chosen)
            return
        sizes = chosen * sum(
            np.bincount(self._layout.codes(some, column), minlength=len(chosen))
            for some in buffers.scan(tuples)
        )
        if sizes.max() == tuples.records:
            self._visit_large(node, tuples)
        elif sizes.any():
            needed = math.ceil(3 * sizes.sum() * tuples.record_bytes / buffers.m1.free)
            parts = max(2, min(needed, buffers.m2.free // 1024))
            labels = np.where(sizes > 0, balanced_hash(sizes, parts), -1)
            name = next(self._names)
            dealt = scatter(
                buffers,
                tuples,
                lambda some: labels[self._layout.codes(some, column)],
                parts,
                lambda label: (*name, label),
            )
            for bucket in dealt.values():
                self.expand(node, bucket, chosen)
                buffers.store.drop(bucket)

    def flush(self) -> None:
        made, self._stack.state[MADE] = self._stack.state[MADE], 0
        if made:
            batch = RuleBatch(self._layout, self._out[:made])
            self._families.append(
                RuleBucket.write(self._buffers.store, 0, next(self._names), batch)
            )
            self._room -= batch.records.nbytes
        if self._room < 0:
            raise _OutOfRoom

    def output(self) -> Output:
        rules = [0] * len(self._stack.visits)
        shapes = self._stack.shapes[: np.flatnonzero(self._stack.visits).max(initial=0) + 1]
        for length, optionals in np.argwhere(shapes).tolist():
            ways = int(shapes[length, optionals])  # the families, times C(optionals, added)
            for added in range(optionals + 1):
                rules[length + added] += ways
                ways = ways * (optionals - added) // (added + 1)
        levels = enumerate(zip(self._stack.visits.tolist(), rules, strict=True))
        return Output({length: counts for length, counts in levels if any(counts)}, self._families)

    def _search(self, node: Node, bucket: Bucket, chosen: Array) -> None:
        with (
            self._buffers.block([bucket.whole()]) as spare,
            self._buffers.m1.array(spare.shape) as tuples,
        ):
            mine = chosen[self._layout.codes(spare, node.columns[0])]
            tuples = spare.compress(mine, axis=0, out=tuples[: np.count_nonzero(mine)])
            self._enter(node)
            self._stack.frames[0, [START, STOP, CURSOR, PLACE]] = 0, len(tuples), len(tuples), -1
            while len(tuples) and not search(self._stack, tuples, spare, self._wanted, self._out):
                self._make_room()

    def _visit_large(self, node: Node, tuples: Bucket) -> None:
        """Visit a child that outgrows M1 through a summary of its tuples.

        The summary has the same weight in each class, and agrees on the same columns.
        """
        weights = np.zeros(len(self._wanted.classes), np.int64)
        ones, zeros = np.zeros((2, self._layout.words), np.int64)
        for some in self._buffers.scan(tuples):
            np.add.at(weights, self._layout.codes(some, 0), some[:, -1])
            ones |= np.bitwise_or.reduce(some[:, :-1])
            zeros |= ~np.bitwise_and.reduce(some[:, :-1])
        classes = np.flatnonzero(weights)
        summary = np.tile(np.append(ones, 0), (len(classes) + 1, 1))
        summary[-1, :-1] = ~zeros
        summary[:, 0] = summary[:, 0] & ~self._layout.fields[0, MASK] | np.append(
            classes, classes[0]
        )
        summary[:-1, -1] = weights[classes]

        self._enter(node)
        self._make_room()
        if visit(self._stack, 0, summary, self._wanted, self._out):
            opened, length, optionals = self._stack.frames[1, [OPEN, LENGTH, OPTIONALS]].tolist()
            keys, columns = self._stack.keys[1].copy(), self._stack.columns[1, :opened].tolist()
            for place, column in enumerate(columns):
                present = np.arange(self._layout.sizes[column] + 1) > 0
                self.expand(Node(keys, length, optionals, columns[place:]), tuples, present)

    def _enter(self, node: Node) -> None:
        stack = self._stack
        stack.frames[0, [PLACE, OPEN, LENGTH, OPTIONALS]] = (
            0,
            len(node.columns),
            node.length,
            node.optionals,
        )
        stack.columns[0, : len(node.columns)], stack.keys[0] = node.columns, node.keys
        stack.state[DEPTH] = 0

    def _make_room(self) -> None:
        if self._stack.state[MADE] + len(self._wanted.classes) > len(self._out):
            self.flush()
