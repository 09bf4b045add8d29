"""`--general` and `--min-improvement` as filters on a finished result.

A shorter version need not be in the result, so both go back to the rows. The shorter versions of a
few rules are counted there. For many rules, it is far quicker to mine the rows again.
"""

import functools
import itertools
import threading
import weakref
from dataclasses import replace
from fractions import Fraction

import numpy as np

from ..errors import BudgetError, StoreError, TooLargeError, UsageError
from ..jit import Array, kernel
from ..jit.intrinsics import product_at_least
from ..mining.run import run
from ..model.bounds import NEVER
from ..model.goal import Goal
from ..model.layout import NO_ITEM, antecedent_count_of, count_of, pack_counts
from ..model.raw import ConditionRows
from ..model.rows import Rows
from ..model.rules import RuleBatch
from ..model.stored import StoredResult
from ..options.engine import Engine
from ..options.query import Query
from ..progress import Progress
from ..scheduler import page_bytes_for
from ..storage import PageStore, temporary_folder
from .counter import BATCH_ITEMS, RowCounter
from .criteria import ANY_LENGTH, Criteria, Redundancy
from .scan import scan

_RULE_SECONDS, _ROW_SECONDS = 2.5e-7, 5e-11  # to count one shorter version, and for each row
_WORTH_MINING = 0.5  # seconds of counting
_PATIENCE = 4  # times the least that counting takes, for which mining is allowed
_SUBSETS_AT_A_TIME = 1 << 16


def without_redundant(criteria: Criteria, query: Query, progress: Progress) -> Criteria:
    """The criteria with the query's `general` and `min_improvement`."""
    stored = criteria.stored
    goal = criteria.redundancy.goal if criteria.redundancy else stored.goal
    if query.general and not goal.general:
        given = (ratio.lowest for ratio in criteria.ratios if not ratio.below)
        lowest = max([goal.min_confidence, *given])
        if not lowest and (stored.findings or goal.top):
            raise UsageError(
                "A rule is general if no shorter one is confident, and this search had no "
                "minimum confidence; add --min-confidence, or use --min-improvement."
            )
        goal = replace(goal, general=True, min_confidence=lowest)
    if query.min_improvement is not None:
        least = max(query.min_improvement, goal.min_improvement or Fraction())
        goal = replace(goal, min_improvement=least)
    if goal == stored.goal:
        return criteria
    judged = replace(criteria, redundancy=None, rule_tests=())
    once, lock = functools.cache(lambda: _mine_again(judged, goal, progress)), threading.Lock()

    def mined() -> StoredResult | None:
        with lock:
            return once()

    return replace(
        criteria, redundancy=Redundancy(goal, _ShorterVersions(stored, goal).passing, mined)
    )


def _mine_again(judged: Criteria, goal: Goal, progress: Progress) -> StoredResult | None:
    """The goal's rules in a temporary store, unless those that are `judged` are sooner counted."""
    stored, rows = judged.stored, judged.stored.rows
    if goal.top or stored.findings or isinstance(rows, ConditionRows) or not rows.records:
        return None
    families = sum(len(some.batch.records) for some in scan(judged))
    seconds = families * (_RULE_SECONDS + rows.records * _ROW_SECONDS)
    if seconds <= _WORTH_MINING:
        return None
    try:
        return _mine(stored, rows, _narrowed(goal, judged), _PATIENCE * seconds, progress)
    except (TooLargeError, BudgetError, StoreError, OSError):
        return None  # counting needs next to no memory or disk, and reports damaged rows itself


def _mine(
    stored: StoredResult, rows: Rows, goal: Goal, max_seconds: float, progress: Progress
) -> StoredResult:
    engine = Engine(**vars(stored.resources))
    with temporary_folder() as folder:
        with PageStore.create(folder, page_bytes_for(engine.memory)) as store:
            store.copy_from(stored.store, rows.buckets)
            rules = run(store, rows, goal, engine, None, progress, max_seconds=max_seconds).rules
            store.seal(durable=False)
        mined = replace(stored, store=PageStore.open(folder, trusted=True), rules=rules)
    stored.store.dependents.add(mined.store)
    weakref.finalize(mined, mined.store.close)
    return mined


def _narrowed(goal: Goal, criteria: Criteria) -> Goal:
    """The goal with those of the criteria that shorten a search. Its rules are packed alike."""
    rows, least = criteria.stored.rows, criteria.least_counts
    wanted = replace(goal, consequents=tuple(np.flatnonzero(least < NEVER).tolist()))
    if wanted.predicts_class(rows) == goal.predicts_class(rows):
        goal = wanted
    longest = min(criteria.longest, goal.max_length or ANY_LENGTH)
    return replace(
        goal,
        min_count=max(goal.min_count, int(least.min())),
        max_length=None if longest == ANY_LENGTH else min(longest, len(least)),
        itemsets=False,
    )


class _ShorterVersions:
    """Judges rules by counting their shorter versions on the rows."""

    def __init__(self, stored: StoredResult, goal: Goal) -> None:
        self._stored, self._goal = stored, goal

    def passing(self, rules: RuleBatch) -> Array:
        """bool[rule]. Improvement is over the empty antecedent too, and generality is not."""
        goal, rows = self._goal, self._stored.rows
        passing = np.ones(len(rules.records), bool)
        if goal.min_improvement is not None:
            empty = pack_counts(rows.item_counts[rules.consequents], rows.total)
            passing = _gaining(rules.records[:, -1], empty, goal.min_improvement)
        return self._beat_all(rules, passing)

    def _beats(self, own: Array, shorter: Array) -> Array:
        """From the counts of some rules and of a shorter version of each, which still pass."""
        goal, beats = self._goal, np.ones(len(own), bool)
        if goal.general:
            beats = ~_gaining(shorter, np.full_like(own, pack_counts(0, 1)), goal.min_confidence)
        if goal.min_improvement is not None:
            beats &= _gaining(own, shorter, goal.min_improvement)
        return beats

    @functools.cached_property
    def _counter(self) -> RowCounter:
        stored = self._stored
        return RowCounter(stored, stored.rows.batches(stored.store, BATCH_ITEMS))

    def _beat_all(self, rules: RuleBatch, passing: Array) -> Array:
        """Clear `passing` where a subset is not beaten. The longest go first, and stop most."""
        items = rules.layout.unpack(rules.records)
        lengths = (items[:, 1:] != NO_ITEM).sum(axis=1)
        for length in np.unique(lengths[passing]).tolist():
            left = np.flatnonzero(passing & (lengths == length))
            passing[left] = False
            own = items[left][items[left] != NO_ITEM].reshape(len(left), length + 1)
            for size in range(length - 1, 0, -1):
                subsets, step = itertools.combinations(range(1, length + 1), size), 1
                while len(left) and (some := list(itertools.islice(subsets, step))):
                    antecedents = own[:, np.array(some)].reshape(-1, size)
                    shorter = self._counter.count(antecedents, own[:, 0].repeat(len(some)))
                    beaten = self._beats(rules.records[left, -1].repeat(len(some)), shorter)
                    kept = beaten.reshape(len(left), -1).all(axis=1)
                    left, own = left[kept], own[kept]
                    step = min(2 * step, 1 + _SUBSETS_AT_A_TIME // (1 + len(left)))
            passing[left] = True
        return passing


def _gaining(counts: Array, others: Array, least: Fraction) -> Array:
    """bool[rule]: one confidence is above the other, and by at least `least`, exactly."""
    gaining = np.empty(len(counts), np.uint8)
    _compare(np.ascontiguousarray(counts), others, least.numerator, least.denominator, gaining)
    return gaining.view(bool)


@kernel
def _compare(counts: Array, others: Array, numerator: int, denominator: int, gains: Array) -> None:
    for rule in range(len(counts)):
        matched, other = antecedent_count_of(counts[rule]), antecedent_count_of(others[rule])
        excess = count_of(counts[rule]) * other - count_of(others[rule]) * matched
        gains[rule] = excess > 0 and product_at_least(
            excess, denominator, matched * other, numerator
        )
