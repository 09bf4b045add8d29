"""A worker's share of the search by items. Rows that outgrow M1 are dealt into buckets by item."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np

from ....jit import Array
from ....model.layout import pack_pair
from ....storage import BufferManager, in_batches
from .bitmaps import bitmap_words, fill_bitmaps, is_dense, start_bitmaps, tally_weights
from .descent import CROWDED, DONE, descend, family_cells
from .lists import index_lists
from .nodes import (
    DEPTH,
    FIRST,
    FLOOR,
    MADE,
    OPTIONALS,
    OWED,
    PLACE,
    SIZE,
    STEPS,
    STOP,
    WATCHED,
    ItemGoal,
    new_stack,
    visit,
)
from .projection import MOST_PARTS, ItemBranch, partition_rows, project, row_starts, tally_places

_TASK_STEPS = 1 << 31  # about a second
_STEPS_A_CELL = 512  # or this many, since each branch that is left starts by scanning the rows
_WINDING_DOWN = 0.5  # of a task, after which it starts no new child, so as to leave one branch
_FOUND_BYTES = 256 << 10
_LARGEST_ARENA = 8 << 30  # so that a cell's index fits another
_SPARE_ARENA = 1 << 20
_BESIDE_ARENA = 8 << 20  # is enough to read the rows through
_COPIES = 8  # of a bucket, that one pass may deal; more parts wait for these to be searched
_SMALLEST_PAGE = 512


class Sink(Protocol):
    """What becomes of the families that a search finds."""

    target: ItemGoal  # which `take` may tighten

    @property
    def fullness(self) -> float:
        """From 0. At 1, the task must return."""

    def take(self, families: Array) -> None: ...


class ItemBranchResult(NamedTuple):
    visits: dict[int, int]  # nodes, by the length of their base
    steps: int
    unfinished: list[ItemBranch]


def search_items(
    buffers: BufferManager, name: tuple[str, int], branch: ItemBranch, sink: Sink
) -> ItemBranchResult:
    """Search for a short time, and until the sink is full. `name` is for the buckets it deals."""
    longest = sink.target.longest_row
    most = min(8 * branch.rows.nbytes + _SPARE_ARENA, _LARGEST_ARENA)
    most = min(most, max(buffers.m1.free * 3 // 4, buffers.m1.free - _BESIDE_ARENA))
    spare = min(buffers.m2.free // 4, _FOUND_BYTES)
    with (
        buffers.m1.array((most // 8,)) as arena,
        buffers.m2.hold(spare),
    ):
        found = np.empty(spare // 4 + family_cells(len(branch.items), longest), np.uint32)
        return _ItemSearcher(buffers, name, branch, sink, arena, found).run()


class _ItemSearcher:
    """The first part of the arena takes the rows as they are read."""

    def __init__(
        self,
        buffers: BufferManager,
        name: tuple[str, int],
        branch: ItemBranch,
        sink: Sink,
        arena: Array,
        found: Array,
    ) -> None:
        self._buffers, self._sink = buffers, sink
        self._stack = new_stack(len(branch.items), sink.target.longest_row, arena, found)
        self._chunk_cells = len(arena) * 9 // 10
        self._names = ((*name, serial) for serial in itertools.count())
        self._most_steps = max(_TASK_STEPS, _STEPS_A_CELL * branch.rows.records)
        self._waiting = [branch]
        self._dealt: list[ItemBranch] = []

    def run(self) -> ItemBranchResult:
        while self._waiting and self._spent < _WINDING_DOWN:
            self._expand(self._waiting.pop())
        visits = {length: n for length, n in enumerate(self._stack.visits.tolist()) if n}
        return ItemBranchResult(visits, int(self._stack.state[STEPS]), self._waiting + self._dealt)

    @property
    def _spent(self) -> float:
        """The share of the task's room or of its steps, whichever is larger."""
        return max(self._sink.fullness, int(self._stack.state[STEPS]) / self._most_steps)

    def _chunks(self, branch: ItemBranch) -> Iterator[Array]:
        target, out = self._sink.target, self._stack.cells[: self._chunk_cells]
        self._stack.state[STEPS] += 8 * branch.rows.records
        return project(self._buffers, branch, len(target.watched), target.longest_row, out)

    def _expand(self, branch: ItemBranch) -> None:
        stack, size, depth = self._stack, len(branch.items), len(branch.base)
        if branch.counts[branch.first : branch.stop].max() < self._sink.target.thresholds.min_count:
            return
        self._enter(branch)
        counts, volumes = np.zeros((2, size), np.int64)
        stack.cursors[:] = chunks = rows = cells = width = 0
        may_outgrow = branch.rows.records + 2 > self._chunk_cells
        for chunk in self._chunks(branch):
            starts = row_starts(chunk)
            width = tally_weights(chunk, starts, stack.cursors)
            chunks, rows, cells = chunks + 1, rows + len(starts), cells + len(chunk) - 1
            if may_outgrow:
                tally_places(chunk, starts, counts, volumes)
        top = min(cells, self._chunk_cells) // 2 + 1
        bitmaps_fit = top + bitmap_words(width, size) <= len(stack.words)
        if bitmaps_fit and is_dense(width, size, rows, cells - rows):
            start_bitmaps(stack, depth, width, top)
            stack.tally[:size] = np.arange(1, size + 1)
            for some in [starts] if chunks == 1 else map(row_starts, self._chunks(branch)):
                fill_bitmaps(stack, depth, some)
            stack.tally[:size] = 0
            self._search(branch)
        elif chunks == 1:
            index_lists(stack, depth, 0, cells)
            self._search(branch)
        elif branch.stop - branch.first == 1:
            self._visit_large(branch, counts)
        else:
            self._split(branch, (volumes * (branch.counts > 0)).tolist())

    def _search(self, branch: ItemBranch) -> None:
        stack, outcome = self._stack, None
        while outcome != DONE:
            outcome = descend(stack, self._sink.target)
            self._flush()
            if outcome == CROWDED:
                self._waiting.append(self._left(branch, stack.state[DEPTH] + 1, 0))
            if self._spent >= 1:
                self._leave(branch, stack.state[DEPTH])
                return
            if self._spent >= _WINDING_DOWN:
                self._leave(branch, stack.state[FLOOR])

    def _leave(self, branch: ItemBranch, deepest: int) -> None:
        """Take from the frames down to this one the children that they have still to visit."""
        stack, share = self._stack, branch.share / (branch.stop - branch.first)  # of one child
        for depth in range(stack.state[FLOOR], deepest + 1):
            children = int(stack.frames[depth, STOP] - stack.frames[depth, PLACE])
            share /= 1 if depth == stack.state[FLOOR] else children + 1
            if children:
                self._waiting.append(self._left(branch, depth, share * children))
                stack.frames[depth, STOP] = stack.frames[depth, PLACE]

    def _visit_large(self, branch: ItemBranch, counts: Array) -> None:
        """Visit a child that outgrows M1, from the counts of its rows' items."""
        counts[branch.first], target, depth = 0, self._sink.target, len(branch.base)
        places = np.flatnonzero(counts >= target.thresholds.min_count)
        self._stack.frequent[: len(places)] = pack_pair(counts[places], places)
        if visit(self._stack, depth, branch.first, len(places), target):
            self._waiting.append(self._left(branch, depth + 1, branch.share))
        self._flush()

    def _split(self, branch: ItemBranch, volumes: list[int]) -> None:
        """Deal the rows of the first children into parts that fit, and leave the rest for later."""
        places = range(branch.first, branch.stop)
        most = max(1, min(MOST_PARTS, self._buffers.m2.free // _SMALLEST_PAGE))
        parts = in_batches(places, self._chunk_cells - 2, volumes.__getitem__)
        copied = _COPIES * branch.rows.records
        parts = iter(next(in_batches(parts, copied, lambda part: sum(volumes[p] for p in part))))
        cuts = [branch.first, *(part[-1] + 1 for part in itertools.islice(parts, most))]
        if cuts[-1] < branch.stop:
            self._dealt.append(branch.part(cuts[-1], branch.stop))
        chunks = self._chunks(branch.part(branch.first, cuts[-1]))
        self._dealt += partition_rows(self._buffers, branch, chunks, cuts, self._names)

    def _enter(self, branch: ItemBranch) -> None:
        stack, size, depth = self._stack, len(branch.items), len(branch.base)
        stack.base[:depth], stack.optional[: len(branch.optional)] = branch.base, branch.optional
        stack.items[:size], stack.counts[:size] = branch.items, branch.counts
        frame = 0, size, branch.first, branch.stop, len(branch.optional), -1
        stack.frames[depth, [FIRST, SIZE, PLACE, STOP, OPTIONALS, WATCHED]] = frame
        stack.state[[FLOOR, DEPTH]] = depth

    def _left(self, within: ItemBranch, depth: int, share: float) -> ItemBranch:
        """The children that a frame has still to visit."""
        stack = self._stack
        frame = stack.frames[depth].tolist()
        live = slice(frame[FIRST], frame[FIRST] + frame[SIZE])
        return within._replace(
            base=stack.base[:depth].copy(),
            optional=stack.optional[: frame[OPTIONALS]].copy(),
            items=stack.items[live].copy(),
            counts=stack.counts[live].copy(),
            first=frame[PLACE],
            stop=frame[STOP],
            share=share,
        )

    def _flush(self) -> None:
        made, self._stack.state[[MADE, OWED]] = self._stack.state[MADE], 0
        if made:
            self._sink.take(self._stack.found[:made])
