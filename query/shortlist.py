"""The rules that the best few are chosen from: the leaders of each class and length, in one scan.

The leaders overall are mostly versions of one rule. Those of each length are far more varied.
"""

import dataclasses
import itertools

import numpy as np

from ..jit import Array
from ..model import measures
from ..model.bounds import NEVER
from ..model.families import lengths
from ..model.rules import RuleBatch, take
from ..model.stored import StoredResult
from .criteria import Criteria
from .order import Order
from .parallel import on_rules
from .scan import search
from .top import capacity

_LENGTHS = 5  # longer rules compete with those of this length
_ROWS_COMPARED = 1 << 25  # rules on the list, times the rows on which they are compared
_FEWEST, _MOST = 640, 1 << 14
_UNMERGED = 1 << 12
_MANY_RULES, _FEW_ROWS = 1_000_000, 5  # among so many, most rules are rarer, and mere chance


def shortlist(criteria: Criteria, order: Order, n: int) -> Array:
    """Rising keys of the Wilson order, for choosing n. A family's first rule stands for it."""
    if criteria.stored.stats["rules"] >= _MANY_RULES:
        least = np.maximum(criteria.least_counts, _FEW_ROWS)
        keys = _leading(dataclasses.replace(criteria, least_counts=least), order, n)
        if len(keys) >= n:
            return keys
    return _leading(criteria, order, n)


def _leading(criteria: Criteria, order: Order, n: int) -> Array:
    stored = criteria.stored
    size = max(min(max(_ROWS_COMPARED // stored.rows.records, _FEWEST), _MOST), 32 * n)
    size = min(size, capacity(criteria, order))
    if criteria.redundancy or criteria.rule_tests or size > _MOST:  # those need the whole result
        found = [_scan(stored, 0, criteria, size)]
    else:
        found = on_rules(stored, _scan, dataclasses.replace(criteria, stored=None), size)  # type: ignore[arg-type]
    leaders = _BestByStratum(order, int(_groups(criteria)[-1] + 1) * _LENGTHS, size)
    for some in itertools.chain(*found):
        leaders.offer(*some)
    return leaders.keys()


def _groups(criteria: Criteria) -> Array:
    """int64[item]: the consequents that are classes each have a group of strata."""
    groups = np.maximum(np.cumsum(criteria.least_counts < NEVER) - 1, 0)
    return np.asarray(groups * bool(criteria.stored.goal.consequents))


def _scan(stored: StoredResult, _: int, criteria: Criteria, size: int) -> list[tuple[Array, ...]]:
    """The leaders among the rules of `stored`, as arguments for `offer`."""
    criteria = dataclasses.replace(criteria, stored=stored)
    groups = _groups(criteria)
    leaders = _BestByStratum(Order(stored, "wilson"), int(groups[-1] + 1) * _LENGTHS, size)

    def least_counts(level: int) -> Array:
        bounds = leaders.cutoffs.reshape(-1, _LENGTHS)
        bounds = bounds[:, min(level, _LENGTHS) - 1] if level else bounds.min(axis=1)
        # Even with no exception, a rule's bound is only count / (count + Z^2).
        counts = np.ceil(bounds * measures.Z**2 / (1 - bounds) * (1 - 1e-6)).astype(np.int64)
        by_item = counts.take(groups) if len(counts) > 1 else counts
        return np.asarray(np.maximum(criteria.least_counts, by_item))

    for families in search(criteria, least_counts):
        rules = families.first_members()
        strata = (
            groups.take(rules.consequents) * _LENGTHS + np.minimum(lengths(rules), _LENGTHS) - 1
        )
        counts, matched = rules.counts, rules.antecedent_counts
        cutoffs = leaders.cutoffs.take(strata) * (1 - 1e-12)
        hopeful = np.flatnonzero(counts * counts >= cutoffs * matched * (counts + measures.Z**2))
        bounds = measures.compute("wilson", counts[hopeful], matched[hopeful], counts[hopeful], 1)
        reaching = bounds >= cutoffs[hopeful]
        if len(chosen := hopeful[reaching]):
            leaders.offer(take(rules.records, chosen), strata[chosen], bounds[reaching])
    return leaders.merged()


class _BestByStratum:
    """The best rules of each stratum. `cutoffs` has the Wilson bound that a new one needs."""

    def __init__(self, order: Order, strata: int, size: int) -> None:
        self.cutoffs = np.zeros(strata)
        self._order, self._each = order, max(2, size // strata)
        self._parts: list[tuple[Array, ...]] = []
        self._unmerged = 0

    def offer(self, records: Array, strata: Array, bounds: Array) -> None:
        widened = np.zeros((len(records), self._order.layout.words + 1), np.int64)
        widened[:, : records.shape[1] - 1], widened[:, -1] = records[:, :-1], records[:, -1]
        self._parts.append((widened, strata, bounds))
        self._unmerged += len(records)
        if self._unmerged >= max(_UNMERGED, self._each * len(self.cutoffs) // 2):
            self._merge()

    def merged(self) -> list[tuple[Array, ...]]:
        if self._parts:
            self._merge(break_ties=True)
        return self._parts

    def keys(self) -> Array:
        if not self.merged():
            return np.empty((0, self._order.words), np.int64)
        keys = self._keys(self._parts[0][0])
        return take(keys, np.lexsort(keys.T[::-1]))

    def _keys(self, records: Array) -> Array:
        return self._order.keys(RuleBatch(self._order.layout, records))

    def _merge(self, break_ties: bool = False) -> None:
        """Whole keys are slow to sort, so rules that tie with a cutoff stay while they are few."""
        records, strata, bounds = map(np.concatenate, zip(*self._parts, strict=True))
        order = np.argsort(strata - bounds)
        last = order[self._places(strata[order]) == self._each - 1]
        self.cutoffs[strata[last]] = bounds[last] * (1 - 1e-9)
        kept = np.flatnonzero(bounds >= self.cutoffs[strata])
        if break_ties or len(kept) > 2 * self._each * len(self.cutoffs) + _UNMERGED:
            kept = kept[np.lexsort((*self._keys(take(records, kept)).T[::-1], strata[kept]))]
            kept = kept[self._places(strata[kept]) < self._each]
        self._parts, self._unmerged = [(take(records, kept), strata[kept], bounds[kept])], 0

    @staticmethod
    def _places(strata: Array) -> Array:
        """Each entry's place in its stratum, for rising strata."""
        places: Array = np.arange(len(strata)) - strata.searchsorted(strata)
        return places
