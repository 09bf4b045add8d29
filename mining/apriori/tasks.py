"""What a worker does within one level: count its share of the joins, prune them, write rules."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ...jit import Array
from ...storage import Bucket, BufferManager, Extent
from ..found import ITEMSETS, RuleBatch, RuleBucket
from ..goal import Bar
from ..layout import Layout
from .blocks import StoredBlock, TBlock, loaded
from .counting import count_joins, count_with_root, new_bitmaps
from .judging import Filters, Packing, judge_itemsets, judge_rules
from .subsets import Subsets
from .trie import (
    ANTECEDENT_COUNT,
    BEST_ANTECEDENT_COUNT,
    BEST_COUNT,
    COUNT,
    HEAD,
    LATER,
    NODES,
    ROOT,
    count_frequent,
    join,
    link_siblings,
    mark_alive,
)

PIECES_IN_M2 = 12  # a piece of the level above takes at most one of these shares
_CACHED_BYTES = 2 << 20
_LARGEST_BATCH = 8 << 20
_EVERY_ITEMSET = Bar(0, 1, 1)


class Level(NamedTuple):
    """How to make the nodes of one length."""

    length: int
    rooted: bool
    bar: Bar
    filters: Filters
    items: Array  # int32[rank]
    layout: Layout | None  # of the rules, if they are wanted
    itemset_layout: Layout | None
    extend: bool
    blocks: Sequence[StoredBlock]
    max_bytes: int  # a task that writes more gives up

    @property
    def looks_up(self) -> bool:
        compares = self.filters.general or self.filters.improves
        return compares if self.rooted else self.layout is not None


@dataclass
class Output:
    alive: Array  # bool[rank]: whether a node has the item
    candidates: int = 0
    joins: int = 0  # the next level's candidates
    written: int = 0  # bytes
    nodes: list[Bucket] = field(default_factory=list)  # each has whole groups of siblings
    rules: list[RuleBucket] = field(default_factory=list)
    itemsets: list[RuleBucket] = field(default_factory=list)


def plant(
    buffers: BufferManager, level: Level, roots: Sequence[int], counts: Array, total: int
) -> Output:
    """The first level of a rooted trie: each root with each item. `counts` are the items' own."""
    output = Output(np.zeros(len(counts), bool))
    with ExitStack() as stack:
        passes = _Passes(buffers, stack, level)
        step = max(1, buffers.m2.free // 4 // (8 * len(counts)))
        for some in (roots[at : at + step] for at in range(0, len(roots), step)):
            with buffers.m2.array((len(some), len(counts))) as together:
                together[:] = 0
                for block in passes:
                    for root, row in zip(some, together, strict=True):
                        count_with_root(block, root, row)
                output.candidates += together.size - len(some)
                together[range(len(some)), some] = 0
                frequent = together >= level.bar.min_count
                for start, stop in _runs(frequent.sum(axis=1), _batch_size(buffers, level)):
                    place, item = np.nonzero(frequent[start:stop])
                    with buffers.m2.array((len(item), HEAD + 1), np.int32) as nodes:
                        nodes[:, ROOT], nodes[:, HEAD] = np.array(some)[start + place], item
                        nodes[:, COUNT] = together[start + place, item]
                        nodes[:, ANTECEDENT_COUNT] = counts[item]
                        nodes[:, BEST_COUNT] = counts[nodes[:, ROOT]]
                        nodes[:, BEST_ANTECEDENT_COUNT] = total
                        violations = total - nodes[:, BEST_COUNT, None]
                        settle(buffers, level, (some[start],), nodes, violations, output)
    return output


def grow(
    buffers: BufferManager,
    level: Level,
    share: Sequence[tuple[int, list[Extent]]],
    above: Sequence[Bucket],
) -> Output:
    """Join and count numbered pieces of the level `above`, in as many passes as M2 needs."""
    output, m2 = Output(np.zeros(len(level.items), bool)), buffers.m2
    with ExitStack() as stack:
        passes = _Passes(buffers, stack, level)
        bitmaps = stack.enter_context(
            new_bitmaps(m2, m2.free // 8, len(level.items), level.length - 1)
        )
        subsets = None
        if level.looks_up:
            subsets = Subsets(
                buffers, stack, above, level.rooted, len(level.items), m2.free * 3 // 5
            )
        # A level that passes through M2 does so once for each brood, so broods are then large.
        reserved = subsets.reserved if subsets else 0
        brood_bytes = (m2.free - reserved) // 2 if reserved else 0
        room = m2.free - reserved - brood_bytes - m2.capacity // PIECES_IN_M2
        most_counters = (min(room // 2, _CACHED_BYTES) if passes.resident else room // 2) // 8
        batch = _batch_size(buffers, level, room // 3)
        brood = _Brood(buffers, level, subsets, brood_bytes, output)
        for number, extents in share:
            with _with_tips(buffers, extents) as (nodes, tips):
                for start, stop in _runs(nodes[:, LATER], most_counters):
                    some, its_tips = nodes[start:stop], tips[start:]
                    with m2.array((int(some[:, LATER].sum()),)) as counters:
                        counters[:] = 0
                        for block in passes:
                            count_joins(block, some, its_tips, bitmaps, counters)
                        output.candidates += len(counters)
                        for at, children in _children(level, some, its_tips, counters, batch):
                            brood.add((number, start + at), children)
            if output.written > level.max_bytes:
                break
        brood.flush()
    return output


def settle(
    buffers: BufferManager,
    level: Level,
    name: tuple[int, ...],
    nodes: Array,
    notes: Array,
    output: Output,
) -> None:
    """Store the rules and itemsets of frequent nodes, and the nodes that are to be extended."""
    store, keep = buffers.store, np.ones(len(nodes), bool)
    found = []
    if layout := level.layout:
        most = len(nodes) if level.rooted else len(nodes) * level.length + 1
        with buffers.m2.array((most, layout.words + 1)) as rules:
            packing = _packing(level, layout)
            if level.rooted:
                made = judge_rules(nodes, notes, level.bar, level.filters, packing, rules, keep)
            else:
                made = judge_itemsets(nodes, notes, level.bar, packing, False, rules)
            if made:
                length = level.length if level.rooted else level.length - 1
                found.append(RuleBucket.write(store, length, name, RuleBatch(layout, rules[:made])))
                output.rules.append(found[-1])
    if layout := level.itemset_layout:
        with buffers.m2.array((len(nodes) + 1, layout.words + 1)) as sets:
            judge_itemsets(nodes, notes, _EVERY_ITEMSET, _packing(level, layout), True, sets)
            found.append(
                RuleBucket.write(store, level.length, name, RuleBatch(layout, sets[:-1]), ITEMSETS)
            )
            output.itemsets.append(found[-1])
    output.written += sum(each.bucket.nbytes for each in found)

    if not keep.all():
        nodes = nodes[keep]
    if level.extend and len(nodes):
        if level.rooted or level.length == 1:
            link_siblings(nodes)
        output.nodes.append(
            store.write(NODES, level.length, (int(level.rooted), *name), nodes, scratch=True)
        )
        output.joins += int(nodes[:, LATER].sum())
        output.written += nodes.nbytes
        mark_alive(nodes, output.alive)


class _Brood:
    """New nodes that wait in M2, up to `max_bytes` of them, for their subsets to be looked up."""

    def __init__(
        self,
        buffers: BufferManager,
        level: Level,
        subsets: Subsets | None,
        max_bytes: int,
        output: Output,
    ) -> None:
        self._buffers, self._level, self._subsets, self._output = buffers, level, subsets, output
        self._max_bytes, self._bytes = max_bytes, 0
        self._waiting: dict[tuple[int, ...], tuple[Array, Array]] = {}

    def add(self, name: tuple[int, ...], nodes: Array) -> None:
        notes = np.empty((len(nodes), self._level.length), np.int32)
        self._buffers.m2.take(nodes.nbytes + notes.nbytes)
        self._bytes += nodes.nbytes + notes.nbytes
        self._waiting[name] = nodes, notes
        if self._bytes >= self._max_bytes:
            self.flush()

    def flush(self) -> None:
        if self._subsets and self._waiting:
            self._subsets.look_up(list(self._waiting.values()))
        for name, (nodes, notes) in self._waiting.items():
            settle(self._buffers, self._level, name, nodes, notes, self._output)
        self._buffers.m2.give_back(self._bytes)
        self._waiting, self._bytes = {}, 0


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


@contextmanager
def _with_tips(buffers: BufferManager, extents: list[Extent]) -> Iterator[tuple[Array, Array]]:
    """Nodes in M2, and the last items of those and of the last one's later siblings."""
    with buffers.block(extents, buffers.m2) as nodes:
        tips, (bucket, _, stop) = [nodes[:, -1]], extents[-1]
        for part in Extent(bucket, stop, stop + int(nodes[-1, LATER])).pieces(buffers.m2.free):
            with buffers.block([part], buffers.m2) as later:
                tips.append(later[:, -1].copy())
        yield nodes, np.concatenate(tips)


def _children(
    level: Level, nodes: Array, tips: Array, counters: Array, batch: int
) -> Iterator[tuple[int, Array]]:
    """The frequent joins, about `batch` at a time, each with the index of the first parent."""
    frequent = np.empty(len(nodes), np.int64)
    count_frequent(nodes, counters, level.bar.min_count, frequent)
    for start, stop in _runs(frequent, batch):
        out = np.empty((frequent[start:stop].sum(), HEAD + level.length), np.int32)
        mine = counters[nodes[:start, LATER].sum() :]
        join(nodes[start:stop], tips[start:], mine, frequent[start:], level.bar.min_count, out)
        yield start, out


def _runs(sizes: Array, most: int) -> Iterator[tuple[int, int]]:
    """Ranges whose sizes sum to more than 0 and at most `most`, unless a single one is larger."""
    ends = np.cumsum(sizes)
    start = before = 0
    while start < len(ends):
        stop = max(start + 1, int(np.searchsorted(ends, before + most, "right")))
        if ends[stop - 1] > before:
            yield start, stop
        start, before = stop, int(ends[stop - 1])


def _batch_size(buffers: BufferManager, level: Level, room: int | None = None) -> int:
    """How many new nodes fit, with their notes and their rules."""
    layout = level.layout or level.itemset_layout
    rule_bytes = 8 * (layout.words + 1 if layout else 0) * (1 if level.rooted else level.length)
    room = buffers.m2.free // 2 if room is None else room
    return min(room, _LARGEST_BATCH) // (4 * (HEAD + 2 * level.length) + rule_bytes + 8)


def _packing(level: Level, layout: Layout) -> Packing:
    sizes = () if layout.positional else layout.sizes[1:]
    fields_of = np.repeat(np.arange(1, len(sizes) + 1, dtype=np.int32), np.array(sizes, int))
    return Packing(level.items, fields_of, layout.fields, *np.empty((2, level.length), np.int64))
