"""A weighted vote, grown by boosting on the multinomial log loss.

Each round draws a row by how wrong the vote is about it, and looks for a rule for that row's class.
It climbs from one of the row's mined rules, or from nothing, on a random half of the rows and a few
of the columns. The rule is kept unless the other half disagrees. Once it mostly does, the vote has
learnt all but the noise, and boosting ends.
"""

import math
from collections import Counter

import numpy as np

from ..jit import Array
from ..model.conditions import Condition
from ..options.classifier import Training
from ..progress import Progress
from .model import POINTS, ModelRule
from .refine import Climber, Evidence, Merit
from .sample import Sample
from .seeds import NO_RULE, Seeds

_ROUNDS, _ROUNDS_A_CLASS, _MOST_ROUNDS = 1000, 100, 5000
_RATE = 0.3
_LONGEST_STEP = 4.0  # in log-odds, before the rate
_RIDGE = 1.5
_CHARGE = 0.05
_SEEDS_A_ROW = 4
_SEARCHED_ROWS = 4000  # at most about this many are drawn for a round, and half are searched
_MEMORY = 50  # rounds, over which the share of refused rules is averaged
_MOSTLY = 0.6
_SURE = 0.05  # boosting also ends once no row's own class lacks this much probability


def build_vote(
    sample: Sample, seeds: Seeds, training: Training, progress: Progress
) -> tuple[list[ModelRule], tuple[int, ...]]:
    """The rules with the default rule last, and each class's starting points."""
    chance, odds = np.random.default_rng(0), _Odds(sample)
    climber = Climber(sample, Merit(True, _RIDGE, _CHARGE), training.max_length)
    best, everyone = seeds.cover(sample, _SEEDS_A_ROW), np.arange(len(sample.labels))
    rounds = min(max(_ROUNDS, _ROUNDS_A_CLASS * sample.classes), _MOST_ROUNDS)
    # A few rules must each go further than many would.
    rate = min(max(_RATE, 15 * sample.classes / (training.max_rules or math.inf)), 1.0)
    points = Counter[tuple[tuple[Condition, ...], int]]()
    refused = 0.0
    for done in range(rounds if sample.columns and sample.classes > 1 else 0):
        progress("Weighing rules", done, rounds)
        is_seeded = chance.random() < 0.5
        row = odds.draw_row(chance, len(best) if is_seeded else len(everyone))
        label, seed = int(sample.labels[row]), NO_RULE
        if is_seeded:
            seed = best[row, chance.integers(_SEEDS_A_ROW)]
        spans = [] if seed == NO_RULE else seeds.conditions(seed)

        gains, masses = odds.derivatives(label)
        draws = chance.random(len(everyone))
        columns = _some_columns(chance, len(sample.columns), [column for column, _, _ in spans])
        merit, draft = climber.climb(spans, Evidence(*_some_rows(draws, gains, masses), columns))
        if merit <= 0:
            continue
        rows = climber.matching(draft, everyone)
        step = min(gains[rows].sum() / (masses[rows].sum() + _RIDGE), _LONGEST_STEP)
        gained = round(rate * step * POINTS)
        is_kept = gained > 0 and gains[rows[draws[rows] >= 0.5]].sum() >= 0
        refused += (1 - is_kept - refused) / _MEMORY
        if refused > _MOSTLY or odds.is_sure():
            break
        if is_kept:
            key = sample.conditions(draft), label
            if key in points or len(points) != training.max_rules:
                points[key] += gained
                odds.raise_class(label, rows, gained)

    rules = [ModelRule(*key, gained) for key, gained in points.most_common()]
    return [*rules, ModelRule((), int(odds.start.argmax()))], tuple(odds.start.tolist())


class _Odds:
    """The vote so far on the sample: a class's probability is its odds over the row's total."""

    def __init__(self, sample: Sample) -> None:
        ratios = sample.class_counts / sample.class_counts.min()
        self.start = np.round(np.log(ratios) * POINTS).astype(np.int64)
        self._labels = sample.labels
        self._odds = np.repeat(np.exp(self.start / POINTS)[:, None], len(self._labels), axis=1)
        self._totals = self._odds.sum(axis=0)
        self._own = np.exp(self.start / POINTS)[self._labels]
        self._risen = 0  # a bound on any row's rise in points since the odds were last scaled

    def draw_row(self, chance: np.random.Generator, among: int) -> int:
        errors = np.cumsum(1 - self._own[:among] / self._totals[:among])
        return min(int(errors.searchsorted(chance.random() * errors[-1])), among - 1)

    def is_sure(self) -> bool:
        return bool((self._own / self._totals).min() > 1 - _SURE)

    def derivatives(self, label: int) -> tuple[Array, Array]:
        shares = self._odds[label] / self._totals
        return (self._labels == label) - shares, np.maximum(shares * (1 - shares), 0)

    def raise_class(self, label: int, rows: Array, points: int) -> None:
        rise = self._odds[label, rows] * math.expm1(points / POINTS)
        self._odds[label, rows] += rise
        self._totals[rows] += rise
        self._own[rows] += rise * (self._labels[rows] == label)
        self._risen += points
        if self._risen > 500 * POINTS:  # exp(710) overflows
            self._odds /= self._totals
            self._own /= self._totals
            self._totals[:], self._risen = 1, 0


def _some_rows(draws: Array, gains: Array, masses: Array) -> tuple[Array, Array]:
    """The rows whose draw is below a half. Those that matter little are thinned and weighed up."""
    sizes = np.abs(gains)
    chances = np.minimum(sizes * (_SEARCHED_ROWS / max(sizes.sum(), 1e-9)), 1)
    rows = np.flatnonzero(2 * draws < chances)
    return rows, np.column_stack([gains[rows], masses[rows]]) / chances[rows, None]


def _some_columns(chance: np.random.Generator, columns: int, needed: list[int]) -> Array:
    """As a random forest does, about the square root of their number."""
    drawn = chance.permutation(columns)[: math.isqrt(columns) + 1].tolist()
    return np.array(sorted({*drawn, *needed}), np.int64)
