"""Finds the lowest round support whose result is small enough, without storing any result.

One search counts what each support would give, and rises past a support as soon as that has too
much. What is counted at the supports above stays exact.
"""

from dataclasses import replace
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from ....jit import Array, kernel
from ....model.goal import Goal
from ....model.rows import Rows
from ....scheduler import Pool, Task
from ....storage import BufferManager
from ...supports import round_counts
from ..frontier import Frontier
from .expansion import family_size
from .miner import search, split_branch
from .nodes import BASE_ITEMS, COUNT, HEAD, OPTIONAL_ITEMS, OTHERS, RULES, SURE, ItemGoal
from .projection import ItemBranch, write_root
from .tasks import ItemBranchResult, search_items

_NAME = "sizing"
_STEPS_A_SECOND = 2e9
_COUNTLESS = 1e100


class SizeLimit(NamedTuple):
    """The largest result to allow: k items cost `each + k * an_item`, and all may cost `most`."""

    most: float
    each: float = 1
    an_item: float = 0


def lowest_support(
    pool: Pool, rows: Rows, goal: Goal, allowance: SizeLimit, seconds: float, must_be_quick: bool
) -> int | None:
    """The goal's count or that of a round support above it, or None if none is high enough.

    After `seconds` of work at one support, it goes on to the next if the search `must_be_quick`,
    and otherwise settles for that one.
    """
    if goal.kind == "maximal":  # those of one support are not among those of a lower one
        goal = replace(goal, kind="closed")
    steps = np.array(round_counts(goal.min_count, rows.total))
    root, longest = write_root(pool, rows, goal.min_count, _NAME)
    target, costs = ItemGoal.of(goal, rows, longest), np.zeros(len(steps))
    frontier = Frontier[ItemBranch](attrgetter("share"))
    # What common items give counts at every support.
    frontier.add(reversed(split_branch(root, pool)))

    def task(number: int, branch: ItemBranch) -> Task[tuple[ItemBranchResult, Array]]:
        """`costs` is shared, so a task starts from all that is known when it is handed out."""
        return Task(count_result_sizes, number, branch, target, steps, costs, allowance)

    step = work = 0
    for searched, more in search(pool, frontier, task):
        costs += more
        work = work + searched.steps if _first_allowed(costs, allowance) == step else 0
        step = _first_allowed(costs, allowance)
        pool.progress("Choosing the support", frontier.done, 1)
        if work > seconds * _STEPS_A_SECOND and frontier.waiting and step < len(steps):
            if not must_be_quick:
                break
            costs[step] = _COUNTLESS
    pool.cancel()
    pool.store.drop(*{b for each in (root, *frontier.waiting.values()) for b in each.rows.buckets})
    step = _first_allowed(costs, allowance)
    return int(steps[step]) if step < len(steps) else None


def count_result_sizes(
    buffers: BufferManager,
    number: int,
    branch: ItemBranch,
    target: ItemGoal,
    steps: Array,
    known: Array,
    allowance: SizeLimit,
) -> tuple[ItemBranchResult, Array]:
    """Also returns the cost of what it found with a count from each step up to the next."""
    counter = _ResultSizeCounter(target, steps, known, allowance)
    return search_items(buffers, (_NAME, number), branch, counter), counter.costs


class _ResultSizeCounter:
    fullness = 0.0

    def __init__(self, target: ItemGoal, steps: Array, known: Array, allowance: SizeLimit) -> None:
        self.target, self.costs = target, np.zeros(len(steps))
        self._steps, self._known = np.append(steps, target.lift.total + 1), known
        self._allowance = allowance
        self._rise()

    def take(self, families: Array) -> None:
        each, an_item = map(float, self._allowance[1:])
        _add_costs(
            families,
            self.target,
            self._steps[self._step :],
            each,
            an_item,
            self.costs[self._step :],
        )
        self._rise()

    def _rise(self) -> None:
        self._step = _first_allowed(self._known + self.costs, self._allowance)
        thresholds = self.target.thresholds._replace(min_count=int(self._steps[self._step]))
        self.target = self.target._replace(thresholds=thresholds)


def _first_allowed(costs: Array, allowance: SizeLimit) -> int:
    return int((np.cumsum(costs[::-1]) > allowance.most).sum())


@kernel
def _add_costs(
    families: Array, target: ItemGoal, steps: Array, each: float, an_item: float, costs: Array
) -> None:
    """`steps` has one more than `costs`, which no count reaches."""
    at = 0
    while at < len(families):
        family = families[at:]
        at += family_size(family)
        length, optional = family[BASE_ITEMS] + 0, family[OPTIONAL_ITEMS] + 0
        ways, of_all, of_sure = 1.0, 0.0, 0.0
        for added in range(min(optional, target.max_length - length) + 1):
            cost = ways * (each + an_item * (length + added + (target.kind == RULES)))
            of_all += cost
            of_sure += cost * (optional - added) / max(optional, 1)
            ways = min(ways * (optional - added) / (added + 1), _COUNTLESS)
        _add_cost(
            steps, family[COUNT], of_sure * family[SURE] if target.kind == RULES else of_all, costs
        )
        for other in range(family[OTHERS] + 0):
            _add_cost(steps, family[HEAD + length + optional + 2 * other + 1], of_all, costs)


@kernel
def _add_cost(steps: Array, count: int, cost: float, costs: Array) -> None:
    step = 0
    while steps[step] <= count:
        step += 1
    if step:
        costs[step - 1] += cost
