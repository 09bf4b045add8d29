"""A worker's share of the search by columns. Tuples that outgrow M1 are dealt out by value."""

import itertools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ....jit import Array
from ....model.layout import MASK, NO_ITEM, Layout
from ....model.rules import RuleBatch, RuleBucket
from ....scheduler import balanced_hash, scatter
from ....storage import BufferManager, Chain
from .search import (
    CURSOR,
    DEPTH,
    LENGTH,
    MADE,
    OPEN,
    OPTIONALS,
    PLACE,
    START,
    STEPS,
    STOP,
    ColumnGoal,
    choose,
    new_stack,
    search,
    visit,
)

_LARGEST_BUCKET = 4 << 20
_TASK_STEPS = 1 << 29  # a few seconds
_STEPS_A_TUPLE = 256  # or this many, since each branch that is left starts by scanning the tuples


class Branch(NamedTuple):
    """Some children of a node of the search, with all that lies below them."""

    keys: Array  # of the node: its base, then its optional items
    length: int
    optionals: int
    columns: Array  # int32: the open fields
    codes: Array | None  # bool[code]: the children on `columns[0]`; None for all, on every column
    share: float  # of all the tuples, that these children have

    def to_plain(self) -> list[Any]:
        return [part.tobytes() if isinstance(part, np.ndarray) else part for part in self]

    @classmethod
    def from_plain(cls, plain: list[Any]) -> "Branch":
        keys, length, optionals, columns, codes, share = plain
        return cls(
            np.frombuffer(keys, np.int64),
            length,
            optionals,
            np.frombuffer(columns, np.int32),
            None if codes is None else np.frombuffer(codes, bool),
            share,
        )


class BranchResult(NamedTuple):
    levels: dict[int, tuple[int, int]]  # nodes visited, and rules
    families: list[RuleBucket]
    unfinished: list[Branch]


def search_branch(
    buffers: BufferManager,
    number: int,
    branch: Branch,
    tuples: Chain,
    layout: Layout,
    wanted: ColumnGoal,
    quota: int,
) -> BranchResult:
    """Search for a few seconds at most, and until `quota` bytes are written."""
    width = 2 * layout.words + 1
    room = min(buffers.m2.capacity // 2, _LARGEST_BUCKET, quota) // (8 * width)
    with buffers.m2.array((max(room, 2 * len(wanted.classes)), width)) as out:
        searcher = _ColumnSearcher(buffers, number, layout, wanted, out, quota, tuples)
        searcher.start(branch)
    return searcher.result()


class _ColumnSearcher:
    def __init__(
        self,
        buffers: BufferManager,
        number: int,
        layout: Layout,
        wanted: ColumnGoal,
        out: Array,
        quota: int,
        tuples: Chain,
    ) -> None:
        self._buffers, self._layout, self._wanted, self._out = buffers, layout, wanted, out
        self._room, self._all = quota, tuples
        self._stack = new_stack(layout.fields)
        self._names = ((number, serial) for serial in itertools.count())
        self._families: list[RuleBucket] = []
        self._unfinished: list[Branch] = []

    def start(self, branch: Branch) -> None:
        if branch.length:
            base = self._layout.unpack(branch.keys[None, : self._layout.words])[0]
            fields = np.flatnonzero(base != NO_ITEM).tolist()

            def matches(some: Array) -> Array:
                codes = self._layout.codes
                same = [codes(some, field) == codes(branch.keys[None], field) for field in fields]
                return np.where(np.logical_and.reduce(same), 0, -1)

            for tuples in self._deal(self._all, matches, 1).values():
                self._expand(branch, tuples)
                self._buffers.store.drop(*tuples.buckets)
        else:
            self._expand(branch, self._all)
        self._flush()

    def result(self) -> BranchResult:
        rules = [0] * len(self._stack.visits)
        shapes = self._stack.shapes[: np.flatnonzero(self._stack.visits).max(initial=0) + 1]
        for length, optionals in np.argwhere(shapes).tolist():
            ways = int(shapes[length, optionals])  # the families, times C(optionals, added)
            for added in range(min(optionals, (self._layout.longest or len(rules)) - length) + 1):
                rules[length + added] += ways
                ways = ways * (optionals - added) // (added + 1)
        levels = enumerate(zip(self._stack.visits.tolist(), rules, strict=True))
        found = {length: counts for length, counts in levels if any(counts)}
        return BranchResult(found, self._families, self._unfinished)

    @property
    def _must_return(self) -> bool:
        most_steps = max(_TASK_STEPS, _STEPS_A_TUPLE * self._all.records)
        return self._room < 0 or bool(self._stack.state[STEPS] > most_steps)

    def _expand(self, branch: Branch, tuples: Chain) -> None:
        """Search the branch, or leave it unfinished. All of `tuples` match its node."""
        if self._must_return:
            self._unfinished.append(branch)
        elif branch.codes is None:
            for place, column in enumerate(branch.columns.tolist()):
                later = branch._replace(columns=branch.columns[place:])
                if self._must_return:
                    self._unfinished.append(later)
                    break
                present = np.arange(self._layout.sizes[column] + 1) > 0
                self._expand(later._replace(codes=present), tuples)
        elif 2 * tuples.nbytes <= self._buffers.m1.free:
            self._search(branch, branch.codes, tuples)
        else:
            self._split(branch, branch.codes, tuples)

    def _split(self, branch: Branch, codes: Array, tuples: Chain) -> None:
        buffers, column = self._buffers, branch.columns[0]
        sizes = codes * sum(
            np.bincount(self._layout.codes(some, column), minlength=len(codes))
            for some in buffers.scan(tuples)
        )
        if sizes.max() == tuples.records:
            self._visit_large(branch, tuples)
        elif sizes.any():
            needed = math.ceil(3 * sizes.sum() * tuples.record_bytes / buffers.m1.free)
            parts = max(2, min(needed, buffers.m2.free // 1024))
            labels = np.where(sizes > 0, balanced_hash(sizes, parts), -1)
            dealt = self._deal(tuples, lambda some: labels[self._layout.codes(some, column)], parts)
            for label, part in dealt.items():
                share = part.records / self._all.records
                self._expand(branch._replace(codes=labels == label, share=share), part)
                buffers.store.drop(*part.buckets)

    def _deal(self, tuples: Chain, label: Callable[[Array], Array], parts: int) -> dict[int, Chain]:
        name = next(self._names)
        dealt = scatter(self._buffers, tuples, label, parts, lambda part: (*name, part))
        return {part: Chain((bucket,)) for part, bucket in dealt.items()}

    def _search(self, branch: Branch, codes: Array, source: Chain) -> None:
        with (
            self._buffers.block(source.pieces(source.nbytes)) as spare,
            self._buffers.m1.array(spare.shape) as tuples,
        ):
            tuples = tuples[: choose(spare, self._layout.fields[branch.columns[0]], codes, tuples)]
            self._enter(branch)
            self._stack.frames[0, [START, STOP, CURSOR, PLACE]] = 0, len(tuples), len(tuples), -1
            while len(tuples) and not search(self._stack, tuples, spare, self._wanted, self._out):
                self._make_room()
                if self._must_return:
                    self._unwind(tuples)
                    break

    def _unwind(self, tuples: Array) -> None:
        """Leave unfinished all that the stack has still to visit."""
        for depth in range(self._stack.state[DEPTH] + 1):
            start, stop, cursor, place = self._stack.frames[depth, [START, STOP, CURSOR, PLACE]]
            node = self._node(depth, (stop - start) / self._all.records)
            if depth and place + 1 < len(node.columns):
                self._unfinished.append(node._replace(columns=node.columns[place + 1 :]))
            if cursor < stop:
                column, share = node.columns[place], float((stop - cursor) / self._all.records)
                codes = np.zeros(self._layout.sizes[column] + 1, bool)
                codes[self._layout.codes(tuples[cursor:stop], column)] = True
                codes[0] = False
                rest = node._replace(columns=node.columns[place:], codes=codes, share=share)
                self._unfinished.append(rest)

    def _node(self, depth: int, share: float) -> Branch:
        """All the children of the stack's frame."""
        opened, length, optionals = self._stack.frames[depth, [OPEN, LENGTH, OPTIONALS]].tolist()
        keys, columns = self._stack.keys[depth].copy(), self._stack.columns[depth, :opened].copy()
        return Branch(keys, length, optionals, columns, None, float(share))

    def _visit_large(self, node: Branch, tuples: Chain) -> None:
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
        if visit(self._stack, 0, summary, self._wanted, self._out):
            self._expand(self._node(1, tuples.records / self._all.records), tuples)

    def _enter(self, node: Branch) -> None:
        stack = self._stack
        stack.frames[0, [PLACE, OPEN, LENGTH, OPTIONALS]] = (
            0,
            len(node.columns),
            node.length,
            node.optionals,
        )
        stack.columns[0, : len(node.columns)], stack.keys[0] = node.columns, node.keys
        stack.state[DEPTH] = 0
        self._make_room()

    def _make_room(self) -> None:
        if self._stack.state[MADE] + len(self._wanted.classes) > len(self._out):
            self._flush()

    def _flush(self) -> None:
        made, self._stack.state[MADE] = self._stack.state[MADE], 0
        if made:
            batch, name = RuleBatch(self._layout, self._out[:made]), next(self._names)
            self._families.append(RuleBucket.write(self._buffers.store, 0, name, batch))
            self._room -= batch.records.nbytes
