"""How large a search is, before it runs: from upper bounds, or from a sample.

Take a row, a subset of its items and one more item as the consequent. A rule that is right about n
rows arises from n such triples, so the triples, each weighted by 1/n, sum to the number of rules.
The sample has equally many triples of each length, and each one is counted on all the rows.
"""

import functools
import math
import random
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..jit import Array
from ..model.goal import Goal
from ..model.layout import NO_ITEM, antecedent_count_of, count_of
from ..model.matching import count_itemsets
from ..model.rows import Rows, Table
from ..scheduler import Pool
from ..storage import BufferManager
from .sample import BATCH_ITEMS, LONGEST, RuleOccurrenceSample, draw, draw_longer
from .tuples import selective_first

_FEWEST_HITS = 3  # a length with fewer sampled rules says too little to refuse a job on
_FEW_ROWS = 10_000
_WORTH_MANY_PASSES = 50_000_000  # items in all the rows


class UpperBounds(NamedTuple):
    """The most that each figure of an `Estimate` can be."""

    triples: Array
    rules: Array
    nodes: Array
    candidates: Array
    words: Array
    families: Array
    visited: Array
    scanned: Array


class SizeEstimator:
    """The size of any search of some rows. Each sample is drawn once."""

    def __init__(self, pool: Pool, rows: Rows) -> None:
        self._pool, self._rows = pool, rows
        self.bound = functools.cache(self._bound)
        self.estimate = functools.cache(self._estimate)
        self.close_estimate = functools.cache(self._close_estimate)

    def _bound(self, goal: Goal) -> UpperBounds:
        """For a table: by its rows, or by the antecedents that its values could form."""
        table = self._rows
        assert isinstance(table, Table)
        of_class = goal.predicts_class(table)
        columns = len(table.cardinalities) - 1
        longest = min(LONGEST, goal.max_length or LONGEST, columns)
        antecedents = np.ones(1)
        for values in table.cardinalities[: -1 if of_class else None]:
            antecedents = np.convolve(antecedents, [1, values])[: longest + 1].clip(max=1e200)
        subsets = np.array([0, *(min(math.comb(columns, k + 1), 1e200) for k in range(longest))])
        triples = subsets * float(table.tuples.records * (1 if of_class else columns + 1))
        consequents = len(goal.consequents or table.item_counts)
        nodes = np.minimum(triples, antecedents * consequents)
        rules = nodes
        if of_class and goal.min_confidence:
            rules = np.minimum(nodes, antecedents * int(1 / goal.min_confidence))
        words = nodes * math.ceil(table.tuples.records / 64)
        return UpperBounds(triples, rules, nodes, nodes, words, rules, nodes, triples)

    def _estimate(self, goal: Goal) -> "Estimate":
        return Estimate(self._pool, self._rows, goal, draw(self._pool, self._rows, goal))

    def _close_estimate(self, goal: Goal) -> "Estimate":
        """Limits can leave too few nodes in a sample of all triples. So draw each length from the
        nodes of the length before, which loses none: every subset of a node is a node."""
        pool, rows, first = self._pool, self._rows, self.estimate(goal)
        is_limited = goal.min_count > 1 or goal.compares_subsets
        items = rows.item_counts.sum() / rows.total * rows.records
        if not is_limited or items > _WORTH_MANY_PASSES or len(first.triples) < 3:
            return first
        longest = int(np.flatnonzero(first.nodes).max(initial=0)) + 4
        # Few rows are quickly counted, which leaves time for a larger sample.
        effort = 4_000_000 * min(4, max(1, _FEW_ROWS // rows.records))
        each, chance = max(50, min(4000, effort // longest**3)), random.Random(1)
        drawn = last = draw(pool, rows, replace(goal, max_length=1), each).drawn
        for _ in range(len(first.triples) - 2):
            counted = Estimate(pool, rows, goal, RuleOccurrenceSample(last, first.triples))
            last = draw_longer(last, counted.worth_extending, each, chance)
            if not last:
                break
            drawn = drawn + last
        return Estimate(pool, rows, goal, RuleOccurrenceSample(drawn, first.triples))


@dataclass(eq=False)
class Estimate:
    """Each figure is an array by antecedent length, and is worked out when first asked for."""

    pool: Pool
    rows: Rows
    goal: Goal
    _sample: RuleOccurrenceSample

    @property
    def worth_extending(self) -> Array:
        """float[triple]: the share of a rule that it is, or 0 if a bottom-up search stops there."""
        is_node, is_rule = self._judged
        goes_on = is_node & ~is_rule if self.goal.general else is_node
        return np.asarray(goes_on * self._sample.weights / count_of(self._counts))

    @property
    def triples(self) -> Array:
        """Exactly how many triples there are."""
        return self._sample.triples

    @property
    def rules(self) -> Array:
        return self._scaled(self._judged[1])

    @property
    def nodes(self) -> Array:
        """The rules, confident or not, that a bottom-up search would keep to extend."""
        return self._scaled(self._judged[0])

    @property
    def candidates(self) -> Array:
        """The rules that it would count, leaving out those that no row has."""
        return self._scaled(self._joins[0])

    @property
    def words(self) -> Array:
        """The words of row bitmaps that counting them takes."""
        return self._scaled(*self._joins)

    @property
    def visited(self) -> Array:
        """The rules that a depth-first search of a table reaches."""
        return self._scaled(self._is_visited)

    @property
    def scanned(self) -> Array:
        """The rows that it scans for them."""
        return self._scaled(self._is_visited, count_of(self._counts) / self._sample.weights)

    @property
    def families(self) -> Array:
        return self._scaled(self._is_visited & self._judged[1])

    @functools.cached_property
    def _counts(self) -> Array:
        return self._count(self._sample.antecedents)

    @functools.cached_property
    def _judged(self) -> tuple[Array, Array]:
        """Which triples are nodes, and which are rules, judging by the subsets one item shorter."""
        goal, counts = self.goal, self._counts
        is_node: Array = count_of(counts) >= goal.min_count
        is_rule = _confidence(counts) >= float(goal.min_confidence)
        if goal.compares_subsets:
            triple, lacking = self._each_item(is_node & (self._sample.lengths > 1))
            subsets = self._sample.antecedents[triple]
            subsets[np.arange(len(triple)), lacking] = NO_ITEM
            shorter = self._count(subsets, triple)
            is_cut = _violations(shorter) == _violations(counts[triple])
            is_cut |= goal.general & (_confidence(shorter) >= float(goal.min_confidence))
            is_node[triple[is_cut]] = False
            gains = _confidence(counts[triple]) - _confidence(shorter)
            is_rule[triple[gains < float(goal.min_improvement or 0)]] = False
        return is_node, is_node & is_rule

    @functools.cached_property
    def _joins(self) -> tuple[Array, Array]:
        """Which triples are joins of two frequent rules, and the words that counting each takes."""
        item_counts, sample = self.rows.item_counts, self._sample
        ordered = self._ordered(item_counts)
        first, second = (self._count(self._without(ordered, back)) for back in (1, 2))
        is_join = np.minimum(count_of(first), count_of(second)) >= self.goal.min_count
        if self.goal.compares_subsets:
            is_join &= self._judged[0]
        rows = np.minimum(item_counts[ordered[:, 0]] / 64 + 1, antecedent_count_of(first))
        return is_join | (sample.lengths == 1), rows * self.rows.records / self.rows.total

    @functools.cached_property
    def _is_visited(self) -> Array:
        """Whose parent is frequent, and whose every item, in the search's order, rules out rows."""
        assert isinstance(self.rows, Table)
        places = np.argsort(selective_first(self.rows))
        ordered = self._ordered(np.repeat(places, self.rows.layout.sizes[1:]))
        visited: Array = np.ones(len(ordered), bool)
        if self.goal.min_count > 1:
            visited = count_of(self._count(self._without(ordered, 1))) >= self.goal.min_count
        triple, place = self._each_item(visited)
        is_prefix = np.arange(ordered.shape[1]) <= place[:, None]
        prefixes = np.where(is_prefix, ordered[triple], NO_ITEM)
        matched = antecedent_count_of(self._count(prefixes, triple))
        visited[triple[(place > 0) & (np.diff(matched, prepend=0) == 0)]] = False
        return visited

    def _ordered(self, keys: Array) -> Array:
        """The antecedents, each sorted by its items' keys, with the padding last."""
        antecedents = self._sample.antecedents
        order = np.append(keys, keys.max(initial=0) + 1)[antecedents].argsort(axis=1)
        return np.take_along_axis(antecedents, order, axis=1)

    def _without(self, antecedents: Array, back: int) -> Array:
        """Each antecedent less its item that is `back` places from the end."""
        is_dropped = np.arange(antecedents.shape[1]) == self._sample.lengths[:, None] - back
        return np.where(is_dropped, NO_ITEM, antecedents)

    def _each_item(self, chosen: Array) -> tuple[Array, ...]:
        """The triple and the place of every antecedent item in the chosen triples."""
        return np.nonzero(chosen[:, None] & (self._sample.antecedents != NO_ITEM))

    def _count(self, antecedents: Array, triples: Array | slice = slice(None)) -> Array:
        """The counts of these antecedents, with the consequents of those triples."""
        rules = antecedents, self._sample.consequents[triples]
        counts = self.pool.each(None, _count_part, self.rows.parts, *rules)
        return np.asarray(sum(counts))

    def _scaled(self, chosen: Array, each: Array | int = 1) -> Array:
        """The sum of `each` over all the rules that the chosen triples stand for."""
        sample = self._sample
        by_length = functools.partial(np.bincount, sample.lengths, minlength=len(sample.triples))
        shares = by_length(chosen * sample.copies * each * sample.weights / count_of(self._counts))
        return np.where(by_length(chosen) >= _FEWEST_HITS, shares, 0)


Size = UpperBounds | Estimate


def _count_part(
    buffers: BufferManager, _: int, rows: Rows, antecedents: Array, consequents: Array
) -> Array:
    batches = rows.batches(buffers.store, BATCH_ITEMS)
    return count_itemsets(batches, len(rows.item_counts), antecedents, consequents)


def _confidence(counts: Array) -> Any:
    return count_of(counts) / antecedent_count_of(counts)


def _violations(counts: Array) -> Any:
    return antecedent_count_of(counts) - count_of(counts)
