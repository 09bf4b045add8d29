"""The best rules: a short list in which each rule tells something that the earlier ones do not.

Significant rules come before those that could be chance. Within each kind the consequents take
turns, and at its turn a consequent shows its rule of highest Wilson bound that is distinct from all
those shown. A rule that is not distinct never becomes so.
"""

import itertools
from collections import deque
from collections.abc import Iterator

import numpy as np

from ..jit import Array
from ..model.bounds import NEVER
from ..model.families import lengths
from ..model.layout import antecedent_count_of, count_of
from ..model.rules import RuleBatch, take
from ..model.stored import StoredResult
from ..options.query import DEFAULT_ALPHA
from .criteria import Criteria, scores_of
from .order import Order
from .overlap import ItemCounter, SampleCounter
from .parallel import on_rows
from .shortlist import shortlist
from .significance import critical_scores
from .top import top

MANY_ROWS = 250_000  # beyond which rules are compared on a sample
_FIRST_TRIED = 8  # of a queue, at one turn
_CELLS = 1 << 18  # items that are unpacked at a time


def best(criteria: Criteria, n: int) -> RuleBatch:
    stored, n = criteria.stored, min(n, NEVER)
    order = Order(stored, "wilson")
    if not stored.rows.records:  # an export, with no rows to compare its rules on
        return top(criteria, order, n)
    rules = order.rules(shortlist(criteria, order, n))
    if not len(rules.records):
        return rules
    places = on_rows(stored, _choose, rules, are_significant(stored, rules), n)
    return RuleBatch(rules.layout, rules.records[places])


def _choose(stored: StoredResult, rules: RuleBatch, is_significant: Array, n: int) -> list[int]:
    shown = _Shown(stored, rules)
    kinds = np.flatnonzero(is_significant), np.flatnonzero(~is_significant)
    turns = (place for kind in kinds for place in _in_turn(stored, shown, kind))
    return list(itertools.islice(turns, n))


def distinct(stored: StoredResult, keys: Array, n: int) -> RuleBatch:
    """The first n of these keys of the Wilson order that are each distinct from those before."""
    rules = Order(stored, "wilson").rules(keys)
    shown, queue = _Shown(stored, rules), np.arange(len(keys))
    while len(shown.places) < n and len(queue := shown.show_first(queue)):
        queue = queue[1:]
    return RuleBatch(rules.layout, rules.records[shown.places])


def are_significant(stored: StoredResult, batch: RuleBatch) -> Array:
    """bool[rule]: whether `--significant` keeps each of these plain rules."""
    if stored.findings:
        passes: Array = stored.findings.column("p_value", batch) <= DEFAULT_ALPHA
    else:
        needed = critical_scores(stored, DEFAULT_ALPHA)[lengths(batch) - 1]
        passes = scores_of("fisher", batch, stored) >= needed
    return passes


def _in_turn(stored: StoredResult, shown: "_Shown", places: Array) -> Iterator[int]:
    """Classes go the rarest first. Other consequents go in the order of their rules."""
    consequents = shown.items[:, 0]
    if stored.goal.consequents:
        classes = sorted(
            set(consequents[places].tolist()),
            key=lambda item: (stored.rows.item_counts[item], item),
        )
        queues = deque(places[consequents[places] == item] for item in classes)
        while queues:
            if len(queue := shown.show_first(queues.popleft())):
                queues.append(queue[1:])
                yield int(queue[0])
        return
    while len(queue := places):
        later = []
        while len(queue := shown.show_first(queue)):
            yield int(queue[0])
            is_served = consequents[queue] == consequents[queue[0]]
            later.append(queue[is_served][1:])
            queue = queue[~is_served]
        places = np.sort(np.concatenate([places[:0], *later]))


class _Shown:
    """The rules chosen so far, and for each consequent the rows that they leave uncovered."""

    def __init__(self, stored: StoredResult, rules: RuleBatch) -> None:
        self.items, self._counts = rules.layout.unpack(rules.records), rules.records[:, -1]
        self.places: list[int] = []
        if stored.rows.records <= MANY_ROWS:
            self._rows = ItemCounter(stored, self.items)
        else:  # shares of one sample err far less than its counts do
            self._rows = SampleCounter(stored, self.items, rules.counts)
            self._counts = self._rows.rule_counts(self.items)
        self._uncovered: dict[int, ItemCounter] = {}

    def show_first(self, queue: Array) -> Array:
        """Show the first distinct rule at these places, and return the queue from that one on."""
        step = _FIRST_TRIED
        while len(queue):
            passing = np.flatnonzero(self._add_rows(queue[:step]))
            passing = passing[self._are_unlike(queue[passing])]
            if len(passing):
                self._show(int(queue[passing[0]]))
                return np.append(queue[passing], queue[step:])
            most = _CELLS // (self.items.shape[1] + len(self.places))
            queue, step = queue[step:], max(1, min(4 * step, most))
        return queue

    def _show(self, place: int) -> None:
        self.places.append(place)
        consequent = int(self.items[place, 0])
        rows = self._uncovered.get(consequent, self._rows)
        self._uncovered[consequent] = rows.without(self.items[place : place + 1])

    def _add_rows(self, places: Array) -> Array:
        """Whether a third of the rows that each is right about are new for its consequent."""
        items, counts = take(self.items, places), count_of(self._counts[places])
        adds = np.ones(len(items), bool)
        for consequent in self._uncovered.keys() & items[:, 0].tolist():
            own = np.flatnonzero(items[:, 0] == consequent)
            adds[own] = 3 * self._uncovered[consequent].having(take(items, own)) >= counts[own]
        return adds

    def _are_unlike(self, places: Array) -> Array:
        """Rules are alike if they share over 2/3 of the rows that either matches or is right on."""
        items, shown_items = take(self.items, places), self.items[self.places]
        unlike = np.ones(len(items), bool)
        for size_of, first in (antecedent_count_of, 1), (count_of, 0):
            own, shown = size_of(self._counts[places]), size_of(self._counts[self.places])
            close = (3 * own[:, None] > 2 * shown) & (3 * shown > 2 * own[:, None])
            rules, others = np.nonzero(close & unlike[:, None])
            step = max(1, _CELLS // items.shape[1])
            for at in range(0, len(rules), step):
                rule, other = rules[at : at + step], others[at : at + step]
                both = np.hstack([items[rule, first:], shown_items[other, first:]])
                shared = self._rows.having(both)
                unlike[rule[3 * shared > 2 * (own[rule] + shown[other] - shared)]] = False
        return unlike
