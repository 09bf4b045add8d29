"""The first n rules of an order, found without sorting the rest or expanding their families."""

import functools

import numpy as np

from ..jit import Array
from ..model.families import Families
from ..model.rules import RuleBatch
from .criteria import Criteria
from .order import Order, before, lowest
from .scan import search

_SMALLEST_BUDGET = 32 << 20
_COPIES = 6  # of each key, while the kept keys and the new ones are sorted together


def capacity(criteria: Criteria, order: Order) -> int:
    """The largest n whose keys fit the budget."""
    return max(criteria.stored.resources.memory, _SMALLEST_BUDGET) // (_COPIES * 8 * order.words)


def top(criteria: Criteria, order: Order, n: int) -> RuleBatch:
    """The first n rules that meet the criteria, in order."""
    kept = LowestKeys(n, order.words)

    @functools.lru_cache(maxsize=3)
    def raised(cutoff: bytes, length: int) -> Array:
        return order.least_counts(criteria.least_counts, np.frombuffer(cutoff, np.int64), length)

    def least_counts(level: int) -> Array:
        if kept.cutoff is None:
            return criteria.least_counts
        # All that matters of a length is how it compares with the cutoff's.
        own = order.length(kept.cutoff)
        return raised(kept.cutoff.tobytes(), min(max(level, own - 1), own + 1))

    for families in search(criteria, least_counts):
        if kept.cutoff is not None:
            # No rule of a family scores better than its base.
            families = order.reaching(families, kept.cutoff)
        if len(families.batch.records):
            _offer(families, order, kept)
    return order.rules(kept.merge())


def _offer(families: Families, order: Order, kept: "LowestKeys") -> None:
    firsts = order.keys(families.first_members())
    if not families.batch.has_optional:
        kept.offer(firsts)
        return
    # Expand the most promising families first, a few more each time, until the rest cannot lead.
    queue, step = lowest(firsts, kept.n), 16
    while len(queue):
        if kept.cutoff is not None:
            queue = queue[before(firsts[queue], kept.cutoff)]
        for rules in families.rows(queue[:step]).members(each=kept.n):
            kept.offer(order.keys(rules))
        queue, step = queue[step:], 2 * step


class LowestKeys:
    """The n lowest keys so far. Once there are n, a key must come before `cutoff` to join them."""

    def __init__(self, n: int, words: int) -> None:
        self.n = n
        self.cutoff: Array | None = None
        self._keys = [np.empty((0, words), np.int64)]
        self._unmerged = 0

    def offer(self, keys: Array) -> None:
        self._keys.append(keys if self.cutoff is None else keys[before(keys, self.cutoff)])
        self._unmerged += len(self._keys[-1])
        if 2 * self._unmerged >= self.n:
            self.merge()

    def merge(self) -> Array:
        """Drop all but the n lowest keys, and return those in order."""
        keys = np.concatenate(self._keys)
        self._keys, self._unmerged = [keys.take(lowest(keys, self.n), axis=0)], 0
        if len(keys) >= self.n:
            self.cutoff = self._keys[0][-1]
        return self._keys[0]
