"""Estimates a result's size before it is mined, from a sample.

Take a row, a subset of its items and one more item as the consequent. A rule that is right about n
rows arises from n such triples, so the triples, each weighted by 1/n, sum to the number of rules.
The sample has equally many triples of each length, and each one is counted on all the rows.
"""

import functools
import math
import random
from typing import NamedTuple

import numpy as np

from ..jit import Array, kernel
from ..model.goal import Goal
from ..model.layout import LOW, NO_ITEM
from ..model.matching import count_itemsets
from ..model.rows import RowBatch, Rows, Table
from ..storage import PageStore
from .tuples import selective_first

_LONGEST = 80  # longer rules are left out of the estimate, which is hopeless long before
_BATCH_ITEMS = 1 << 19
_FEWEST_HITS = 3  # a length with fewer sampled rules says too little to refuse a job on


class _Sample(NamedTuple):
    antecedents: Array  # int32[triple, longest], padded with NO_ITEM
    consequents: Array
    lengths: Array
    weights: Array  # of the rows
    triples: Array  # float[length]: how many there are in all


class Estimate:
    """Each figure is an array by antecedent length, and is worked out when first asked for."""

    def __init__(self, store: PageStore, rows: Rows, goal: Goal) -> None:
        self._store, self._rows, self._goal = store, rows, goal

    @property
    def triples(self) -> Array:
        """Exactly how many triples there are, which measures the work of counting."""
        return self._sample.triples

    @functools.cached_property
    def rules(self) -> Array:
        return self._scaled(self._confident & self._reached)

    @functools.cached_property
    def nodes(self) -> Array:
        """The rules, confident or not, that a bottom-up search would keep to extend."""
        return self._scaled(self._reached)

    @functools.cached_property
    def families(self) -> Array:
        """The confident rules in which each item, in the search's order, rules out more rows."""
        assert isinstance(self._rows, Table)
        places = np.argsort(selective_first(self._rows))
        place_of = np.append(np.repeat(places, self._rows.layout.sizes[1:]), len(places))
        antecedents = self._sample.antecedents
        ordered = np.take_along_axis(antecedents, place_of[antecedents].argsort(axis=1), axis=1)
        is_base = self._confident & self._reached
        triple, length = self._each_item(is_base)
        prefixes = np.where(
            np.arange(ordered.shape[1]) <= length[:, None], ordered[triple], NO_ITEM
        )
        matched = self._count(prefixes, self._sample.consequents[triple]) >> 32
        is_base[triple[(length > 0) & (np.diff(matched, prepend=0) == 0)]] = False
        return self._scaled(is_base)

    @functools.cached_property
    def _counts(self) -> Array:
        return self._count(self._sample.antecedents, self._sample.consequents)

    @functools.cached_property
    def _confident(self) -> Array:
        return self._is_confident(self._counts)

    @functools.cached_property
    def _reached(self) -> Array:
        """Frequent, and not cut off by what a filter learns from the subsets one item shorter."""
        reached: Array = self._counts & LOW >= self._goal.min_count
        if self._goal.compares_subsets:
            triple, lacking = self._each_item(reached & (self._sample.lengths > 1))
            subsets = self._sample.antecedents[triple]
            subsets[np.arange(len(triple)), lacking] = NO_ITEM
            counts = self._count(subsets, self._sample.consequents[triple])
            cut = _violations(counts) == _violations(self._counts[triple])
            reached[triple[cut | (self._goal.general & self._is_confident(counts))]] = False
        return reached

    def _is_confident(self, counts: Array) -> Array:
        return (counts & LOW) / (counts >> 32) >= float(self._goal.min_confidence)

    def _each_item(self, chosen: Array) -> tuple[Array, ...]:
        """The triple and the place of every antecedent item in the chosen triples."""
        return np.nonzero(chosen[:, None] & (self._sample.antecedents != NO_ITEM))

    def _count(self, antecedents: Array, consequents: Array) -> Array:
        batches = self._rows.batches(self._store, _BATCH_ITEMS)
        return count_itemsets(batches, len(self._rows.item_counts), antecedents, consequents)

    def _scaled(self, chosen: Array) -> Array:
        sample = self._sample
        by_length = functools.partial(np.bincount, sample.lengths, minlength=len(sample.triples))
        shares = by_length(chosen * sample.weights / (self._counts & LOW))
        hits, drawn = by_length(chosen), np.maximum(by_length(), 1)
        return np.where(hits >= _FEWEST_HITS, sample.triples * shares / drawn, 0)

    @functools.cached_property
    def _sample(self) -> _Sample:
        """One pass: a batch takes over each place in the sample with its share of the triples."""
        rows, goal, chance = self._rows, self._goal, random.Random(0)
        frequent = rows.item_counts >= goal.min_count
        predicted = frequent.copy()
        if goal.consequents is not None:
            predicted &= np.isin(np.arange(len(frequent)), goal.consequents)
        wanted = max(400, min(2400, 250_000_000 // rows.buckets[0].records))
        longest = min(_LONGEST, goal.max_length or _LONGEST, self._most_items(frequent) - 1)
        each = max(12, wanted // max(longest, 1))
        triples = np.zeros(max(longest, 0) + 1)
        drawn: dict[tuple[int, int], tuple[list[int], int, int]] = {}
        for batch in rows.batches(self._store, _BATCH_ITEMS):
            others = np.maximum(_per_row(batch, frequent) - 1, 0)
            choices = _per_row(batch, predicted)
            pairs = np.bincount(others, choices)  # (row, consequent), by the row's other items
            sizes = np.flatnonzero(pairs).tolist()
            by_size = np.argsort(others.astype(np.min_scalar_type(len(pairs))), kind="stable")
            row_ends, size_ends = np.cumsum(choices[by_size]), np.cumsum(pairs)
            for length in range(1, min(longest, max(sizes, default=0)) + 1):
                ends = np.cumsum([pairs[n] * float(math.comb(n, length)) for n in sizes])
                triples[length] += ends[-1]
                for place in range(each):
                    if (point := chance.random() * triples[length]) < ends[-1]:
                        size = sizes[ends.searchsorted(point, "right")]
                        pair = int(size_ends[size]) - chance.randrange(int(pairs[size]))
                        row = by_size[row_ends.searchsorted(pair)]
                        items = batch.items[batch.starts[row] : batch.starts[row + 1]]
                        consequent = chance.choice(items[predicted[items]].tolist())
                        rest = items[frequent[items] & (items != consequent)]
                        antecedent = chance.sample(rest.tolist(), length)
                        drawn[length, place] = antecedent, consequent, batch.weights[row]

        antecedents = np.full((len(drawn), max(longest, 1)), NO_ITEM, np.int32)
        for padded, (antecedent, _, _) in zip(antecedents, drawn.values(), strict=True):
            padded[: len(antecedent)] = antecedent
        facts = [(item, len(antecedent), weight) for antecedent, item, weight in drawn.values()]
        consequents, lengths, weights = np.array(facts, np.int64).reshape(-1, 3).T
        return _Sample(antecedents, consequents, lengths, weights, triples)

    def _most_items(self, frequent: Array) -> int:
        if isinstance(self._rows, Table):
            return len(self._rows.cardinalities)
        batches = self._rows.batches(self._store, _BATCH_ITEMS)
        return max(int(_per_row(batch, frequent).max()) for batch in batches)


def _per_row(batch: RowBatch, marked: Array) -> Array:
    """How many of each row's items are marked."""
    counts = np.empty(len(batch.weights), np.int64)
    _count_marked(batch.starts, batch.items, marked, counts)
    return counts


@kernel
def _count_marked(starts: Array, items: Array, marked: Array, counts: Array) -> None:
    for row in range(len(counts)):
        count = 0
        for item in items[starts[row] : starts[row + 1]]:
            count += marked[item]
        counts[row] = count


def _violations(counts: Array) -> Array:
    return (counts >> 32) - (counts & LOW)
