"""Shares the search out by its first item, and commits each branch as it ends."""

from typing import Any

import numpy as np

from ...model.goal import Goal
from ...model.rows import Table
from ...scheduler import Pool, Task, balanced_hash
from ..checkpoint import Checkpoint
from ..tuples import frequencies, merge_all, selective_first
from .search import Wanted
from .tasks import Branch, search_branch


def mine_families(pool: Pool, checkpoint: Checkpoint, table: Table, goal: Goal) -> None:
    tuples = pool.here(Task(merge_all, table.tuples))
    fields = [column + 1 for column in selective_first(table)]
    limit = goal.max_length if goal.max_length and goal.max_length < len(fields) else 0
    wanted = Wanted(goal.thresholds, goal.wanted_classes(table), limit, table.layout.fields)

    saved: list[Any] = checkpoint.resume_point or [2 * pool.budget.workers - 1, []]
    ways, done = saved
    branches: list[Branch] = []
    counts = frequencies(table)
    for place, field in enumerate(fields):
        sizes = counts[field - 1] * (np.arange(len(counts[field - 1])) > 0)
        parts = np.where(sizes > 0, balanced_hash(sizes, ways), -1)
        for part in range(parts.max() + 1):
            branches.append(Branch(len(branches), fields[place:], parts == part))

    branches = [branch for branch in branches if branch.number not in done]
    tasks = [
        Task(search_branch, b, tuples, table.layout, wanted, checkpoint.limits.max_bytes)
        for b in branches
    ]
    for index, output in pool.as_completed("Searching", tasks):
        checkpoint.rules += output.families
        for length, (visited, rules) in output.levels.items():
            checkpoint.tally(length, visited, rules)
        done.append(branches[index].number)
        checkpoint.save(lambda: saved)
    checkpoint.rules.sort(key=lambda found: found.bucket.id)
