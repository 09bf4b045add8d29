"""The consequents of a table's findings, and the columns that simply give them away."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...jit import Array
from ...model.column import DATES, FLOATS, INTEGERS
from ...model.conditions import Condition, cut_text
from .features import Antecedent, Feature, RankedFeature, RankedSample
from .wording import shortest_cut

_TAIL, _TAIL_SLACK = 0.2, 0.04  # the share of an amount's rows that count as high, or as low
_SURE, _NEARLY_ALL, _CORRELATED = 0.97, 0.9, 0.96


class Consequent(NamedTuple):
    condition: Condition
    column: int
    weight: int  # of the sample's rows that have it

    def hits(self, sample: RankedSample) -> Array:
        """bool[row]"""
        return self.condition.mask(*sample.cells(Feature(self.column)))


def consequents_of(sample: RankedSample, named: Sequence[Condition]) -> list[Consequent]:
    """Those named, or each class, or an amount's high and low ends. The rarest class is first."""
    columns, weights = sample.table.columns, sample.weights
    target, names = len(columns) - 1, [column.name for column in columns]
    if not named and columns[target].dtype is None:
        counts = np.bincount(sample.cells(Feature(target))[1], weights).astype(np.int64)
        places = np.argsort(counts, kind="stable").tolist()
        classes = ((Condition.of_value(columns[target], k), int(counts[k])) for k in places)
        return [
            Consequent(condition, target, count)
            for condition, count in classes
            if 0 < count < counts.sum()
        ]
    chosen = []
    for condition in dict.fromkeys(named or _tails(sample.ranked(Feature(target)), weights)):
        consequent = Consequent(condition, names.index(condition.column or ""), 0)
        chosen.append(consequent._replace(weight=int(weights @ consequent.hits(sample))))
    return sorted(chosen, key=lambda each: each.weight) if named else chosen


def _tails(amount: RankedFeature, weights: Array) -> list[Condition]:
    """About the highest fifth and the lowest, with round cuts."""
    values, sizes = amount.values, np.bincount(amount.ranks + 1, weights)[1:]
    below = np.cumsum(sizes)[:-1] / sizes.sum()  # [k]: the share under a cut after value k

    def cut(share: float) -> Condition:
        distances = np.abs(below - share)
        near = np.flatnonzero(distances <= max(_TAIL_SLACK, distances.min()))
        at, name = shortest_cut(values[near[0]], values[near[-1] + 1]), amount.column.name
        if share < 0.5 and near[-1] == 0 and amount.column.dtype != DATES:
            return Condition(name, (cut_text(values[0].item()),))  # as in `tip=0`
        return Condition(name, low=at) if share > 0.5 else Condition(name, high=at)

    return [cut(1 - _TAIL), cut(_TAIL)] if len(below) else []


def averages(sample: RankedSample, column: int, antecedent: Antecedent) -> dict[str, float]:
    """The mean and the median of an amount in a rule's rows. Other columns have none."""
    if sample.table.columns[column].dtype not in (FLOATS, INTEGERS):
        return {}
    amount, rows = sample.ranked(Feature(column)), sample.matching(antecedent)
    sizes = np.bincount(amount.ranks[rows] + 1, sample.weights[rows], amount.size + 1)[1:]
    if not sizes.any():  # the consequent is that it is missing
        return {"mean": math.nan, "median": math.nan}
    values, through = amount.values[sizes > 0].astype(float), np.cumsum(sizes[sizes > 0])
    middle = values[through.searchsorted([through[-1] / 2, through[-1] / 2 + 0.5])]
    with np.errstate(invalid="ignore"):
        mean = np.average(values, weights=sizes[sizes > 0])
        return {"mean": float(mean), "median": float(middle.mean())}


def leaking_columns(
    sample: RankedSample, consequent: Consequent, rules: Sequence[Antecedent]
) -> set[int]:
    """The column, or the flags, that these rules name and that alone settle the consequent."""
    selectors, weights = {selector for rule in rules for selector in rule}, sample.weights
    target = sample.ranked(Feature(consequent.column))
    if target.column.dtype is not None:
        features = {selector.feature for selector in selectors}
        return {each.column for each in features if _moves_with(sample.ranked(each), target)}
    right = weights * consequent.hits(sample)
    sure = [s for s in selectors if right @ sample.mask(s) >= _SURE * (weights @ sample.mask(s))]
    groups = [[s for s in sure if s.feature == each.feature] for each in sure]
    for group in [*groups, [s for s in sure if sample.ranked(s.feature).size <= 2]]:
        if group and right @ np.any([*map(sample.mask, group)], 0) >= _NEARLY_ALL * right.sum():
            return {selector.feature.column for selector in group}
    return set()


def _moves_with(feature: RankedFeature, amount: RankedFeature) -> bool:
    """By Spearman's correlation, where a missing cell counts as the lowest."""
    if not feature.has_ranges:
        return False
    places = [np.cumsum(np.bincount(r + 1))[r + 1] for r in (feature.ranks, amount.ranks)]
    return bool(abs(np.corrcoef(places)[0, 1]) >= _CORRELATED)
