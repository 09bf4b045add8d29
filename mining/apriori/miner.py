"""Apriori's loop: each level is joined from the one above, counted in passes, and pruned."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction

import numpy as np

from ...jit import Array
from ...model.goal import Goal
from ...model.rows import Rows, Table
from ...model.rules import CANDIDATES
from ...scheduler import Pool, Task
from ...storage import Bucket, BufferManager, grouped
from ..checkpoint import UNREPORTED, Checkpoint
from ..tuples import merge_all
from .blocks import DROPPED, StoredBlock, trim, write_blocks
from .judging import RedundancyFilters
from .level import LevelPlan, LevelResult, NodeRange, store_nodes
from .tasks import PIECES_IN_M2, count_level
from .trie import single_items

_PIECES_A_WORKER = 12
_LARGEST_PIECE = 2 << 20
_WORTH_ESTIMATING = 2_000_000  # nodes in a level
_WORTH_SHARING = 2000  # nodes in a level
_WORTH_TRIMMING = 0.7  # the share of the items' occurrences that would be left


def mine_apriori(pool: Pool, checkpoint: Checkpoint, rows: Rows, goal: Goal) -> None:
    frequent = np.flatnonzero(rows.item_counts >= goal.min_count)
    items = frequent[np.argsort(rows.item_counts[frequent], kind="stable")].astype(np.int32)
    is_root = np.isin(items, goal.consequents) if goal.consequents else np.ones(len(items), bool)
    if not is_root.any():
        return
    ranks = np.full(len(rows.item_counts), DROPPED, np.int32)
    ranks[items] = np.arange(len(items))
    if isinstance(rows, Table):
        rows = replace(rows, tuples=merge_all(pool, rows.tuples))
    blocks = pool.alone(Task(write_blocks, rows, ranks))
    _Trie(pool, checkpoint, rows, goal, items, is_root, goal.is_rooted, blocks).search()


@dataclass
class _Trie:
    pool: Pool
    checkpoint: Checkpoint
    rows: Rows
    goal: Goal
    items: Array
    is_root: Array  # bool[rank]: whether it may be a consequent
    rooted: bool
    blocks: list[StoredBlock]
    _trimmed: list[Bucket] = field(default_factory=list)  # the blocks that only this trie has

    def search(self) -> None:
        saved = self.checkpoint.resume_point
        if saved is not None:
            length, joins, nodes = saved[0], saved[1], list(map(Bucket.from_plain, saved[2]))
        else:
            length = 1
            joins, nodes = self._commit(length, self._first_level(), [])
        occurring = self.rows.item_counts[self.items]
        while joins:
            length += 1
            results = self._next_level(length, nodes, joins)
            joins, nodes = self._commit(length, results, nodes)
            alive = np.logical_or.reduce([result.alive for result in results])
            if joins and occurring[alive].sum() < _WORTH_TRIMMING * occurring.sum():
                occurring = occurring * alive
                self._trim(alive, length + 1)

    def _first_level(self) -> list[LevelResult]:
        if not self.rooted:
            return [self.pool.here(Task(_store_single_items, self._level(1)))]
        items = single_items(self.rows.item_counts[self.items])
        stored = self.pool.store.write(CANDIDATES, 0, "items", items, scratch=True)
        results = self._next_level(1, [stored], len(items))
        self.pool.store.drop(stored)
        return results

    def _next_level(self, length: int, nodes: list[Bucket], joins: int) -> list[LevelResult]:
        """A task that ends early is a sign of a long search, and is followed by another."""
        level = self._level(length)
        checkpoint = self.checkpoint
        rule_length = self._rule_length(length)
        above = nodes if level.looks_up and length > 1 else []
        stage, shares = f"Length {rule_length}", self._shares(length, nodes)
        results: list[LevelResult] = []
        with checkpoint.charging(rule_length):
            done = 0
            checkpoint.report(stage, done, joins)
            while shares:
                if results or sum(bucket.records for bucket in nodes) >= _WORTH_ESTIMATING:
                    checkpoint.limits.review(closely=bool(results))
                tasks = [Task(count_level, level, share, above) for share in shares]
                ended = {}
                for index, result in self.pool.as_completed(UNREPORTED, tasks):
                    ended[index], done = result, done + result.joined
                    checkpoint.report(stage, done, joins)
                results += [ended[index] for index in range(len(tasks))]
                shares = [r.unfinished for r in results[-len(tasks) :] if r.unfinished]
        return results

    def _shares(self, length: int, nodes: list[Bucket]) -> list[list[NodeRange]]:
        """Workers take pieces in turn, so that each loads the T-blocks and the level only once."""
        size = sum(bucket.nbytes for bucket in nodes)
        budget, scanned = self.pool.budget, sum(block.pages.nbytes for block in self.blocks)
        is_small = sum(bucket.records for bucket in nodes) + scanned // 800 < _WORTH_SHARING
        workers = 1 if is_small else budget.workers
        # Small pieces even out the work, but each costs a pass over the rows that M1 cannot keep.
        each, largest = (_PIECES_A_WORKER, _LARGEST_PIECE) if scanned <= budget.m1 else (4, size)
        piece_bytes = min(budget.m2 // PIECES_IN_M2, largest)
        if workers > 1:
            piece_bytes = min(piece_bytes, max(size // (workers * each), 1024 * (length > 1)))
        pieces = [NodeRange(*numbered) for numbered in enumerate(grouped(nodes, piece_bytes))]
        return [pieces[first::workers] for first in range(min(workers, len(pieces)))]

    def _commit(
        self, length: int, results: Sequence[LevelResult], above: list[Bucket]
    ) -> tuple[int, list[Bucket]]:
        nodes = sorted((b for result in results for b in result.nodes), key=lambda b: b.id)
        joins = sum(result.joins for result in results)
        for result in results:
            self.checkpoint.add(result.rules)
            if self._rule_length(length):
                self.checkpoint.tally(self._rule_length(length), result.candidates, 0)
        self.pool.store.drop(*above)
        self.checkpoint.save(lambda: [length, joins, [bucket.to_plain() for bucket in nodes]])
        return joins, nodes

    def _trim(self, alive: Array, shortest: int) -> None:
        step = math.ceil(len(self.blocks) / self.pool.budget.workers) or 1
        tasks = [
            Task(trim, self.blocks[at : at + step], f"{shortest} {at}", alive, shortest)
            for at in range(0, len(self.blocks), step)
        ]
        self.blocks = [block for some in self.pool.map("Trimming", tasks) for block in some]
        self.pool.store.drop(*self._trimmed)
        self._trimmed = [block.pages for block in self.blocks]

    def _rule_length(self, length: int) -> int:
        return length if self.rooted else length - 1

    def _level(self, length: int) -> LevelPlan:
        goal, rule_length = self.goal, self._rule_length(length)
        improvement = goal.min_improvement or Fraction(0)
        ranks = slice(None if length == 1 else 0)  # only the first level needs these
        return LevelPlan(
            length,
            self.rooted,
            goal.thresholds,
            RedundancyFilters(
                goal.general, goal.min_improvement is not None, *improvement.as_integer_ratio()
            ),
            self.items,
            goal.layout(self.rows, rule_length) if rule_length else None,
            rule_length != goal.max_length,
            self.blocks,
            self.checkpoint.quota(self.pool.budget.workers),
            self.rows.item_counts[self.items[ranks]],
            self.is_root[ranks].view(np.uint8),
            self.rows.total,
        )


def _store_single_items(buffers: BufferManager, level: LevelPlan) -> LevelResult:
    nodes, result = single_items(level.item_counts), LevelResult(np.zeros(len(level.items), bool))
    store_nodes(buffers, level, (0,), nodes, nodes[:, :1].copy(), result)
    return result
