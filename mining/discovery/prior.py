"""Shares the significance level among all the rules that a table allows, the simple ones first.

A rule's cost is minus the log of its share. The shares sum to at most 1, whatever the search tried,
and they are set before the round looks at the consequent. So by Bonferroni's inequality, the chance
that noise gives any rule with p * exp(cost) <= alpha is at most alpha. A rule that can be arrived
at in several ways, such as by cuts that select the same rows, has the sum of their shares.
"""

import functools
import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from ...jit import Array
from .features import Antecedent, Feature, RankCondition, RankedFeature, RankedSample

_FORMS = {"missing": 1, "cut": 6, "range": 2, "value": 6, "other": 2, "set": 2}
_REUSED = 0.3  # the share of the conditions that earlier findings have
_SHARPENING = 0.4  # the share of the rules that narrow an earlier finding
_NARROWED = 0.35  # of those, the share in which any one of its conditions is narrowed

_SHORTER = 0.75  # each length has this much of the share of the one before

_TOLL = 0.04  # of a rule's gain, which each plain condition must add to be worth reading
_SURENESS = 0.25  # the power of a rule's rate by which its gain is weighed


def penalized_gain(gain: Array, rate: Array, cost: Array | float, size: Array | float) -> Array:
    """What the search maximizes. Of two rules that gain alike, the shorter and surer one wins."""
    net = gain * (1 - _TOLL * size) - cost
    return np.asarray(net * rate ** (_SURENESS * (net > 0)))


@dataclass(frozen=True, eq=False)
class Prior:
    sample: RankedSample
    features: int
    max_length: int
    share: float  # of the level, for this consequent
    earlier: Sequence[Antecedent] = ()

    @functools.cached_property
    def known(self) -> Collection[RankCondition]:
        return dict.fromkeys(selector for rule in self.earlier for selector in rule)

    @functools.cached_property
    def _parents(self) -> list[tuple[set[Feature], Antecedent]]:
        return [({selector.feature for selector in rule}, rule) for rule in self.earlier]

    def cost(self, antecedent: Antecedent, ways: Sequence[float]) -> float:
        """`ways` counts, for each condition, the placements that give the rule the same rows."""
        shares = list(map(self._share_of, antecedent, ways))
        total = math.prod(shares) * math.factorial(len(shares))
        total *= length_share(len(shares), self.max_length)
        if self.earlier:
            features = {selector.feature for selector in antecedent}
            parents = (rule for own, rule in self._parents if own <= features)
            narrowing = sum(self._narrowing(rule, antecedent, shares) for rule in parents)
            total = (1 - _SHARPENING) * total + _SHARPENING * narrowing / len(self.earlier)
        return -math.log(max(total * self.share, 1e-300))

    def _share_of(self, selector: RankCondition, ways: float) -> float:
        new = ways * _share_in_feature(self.sample.ranked(selector.feature), selector)
        if not self.earlier:
            return new / self.features
        reused = (selector in self.known) / len(self.known)
        return (1 - _REUSED) * new / self.features + _REUSED * reused

    def _narrowing(self, parent: Antecedent, rule: Antecedent, shares: list[float]) -> float:
        """The rule's share of those that keep or narrow each condition of the parent."""
        added = {selector.feature: selector for selector in rule}
        total = 1.0
        for wide in parent:
            narrow = added.pop(wide.feature)
            total *= 1 - _NARROWED if narrow == wide else _NARROWED * _share_within(wide, narrow)
        total *= math.prod(s for s, each in zip(shares, rule, strict=True) if each.feature in added)
        return total * math.factorial(len(added)) * 0.5 ** (len(added) + 1)


@functools.cache
def length_share(length: int, longest: int) -> float:
    return _SHORTER**length / sum(_SHORTER**each for each in range(1, longest + 1))


def cuts_of(ranked: RankedFeature, selector: RankCondition) -> int:
    return (selector.low > 0) + (selector.high < ranked.size) if selector.is_range else 0


def set_share(values: int, members: int) -> float:
    """Among the sets, where each further member halves the share of a size."""
    return 1 / (math.comb(values, members) << members - 1)


@functools.cache
def _form_shares(size: int, ranges: bool, sets: bool, has_missing: bool) -> dict[str, float]:
    offered = {
        "missing": has_missing,
        "cut": ranges,
        "range": ranges and size > 2,
        "value": not ranges,
        "other": sets and size > 2,
        "set": sets and size > 3,
    }
    total = sum(weight for form, weight in _FORMS.items() if offered[form])
    return {form: weight / total for form, weight in _FORMS.items()}


def _share_in_feature(ranked: RankedFeature, selector: RankCondition) -> float:
    size = ranked.size
    if selector.negated:
        form, within = "other", 1 / size
    elif len(selector.members) > 1:
        form, within = "set", set_share(size, len(selector.members))
    elif selector.members:
        form, within = "value", 1 / size
    elif not cuts_of(ranked, selector):  # missing, or in a range that is any number
        form, within = "missing", 1 / (1 + ranked.has_ranges)
    elif cuts_of(ranked, selector) < 2:
        form, within = "cut", 1 / (2 * size - 2)
    else:
        form, within = "range", 1 / math.comb(size - 1, 2)
    return within * _form_shares(size, ranked.has_ranges, ranked.has_sets, ranked.has_missing)[form]


def _share_within(wide: RankCondition, narrow: RankCondition) -> float:
    """Among the ranges inside a range, or the subsets of a set."""
    if wide.is_range and narrow.is_range and wide.low <= narrow.low < narrow.high <= wide.high:
        cuts = wide.high - wide.low - 1
        shares_an_end = narrow.low == wide.low or narrow.high == wide.high
        return 0.9 / (2 * cuts) if shares_an_end else 0.1 / math.comb(cuts, 2)
    is_subset = set() < set(narrow.members) < set(wide.members)
    return 0.5 ** len(wide.members) * (is_subset and not (wide.negated or narrow.negated))
