"""The paper's Figure 1, over T-buckets in pages."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from ...model.goal import Goal
from ...model.rows import Table
from ...model.rules import CANDIDATES
from ...scheduler import (
    Block,
    Hypergraph,
    Lane,
    Partition,
    Pool,
    Task,
    Vertex,
    plan_lanes,
    plan_partition,
    scatter,
)
from ...storage import Bucket
from ..checkpoint import Checkpoint
from ..tuples import frequencies, merge_capacity, merge_equal
from .cluster import Cluster
from .recipes import Recipe, plan, plan_seeds
from .tasks import Level, Output, count_lane, generate_buckets, merge_counters, origin

T = TypeVar("T")

_LARGEST_RECIPE = 8 << 20  # beyond this, more memory only costs cache misses
_CACHED_BUCKET = 512 << 10  # a T-bucket whose candidates' index stays in the cache


def mine_confident(
    pool: Pool,
    checkpoint: Checkpoint,
    table: Table,
    goal: Goal,
    partition: Mapping[int, int] | None,
    blocking: str,
) -> None:
    if len(table.cardinalities) == 1:  # only the class: an empty antecedent is no rule
        return
    if checkpoint.resume_point is not None:  # the saved rules' cells belong to that run's partition
        partition = dict(checkpoint.resume_point[2])
    miner = _Miner(pool, checkpoint, table, goal, blocking, *_t_buckets(pool, table, partition))
    if checkpoint.resume_point is None:
        length = miner.attributes
        rules = miner.level(length, plan_seeds(miner.t_buckets, miner.room), [])
    else:
        length, rules = (
            checkpoint.resume_point[0],
            list(map(Cluster.from_plain, checkpoint.resume_point[1])),
        )
    while length > 1 and rules:
        length -= 1
        recipes = plan(rules, miner.attributes, miner.partition, miner.room)
        rules = miner.level(length, recipes, rules)


def _room(pool: Pool, blocking: str) -> int:
    """The part of M2 that is for work. The rest keeps C-buckets between T-blocks.

    The default plan stores few C-buckets, so it has little to keep.
    """
    return min(pool.budget.m2 * (7 if blocking == "auto" else 3) // 8, _LARGEST_RECIPE)


def _t_buckets(
    pool: Pool, table: Table, sizes: Mapping[int, int] | None
) -> tuple[Partition, list[Cluster]]:
    merged = pool.here(Task(merge_equal, table.tuples, "merged"))
    workers, m1, _ = pool.budget
    if sizes is None:
        blocks = workers * math.ceil(1.08 * merged.nbytes / (m1 * workers))
        buckets = math.ceil(merged.nbytes / min(_room(pool, "auto") / 12, _CACHED_BUCKET))
        partition = plan_partition(frequencies(table), blocks, buckets)
    else:
        partition = Partition.of(sizes, frequencies(table))

    cells: dict[int, Bucket] = {0: merged}
    if partition.sizes:

        def cell_of(tuples: np.ndarray) -> np.ndarray:
            return partition.cells(lambda a: table.layout.codes(tuples, a + 1), len(tuples))

        count = math.prod(partition.sizes)
        cells = pool.here(Task(scatter, merged, cell_of, count, lambda cell: ("cell", cell)))
        pool.store.drop(merged)
        # Past the first merge's capacity, equal tuples may not have met yet.
        if merged.records > merge_capacity(merged, pool.budget.m2):
            dealt = cells
            tasks = [Task(merge_equal, bucket, ("merged", cell)) for cell, bucket in dealt.items()]
            cells = dict(zip(dealt, pool.map("Partitioning", tasks), strict=True))
            pool.store.drop(*dealt.values())
    every_attribute = np.array([(1 << len(table.layout.sizes) - 1) - 1])
    return partition, [
        Cluster(cell, every_attribute, np.array([bucket.records]), bucket)
        for cell, bucket in cells.items()
    ]


@dataclass
class _Miner:
    pool: Pool
    checkpoint: Checkpoint
    table: Table
    goal: Goal
    blocking: str
    partition: Partition
    t_buckets: list[Cluster]

    def __post_init__(self) -> None:
        self.attributes = len(self.table.layout.sizes) - 1
        self.room = _room(self.pool, self.blocking)
        self.vertices = [
            Vertex(bucket.cell, extent)
            for bucket in self.t_buckets
            for extent in bucket.pages.pieces(self.pool.budget.m1)
        ]
        self.has_missing = any(counts[0] for counts in frequencies(self.table))

    def level(self, length: int, recipes: list[Recipe], longer: list[Cluster]) -> list[Cluster]:
        """Generate, count and commit one level, and return its rules."""
        shown = length <= (self.goal.max_length or length)
        level = Level(
            length,
            self.table.layout,
            self.goal.thresholds._replace(min_count=1),
            self.goal.wanted_classes(self.table),
            self.room,
            self.goal.min_count,
            shown,
            hides=self.has_missing or self.goal.min_count > 1 or not shown,
        )
        weights: Counter[int] = Counter()
        for recipe in recipes:
            weights[recipe.cell] += int(recipe.bounds.sum())
        graph = Hypergraph(self.partition, self.vertices, weights)
        lanes = plan_lanes(graph, self.blocking, self.pool.budget)

        output = Output()
        with self.checkpoint.charging(length):
            stored = self._run("generating", level, self._generation(level, recipes, lanes), output)
            counted = self._run("counting", level, self._counting(level, stored, lanes), output)
            self._run("merging", level, self._merging(level, counted), output)

        store = self.pool.store
        store.drop(*store.buckets(CANDIDATES), *(c.pages for c in longer if c.pages.scratch))
        self.checkpoint.tally(length, output.generated, 0)
        self.checkpoint.add(output.shown)
        sizes = list(zip(self.partition.attributes, self.partition.sizes, strict=True))
        self.checkpoint.save(lambda: [length, [c.to_plain() for c in output.rules], sizes])
        return output.rules

    def _run(
        self, verb: str, level: Level, tasks: Sequence[Task[Output]], total: Output
    ) -> list[Cluster]:
        """Add the tasks' rules to `total`, and return the C-buckets that they left unfinished."""
        total.candidates = []
        for output in self.pool.map(f"Length {level.length}: {verb}", tasks):
            total.absorb(output)
        self.checkpoint.guard()
        return total.candidates

    def _generation(
        self, level: Level, recipes: list[Recipe], lanes: list[Lane]
    ) -> list[Task[Output]]:
        """A C-bucket that only one T-block matches is counted as it is made, and never stored.

        The paper's own blockings store every C-bucket, as the paper does.
        """
        blocks = [block for lane in lanes for block in lane]
        matching: dict[int, list[int]] = {}
        for number, block in enumerate(blocks):
            for cell in block.matches:
                matching.setdefault(cell, []).append(number)
        at_once = self.blocking == "auto" or level.length == self.attributes
        by_block: dict[int | None, list[tuple[int, Recipe]]] = {}
        for number, recipe in enumerate(recipes):
            only, *others = matching[recipe.cell]
            by_block.setdefault(only if at_once and not others else None, []).append(
                (number, recipe)
            )

        share = self._share(sum(recipe.cost for recipe in recipes))
        tasks = []
        for home, members in sorted(by_block.items(), key=lambda pair: pair[0] is None):
            for some in _batches(members, [recipe.cost for _, recipe in members], share):
                cells = {recipe.cell for _, recipe in some}
                local = None if home is None else _narrowed(blocks[home], cells)
                tasks.append(Task(generate_buckets, level, some, local))
        return tasks

    def _counting(
        self, level: Level, stored: list[Cluster], lanes: list[Lane]
    ) -> list[Task[Output]]:
        cells = {cluster.cell for cluster in stored}
        lanes = [[_narrowed(block, cells) for block in lane] for lane in lanes]
        lanes = [[block for block in lane if block.matches] for lane in lanes]
        reached = [{cell for block in lane for cell in block.matches} for lane in lanes]
        shared = {cell for cell in cells if sum(cell in some for some in reached) > 1}
        return [
            Task(count_lane, level, number, lane, [c for c in stored if c.cell in some], shared)
            for number, (lane, some) in enumerate(zip(lanes, reached, strict=True))
            if lane
        ]

    def _merging(self, level: Level, counted: list[Cluster]) -> list[Task[Output]]:
        copies: dict[tuple[int, ...], list[Cluster]] = {}
        for cluster in counted:
            copies.setdefault(origin(cluster), []).append(cluster)
        groups = list(copies.values())
        costs = [group[0].pages.records for group in groups]
        batches = _batches(groups, costs, self._share(sum(costs)))
        return [Task(merge_counters, level, some) for some in batches]

    def _share(self, cost: int) -> int:
        return cost // (self.pool.budget.workers * self.pool.tasks_a_worker)


def _narrowed(block: Block, cells: set[int]) -> Block:
    return block._replace(matches={c: r for c, r in block.matches.items() if c in cells})


def _batches(things: Sequence[T], costs: Sequence[int], share: int) -> Iterator[Sequence[T]]:
    """Cut a sequence wherever its cost reaches `share`."""
    start = total = 0
    for stop, cost in enumerate(costs, 1):
        total += cost
        if total >= share or stop == len(things):
            yield things[start:stop]
            start, total = stop, 0
