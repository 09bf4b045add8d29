"""The paper's Figure 1, over T-buckets in pages."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from ...jit import Array
from ...model.goal import Goal
from ...model.layout import Layout
from ...model.rows import Table
from ...model.rules import CANDIDATES, RULES
from ...scheduler import (
    Block,
    Budget,
    Hypergraph,
    Partition,
    Pool,
    Schedule,
    Task,
    Vertex,
    plan_partition,
    plan_schedules,
)
from ...storage import Chain, in_batches
from ..checkpoint import Checkpoint, search_bytes
from ..tuples import frequencies, merge_shares, partition_tuples
from .buckets import StoredBuckets
from .iteration import Iteration, IterationResult, Work, run_within_quota
from .planning import CandidatePlans, GenerationPlan, plan_candidates, plan_seeds, planning_bytes
from .tasks import count_buckets, generate_buckets, generated_as, merge_counters

T = TypeVar("T")

_MOST_WORK_BYTES = 8 << 20  # beyond this, more memory only costs cache misses
_CACHED_BUCKET = 512 << 10  # a T-bucket whose candidates' index stays in the cache
_SMALLEST_BUCKET = 256  # tuples, below which a T-bucket costs more to handle than it saves
_FEW_WORKERS = 8  # whose square is a number of cells that costs little to plan
_PLANNING_ROOM = 16 << 20  # for the bucket ids that a finer partition adds


def mine_confident(
    pool: Pool,
    checkpoint: Checkpoint,
    table: Table,
    goal: Goal,
    partition: Mapping[int, int] | None,
    blocking: str,
    hashing: str = "balanced",
    seed: int = 0,
) -> None:
    """Find every confident rule, from the longest down. The comments give Figure 1's lines."""
    if len(table.cardinalities) == 1:  # only the class: an empty antecedent is no rule
        return
    search = _TopDownSearch(pool, checkpoint, table, goal, partition, blocking, hashing, seed)
    rules = search.saved_rules() or search.seed_rules()  # 1, 2
    while rules.length > 1 and rules.buckets:  # 3
        candidates = search.project_and_intersect(rules)  # 4
        counted = search.count(candidates)  # 5
        rules = search.keep_confident(counted)  # 6, 7


class _ConfidentRules(NamedTuple):
    """The paper's Rule_k."""

    length: int
    buckets: list[StoredBuckets]


@dataclass(frozen=True)
class _Candidates:
    """The paper's Cand_k, and the T-blocks that will count it.

    A worker keeps a C-bucket's rules as soon as it has counted it in full, so at each step some of
    the candidates have become rules already.
    """

    iteration: Iteration
    schedules: list[Schedule]
    so_far: IterationResult


class _TopDownSearch:
    """The steps of Figure 1, each as tasks for the pool."""

    def __init__(
        self,
        pool: Pool,
        checkpoint: Checkpoint,
        table: Table,
        goal: Goal,
        sizes: Mapping[int, int] | None,
        blocking: str,
        hashing: str,
        seed: int,
    ) -> None:
        self.pool, self.checkpoint, self.table, self.goal = pool, checkpoint, table, goal
        self.blocking, self.seed = blocking, seed
        self.attributes = len(table.cardinalities) - 1
        self.has_missing = any(counts[0] for counts in frequencies(table))
        if checkpoint.resume_point:  # the saved rules' cells belong to that run's partition
            sizes = dict(checkpoint.resume_point[2])
        self.partition, self.t_buckets = _partition_tuples(pool, table, sizes, hashing)
        self.vertices = [
            Vertex(bucket.cell, extent)
            for bucket in self.t_buckets
            for extent in bucket.pages.pieces(pool.budget.m1)
        ]

    def saved_rules(self) -> _ConfidentRules | None:
        """Those of the last iteration that an interrupted run committed."""
        if not self.checkpoint.resume_point:
            return None
        length, buckets, _ = self.checkpoint.resume_point
        return _ConfidentRules(length, list(map(StoredBuckets.from_plain, buckets)))

    def seed_rules(self) -> _ConfidentRules:
        """The confident rules that have every attribute (section 3.1)."""
        candidates = self._generate(self.attributes, plan_seeds(self.t_buckets))
        return self.keep_confident(self.count(candidates))

    def project_and_intersect(self, rules: _ConfidentRules) -> _Candidates:
        """Corollary 2.1: first on bucket ids, and then on records (section 3.2)."""
        generation = plan_candidates(rules.buckets, self.attributes, self.partition)
        return self._generate(rules.length - 1, generation)

    def count(self, candidates: _Candidates) -> _Candidates:
        """One pass of T, in which each worker reads the T-blocks of one schedule (section 3.3)."""
        stored = candidates.so_far.candidates
        cells = {buckets.cell for buckets in stored}
        schedules = [
            [block.only(cells) for block in schedule if not cells.isdisjoint(block.matches)]
            for schedule in candidates.schedules
        ]
        matched = [{cell for block in each for cell in block.matches} for each in schedules]
        shared = {cell for cell in cells if sum(cell in some for some in matched) > 1}
        tasks = []
        for number, schedule in enumerate(schedules):
            if own := [buckets for buckets in stored if buckets.cell in matched[number]]:
                tasks.append(partial(count_buckets, number, schedule, own, shared))
        return self._run("counting", candidates, tasks)

    def keep_confident(self, counted: _Candidates) -> _ConfidentRules:
        """Merge the counters that several workers have, and commit the iteration's rules."""
        iteration, store, checkpoint = counted.iteration, self.pool.store, self.checkpoint
        copies: dict[tuple[int, ...], list[StoredBuckets]] = {}
        for buckets in counted.so_far.candidates:
            copies.setdefault(generated_as(buckets.pages), []).append(buckets)
        total = sum(same[0].pages.records for same in copies.values())
        batches = self._share_out([*copies.values()], lambda same: same[0].pages.records, total)
        tasks = [partial(merge_counters, batch) for batch in batches]
        result = self._run("merging", counted, tasks).so_far

        length = iteration.length
        unreported = (bucket for bucket in store.buckets(RULES, length + 1) if bucket.scratch)
        store.drop(*store.buckets(CANDIDATES), *unreported)
        checkpoint.tally(length, result.generated, 0)
        checkpoint.add(result.reported)
        sizes = list(zip(self.partition.attributes, self.partition.sizes, strict=True))
        checkpoint.save(lambda: [length, [each.to_plain() for each in result.rules], sizes])
        return _ConfidentRules(length, result.rules)

    def _generate(self, length: int, generation: CandidatePlans) -> _Candidates:
        """A C-bucket whose tuples fit one T-block is counted as it is made, and never stored.

        The paper's own blockings store every C-bucket, as the paper does.
        """
        budget, weights = self.pool.budget, generation.weights
        blocks, schedules = [], []
        if self.blocking == "auto" or length == self.attributes:
            graph = Hypergraph(self.partition, self.vertices, weights)
            blocks = list(Block.with_whole_edges(graph, _block_bytes(budget), budget.workers))
        home = {cell: number for number, block in enumerate(blocks) for cell in block.matches}
        if stored := {cell: weight for cell, weight in weights.items() if cell not in home}:
            graph = Hypergraph(self.partition, self.vertices, stored)
            schedules = plan_schedules(graph, self.blocking, budget, self.seed)

        homes = [*blocks, None]  # a stored C-bucket is made with no T-block in memory
        rooms = [_work_bytes(budget.memory - (b.nbytes if b else 0)) for b in homes]
        by_home: list[list[tuple[int, GenerationPlan]]] = [[] for _ in homes]
        for number, plan in enumerate(generation.plans(lambda cell: rooms[home.get(cell, -1)])):
            by_home[home.get(plan.cell, -1)].append((number, plan))

        total, tasks = sum(plan.cost for numbered in by_home for _, plan in numbered), []
        for block, numbered in zip(homes, by_home, strict=True):
            for batch in self._share_out(numbered, lambda pair: pair[1].cost, total):
                cells = {plan.cell for _, plan in batch}
                tasks.append(partial(generate_buckets, batch, block.only(cells) if block else None))
        candidates = _Candidates(self._iteration(length), schedules, IterationResult())
        return self._run("generating", candidates, tasks)

    def _iteration(self, length: int) -> Iteration:
        goal = self.goal
        reports_any = length <= (goal.max_length or length)
        return Iteration(
            length,
            self.table.layout,
            goal.thresholds._replace(min_count=1),
            goal.wanted_classes(self.table),
            _counting_bytes(self.pool.budget, self.blocking),
            goal.min_count,
            reports_any,
            reports_all=reports_any and goal.min_count == 1 and not self.has_missing,
        )

    def _share_out(self, work: list[T], cost: Callable[[T], int], total: int) -> Iterator[list[T]]:
        """Batches for tasks, each of about an even share of the step's total cost."""
        share = total / (self.pool.budget.workers * self.pool.tasks_per_worker)
        mean = sum(map(cost, work)) / max(len(work), 1)  # a batch ends short of its limit
        return in_batches(work, share + 2 * mean, cost)

    def _run(self, step: str, before: _Candidates, tasks: Sequence[Work]) -> _Candidates:
        """Run the tasks that take over all of the stored candidates, inside the size limit.

        The running tasks share half of the limit. One that needs more runs again afterwards, alone
        and with all the room that is left, and only if that is too little is the search refused.
        """
        pool, checkpoint, iteration = self.pool, self.checkpoint, before.iteration
        total = replace(before.so_far, candidates=[])

        def attempt(some: Sequence[Work], quota: int) -> list[IterationResult | None]:
            limited = [Task(run_within_quota, iteration, work, quota) for work in some]
            return pool.map(f"Length {iteration.length}: {step}", limited)

        with checkpoint.charging(iteration.length):
            results = attempt(
                tasks, 2 * checkpoint.quota(min(pool.budget.workers, len(tasks) or 1))
            )
            for work, result in zip(tasks, results, strict=True):
                if result is None:
                    room = checkpoint.limits.max_bytes - sum(search_bytes(pool.store))
                    [result] = attempt([work], room)
                total.add(result or checkpoint.limits.refuse())
        return replace(before, so_far=total)


def _work_bytes(free: int) -> int:
    """The part of some free memory that kernels may plan to work in."""
    return min(free * 7 // 8, _MOST_WORK_BYTES)


def _counting_bytes(budget: Budget, blocking: str) -> int:
    """The part of M2 that stored C-buckets are counted in. The rest keeps them between T-blocks.

    The default plan stores few, so it has little to keep. A small M2 would keep too few to matter.
    """
    least = budget.m2 if blocking == "auto" else min(budget.m2, budget.memory // 6)
    return _work_bytes(max(least, budget.m2 * 3 // 7))


def _block_bytes(budget: Budget) -> int:
    """The part of M1 that a T-block may take while candidates are being made beside it."""
    memory = budget.memory
    return min(budget.m1, max(memory // 2, memory - 2 * _MOST_WORK_BYTES))


def _plan_partition(table: Table, tuples: Chain, budget: Budget) -> Partition:
    """T-buckets that fill T-blocks evenly, and whose candidates fit in memory.

    Under a small budget they are cut finer, until all the rules of a cell fit too. Those are then
    read once for all the attributes that are not partitioned.
    """
    workers, room, attributes = budget.workers, _block_bytes(budget), len(table.cardinalities) - 1
    work_bytes = _work_bytes(budget.memory - room)
    blocks = workers * math.ceil(1.08 * tuples.nbytes / (room * workers))
    buckets = math.ceil(tuples.nbytes / min(work_bytes / 12, _CACHED_BUCKET))
    others = max(0, attributes - 2)
    finer = min(
        tuples.nbytes * math.comb(others, others // 2) // work_bytes,  # at the widest level
        tuples.records // _SMALLEST_BUCKET,
        _PLANNING_ROOM // planning_bytes(attributes),
    )
    fine = work_bytes < _MOST_WORK_BYTES and finer > buckets
    # Where only the workers divide T, a C-bucket is stored only if it lacks every such attribute.
    cuts = 2 if 1 < blocks == workers <= _FEW_WORKERS and not fine else 1
    buckets = finer if fine else buckets
    return plan_partition(frequencies(table), blocks, buckets, fine=fine, cuts=cuts)


def _partition_tuples(
    pool: Pool, table: Table, sizes: Mapping[int, int] | None, hashing: str
) -> tuple[Partition, list[StoredBuckets]]:
    """Hash the distinct tuples into T-buckets. `sizes` is the user's partition, by attribute."""
    merged = merge_shares(pool, table.tuples)
    if sizes is None:
        planned = _plan_partition(table, merged, pool.budget)
        sizes = dict(zip(planned.attributes, planned.sizes, strict=True))
    partition = Partition.of(sizes, frequencies(table), hashing)
    cell_of = partial(_cell_of, partition, table.layout)
    cells = partition_tuples(pool, merged, cell_of, math.prod(partition.sizes))
    every_attribute = np.array([(1 << len(table.cardinalities) - 1) - 1])
    return partition, [
        StoredBuckets(cell, every_attribute, np.array([bucket.records]), bucket)
        for cell, bucket in cells.items()
    ]


def _cell_of(partition: Partition, layout: Layout, tuples: Array) -> Array:
    return partition.cells(lambda attribute: layout.codes(tuples, attribute + 1), len(tuples))
