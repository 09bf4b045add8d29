"""Runs the search by columns on a pool, shared out by its first item."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ....jit import Array
from ....model.goal import Goal
from ....model.rows import Table
from ....scheduler import Pool, Task, balanced_hash
from ...checkpoint import SEARCHING, Checkpoint
from ...tuples import frequencies, merge_all, selective_first
from ..frontier import Frontier
from .search import ColumnGoal
from .tasks import Branch, BranchResult, search_branch


def mine_families(pool: Pool, checkpoint: Checkpoint, table: Table, goal: Goal) -> None:
    tuples = merge_all(pool, table.tuples)
    workers, layout = pool.budget.workers, replace(table.layout, longest=goal.max_length or 0)
    wanted = ColumnGoal(goal.thresholds, goal.wanted_classes(table), layout.longest, layout.fields)
    frontier = Frontier(_work_model(len(layout.sizes) - 1, checkpoint.limits.seconds))
    if checkpoint.resume_point:
        frontier.restore(checkpoint.resume_point, Branch.from_plain)
    else:
        frontier.add(_first_branches(table, 2 * workers - 1))
    quota = checkpoint.quota(workers)

    def task(number: int, branch: Branch) -> Task[BranchResult]:
        return Task(search_branch, number, branch, tuples, layout, wanted, quota)

    for _, result in frontier.results(pool, task):
        checkpoint.rules += result.families
        for length, (visited, rules) in result.levels.items():
            checkpoint.tally(length, visited, rules)
        frontier.add(result.unfinished)
        checkpoint.save_if_due(frontier.to_plain)
        checkpoint.report(SEARCHING, frontier.done, 1)
    checkpoint.rules.sort(key=lambda found: found.bucket.id)


def _first_branches(table: Table, ways: int) -> list[Branch]:
    """Each column's values in up to `ways` parts, with the later columns open below them."""
    fields, counts = np.array(selective_first(table), np.int32) + 1, frequencies(table)
    nothing = np.zeros(2 * table.layout.words, np.int64)
    branches = []
    for place, field in enumerate(fields.tolist()):
        sizes = counts[field - 1] * (np.arange(len(counts[field - 1])) > 0)
        parts = np.where(sizes > 0, balanced_hash(sizes, ways), -1)
        for part in range(parts.max() + 1):
            share = float(sizes[parts == part].sum() / table.total)
            branches.append(Branch(nothing, 0, 0, fields[place:], parts == part, share))
    return branches


def _work_model(columns: int, seconds: Array | None) -> Callable[[Branch], float]:
    """A branch's share of the search, if each length's time is spread evenly over the tuples and
    the sets of columns. Without an estimate, all lengths count alike."""
    weights = seconds if seconds is not None and seconds.any() else np.arange(columns + 1) > 0
    weights = weights / max(weights.sum(), 1e-300)
    log_factorial = np.cumsum(np.log(np.arange(columns + 1).clip(1)))

    def log_choose(n: int, k: Array) -> Array:
        logarithm: Array = log_factorial[n] - log_factorial[k] - log_factorial[n - k]
        return logarithm

    def work(branch: Branch) -> float:
        taken = branch.codes is not None  # then the first column is in every antecedent
        length, free = branch.length + taken, len(branch.columns) - taken
        added = np.arange(not taken, min(free + 1, len(weights) - length))
        sets = np.exp(log_choose(free, added) - log_choose(columns, length + added))
        return branch.share * float(weights[length + added] @ sets)

    return work
