"""Shares the search out by its first item, and commits each branch as it ends."""

from typing import Any

import numpy as np

from ...scheduler import Pool, Task, balanced_hash
from ..goal import Goal
from ..journal import Journal
from ..rows import Table
from ..tuples import frequencies, merge_all, selective_first
from .search import Wanted
from .tasks import Branch, search_branch


def mine_families(pool: Pool, journal: Journal, table: Table, goal: Goal) -> None:
    tuples = pool.here(Task(merge_all, table.tuples))
    fields = [column + 1 for column in selective_first(table)]
    limit = goal.max_length if goal.max_length and goal.max_length < len(fields) else 0
    wanted = Wanted(goal.bar, goal.wanted_classes(table), limit, table.layout.fields)

    saved: list[Any] = journal.place or [2 * pool.budget.workers - 1, []]
    ways, done = saved
    branches: list[Branch] = []
    counts = frequencies(table)
    for place, field in enumerate(fields):
        sizes = counts[field - 1] * (np.arange(len(counts[field - 1])) > 0)
        parts = np.where(sizes > 0, balanced_hash(sizes, ways), -1)
        for part in range(parts.max() + 1):
            branches.append(Branch(len(branches), fields[place:], parts == part))

    branches = [branch for branch in branches if branch.number not in done]
    tasks = [Task(search_branch, b, tuples, table.layout, wanted, journal.room()) for b in branches]
    for index, output in pool.as_completed("Searching", tasks):
        journal.guard()
        journal.rules += output.families
        for length, (visited, rules) in output.levels.items():
            journal.tally(length, visited, rules)
        done.append(branches[index].number)
        journal.save(lambda: saved)
    journal.rules.sort(key=lambda found: found.bucket.id)
