"""Places a proposed rule's conditions on the raw values, and drops those that do not pay."""

import functools
from collections.abc import Iterator

import numpy as np

from ...jit import Array
from ...model.layout import NO_ITEM
from .baseline import GAIN, RATE, Baseline
from .features import Antecedent, Feature, RankCondition, missing
from .prior import Prior, cuts_of, penalized_gain, set_share

_PASSES = 3
_USUAL_CUTS = 100  # how many of a column's cuts differ for a rule, before that has been counted
_LARGEST_SET = 100
_MEMBER = 0.2  # of a plain condition, is how much each further member of a set adds to read


class Refiner:
    """Refines the proposals of one round, which often differ in just one condition."""

    def __init__(self, baseline: Baseline, prior: Prior) -> None:
        self._baseline, self._prior = baseline, prior
        self._best: dict[
            tuple[RankCondition, frozenset[RankCondition]], tuple[RankCondition | None, float]
        ] = {}

    def refine(self, antecedent: Antecedent) -> tuple[Antecedent, float]:
        """Improve one condition at a time while the others stay. Returns the rule and its score."""
        selectors = {selector.feature: selector for selector in antecedent}
        settled, best = 0, 0.0
        for feature in [*selectors] * _PASSES:
            if feature in selectors and settled < len(selectors):
                old = selectors.pop(feature)
                new, best = self._replacement(old, tuple(selectors.values()))
                if new:
                    selectors[feature] = new
                settled = settled + 1 if new == old else int(new is not None)
        order = sorted(selectors, key=lambda feature: (feature.column, feature.part or ""))
        return tuple(selectors[feature] for feature in order), best

    def _replacement(
        self, old: RankCondition, others: Antecedent
    ) -> tuple[RankCondition | None, float]:
        key = old, frozenset(others)
        if key not in self._best:
            new, _ = self._best[key] = _Slot(old.feature, others, self._baseline, self._prior).best(
                old
            )
            self._best[new or old, key[1]] = self._best[key]
        return self._best[key]


class _Slot:
    """The place of one feature's condition in a rule, and the rows that meet the others."""

    def __init__(
        self, feature: Feature, others: Antecedent, baseline: Baseline, prior: Prior
    ) -> None:
        rows = np.flatnonzero(prior.sample.matching(others))
        self._feature, self._others, self._prior = feature, others, prior
        self._baseline = baseline.within(rows)
        self._known = [each for each in prior.known if each.feature == feature]
        self._prices: dict[Antecedent, tuple[float, float]] = {}
        self._ranked = prior.sample.ranked(feature)
        self._ranks = self._ranked.ranks[rows]

    def best(self, old: RankCondition) -> tuple[RankCondition | None, float]:
        """None if the rule is better off without the feature."""
        ranked, ranks, gain = self._ranked, self._ranks, self._baseline.gain
        without = gain(np.ones(len(ranks), bool))
        merits: dict[RankCondition | None, float] = {None: float(self._merit(without))}
        for new in [old, *self._known, *self._placements(old)]:
            if new not in merits:
                merits[new] = float(self._merit(gain(ranked.mask(new, ranks)), new))
        return max(merits.items(), key=lambda entry: entry[1])

    def _merit(self, gains: Array, *added: RankCondition) -> Array:
        if added not in self._prices:
            self._prices[added] = self._price((*self._others, *added))
        cost, size = self._prices[added]
        return penalized_gain(gains.T[GAIN], gains.T[RATE], cost, size)

    def _price(self, rule: Antecedent) -> tuple[float, float]:
        """Its rough cost, and how many plain conditions it reads like."""
        ways, size = [], 0.0
        for selector in rule:
            ranked = self._prior.sample.ranked(selector.feature)
            cuts = cuts_of(ranked, selector)
            ways.append(max(1, ranked.size / _USUAL_CUTS) ** cuts)
            size += 1 + (cuts == 2) / 2 + len(selector.members[1:]) * _MEMBER
        return self._prior.cost(rule, ways), size

    def _placements(self, old: RankCondition) -> Iterator[RankCondition]:
        """The best condition of each form."""
        ranked, rows = self._ranked, np.flatnonzero(self._ranks != NO_ITEM)
        if ranked.has_missing:
            yield missing(self._feature)
        if len(rows) and ranked.has_ranges:
            yield from [RankCondition(self._feature, 0, ranked.size)] * ranked.has_missing
            yield from self._ranges(old, rows[_rising(self._ranks[rows], ranked.size)])
        if len(rows) and ranked.has_sets:
            yield from self._sets(rows)

    def _ranges(self, old: RankCondition, rows: Array) -> Iterator[RankCondition]:
        """`rows` rise by rank. Each end of a range is the best for the other."""
        size, ranks = self._ranked.size, self._ranks[rows]

        def last_of_best(order: slice) -> int:
            gains = self._baseline.prefix_gains(rows[order], ranks[order])
            ends = np.append(np.flatnonzero(gains[:, GAIN]), len(gains) - 1)
            return int(ranks[order][ends[self._merit(gains[ends], old).argmax()]])

        @functools.cache
        def high_for(low: int) -> int:
            last = last_of_best(slice(min(ranks.searchsorted(np.int32(low)), len(rows) - 1), None))
            return size if last == ranks[-1] else last + 1

        @functools.cache
        def low_for(high: int) -> int:
            first = last_of_best(slice(max(ranks.searchsorted(np.int32(high)) - 1, 0), None, -1))
            return 0 if first == ranks[0] else first

        high, low = high_for(0), low_for(size)
        ends = [(0, high), (low, size)]
        if old.is_range and old.low:
            high = high_for(old.low if old.high < size else low)
        ends.append((low_for(high), high))
        for wide in self._known:  # so that a rule can narrow an earlier finding at either end
            if wide.is_range:
                ends += [(wide.low, high_for(wide.low)), (low_for(wide.high), wide.high)]
        yield from (
            RankCondition(self._feature, low, high) for low, high in ends if 0 < high - low < size
        )

    def _sets(self, rows: Array) -> Iterator[RankCondition]:
        """Values are taken by their excess of hits for a row, and the worst may be left out."""
        ranked, baseline = self._ranked, self._baseline
        ranks, cells, weights = self._ranks[rows], baseline.cells[rows], baseline.weights[rows]
        rates = baseline.totals[:, 1] / baseline.totals.sum(axis=1)
        excess = np.bincount(ranks, weights * ((cells & 1) - rates[cells >> 1]))
        sizes = np.bincount(ranks, weights)
        values = np.flatnonzero(sizes)
        worst, best = values[np.argsort(excess[values] / np.sqrt(sizes[values] + 1))[[0, -1]]]
        if not ranked.has_ranges:
            yield RankCondition(self._feature, members=(int(best),))
        if ranked.size > 2 and len(values) > 1:
            yield RankCondition(self._feature, members=(int(worst),), negated=True)
        counts = np.arange(2, min(len(values) - 1, ranked.size - 2, _LARGEST_SET) + 1)
        if len(counts):
            values = values[np.argsort(-excess[values] / (sizes[values] + 2), kind="stable")]
            places = np.empty(len(sizes), np.int32)
            places[values] = np.arange(len(values))
            order = _rising(places[ranks], len(values))
            groups = places[ranks][order]
            gains = baseline.prefix_gains(rows[order], groups)[np.cumsum(np.bincount(groups)) - 1]
            costs = -np.log([max(set_share(ranked.size, n), 1e-300) for n in counts.tolist()])
            gains, (cost, size) = gains[counts - 1], self._price(self._others)
            merits = penalized_gain(
                gains[:, GAIN], gains[:, RATE], cost + costs, size + 1 + (counts - 1) * _MEMBER
            )
            count = counts[merits.argmax()]
            yield RankCondition(self._feature, members=tuple(sorted(values[:count].tolist())))


def _rising(ranks: Array, size: int) -> Array:
    """The order of the ranks. NumPy sorts 16-bit keys by radix, which is several times quicker."""
    return (
        np.argsort(ranks.astype(np.uint16), kind="stable") if size <= 1 << 16 else ranks.argsort()
    )
