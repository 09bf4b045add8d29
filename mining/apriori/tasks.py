"""What a worker does within one level: count its share of the joins, and prune them."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack

import numpy as np

from ...jit import Array
from ...model.hashing import new_index
from ...storage import Bucket, BufferManager, Extent
from .blocks import IndexedRows, loaded
from .counting import count_joins, new_bitmaps
from .level import LevelPlan, LevelResult, NodeRange, node_bytes, store_nodes
from .pairs import PAIR_BYTES, bounded_ranges, frequent_pairs, pair_with_later, pair_with_roots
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
_LARGEST_BATCH = 8 << 20
_AMPLE_BYTES = 48 << 20  # for subsets: a larger level is quicker in pieces, which reuse memory
_TASK_STEPS = 1 << 32  # words of bitmaps counted: a few seconds
_STEPS_A_BYTE = 100  # or this many for each byte that a task must load before it can start


def count_level(
    buffers: BufferManager, level: LevelPlan, pieces: Sequence[NodeRange], above: Sequence[Bucket]
) -> LevelResult:
    """Join and count pieces of the level `above`, for a few seconds or up to the quota."""
    with ExitStack() as stack:
        counter = _LevelCounter(buffers, stack, level, above)
        for place, piece in enumerate(pieces):
            if rest := counter.extend(piece):
                counter.result.unfinished = [rest, *pieces[place + 1 :]]
                break
        counter.flush()
    return counter.result


class _LevelCounter:
    """Shares M2 among the level above, the counters, and new nodes that wait for their subsets.

    `_pair` and `_join` yield frequent children, each batch with the index of its first parent.
    """

    def __init__(
        self, buffers: BufferManager, stack: ExitStack, level: LevelPlan, above: Sequence[Bucket]
    ) -> None:
        m2, ranks = buffers.m2, len(level.items)
        self.result = LevelResult(np.zeros(ranks, bool))
        self._buffers, self._level = buffers, level
        self._passes = _Passes(buffers, stack, level)
        if level.length > 2:
            bitmaps = new_bitmaps(m2, m2.free // 8, ranks, level.length - 1)
            self._bitmaps = stack.enter_context(bitmaps)
        free = min(m2.free, max(_AMPLE_BYTES, sum(bucket.nbytes for bucket in above) // 2))
        self._subsets, unused = None, m2.free - free
        if above:
            self._subsets = Subsets(buffers, stack, above, ranks, free * 3 // 5)
        # A level that passes through M2 does so at each flush, so many nodes then wait for one.
        reserved = self._subsets.reserved if self._subsets else 0
        self._waiting_room = (m2.free - unused - reserved) // 2 if reserved else 0
        self._waiting: dict[tuple[int, ...], tuple[Array, Array]] = {}
        self._waiting_bytes = 0
        room = m2.free - reserved - self._waiting_room - m2.capacity // PIECES_IN_M2
        # Passes over resident rows are free. The bound on pairs is usually far too high.
        cached = _CACHED_BYTES * (1 if level.length > 2 else 8)
        self._counter_room = min(room // 2, cached) if self._passes.resident else room // 2
        self._batch = min(room // 3, _LARGEST_BATCH) // node_bytes(level)
        self._rows = sum(block.ends[0] for block in level.blocks)
        loaded_bytes = sum(b.nbytes for b in [*above, *(block.pages for block in level.blocks)])
        self._steps_left = max(_TASK_STEPS, _STEPS_A_BYTE * loaded_bytes)

    def extend(self, piece: NodeRange) -> NodeRange | None:
        """Make the children of a piece's nodes. Returns what is left, if the task must end."""
        level, buffers, is_paired = self._level, self._buffers, self._level.length <= 2
        with buffers.block(piece.extents, buffers.m2) as nodes:
            nodes = nodes[piece.start :]
            rows = np.maximum(nodes[:, COUNT], nodes[:, ANTECEDENT_COUNT]).clip(max=self._rows)
            if is_paired:
                longest = max((block.longest for block in level.blocks), default=1)
                later = len(level.items) - 1 - nodes[:, HEAD]
                others = np.count_nonzero(level.is_root) if level.length == 1 else later
                steps = rows.astype(np.int64) * (longest - 1)
                candidates = np.minimum(others, steps)
            else:
                last_items = _last_items(buffers, nodes, piece.extents[-1])
                candidates = nodes[:, LATER]
                steps = candidates * (4 + rows.clip(max=self._rows // 64).astype(np.int64))
            most = self._counter_room // (PAIR_BYTES if is_paired else 8)
            for start, stop in bounded_ranges(
                candidates, min(most, level.quota // node_bytes(level))
            ):
                waiting = sum(len(children) for children, _ in self._waiting.values())
                written = self.result.written + waiting * node_bytes(level)
                if written > level.quota or self._steps_left < 0:
                    return piece._replace(start=piece.start + start)
                some = nodes[start:stop]
                if is_paired:
                    made = self._pair(some, int(candidates[start:stop].sum()))
                else:
                    made = self._join(some, last_items[start:])
                for first, children in made:
                    self._add((piece.number, piece.start + start + first), children)
                self._steps_left -= int(steps[start:stop].sum())
                self.result.joined += int(some[:, LATER].sum())
        return None

    def _pair(self, nodes: Array, most: int) -> Iterator[tuple[int, Array]]:
        """For nodes of one item, which have at `most` so many children.

        The first level of a rooted trie adds a root to them, and the second of any trie an item.
        """
        level, m2, adds_root = self._level, self._buffers.m2, self._level.length == 1
        with new_index(m2, most, 2) as index:
            if adds_root:
                counted = pair_with_roots(index, self._passes, nodes, level.is_root)
            else:
                counted = pair_with_later(index, self._passes, nodes, len(level.items))
            pairs = frequent_pairs(counted, level.thresholds.min_count)
        del index, counted  # which are no longer charged
        self.result.candidates += pairs.tried
        with m2.hold(3 * pairs.counts.nbytes):
            for first, last in bounded_ranges(np.bincount(pairs.first), self._batch):
                mine = slice(*pairs.first.searchsorted([first, last]))
                children = np.zeros((mine.stop - mine.start, HEAD + level.length), np.int32)
                children[:, :2] = pairs.counts[mine, None].copy().view(np.int32)
                children[:, BEST_ANTECEDENT_COUNT] = 1
                children[:, ROOT : HEAD + 1] = nodes[pairs.first[mine], ROOT:]
                children[:, ROOT if adds_root else -1] = pairs.item[mine]
                if adds_root:  # the only shorter rule has an empty antecedent
                    children[:, ANTECEDENT_COUNT] = level.item_counts[children[:, HEAD]]
                    children[:, BEST_COUNT] = level.item_counts[children[:, ROOT]]
                    children[:, BEST_ANTECEDENT_COUNT] = level.total
                yield first, children

    def _join(self, nodes: Array, last_items: Array) -> Iterator[tuple[int, Array]]:
        """For longer nodes."""
        min_count = self._level.thresholds.min_count
        with self._buffers.m2.array((int(nodes[:, LATER].sum()),)) as counters:
            counters[:] = 0
            for block in self._passes:
                count_joins(block, nodes, last_items, self._bitmaps, counters)
            self.result.candidates += len(counters)
            frequent = np.empty(len(nodes), np.int64)
            count_frequent(nodes, counters, min_count, frequent)
            for first, last in bounded_ranges(frequent, self._batch):
                children = np.empty((frequent[first:last].sum(), nodes.shape[1] + 1), np.int32)
                mine, lasts = counters[nodes[:first, LATER].sum() :], last_items[first:]
                join(nodes[first:last], lasts, mine, frequent[first:], min_count, children)
                yield first, children

    def _add(self, name: tuple[int, ...], nodes: Array) -> None:
        subset_counts = np.empty((len(nodes), self._level.length), np.int32)
        if self._level.length == 1:  # the rows that violate the rule with an empty antecedent
            subset_counts[:, 0] = self._level.total - nodes[:, BEST_COUNT]
        self._buffers.m2.take(nodes.nbytes + subset_counts.nbytes)
        self._waiting_bytes += nodes.nbytes + subset_counts.nbytes
        self._waiting[name] = nodes, subset_counts
        if self._waiting_bytes >= self._waiting_room:
            self.flush()

    def flush(self) -> None:
        if self._subsets and self._waiting:
            self._subsets.look_up(list(self._waiting.values()))
        for name, (nodes, subset_counts) in self._waiting.items():
            store_nodes(self._buffers, self._level, name, nodes, subset_counts, self.result)
        self._buffers.m2.give_back(self._waiting_bytes)
        self._waiting, self._waiting_bytes = {}, 0


class _Passes:
    """Each iteration is a pass over the T-blocks. As many as can stay in M1 are read only once."""

    def __init__(self, buffers: BufferManager, stack: ExitStack, level: LevelPlan) -> None:
        self._buffers, self._streamed = buffers, list(level.blocks)
        self._kept: list[IndexedRows] = []
        while self._streamed:
            sizes = [block.pages.nbytes for block in self._streamed]
            if sizes[0] + max(sizes[1:], default=0) > buffers.m1.free:
                break
            self._kept.append(stack.enter_context(loaded(buffers, self._streamed.pop(0))))
        self.resident = not self._streamed

    def __iter__(self) -> Iterator[IndexedRows]:
        yield from self._kept
        for stored in self._streamed:
            with loaded(self._buffers, stored) as block:
                yield block


def _last_items(buffers: BufferManager, nodes: Array, end: Extent) -> Array:
    """The last items of the nodes, and of the last one's later siblings."""
    last_items, (bucket, _, stop) = [nodes[:, -1]], end
    for part in Extent(bucket, stop, stop + int(nodes[-1, LATER])).pieces(buffers.m2.free):
        with buffers.block([part], buffers.m2) as later:
            last_items.append(later[:, -1].copy())
    return np.concatenate(last_items)
