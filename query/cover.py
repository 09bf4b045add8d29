"""A greedy cover of a class: each next rule is right about the most rows that none so far has.

Ties go to the higher Wilson bound. A scan keeps a pool of the leading rules. Gains only fall, so
the pool is recounted at each step, and the store is scanned again only when a rule outside it could
lead. A rule cannot gain more rows than its count, so a scan skips those too rare for the pool.

Many classes are taken in groups whose rules and rows fit the budget, so that the store is read once
a group and not once a class.
"""

import functools
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from ..errors import UsageError
from ..jit import Array
from ..model.bounds import NEVER
from ..model.layout import NO_ITEM, antecedent_count_of, count_of
from ..model.matching import count_itemsets
from ..model.rows import RowBatch
from ..model.rules import RuleBatch
from ..model.stored import StoredResult
from ..progress import Progress
from ..storage import in_batches
from .counter import BATCH_ITEMS, RowCounter
from .criteria import Criteria
from .order import Order, before, lowest
from .scan import scan, search
from .stream import RuleChunk
from .top import LowestKeys

COLUMNS = {"new_count": int, "cumulative_precision": float, "cumulative_recall": float}
_POOL = 1024
_FEW_CLASSES = 8  # for which a scan each is cheaper than grouping

# A class's rules. It may skip those whose count is below what its argument returns.
Candidates = Callable[[Callable[[], int]], Iterable[RuleBatch]]


def cover(criteria: Criteria, most: int, named: bool, progress: Progress) -> list[RuleChunk]:
    """Up to `most` rules for each consequent. `named` says that the user chose the consequents."""
    stored = criteria.stored
    if not (named or stored.goal.consequents):
        raise UsageError("These rules have no class; name the item to cover with --consequent.")
    items, order = np.flatnonzero(criteria.least_counts < NEVER).tolist(), Order(stored, "wilson")
    covers = []
    for number, (item, candidates, rows) in enumerate(_classes(criteria, order, items)):
        chosen: list[Array] = []
        steps = _greedy(order, candidates, RowCounter(stored, rows), stored.rows.item_counts[item])
        for step in itertools.islice(steps, min(most, NEVER)):
            progress("Covering", number + len(chosen) / most, len(items))
            chosen.append(step)
        if chosen:
            covers.append(np.array(chosen))
    return [_with_figures(stored, order, covers)] if covers else []


def _classes(
    criteria: Criteria, order: Order, items: list[int]
) -> Iterator[tuple[int, Candidates, Iterable[RowBatch]]]:
    """Each class, with its rules and its rows. One that has no rule may be passed over."""
    stored, groups = criteria.stored, [[item] for item in items]
    if len(items) > _FEW_CLASSES:
        counts, sizes = stored.rows.item_counts, np.zeros(len(criteria.least_counts), np.int64)
        for families in scan(criteria):
            np.add.at(sizes, families.batch.consequents, 8 * order.words)
        items = np.flatnonzero(sizes).tolist()
        sizes += counts * (24 + 4 * int(counts.sum()) // stored.rows.total)
        groups = [*in_batches(items, stored.resources.memory // 8, sizes.__getitem__)]
    for group in groups:
        own = criteria.predicting(tuple(group))
        if len(group) == 1:
            rows = (batch for _, batch in _rows_by_item(stored, group))
            yield group[0], functools.partial(_stored_rules, own), rows
            continue
        keys, held = defaultdict(list), defaultdict(list)
        for families in scan(own):
            rules = families.first_members()
            for item, some in _split(rules.consequents, order.keys(rules)):
                keys[item].append(some)
        for item, batch in _rows_by_item(stored, group):
            held[item].append(batch)
        for item in group:
            rules = order.rules(np.concatenate(keys.pop(item)))
            yield item, functools.partial(_held_rules, rules), held.pop(item, [])


def _stored_rules(criteria: Criteria, least_count: Callable[[], int]) -> Iterator[RuleBatch]:
    """All the rules of a family match the same rows, so its first stands for it."""
    for families in search(criteria, lambda _: np.maximum(criteria.least_counts, least_count())):
        yield families.first_members()


def _held_rules(rules: RuleBatch, least_count: Callable[[], int]) -> Iterator[RuleBatch]:
    for start in range(0, len(rules.records), 16 * _POOL):
        some = rules.rows(slice(start, start + 16 * _POOL))
        yield some.rows(some.counts >= least_count())


def _greedy(
    order: Order, candidates: Candidates, remaining: RowCounter, uncovered: int
) -> Iterator[Array]:
    """The row of `_ranked` for each rule of one class's cover."""
    pool, cutoff = _scanned(order, candidates, remaining)
    while len(pool):
        yield (leader := pool[lowest(pool, 1)[0]].copy())
        if not (uncovered := uncovered + leader[0]):
            return
        remaining.remove(order.layout.unpack(order.rules(leader[None, 1:]).records)[0, 1:])
        pool = _ranked(order, remaining, order.rules(pool[:, 1:]), 1)
        if cutoff is not None and not before(pool, cutoff).any():
            pool, cutoff = _scanned(order, candidates, remaining)


def _ranked(order: Order, counter: RowCounter, rules: RuleBatch, least_gain: int) -> Array:
    """For each rule that gains enough, its negated gain and then its key. The lowest row leads."""
    antecedents = rules.layout.unpack(rules.records)[:, 1:]
    gains = count_of(counter.count(antecedents, np.full(len(antecedents), NO_ITEM)))
    good = gains >= least_gain
    return np.column_stack([-gains[good], order.keys(rules.rows(good))])


def _scanned(
    order: Order, candidates: Candidates, counter: RowCounter
) -> tuple[Array, Array | None]:
    """The leading rows of `_ranked`, and one that precedes all others, unless no other gains."""
    kept = LowestKeys(_POOL, 1 + order.words)

    def least_gain() -> int:
        return 1 if kept.cutoff is None else -int(kept.cutoff[0])

    for rules in candidates(least_gain):
        kept.offer(_ranked(order, counter, rules, least_gain()))
    return kept.merge(), kept.cutoff


def _with_figures(stored: StoredResult, order: Order, covers: list[Array]) -> RuleChunk:
    """The covers' rules and their COLUMNS, from one pass over the rows."""
    rules, sizes = order.rules(np.concatenate(covers)[:, 1:]), stored.rows.item_counts
    items, rows = rules.layout.unpack(rules.records), stored.rows.batches(stored.store, BATCH_ITEMS)
    new = count_itemsets(rows, len(sizes), items[:, 1:], items[:, 0], only_new=True)
    return RuleChunk(rules, (count_of(new), *cumulative_shares(new, rules.consequents, sizes)))


def cumulative_shares(new: Array, consequents: Array, item_counts: Array) -> tuple[Array, Array]:
    """Each cover's precision and recall so far, from the `pack_counts` of its rules' new rows."""
    covers = np.split(new, np.flatnonzero(np.diff(consequents)) + 1)
    so_far = np.concatenate([*map(np.cumsum, covers)])
    with np.errstate(invalid="ignore"):
        right = count_of(so_far)
        return right / antecedent_count_of(so_far), right / item_counts[consequents]


def _rows_by_item(stored: StoredResult, items: Sequence[int]) -> Iterator[tuple[int, RowBatch]]:
    """The rows that have each of the items, a batch at a time."""
    is_wanted = np.zeros(len(stored.rows.item_counts), bool)
    is_wanted[items] = True
    for batch in stored.rows.batches(stored.store, BATCH_ITEMS):
        places = np.flatnonzero(is_wanted[batch.items])
        owners = np.searchsorted(batch.starts, places, "right") - 1
        for item, rows in _split(batch.items[places], owners):
            yield item, batch.take(rows)


def _split(items: Array, values: Array) -> Iterator[tuple[int, Array]]:
    """Each distinct item, and the values that go with it."""
    order = np.argsort(items, kind="stable")
    edges = np.flatnonzero(np.diff(items[order], prepend=NO_ITEM, append=NO_ITEM)).tolist()
    for start, stop in itertools.pairwise(edges):
        yield int(items[order[start]]), values[order[start:stop]]
