"""What a worker does within one level: count its share of the joins, and prune them."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack

import numpy as np

from ...jit import Array
from ...storage import Bucket, BufferManager, Extent
from .blocks import TBlock, loaded
from .counting import count_joins, new_bitmaps
from .level import Level, Output, batch_size, settle
from .pairs import PAIR_BYTES, frequent_pairs, runs
from .subsets import Subsets
from .trie import (
    ANTECEDENT_COUNT,
    BEST_ANTECEDENT_COUNT,
    BEST_COUNT,
    COUNT,
    HEAD,
    LATER,
    ROOT,
    count_frequent,
    join,
)

PIECES_IN_M2 = 12  # a piece of the level above takes at most one of these shares
_CACHED_BYTES = 2 << 20


def plant(buffers: BufferManager, level: Level, roots: Array, counts: Array, total: int) -> Output:
    """The first level of a rooted trie: each root with each item. `counts` are the items' own."""
    stems = np.zeros((len(roots), HEAD), np.int32)
    stems[:, ROOT], stems[:, COUNT] = roots, counts[roots]
    with ExitStack() as stack:
        grower = _Grower(buffers, stack, level, [])
        for start, nodes in grower.pair(stems):
            nodes[:, ANTECEDENT_COUNT] = counts[nodes[:, HEAD]]
            nodes[:, BEST_COUNT], nodes[:, BEST_ANTECEDENT_COUNT] = counts[nodes[:, ROOT]], total
            violations = total - nodes[:, BEST_COUNT, None]
            with buffers.m2.hold(nodes.nbytes + violations.nbytes):
                settle(buffers, level, (int(roots[start]),), nodes, violations, grower.output)
    return grower.output


def grow(
    buffers: BufferManager,
    level: Level,
    share: Sequence[tuple[int, list[Extent]]],
    above: Sequence[Bucket],
) -> Output:
    """Join and count numbered pieces of the level `above`, in as many passes as M2 needs."""
    with ExitStack() as stack:
        grower = _Grower(buffers, stack, level, above)
        for number, extents in share:
            with buffers.block(extents, buffers.m2) as nodes:
                made = grower.pair(nodes) if level.length == 2 else grower.join(nodes, extents[-1])
                for start, children in made:
                    grower.add((number, start), children)
            if grower.output.written > level.max_bytes:
                break
        grower.flush()
    return grower.output


class _Grower:
    """Shares M2 among the level above, the counters, and new nodes that wait for their subsets.

    `pair` and `join` yield frequent children, each batch with the index of its first parent.
    """

    def __init__(
        self, buffers: BufferManager, stack: ExitStack, level: Level, above: Sequence[Bucket]
    ) -> None:
        m2, ranks = buffers.m2, len(level.items)
        self.output = Output(np.zeros(ranks, bool))
        self._buffers, self._level = buffers, level
        self._passes = _Passes(buffers, stack, level)
        if level.length > 2:
            bitmaps = new_bitmaps(m2, m2.free // 8, ranks, level.length - 1)
            self._bitmaps = stack.enter_context(bitmaps)
        self._subsets = None
        if above:
            self._subsets = Subsets(buffers, stack, above, level.rooted, ranks, m2.free * 3 // 5)
        # A level that passes through M2 does so at each flush, so many nodes then wait for one.
        reserved = self._subsets.reserved if self._subsets else 0
        self._waiting_room = (m2.free - reserved) // 2 if reserved else 0
        self._waiting: dict[tuple[int, ...], tuple[Array, Array]] = {}
        self._waiting_bytes = 0
        room = m2.free - reserved - self._waiting_room - m2.capacity // PIECES_IN_M2
        # Passes over resident rows are free. The bound on pairs is usually far too high.
        cached = _CACHED_BYTES * (1 if level.length > 2 else 8)
        self._counter_room = min(room // 2, cached) if self._passes.resident else room // 2
        self._batch = batch_size(level, room // 3)

    def pair(self, nodes: Array) -> Iterator[tuple[int, Array]]:
        """For nodes of one item, or of a root alone."""
        level, is_stem = self._level, nodes.shape[1] == HEAD
        longest = max((block.longest for block in level.blocks), default=1)
        rows = np.maximum(nodes[:, COUNT], nodes[:, ANTECEDENT_COUNT]).astype(np.int64)
        others = len(level.items) - 1 - (0 if is_stem else nodes[:, HEAD])
        bounds = np.minimum(others, rows * (longest - 1))
        for start, stop in runs(bounds, self._counter_room // PAIR_BYTES):
            some, most = nodes[start:stop], int(bounds[start:stop].sum())
            roots = None if is_stem else some[:, ROOT]
            pairs = frequent_pairs(
                self._buffers.m2, self._passes, some[:, -1], roots, most, level.thresholds.min_count
            )
            self.output.candidates += pairs.tried
            for first, last in runs(np.bincount(pairs.first), self._batch):
                mine = slice(*pairs.first.searchsorted([first, last]))
                children = np.zeros((mine.stop - mine.start, nodes.shape[1] + 1), np.int32)
                children[:, :2] = pairs.counts[mine, None].copy().view(np.int32)
                children[:, BEST_ANTECEDENT_COUNT] = 1
                children[:, ROOT:-1], children[:, -1] = (
                    some[pairs.first[mine], ROOT:],
                    pairs.item[mine],
                )
                yield start + first, children

    def join(self, nodes: Array, end: Extent) -> Iterator[tuple[int, Array]]:
        """For longer nodes, the last of which came from `end`."""
        min_count, tips = self._level.thresholds.min_count, _tips(self._buffers, nodes, end)
        for start, stop in runs(nodes[:, LATER], self._counter_room // 8):
            some = nodes[start:stop]
            with self._buffers.m2.array((int(some[:, LATER].sum()),)) as counters:
                counters[:] = 0
                for block in self._passes:
                    count_joins(block, some, tips[start:], self._bitmaps, counters)
                self.output.candidates += len(counters)
                frequent = np.empty(len(some), np.int64)
                count_frequent(some, counters, min_count, frequent)
                for first, last in runs(frequent, self._batch):
                    children = np.empty((frequent[first:last].sum(), nodes.shape[1] + 1), np.int32)
                    mine, its_tips = counters[some[:first, LATER].sum() :], tips[start + first :]
                    join(some[first:last], its_tips, mine, frequent[first:], min_count, children)
                    yield start + first, children

    def add(self, name: tuple[int, ...], nodes: Array) -> None:
        notes = np.empty((len(nodes), self._level.length), np.int32)
        self._buffers.m2.take(nodes.nbytes + notes.nbytes)
        self._waiting_bytes += nodes.nbytes + notes.nbytes
        self._waiting[name] = nodes, notes
        if self._waiting_bytes >= self._waiting_room:
            self.flush()

    def flush(self) -> None:
        if self._subsets and self._waiting:
            self._subsets.look_up(list(self._waiting.values()))
        for name, (nodes, notes) in self._waiting.items():
            settle(self._buffers, self._level, name, nodes, notes, self.output)
        self._buffers.m2.give_back(self._waiting_bytes)
        self._waiting, self._waiting_bytes = {}, 0


class _Passes:
    """Each iteration is a pass over the T-blocks. As many as can stay in M1 are read only once."""

    def __init__(self, buffers: BufferManager, stack: ExitStack, level: Level) -> None:
        self._buffers, self._streamed = buffers, list(level.blocks)
        self._kept: list[TBlock] = []
        while self._streamed:
            sizes = [block.pages.nbytes for block in self._streamed]
            if sizes[0] + max(sizes[1:], default=0) > buffers.m1.free:
                break
            self._kept.append(stack.enter_context(loaded(buffers, self._streamed.pop(0))))
        self.resident = not self._streamed

    def __iter__(self) -> Iterator[TBlock]:
        yield from self._kept
        for stored in self._streamed:
            with loaded(self._buffers, stored) as block:
                yield block


def _tips(buffers: BufferManager, nodes: Array, end: Extent) -> Array:
    """The last items of the nodes, and of the last one's later siblings."""
    tips, (bucket, _, stop) = [nodes[:, -1]], end
    for part in Extent(bucket, stop, stop + int(nodes[-1, LATER])).pieces(buffers.m2.free):
        with buffers.block([part], buffers.m2) as later:
            tips.append(later[:, -1].copy())
    return np.concatenate(tips)
