"""The best rules: a short list in which each rule tells something that the earlier ones do not.

Significant rules come before those that could be chance. Within each kind the consequents take
turns, and at its turn a consequent shows its rule of highest Wilson bound that is distinct from all
those shown. Distinctness depends on rows alone, so the list is the same for every miner. A rule
that is not distinct never becomes so, which lets each pool be drawn from beyond the last one.
"""

import dataclasses
import itertools
from collections.abc import Iterator

import numpy as np

from ..jit import Array
from ..model.bounds import NEVER
from ..model.families import Families, lengths, take
from ..model.layout import antecedent_count_of, count_of
from ..model.rules import RuleBatch
from ..model.stored import Stored
from ..options.query import Query
from .criteria import Criteria, scores_of
from .order import Order, before
from .overlap import ItemCounter
from .significance import critical_scores
from .top import capacity, top

ALPHA = 0.05
_FIRST_POOL, _LARGEST_POOL = 512, 1 << 14
_FIRST_TRIED = 8  # of a pool, at one turn
_COMMONEST = 128  # items that are read before any rule needs them
_CELLS = 1 << 18  # items that are unpacked at a time


def best(criteria: Criteria, n: int) -> RuleBatch:
    order = Order(criteria.stored, "wilson")
    keys = [np.empty((0, order.words), np.int64)]
    if criteria.stored.rules:
        shown = _Shown(criteria.stored, order)
        kinds = criteria.narrowed(Query(significant=ALPHA)), criteria
        turns = (key for kind in kinds for key in _in_turn(kind, order, shown))
        keys += itertools.islice(turns, min(n, NEVER))
    return order.rules(np.concatenate(keys))


def distinct(stored: Stored, keys: Array, n: int) -> RuleBatch:
    """The first n of these keys of the Wilson order that are each distinct from those before."""
    order = Order(stored, "wilson")
    queue = _Queue(Criteria.everything(stored), order, _Shown(stored, order), keys)
    return order.rules(np.concatenate([keys[:0], *(queue.show_next() for _ in range(n))]))


def are_significant(stored: Stored, batch: RuleBatch) -> Array:
    """bool[rule]: whether `--significant` keeps each of these plain rules."""
    if stored.findings:
        passes: Array = stored.findings.column("p_value", batch) <= ALPHA
    else:
        needed = critical_scores(stored, ALPHA)[lengths(batch) - 1]
        passes = scores_of("fisher", batch, stored) >= needed
    return passes


def _in_turn(criteria: Criteria, order: Order, shown: "_Shown") -> Iterator[Array]:
    """Classes go the rarest first. Other consequents can be thousands, so they share one queue."""
    stored = criteria.stored
    if stored.goal.consequents:
        items = np.flatnonzero(criteria.least_counts < NEVER).tolist()
        items.sort(key=stored.rows.item_counts.__getitem__)
        queues: dict[int, _Queue] = {}
        for item in items:  # which grows, as a class that shows a rule gets another turn
            queue = queues.pop(item, None) or _Queue(criteria.predicting((item,)), order, shown)
            if len(key := queue.show_next()):
                queues[item] = queue
                items.append(item)
                yield key
        return
    while (criteria.least_counts < NEVER).any():
        queue, served = _Queue(criteria, order, shown), []
        while len(key := queue.show_next()):
            served.append(int(order.rules(key).consequents[0]))
            queue.drop(served[-1])
            yield key
        criteria = criteria.predicting(tuple(served))


class _Queue:
    """The keys of the rules that meet some criteria, in order, a pool at a time, or else `only`."""

    def __init__(
        self, criteria: Criteria, order: Order, shown: "_Shown", only: Array | None = None
    ) -> None:
        self._criteria, self._order, self._shown = criteria, order, shown
        self._pool = np.empty((0, order.words), np.int64) if only is None else only
        self._last: Array | None = None  # of the pools so far
        self._size = _FIRST_POOL * (only is None)  # of the next pool, or 0 if there is none

    def show_next(self) -> Array:
        """The key of the first distinct rule, as a matrix that is empty if there is none."""
        step = _FIRST_TRIED
        while len(self._pool) or self._refill():
            passing = self._shown.distinct(self._order.rules(self._pool[:step]))
            if len(passing):
                key, self._pool = self._pool[passing[:1]], self._pool[passing[0] + 1 :]
                self._shown.add(self._order.rules(key))
                return key
            self._pool, step = self._pool[step:], 4 * step
        return self._pool

    def drop(self, consequent: int) -> None:
        least = self._criteria.least_counts.copy()
        least[consequent] = NEVER
        self._criteria = dataclasses.replace(self._criteria, least_counts=least)
        self._pool = self._pool[self._order.rules(self._pool).consequents != consequent]

    def _refill(self) -> bool:
        size = min(self._size, _LARGEST_POOL, capacity(self._criteria, self._order))
        if size and self._shown.leaves_rows_for(self._criteria):
            self._pool = self._order.keys(top(self._criteria, self._order, size, self._narrow))
        self._size = 4 * size if len(self._pool) == size else 0
        if len(self._pool):
            self._last = self._pool[-1]
            leading = self._order.rules(self._pool[:_FIRST_POOL])
            self._shown.read(leading.layout.unpack(leading.records))
        return bool(len(self._pool))

    def _narrow(self, families: Families) -> Families:
        """All the rules of a family match the same rows, so its first stands for it."""
        rules = Families(families.first_members())
        if self._last is None:
            return rules
        rules = rules.rows(~before(self._order.keys(rules.batch), self._last))
        return rules.rows(self._shown.distinct(rules.batch))


class _Shown:
    """The rules shown, and for each of their consequents the rows that they leave uncovered."""

    def __init__(self, stored: Stored, order: Order) -> None:
        self._stored = stored
        self._rows: ItemCounter | None = None
        self._uncovered: dict[int, ItemCounter] = {}
        self._items = np.empty((0, len(order.layout.sizes)), np.int32)  # the consequent first
        self._counts = np.empty(0, np.int64)

    def add(self, rule: RuleBatch) -> None:
        items = rule.layout.unpack(rule.records)
        self._items = np.concatenate([self._items, items])
        self._counts = np.append(self._counts, rule.records[:, -1])
        self._uncovered.pop(int(items[0, 0]), None)

    def read(self, items: Array) -> None:
        """Make sure of the rows of these items, and of so many others that it is seldom done."""
        if self._rows is None or not self._rows.known[items].all():
            wanted = np.union1d(items, self._items)
            counts = self._stored.rows.item_counts
            spare = min(len(counts), max(_COMMONEST, 2 * len(wanted)))
            commonest = np.argpartition(-counts, spare - 1)[:spare]
            self._uncovered, self._rows = {}, None
            self._rows = ItemCounter(self._stored, np.append(wanted, commonest))

    def leaves_rows_for(self, criteria: Criteria) -> bool:
        wanted = np.flatnonzero(criteria.least_counts < NEVER)
        if len(wanted) == 1 and wanted[0] in self._items[:, 0]:
            return bool(self._left_of(int(wanted[0])).having(wanted[None])[0])
        return bool(len(wanted))

    def distinct(self, rules: RuleBatch) -> Array:
        """The places of the rules that add enough rows, and that are like no rule shown."""
        step = max(1, _CELLS // (self._items.shape[1] + len(self._items)))
        passing = [np.empty(0, np.int64)]
        for start in range(0, len(rules.records), step):
            records = rules.records[start : start + step]
            items, counts = rules.layout.unpack(records), records[:, -1]
            self.read(items)
            places = np.flatnonzero(self._add_rows(items, count_of(counts)))
            passing.append(start + places[self._are_unlike(take(items, places), counts[places])])
        return np.concatenate(passing)

    def _add_rows(self, items: Array, counts: Array) -> Array:
        """Whether a third of the rows that each is right about are new for its consequent."""
        adds = np.ones(len(items), bool)
        for consequent in set(self._items[:, 0].tolist()) & set(items[:, 0].tolist()):
            own = np.flatnonzero(items[:, 0] == consequent)
            adds[own] = 3 * self._left_of(consequent).having(take(items, own)) >= counts[own]
        return adds

    def _are_unlike(self, items: Array, counts: Array) -> Array:
        """Rules are alike if they share over 2/3 of the rows that either matches or is right on."""
        assert self._rows is not None
        unlike = np.ones(len(items), bool)
        for size_of, first in (antecedent_count_of, 1), (count_of, 0):
            own, shown = size_of(counts), size_of(self._counts)
            close = (3 * own[:, None] > 2 * shown) & (3 * shown > 2 * own[:, None])
            rules, others = np.nonzero(close & unlike[:, None])
            step = max(1, _CELLS // self._items.shape[1])
            for at in range(0, len(rules), step):
                rule, other = rules[at : at + step], others[at : at + step]
                both = np.hstack([items[rule, first:], self._items[other, first:]])
                shared = self._rows.having(both)
                unlike[rule[3 * shared > 2 * (own[rule] + shown[other] - shared)]] = False
        return unlike

    def _left_of(self, consequent: int) -> ItemCounter:
        assert self._rows is not None
        if consequent not in self._uncovered:
            own = self._items[self._items[:, 0] == consequent]
            self._uncovered[consequent] = self._rows.without(own)
        return self._uncovered[consequent]
