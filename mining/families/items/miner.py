"""Runs the search by items on a pool: the driver's side."""

import itertools
import math
import time
from collections.abc import Callable, Iterator
from operator import attrgetter
from typing import TypeVar

import numpy as np

from ....model.goal import Goal
from ....model.itemsets import ItemsetBucket, itemset_layout
from ....model.layout import Layout
from ....model.rows import Rows
from ....model.rules import RuleBucket
from ....scheduler import Pool, Task
from ....storage import BufferManager
from ...checkpoint import SEARCHING, Checkpoint
from ..frontier import Frontier
from .expansion import Expander, WrittenBucket, output_bytes
from .nodes import ItemGoal
from .projection import ItemBranch, write_root
from .tasks import ItemBranchResult, search_items

T = TypeVar("T")

_PARTS_A_WORKER = 8
_QUICKLY_READ = 8 << 20  # bytes of rows, over all of one worker's parts
_WORTH_A_SECOND_ESTIMATE = 512 << 20
_ESTIMATE_COST = 64  # that estimate takes as long as writing so many times the rows
_WORTH_ESTIMATING = 256 << 20  # bytes of results
_LONG_SEARCH = 1 << 33  # steps
_LARGEST_QUOTA = 128 << 20  # so that a hopeless search is estimated before it has written much


def mine_items(pool: Pool, checkpoint: Checkpoint, rows: Rows, goal: Goal) -> None:
    frontier, limits = Frontier[ItemBranch](attrgetter("share")), checkpoint.limits
    if checkpoint.resume_point:
        longest, saved = checkpoint.resume_point
        frontier.restore(saved, ItemBranch.from_plain)
    else:
        root, longest = write_root(pool, rows, goal.min_count, goal.kind)
        frontier.add(split_branch(root, pool))
    if not frontier.waiting:
        return
    target, dictionary = ItemGoal.of(goal, rows, longest), len(rows.item_counts)
    layout = goal.layout(rows, target.max_length)
    if goal.kind != "rules":
        layout = itemset_layout(dictionary, target.max_length)
    quota = min(checkpoint.quota(pool.budget.workers), _LARGEST_QUOTA)

    def task(number: int, branch: ItemBranch) -> Task[tuple[ItemBranchResult, list[WrittenBucket]]]:
        return Task(mine_branch, (goal.kind, number), branch, target, layout, quota)

    written = steps = 0
    row_bytes = sum(bucket.nbytes for bucket in rows.buckets)
    hopeful_bytes: float = max(_WORTH_A_SECOND_ESTIMATE, _ESTIMATE_COST * row_bytes)
    is_reviewed, deadline = False, time.monotonic() + limits.max_seconds
    for searched, buckets in search(pool, frontier, task):
        for bucket, max_count in buckets:
            written += bucket.nbytes
            if goal.kind == "rules":
                checkpoint.add([RuleBucket(bucket, goal.layout(rows, bucket.level), max_count)])
            else:
                own = itemset_layout(dictionary, bucket.level)
                checkpoint.itemsets.append(ItemsetBucket(bucket, own, max_count))
        for length, visited in searched.visits.items() if checkpoint.is_first_search else ():
            checkpoint.tally(length, visited, 0)
        steps += searched.steps
        checkpoint.save_if_due(lambda: [longest, frontier.to_plain()])
        checkpoint.report(SEARCHING, frontier.done, 1)
        is_large = written > min(_WORTH_ESTIMATING, limits.max_bytes // 8) or steps > _LONG_SEARCH
        if frontier.waiting and is_large and not is_reviewed:
            is_reviewed = True
            limits.review()
        if frontier.waiting and written > hopeful_bytes:
            hopeful_bytes = math.inf
            limits.refuse_if_hopeless()
        if frontier.waiting and goal.is_condensed and time.monotonic() > deadline:
            limits.stop()
    for found in checkpoint.rules, checkpoint.itemsets:
        found.sort(key=lambda each: (each.bucket.level, each.bucket.id))


def search(
    pool: Pool,
    frontier: Frontier[ItemBranch],
    task: Callable[[int, ItemBranch], Task[tuple[ItemBranchResult, T]]],
) -> Iterator[tuple[ItemBranchResult, T]]:
    """Each task's result, once the frontier has what it left. Rows go when no branch needs them."""
    for branch, (searched, found) in frontier.results(pool, task):
        frontier.add(part for left in searched.unfinished for part in split_branch(left, pool))
        if all(other.rows != branch.rows for other in frontier.waiting.values()):
            pool.store.drop(*branch.rows.buckets)
        yield searched, found


def split_branch(branch: ItemBranch, pool: Pool) -> list[ItemBranch]:
    """Parts for the workers. Each part scans all the rows, so large rows get few parts."""
    places = branch.first + np.flatnonzero(branch.counts[branch.first : branch.stop])
    workers, nbytes = pool.budget.workers, branch.rows.nbytes
    if workers == 1 or not len(places):
        return [branch] if len(places) else []
    each = min(max(_QUICKLY_READ // max(nbytes, 1), 1), _PARTS_A_WORKER)
    ways = min(math.ceil(branch.share * workers * each), len(places))
    if nbytes <= pool.budget.m1 // 3:  # neighbours have like work, so each part takes every n-th
        turns = np.arange(len(places)) % (2 * ways)
        owners = np.minimum(turns, 2 * ways - 1 - turns)
        return [branch.only(places[owners == way], len(places)) for way in range(ways)]
    # A range of items has fewer rows. A rare item's work is its subtree, a common one's its rows.
    counts = branch.counts[places]
    work = np.cumsum(counts / counts.sum() + 1 / len(counts))
    cuts = {*places[work.searchsorted(np.arange(ways) * 2 / ways)].tolist(), branch.stop}
    return [branch.part(*pair) for pair in itertools.pairwise(sorted(cuts))]


def mine_branch(
    buffers: BufferManager,
    name: tuple[str, int],
    branch: ItemBranch,
    target: ItemGoal,
    layout: Layout,
    quota: int,
) -> tuple[ItemBranchResult, list[WrittenBucket]]:
    """The task that searches a branch and stores what it finds."""
    room = output_bytes(buffers.m2)
    with buffers.m2.hold(room):
        expander = Expander(buffers.store, name[1], target, layout, room, quota)
        return search_items(buffers, name, branch, expander), expander.close()
