"""Apriori's loop: each level is joined from the one above, counted in passes, and pruned."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any

import numpy as np

from ...jit import Array
from ...model.goal import Goal
from ...model.layout import Layout
from ...model.rows import Rows, Table
from ...scheduler import Pool, Task
from ...storage import Bucket, BufferManager, grouped
from ..checkpoint import Checkpoint
from ..tuples import merge_all
from .blocks import DROPPED, StoredBlock, trim, write_blocks
from .judging import Filters
from .level import Level, Output, settle
from .tasks import PIECES_IN_M2, grow, plant
from .trie import COUNT, HEAD, NO_ROOT, ROOT

_PIECES_A_WORKER = 12
_LARGEST_PIECE = 2 << 20
_WORTH_ESTIMATING = 2_000_000  # nodes in a level
_WORTH_SHARING = 2000  # nodes in a level
_WORTH_TRIMMING = 0.7  # the share of the items' occurrences that would be left


def mine_apriori(pool: Pool, checkpoint: Checkpoint, rows: Rows, goal: Goal) -> None:
    frequent = np.flatnonzero(rows.item_counts >= goal.min_count)
    items = frequent[np.argsort(rows.item_counts[frequent], kind="stable")].astype(np.int32)
    if not len(items):
        return
    ranks = np.full(len(rows.item_counts), DROPPED, np.int32)
    ranks[items] = np.arange(len(items))
    if isinstance(rows, Table):
        rows = replace(rows, tuples=pool.here(Task(merge_all, rows.tuples)))
    blocks = pool.here(Task(write_blocks, rows, ranks))

    rooted = goal.is_rooted
    tries = [False, True] if rooted and goal.itemsets else [rooted]
    for is_rooted in tries:
        if checkpoint.resume_point is None or checkpoint.resume_point[0] <= is_rooted:
            trie = _Trie(
                pool, checkpoint, rows, goal, items, is_rooted, is_rooted == rooted, blocks
            )
            trie.search(ranks)


@dataclass
class _Trie:
    pool: Pool
    checkpoint: Checkpoint
    rows: Rows
    goal: Goal
    items: Array
    rooted: bool
    gives_rules: bool
    blocks: list[StoredBlock]
    _trimmed: list[Bucket] = field(default_factory=list)  # the blocks that only this trie has

    def search(self, ranks: Array) -> None:
        place = self.checkpoint.resume_point
        if place is not None and place[0] == self.rooted:
            length, joins, nodes = place[1], place[2], list(map(Bucket.from_plain, place[3]))
        else:
            length = 1
            joins, nodes = self._commit(length, self._first_level(ranks), [])
        occurring = self.rows.item_counts[self.items]
        while joins:
            if sum(bucket.records for bucket in nodes) >= _WORTH_ESTIMATING:
                self.checkpoint.limits.review()
            length += 1
            outputs = self._next_level(length, nodes)
            joins, nodes = self._commit(length, outputs, nodes)
            alive = np.logical_or.reduce([output.alive for output in outputs])
            if joins and occurring[alive].sum() < _WORTH_TRIMMING * occurring.sum():
                occurring = occurring * alive
                self._trim(alive, length + 1)

    def _first_level(self, ranks: Array) -> list[Output]:
        level, counts = self._level(1), self.rows.item_counts[self.items]
        if not self.rooted:
            return [self.pool.here(Task(_single_items, level, counts))]
        wanted = ranks if self.goal.consequents is None else ranks[list(self.goal.consequents)]
        roots = np.sort(wanted[wanted != DROPPED])
        shares = np.array_split(roots, self.pool.budget.workers)
        tasks = [Task(plant, level, s, counts, self.rows.total) for s in shares if len(s)]
        return self._run(1, tasks)

    def _next_level(self, length: int, nodes: list[Bucket]) -> list[Output]:
        """Workers take pieces in turn. Each loads the T-blocks and the level above only once."""
        size, level = sum(bucket.nbytes for bucket in nodes), self._level(length)
        budget, scanned = self.pool.budget, sum(block.pages.nbytes for block in self.blocks)
        is_small = sum(bucket.records for bucket in nodes) + scanned // 800 < _WORTH_SHARING
        workers = 1 if is_small else budget.workers
        # Small pieces even out the work, but each costs a pass over the rows that M1 cannot keep.
        each, largest = (_PIECES_A_WORKER, _LARGEST_PIECE) if scanned <= budget.m1 else (4, size)
        piece_bytes = min(budget.m2 // PIECES_IN_M2, largest)
        if workers > 1:
            piece_bytes = min(piece_bytes, max(size // (workers * each), 1024))
        pieces = list(enumerate(grouped(nodes, piece_bytes)))
        shares = [pieces[first::workers] for first in range(min(workers, len(pieces)))]
        above = nodes if level.looks_up else []
        tasks = [Task(grow, level, share, above) for share in shares]
        return self._run(self._rule_length(length), tasks)

    def _run(self, rule_length: int, tasks: list[Task[Output]]) -> list[Output]:
        with self.checkpoint.charging(rule_length):
            return self.pool.map(f"Length {rule_length}", tasks)

    def _commit(
        self, length: int, outputs: Sequence[Output], above: list[Bucket]
    ) -> tuple[int, list[Bucket]]:
        nodes = sorted((b for output in outputs for b in output.nodes), key=lambda b: b.id)
        joins = sum(output.joins for output in outputs)
        for output in outputs:
            self.checkpoint.add(output.rules)
            self.checkpoint.itemsets += output.itemsets
            if self.gives_rules and self._rule_length(length):
                self.checkpoint.tally(self._rule_length(length), output.candidates, 0)
        self.pool.store.drop(*above)
        place: list[Any] = [self.rooted, length, joins]
        self.checkpoint.save(lambda: [*place, [bucket.to_plain() for bucket in nodes]])
        return joins, nodes

    def _trim(self, alive: Array, shortest: int) -> None:
        step = math.ceil(len(self.blocks) / self.pool.budget.workers) or 1
        tasks = [
            Task(
                trim, self.blocks[at : at + step], f"{self.rooted} {shortest} {at}", alive, shortest
            )
            for at in range(0, len(self.blocks), step)
        ]
        self.blocks = [block for some in self.pool.map("Trimming", tasks) for block in some]
        self.pool.store.drop(*self._trimmed)
        self._trimmed = [block.pages for block in self.blocks]

    def _rule_length(self, length: int) -> int:
        return length if self.rooted else length - 1

    def _level(self, length: int) -> Level:
        goal, rule_length = self.goal, self._rule_length(length)
        improvement = goal.min_improvement or Fraction(0)
        wants_itemsets = goal.itemsets and not self.rooted
        return Level(
            length,
            self.rooted,
            goal.thresholds,
            Filters(
                goal.general, goal.min_improvement is not None, *improvement.as_integer_ratio()
            ),
            self.items,
            goal.layout(self.rows, rule_length) if self.gives_rules and rule_length else None,
            Layout.of_baskets(len(self.rows.item_counts), length - 1) if wants_itemsets else None,
            rule_length != goal.max_length,
            self.blocks,
            self.checkpoint.limits.max_bytes,
        )


def _single_items(buffers: BufferManager, level: Level, counts: Array) -> Output:
    output = Output(np.zeros(len(counts), bool))
    nodes = np.zeros((len(counts), HEAD + 1), np.int32)
    nodes[:, COUNT], nodes[:, ROOT], nodes[:, HEAD] = counts, NO_ROOT, np.arange(len(counts))
    settle(buffers, level, (0,), nodes, nodes[:, :1].copy(), output)
    return output
