"""General rules and improvement, judged after mining by counting shorter versions on the rows.

A shorter version need not be in the result, so the rows are the only place to find it.
"""

import functools
import itertools
from collections.abc import Callable
from fractions import Fraction

import numpy as np

from ..jit import Array, kernel
from ..jit.intrinsics import product_at_least
from ..model.layout import NO_ITEM, antecedent_count_of, count_of, pack_counts
from ..model.rules import RuleBatch
from ..model.stored import StoredResult
from .counter import BATCH_ITEMS, RowCounter

_SUBSETS_AT_A_TIME = 1 << 16

# From the counts of some rules and of a shorter version of each, whether the rule still passes.
_Comparison = Callable[[Array, Array], Array]


class ShorterVersions:
    def __init__(self, stored: StoredResult) -> None:
        self._stored = stored

    def are_general(self, confidence: Fraction, rules: RuleBatch) -> Array:
        """bool[rule]: no part of its antecedent reaches the confidence."""

        def is_below(_: Array, shorter: Array) -> Array:
            return ~_gaining(shorter, np.full_like(shorter, pack_counts(0, 1)), confidence)

        return self._beat_all(rules, is_below, np.ones(len(rules.records), bool))

    def improve(self, least: Fraction, rules: RuleBatch) -> Array:
        """bool[rule]: its improvement is above 0, and at least `least`."""

        def gains(own: Array, shorter: Array) -> Array:
            return _gaining(own, shorter, least)

        rows = self._stored.rows
        empty = pack_counts(rows.item_counts[rules.consequents], rows.total)
        return self._beat_all(rules, gains, gains(rules.records[:, -1], empty))

    @functools.cached_property
    def _counter(self) -> RowCounter:
        stored = self._stored
        return RowCounter(stored, stored.rows.batches(stored.store, BATCH_ITEMS))

    def _beat_all(self, rules: RuleBatch, beats: _Comparison, passing: Array) -> Array:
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
                    beaten = beats(rules.records[left, -1].repeat(len(some)), shorter)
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
