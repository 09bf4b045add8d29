"""What the findings so far predict, and how much a further rule adds to that.

The findings part the rows into strata, each with its own rate of the consequent. A new rule takes
its rows out of every stratum whose rate is below its own, and they become a new stratum. So a rule
can add something outside the earlier findings, inside one of them, or both.
"""

import math
from dataclasses import dataclass

import numpy as np

from ...jit import Array, kernel
from .exact import stratified_log_p

GAIN, RATE = range(2)  # the rise in log-likelihood, in nats, and the new stratum's rate


@dataclass(frozen=True, eq=False)
class Baseline:
    """The rows in strata, each with its expected rate. Strata are numbered by rising rate."""

    weights: Array  # int64[row]
    cells: Array  # int32[row]: twice its stratum, plus 1 if it has the consequent
    totals: Array  # float64[stratum, without | with the consequent]

    @classmethod
    def of(cls, weights: Array, hits: Array, strata: Array) -> "Baseline":
        cells = 2 * strata + hits
        totals = np.bincount(cells, weights, 2 * int(strata.max()) + 2).reshape(-1, 2)
        used = np.flatnonzero(totals.any(axis=1))
        order = used[np.argsort(totals[used, 1] / totals[used].sum(axis=1), kind="stable")]
        renumbered = np.zeros(totals.shape, np.int32)
        renumbered[order] = np.arange(2 * len(order)).reshape(-1, 2)
        return cls(weights, renumbered.take(cells), totals[order])

    @property
    def strata(self) -> Array:
        return self.cells >> 1

    def within(self, rows: Array) -> "Baseline":
        """The same strata and totals, for judging rules that lie inside these rows."""
        return Baseline(self.weights[rows], self.cells[rows], self.totals)

    def counts(self, matched: Array) -> Array:
        """As `totals`, for the rows that a mask marks."""
        counts = np.zeros(self.totals.shape, np.int64)
        _count(self.cells, self.weights, matched, counts.ravel())
        return counts.astype(float)

    def gain(self, matched: Array) -> Array:
        """float64[GAIN | RATE] of a rule with these rows."""
        gain = np.zeros(2)
        _gain_of(self.counts(matched), self.totals, gain)
        return gain

    def prefix_gains(self, rows: Array, groups: Array) -> Array:
        """The `gain` of each prefix of the rows that ends a group with a hit, and 0 for others."""
        gains, room = np.zeros((len(rows), 2)), np.zeros((2, *self.totals.shape))
        groups = np.ascontiguousarray(groups, np.int32)
        _prefix_gains(self.cells[rows], self.weights[rows], groups, self.totals, room, gains)
        return gains

    def with_rule(self, matched: Array) -> "Baseline":
        strata = self.strata
        strata[matched & (strata < _strata_taken(self.counts(matched), self.totals))] = len(
            self.totals
        )
        return Baseline.of(self.weights, self.cells & 1, strata)

    def log_p(self, matched: Array) -> float:
        """The exact one-sided test that the rows have no more hits than their strata explain."""
        inside, totals = self.counts(matched), self.totals
        return stratified_log_p(inside[:, 1], inside.sum(axis=1), totals[:, 1], totals.sum(axis=1))


@kernel
def _count(cells: Array, weights: Array, matched: Array, counts: Array) -> None:
    for row in range(len(cells)):
        counts[np.uint32(cells[row])] += weights[row] * matched[row]


@kernel
def _strata_taken(inside: Array, totals: Array) -> int:
    """How many strata, from the lowest, have a rate below that of the rule's rows in them."""
    misses = hits = 0.0
    for stratum in range(len(totals)):
        misses, hits = misses + inside[stratum, 0], hits + inside[stratum, 1]
    taken = len(totals)
    while taken and hits * totals[taken - 1, 0] <= misses * totals[taken - 1, 1]:
        taken -= 1
        misses, hits = misses - inside[taken, 0], hits - inside[taken, 1]
    return taken


@kernel
def _log_likelihood(misses: float, hits: float) -> float:
    if misses <= 0 or hits <= 0:
        return 0.0
    return hits * math.log(hits / (hits + misses)) + misses * math.log(misses / (hits + misses))


@kernel
def _removal(inside: Array, totals: Array, stratum: int) -> float:
    """How a stratum's log-likelihood changes as the rule's rows leave it."""
    misses, hits = totals[stratum, 0], totals[stratum, 1]
    rest = _log_likelihood(misses - inside[stratum, 0], hits - inside[stratum, 1])
    return rest - _log_likelihood(misses, hits)


@kernel
def _gain_of(inside: Array, totals: Array, gain: Array) -> None:
    misses = hits = 0.0
    for stratum in range(_strata_taken(inside, totals)):
        misses, hits = misses + inside[stratum, 0], hits + inside[stratum, 1]
        gain[GAIN] += _removal(inside, totals, stratum)
    gain[GAIN] += _log_likelihood(misses, hits)
    gain[RATE] = hits / max(hits + misses, 1)


@kernel
def _prefix_gains(
    cells: Array, weights: Array, groups: Array, totals: Array, room: Array, gains: Array
) -> None:
    """`removals[stratum]` is its `_removal`, and whether rows have been added since."""
    inside, removals, has_hit = room[0], room[1], 0
    for row in range(len(cells)):
        inside[cells[row] >> 1, cells[row] & 1] += weights[row]
        removals[cells[row] >> 1, 1] = 1
        has_hit |= cells[row] & 1
        if has_hit and (row + 1 == len(cells) or groups[row + 1] != groups[row]):
            misses = hits = 0.0
            for stratum in range(_strata_taken(inside, totals)):
                if removals[stratum, 1]:
                    removals[stratum, 0], removals[stratum, 1] = (
                        _removal(inside, totals, stratum),
                        0,
                    )
                misses, hits = misses + inside[stratum, 0], hits + inside[stratum, 1]
                gains[row, GAIN] += removals[stratum, 0]
            gains[row, GAIN] += _log_likelihood(misses, hits)
            gains[row, RATE] = hits / max(hits + misses, 1)
            has_hit = 0
