"""The paper's Figure 1, over T-buckets in pages."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from ...jit import Array
from ...model.goal import Goal
from ...model.rows import Table
from ...model.rules import CANDIDATES, RULES
from ...scheduler import (
    Hypergraph,
    Partition,
    Pool,
    Schedule,
    Task,
    Vertex,
    plan_partition,
    plan_schedules,
    scatter,
)
from ...storage import in_batches
from ..checkpoint import Checkpoint, made_bytes
from ..tuples import frequencies, is_fully_merged, merge_equal
from .buckets import StoredBuckets
from .iteration import Iteration, IterationResult, Work, run_within_quota
from .planning import GenerationPlan, plan_candidates, plan_seeds
from .tasks import count_buckets, generate_buckets, generated_as, merge_counters

T = TypeVar("T")

_MOST_WORK_BYTES = 8 << 20  # beyond this, more memory only costs cache misses
_CACHED_BUCKET = 512 << 10  # a T-bucket whose candidates' index stays in the cache


def mine_confident(
    pool: Pool,
    checkpoint: Checkpoint,
    table: Table,
    goal: Goal,
    partition: Mapping[int, int] | None,
    blocking: str,
) -> None:
    """Find every confident rule, from the longest down. The comments give Figure 1's lines."""
    if len(table.cardinalities) == 1:  # only the class: an empty antecedent is no rule
        return
    search = _TopDownSearch(pool, checkpoint, table, goal, partition, blocking)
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
    ) -> None:
        self.pool, self.checkpoint, self.table, self.goal = pool, checkpoint, table, goal
        self.blocking = blocking
        self.attributes = len(table.cardinalities) - 1
        self.has_missing = any(counts[0] for counts in frequencies(table))
        self.work_bytes = _work_bytes(pool, blocking)
        if checkpoint.resume_point:  # the saved rules' cells belong to that run's partition
            sizes = dict(checkpoint.resume_point[2])
        self.partition, self.t_buckets = _partition_tuples(pool, table, sizes)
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
        candidates = self._generate(self.attributes, plan_seeds(self.t_buckets, self.work_bytes))
        return self.keep_confident(self.count(candidates))

    def project_and_intersect(self, rules: _ConfidentRules) -> _Candidates:
        """Corollary 2.1: first on bucket ids, and then on records (section 3.2)."""
        plans = plan_candidates(rules.buckets, self.attributes, self.partition, self.work_bytes)
        return self._generate(rules.length - 1, plans)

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

    def _generate(self, length: int, plans: list[GenerationPlan]) -> _Candidates:
        """A C-bucket that only one T-block matches is counted as it is made, and never stored.

        The paper's own blockings store every C-bucket, as the paper does.
        """
        weights: Counter[int] = Counter()
        for plan in plans:
            weights[plan.cell] += int(plan.bounds.sum())
        graph = Hypergraph(self.partition, self.vertices, weights)
        schedules = plan_schedules(graph, self.blocking, self.pool.budget)
        blocks = [block for schedule in schedules for block in schedule]
        matching: dict[int, list[int]] = {}
        for number, each in enumerate(blocks):
            for cell in each.matches:
                matching.setdefault(cell, []).append(number)

        at_once = self.blocking == "auto" or length == self.attributes
        by_block: dict[int | None, list[tuple[int, GenerationPlan]]] = {}
        for number, plan in enumerate(plans):
            first, *others = matching[plan.cell]
            by_block.setdefault(None if others or not at_once else first, []).append((number, plan))

        iteration, total, tasks = self._iteration(length), sum(plan.cost for plan in plans), []
        for only, numbered in sorted(by_block.items(), key=lambda pair: pair[0] is None):
            for batch in self._share_out(numbered, lambda pair: pair[1].cost, total):
                cells = {plan.cell for _, plan in batch}
                block = None if only is None else blocks[only].only(cells)
                tasks.append(partial(generate_buckets, batch, block))
        return self._run("generating", _Candidates(iteration, schedules, IterationResult()), tasks)

    def _iteration(self, length: int) -> Iteration:
        goal = self.goal
        reports_any = length <= (goal.max_length or length)
        return Iteration(
            length,
            self.table.layout,
            goal.thresholds._replace(min_count=1),
            goal.wanted_classes(self.table),
            self.work_bytes,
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
                    room = checkpoint.limits.max_bytes - sum(made_bytes(pool.store))
                    [result] = attempt([work], room)
                total.add(result or checkpoint.limits.refuse())
        return replace(before, so_far=total)


def _work_bytes(pool: Pool, blocking: str) -> int:
    """The part of M2 that kernels work in. The rest keeps C-buckets between T-blocks.

    The default plan stores few C-buckets, so it has little to keep.
    """
    return min(pool.budget.m2 * (7 if blocking == "auto" else 3) // 8, _MOST_WORK_BYTES)


def _partition_tuples(
    pool: Pool, table: Table, sizes: Mapping[int, int] | None
) -> tuple[Partition, list[StoredBuckets]]:
    """Hash the distinct tuples into T-buckets. `sizes` is the user's partition, by attribute."""
    merged = pool.here(Task(merge_equal, [table.tuples], "merged"))
    workers, m1, m2 = pool.budget
    if sizes is None:
        blocks = workers * math.ceil(1.08 * merged.nbytes / (m1 * workers))
        buckets = math.ceil(merged.nbytes / min(_work_bytes(pool, "auto") / 12, _CACHED_BUCKET))
        partition = plan_partition(frequencies(table), blocks, buckets)
    else:
        partition = Partition.of(sizes, frequencies(table))

    def cell_of(tuples: Array) -> Array:
        return partition.cells(lambda a: table.layout.codes(tuples, a + 1), len(tuples))

    cells = {0: merged}
    if partition.sizes:
        count = math.prod(partition.sizes)
        cells = pool.here(Task(scatter, merged, cell_of, count, lambda cell: ("cell", cell)))
        pool.store.drop(merged)
        if not is_fully_merged(merged, m2):
            parts = cells
            tasks = [Task(merge_equal, [part], ("merged", cell)) for cell, part in parts.items()]
            cells = dict(zip(parts, pool.map("Partitioning", tasks), strict=True))
            pool.store.drop(*parts.values())
    every_attribute = np.array([(1 << len(table.cardinalities) - 1) - 1])
    return partition, [
        StoredBuckets(cell, every_attribute, np.array([bucket.records]), bucket)
        for cell, bucket in cells.items()
    ]
