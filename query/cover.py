"""A greedy cover of a class: each next rule is right about the most rows that none so far has.

Ties go to the higher Wilson bound. A scan keeps a pool of the leading rules. Gains only fall, so
the pool is recounted at each step, and the store is scanned again only when a rule outside it could
lead. A rule cannot gain more rows than its count, so a scan skips those too rare for the pool.
"""

from collections.abc import Iterator

import numpy as np

from ..errors import UsageError
from ..jit import Array
from ..model.bounds import NEVER
from ..model.layout import LOW, NO_ITEM
from ..model.rows import RowBatch
from ..model.rules import RuleBatch
from ..model.stored import Stored
from ..progress import Progress
from .counter import BATCH_ITEMS, RowCounter
from .criteria import Criteria
from .order import Order, before, lowest
from .scan import search
from .source import Part
from .top import Leaders

COLUMNS = {"new_count": int, "cumulative_precision": float, "cumulative_recall": float}
_POOL = 1024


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
    remaining, others = (RowCounter(stored, _rows(stored, item, has)) for has in (True, False))
    pool, floor = _scanned(criteria, order, remaining)
    covered = wrong = 0
    while covered < wanted:
        pool = _ranked(order, remaining, order.rules(pool[:, 1:]), 1)
        if floor is not None and not before(pool, floor).any():
            pool, floor = _scanned(criteria, order, remaining)
        if not len(pool):
            return
        rule = order.rules(pool[lowest(pool, 1), 1:])
        antecedent = rule.layout.unpack(rule.records)[0, 1:]
        gain = remaining.remove(antecedent)
        covered, wrong = covered + gain, wrong + others.remove(antecedent)
        figures = (gain, covered / (covered + wrong), covered / wanted)
        yield Part(rule, tuple(np.array([figure]) for figure in figures))


def _ranked(order: Order, counter: RowCounter, rules: RuleBatch, least_gain: int) -> Array:
    """For each rule that gains enough, its negated gain and then its key. The lowest row leads."""
    antecedents = rules.layout.unpack(rules.records)[:, 1:]
    gains = counter.count(antecedents, np.full(len(antecedents), NO_ITEM)) & LOW
    good = gains >= least_gain
    keys = order.keys(RuleBatch(rules.layout, rules.records[good]))
    return np.column_stack([-gains[good], keys])


def _scanned(criteria: Criteria, order: Order, counter: RowCounter) -> tuple[Array, Array | None]:
    """The leading rows of `_ranked`, and one that precedes all others, unless no other gains."""
    leaders = Leaders(_POOL, 1 + order.words)

    def least_gain() -> int:
        return 1 if leaders.floor is None else -int(leaders.floor[0])

    for families in search(criteria, lambda level: np.maximum(criteria.least_counts, least_gain())):
        # All the rules of a family match the same rows.
        leaders.offer(_ranked(order, counter, families.first_members(), least_gain()))
    return leaders.settle(), leaders.floor


def _rows(stored: Stored, item: int, having: bool) -> Iterator[RowBatch]:
    """The rows that have the item, or those that lack it."""
    for batch in stored.rows.batches(stored.store, BATCH_ITEMS):
        kept, sizes = np.full(len(batch.weights), not having), np.diff(batch.starts)
        places = np.flatnonzero(batch.items == item)
        kept[np.searchsorted(batch.starts, places, "right") - 1] = having
        starts = np.concatenate([[0], np.cumsum(sizes[kept])])
        items = batch.items[np.repeat(kept, sizes)]
        yield RowBatch(starts, items, batch.weights[kept], batch.numbers[kept])
