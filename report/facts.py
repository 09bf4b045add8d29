"""What the page shows, in a size that has a limit however large the result is."""

import dataclasses
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..export.shapes import count_rows
from ..jit import Array
from ..model.families import lengths
from ..model.layout import NO_ITEM
from ..model.rules import RuleBatch
from ..model.stored import StoredResult
from ..options.query import DEFAULT_ALPHA, Query
from ..query.best import are_significant, best, distinct
from ..query.order import Order, lowest
from ..query.overlap import ItemCounter, count_covered
from ..query.top import capacity, top
from ..query.view import View

MOST_RULES, MOST_ITEMS = 120_000, 1_200_000  # for the explorer to hold a whole result
PART_RULES, PART_ITEMS = 30_000, 300_000  # and what it holds of a larger one
MOST_CLASSES = 12
_RULES_A_CLASS, _RULES_WITH_NO_CLASS, _SINGLES = 6, 12, 12


class ClassRules(NamedTuple):
    """The leading rules of one class, or of a result with no class."""

    consequent: int | None
    rules: RuleBatch
    singles: RuleBatch  # its significant rules of one condition
    matched: int  # the rows that match any of `rules`
    right: int  # of those, the ones that a rule is right about


@dataclass(frozen=True, eq=False)
class PageData:
    view: View
    by_consequent: Array  # float64[item]: its rules, of which there can be more than 2^63
    classes: list[int]  # that were searched for, the rarest first
    groups: list[ClassRules]  # none is empty, and they stop at MOST_CLASSES
    held: RuleBatch  # the explorer's rules, in the order that breaks every sort's ties
    part: int | None  # if those are not all, how many were taken before adding the groups' rules

    @property
    def stored(self) -> StoredResult:
        return self.view.stored

    @property
    def rules(self) -> int:
        return self.view.count

    @property
    def source(self) -> str:
        return self.stored.reading.get("source") or "the data"


def gather(view: View) -> PageData:
    view = dataclasses.replace(view, holdout=None, sort=view.sort if view.limit else None)
    stored, order = view.stored, Order(view.stored, "count")
    by_consequent = np.zeros(len(stored.rows.item_counts))
    for some in view.stream().families():
        by_consequent += np.bincount(
            some.batch.consequents, count_rows(some)[0], len(by_consequent)
        )
    classes = sorted(stored.goal.consequents or (), key=stored.rows.item_counts.__getitem__)
    if stored.findings:
        classes = [group.consequent for group in stored.findings.groups]
    keys = _held(view, order)
    part = len(keys) if len(keys) < view.count else None
    predicted: list[int | None] = [item for item in classes if by_consequent[item]]
    found = _groups(view, predicted if classes else [None], order.rules(keys))
    groups = list(itertools.islice(found, MOST_CLASSES)) if view.count else []
    if part is not None:
        named = (order.keys(batch) for group in groups for batch in (group.rules, group.singles))
        keys = np.unique(np.concatenate([keys, *named]), axis=0)
    held = order.rules(keys[lowest(keys, len(keys))])
    return PageData(view, by_consequent, classes, groups, held, part)


def _held(view: View, order: Order) -> Array:
    """The keys of all the rules. Of too many, the shortest, or the first of a top or a cover."""

    def first(n: int) -> Array:
        keys, chunks = [np.empty((0, order.words), np.int64)], view.stream().plain_chunks()
        while (left := n - sum(map(len, keys))) and (chunk := next(chunks, None)):
            keys.append(order.keys(chunk.rows(slice(left)).batch))
        return np.concatenate(keys)

    if view.count <= MOST_RULES:
        keys = first(view.count)
        if lengths(order.rules(keys)).sum() <= MOST_ITEMS:
            return keys
    if view.limit or view.cover:
        keys = first(PART_RULES)
    else:
        by_length = Order(view.stored, "length")
        most = min(PART_RULES, capacity(view.criteria, by_length))
        keys = order.keys(top(view.criteria, by_length, most))
    return keys[np.cumsum(lengths(order.rules(keys))) <= PART_ITEMS]


def _groups(view: View, consequents: list[int | None], held: RuleBatch) -> Iterator[ClassRules]:
    for item in consequents:
        rules, singles = _leading(view, item, held)
        if len(rules.records):
            items = rules.layout.unpack(rules.records)
            rows = ItemCounter(view.stored, items)
            yield ClassRules(
                item, rules, singles, count_covered(rows, items[:, 1:]), count_covered(rows, items)
            )


def _leading(view: View, item: int | None, held: RuleBatch) -> tuple[RuleBatch, RuleBatch]:
    """A group's `rules` and `singles`. Findings are few and distinct already, so all are shown."""
    stored, order = view.stored, Order(view.stored, "wilson")
    n, singles = _RULES_WITH_NO_CLASS if item is None else _RULES_A_CLASS, held.rows(slice(0))
    if not (stored.findings or view.limit or view.cover):
        criteria = view.criteria.narrowed(Query(significant=DEFAULT_ALPHA))
        if item is not None:
            criteria = criteria.predicting((item,))
            singles = top(criteria.narrowed(Query(max_length=1)), order, _SINGLES)
        return best(criteria, n), singles
    own = held if item is None else held.rows(held.consequents == item)
    if stored.findings:
        places = stored.findings.rules
        found = [places.index([*rule[rule != NO_ITEM]]) for rule in own.layout.unpack(own.records)]
        return own.rows(np.argsort(found)), singles
    keys = order.keys(own)[are_significant(stored, own)]
    return distinct(stored, keys[lowest(keys, len(keys))], n), singles
