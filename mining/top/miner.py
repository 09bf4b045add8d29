"""Deepens the search step by step, so that short rules raise the bar before long ones are tried.

Each step runs in rounds. After a round, the workers' finds are merged, and the nodes that they left
are dealt out again with the new bar.
"""

import itertools
import time

import numpy as np

from ...errors import TooLargeError
from ...jit import Array
from ...model.fisher import REMAINDERS
from ...model.goal import Goal
from ...model.layout import NO_ITEM, Layout
from ...model.rows import Rows
from ...model.rules import RuleBatch, RuleBucket
from ...options.search import duration_text
from ...scheduler import Pool, Task
from ...storage import Bucket
from ..checkpoint import Checkpoint
from .bitmaps import SlicedBitmaps, write_slices
from .nodes import RuleCriteria
from .pairs import search_pairs
from .ranks import CONSEQUENT, COUNTS, LOG_FACTORIALS, TopRules
from .search import NodeShare, RoundPlan, best_bytes, search_shares

TASK_WORK = 100_000_000  # words visited: some tenths of a second
FRONTIER_BYTES = 64 << 20
_PAIRS_A_TASK = 1 << 26  # cells to count, beyond which more tasks give finer progress


def mine_top(pool: Pool, checkpoint: Checkpoint, rows: Rows, goal: Goal) -> None:
    """Store the `goal.top` best rules that clear the goal's thresholds, by length.

    A rule must have a smaller p than every rule with part of its antecedent, whether or not that
    one clears the thresholds, and the rule with no antecedent has a p of 1.
    """
    assert goal.top is not None
    lift = goal.lift(rows)
    counts = lift.item_counts
    requirements = RuleCriteria(
        counts, rows.total, goal.thresholds, lift, REMAINDERS, LOG_FACTORIALS
    )
    search = _Search(pool, checkpoint, requirements, goal.top)
    longest = goal.max_length or len(counts)
    consequents = np.array(goal.consequents or range(len(counts)), np.int64)
    roots, used = search.pairs(rows, consequents, longest)
    if roots:
        bitmaps = pool.alone(Task(write_slices, rows, used))
        while roots and search.searched < longest:
            roots = search.deepen(bitmaps, roots, longest)
        pool.store.drop(*roots, *bitmaps.slices)
    for length, rules in sorted(search.best.rules.items()):
        if len(rules):
            batch = _packed(rules, goal.layout(rows, length))
            checkpoint.add([RuleBucket.write(pool.store, length, "top", batch)])
    checkpoint.guard()


class _Search:
    def __init__(
        self, pool: Pool, checkpoint: Checkpoint, requirements: RuleCriteria, size: int
    ) -> None:
        self._pool, self._checkpoint, self._requirements = pool, checkpoint, requirements
        self._max_bytes = best_bytes(pool.budget.m2)
        self._serials = itertools.count()
        self.best = TopRules(size, np.empty(0, np.int64), self._max_bytes)
        self._deadline = time.monotonic() + checkpoint.limits.max_seconds
        searched, saved = checkpoint.resume_point or (0, [])
        self.searched: int = searched  # up to which length
        for width, rules in saved:
            self.best.add(np.frombuffer(rules, "<i8").reshape(-1, width))

    def pairs(self, rows: Rows, consequents: Array, longest: int) -> tuple[list[Bucket], Array]:
        """Find the rules of one item. Returns the nodes to go on from, and the items in them."""
        sizes, workers = self._requirements.item_counts, self._pool.budget.workers
        consequents = consequents[np.argsort(-sizes[consequents], kind="stable")]
        rounds = min(-(-len(consequents) * len(sizes) // (_PAIRS_A_TASK * workers)), 100)
        roots, used = [], np.zeros(len(sizes), bool)
        for number, some in enumerate(np.array_split(consequents, max(rounds, 1)), 1):
            tasks = [
                Task(search_pairs, self._plan(longest), rows, some[first::workers].copy())
                for first in range(min(workers, len(some)))
            ]
            with self._checkpoint.charging(1):
                for output in self._pool.map(f"Length 1, round {number}", tasks):
                    self._merge(output.found, {1: output.counted})
                    roots += output.nodes
                    used |= output.used
        self._finish(max(self.searched, 1))
        return roots, used

    def deepen(self, bitmaps: SlicedBitmaps, roots: list[Bucket], longest: int) -> list[Bucket]:
        """Find the rules up to the next limit of length. Returns the nodes to go on from.

        Those are the promising ones at the limit or, if there are too many to store, `roots` again.
        """
        pool, workers = self._pool, self._pool.budget.workers
        limit = min(self.searched + 1 if self.searched < 3 else 2 * self.searched, longest)
        shares = [NodeShare(bucket) for bucket in roots]
        frontier: list[Bucket] = []
        room = min(FRONTIER_BYTES, self._checkpoint.quota(1)) if limit < longest else 0
        is_whole, rounds = True, itertools.count(1)
        # A task reads the slices anew, which must stay a small part of its work.
        work = TASK_WORK + 20 * min(sum(b.records for b in bitmaps.slices), pool.budget.m1 // 8)
        while shares:
            self._check_time()
            spent = {share.nodes for share in shares}.difference(roots)
            if len(shares) < 16 * workers:
                shares = [part for share in shares for part in share.split(workers)]
            shares.sort(key=lambda share: -share.nodes.level)
            allowed = room // workers if is_whole else 0
            tasks = [
                Task(search_shares, self._plan(limit, work, allowed), bitmaps, some)
                for first in range(workers)
                if (some := shares[first::workers])
            ]
            shares = []
            with self._checkpoint.charging(limit):
                for output in pool.map(f"Length {limit}, round {next(rounds)}", tasks):
                    self._merge(output.found, output.counted)
                    shares += output.left
                    frontier += output.frontier
                    room -= output.frontier_bytes
                    is_whole &= output.frontier_bytes <= allowed
            pool.store.drop(*spent.difference(share.nodes for share in shares))
        pool.store.drop(*(roots if is_whole else frontier))
        self._finish(limit)
        return frontier if is_whole else roots

    def _check_time(self) -> None:
        """No estimate foresees this search, so the limit is on the time that it has taken."""
        if time.monotonic() > self._deadline:
            raise TooLargeError(
                f"The search for rules longer than {self.searched} has not ended within "
                f"{duration_text(self._checkpoint.limits.max_seconds)}; give --max-time none to "
                "insist.",
                {"max_length": self.searched},
            )

    def _finish(self, length: int) -> None:
        """A resumed run counts the shorter rules' nodes again, but starts with their bar."""
        self.searched, found = length, self.best.rules.values()
        self._checkpoint.save_if_due(
            lambda: [length, [(rules.shape[1], rules.astype("<i8").tobytes()) for rules in found]]
        )

    def _plan(self, limit: int, work: int = 0, frontier_bytes: int = 0) -> RoundPlan:
        name, best = ("nodes", next(self._serials)), self.best
        limits = self.searched, limit, work, frontier_bytes
        return RoundPlan(
            name, self._requirements, best.size, best.ranks(), self._max_bytes, *limits
        )

    def _merge(self, found: list[Array], counted: dict[int, int]) -> None:
        for rules in found:
            self.best.add(rules)
        for length, nodes in counted.items():
            if nodes:
                self._checkpoint.tally(length, nodes, 0)


def _packed(rules: Array, layout: Layout) -> RuleBatch:
    items = rules[:, CONSEQUENT:]
    if not layout.positional:
        fields = np.searchsorted(layout.first[1:], items[:, 1:], "right")
        spread = np.full((len(rules), len(layout.sizes)), NO_ITEM)
        spread[:, 0] = items[:, 0]
        np.put_along_axis(spread, fields, items[:, 1:], axis=1)
        items = spread
    return RuleBatch(layout, np.column_stack([layout.pack(items), rules[:, COUNTS]]))
