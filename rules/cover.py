"""A greedy cover of a class: each next rule is right about the most rows that none so far has.

Ties go to the higher Wilson bound. A rule cannot gain more rows than its count, so each step looks
only at rules whose count reaches the best gain found so far.
"""

from collections.abc import Iterator

import numpy as np

from ..errors import UsageError
from ..jit import Array
from ..mining.found import RuleBatch
from ..mining.layout import LOW, NO_ITEM
from ..mining.recount import row_bitmaps
from ..mining.rows import RowBatch
from ..progress import Progress
from .ceiling import NEVER
from .counter import BATCH_ITEMS, RowCounter
from .criteria import Criteria
from .export.source import Part
from .order import Order, lowest
from .scan import search
from .stored import Stored

COLUMNS = {"new_count": int, "cumulative_precision": float, "cumulative_recall": float}
_RUNNERS_UP = 256  # recounted first at the next step, which sets its bar early


def cover(criteria: Criteria, most: int, named: bool, progress: Progress) -> list[Part]:
    """Up to `most` rules for each consequent. `named` says that the user chose the consequents."""
    stored = criteria.stored
    if not (named or stored.goal.consequents):
        raise UsageError("These rules have no class; name the item to cover with --consequent.")
    items, order = np.flatnonzero(criteria.least_counts < NEVER).tolist(), Order(stored, "wilson")
    parts = []
    for number, item in enumerate(items):
        for step, part in zip(range(most), _steps(criteria, order, item), strict=False):
            progress("Covering", number + step / most, len(items))
            parts.append(part)
    return parts


def _steps(criteria: Criteria, order: Order, item: int) -> Iterator[Part]:
    stored, criteria = criteria.stored, criteria.predicting((item,))
    wanted = int(stored.rows.item_counts[item])
    chosen: list[list[int]] = []
    leaders = np.empty((0, 1 + order.words), np.int64)
    remaining = _Remaining(stored, item, chosen)
    covered = 0
    while covered < wanted:
        leaders = _leaders(criteria, order, remaining.counter, leaders)
        if not len(leaders):
            return
        gain, rule = -int(leaders[0, 0]), order.rules(leaders[:1, 1:])
        chosen.append([i for i in rule.layout.unpack(rule.records)[0, 1:].tolist() if i != NO_ITEM])
        remaining, covered = _Remaining(stored, item, chosen), covered + gain
        figures = (gain, covered / remaining.matched, covered / wanted)
        yield Part(rule, tuple(np.array([figure]) for figure in figures))


def _leaders(criteria: Criteria, order: Order, counter: RowCounter, earlier: Array) -> Array:
    """Rows of a negated gain and then a key, in order. The first is the best of all the rules."""

    def ranked(rules: RuleBatch, bar: int) -> Array:
        antecedents = rules.layout.unpack(rules.records)[:, 1:]
        gains = counter.count(antecedents, np.full(len(antecedents), NO_ITEM)) & LOW
        good = gains >= bar
        keys = order.keys(RuleBatch(rules.layout, rules.records[good]))
        rows = np.column_stack([-gains[good], keys])
        return rows[lowest(rows, _RUNNERS_UP)]

    def best_gain() -> int:
        return -int(leaders[0, 0]) if len(leaders) else 1

    leaders = ranked(order.rules(earlier[:, 1:]), 1)
    for families in search(criteria, lambda level: np.maximum(criteria.least_counts, best_gain())):
        # All the rules of a family match the same rows.
        found = ranked(families.first_members(), best_gain())
        if len(found):
            leaders = np.unique(np.concatenate([leaders, found]), axis=0)[:_RUNNERS_UP]
    return leaders


class _Remaining:
    """The rows that have the item and match no chosen antecedent; and how many do match one."""

    def __init__(self, stored: Stored, item: int, chosen: list[list[int]]) -> None:
        self.matched = 0
        self.counter = RowCounter(stored, self._rows(stored, item, chosen))

    def _rows(self, stored: Stored, item: int, chosen: list[list[int]]) -> Iterator[RowBatch]:
        for batch in stored.rows.batches(stored.store, BATCH_ITEMS):
            has_item, matches = np.zeros((2, len(batch.weights)), bool)
            for bitmaps in row_bitmaps(batch, len(stored.rows.item_counts)):
                has_item[bitmaps.matching([item])] = True
                for antecedent in chosen:
                    matches[bitmaps.matching(antecedent)] = True
            self.matched += int(batch.weights[matches].sum())
            kept, sizes = has_item & ~matches, np.diff(batch.starts)
            starts = np.concatenate([[0], np.cumsum(sizes[kept])])
            items = batch.items[np.repeat(kept, sizes)]
            yield RowBatch(starts, items, batch.weights[kept], batch.numbers[kept])
