"""Proposes rules on binned cells: every short rule is tried, and a beam of the best is extended.

Work is counted in cells tallied, never in seconds, so a search gives the same rules anywhere.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...jit import Array
from ...model.rows import TUPLES
from ...scheduler import Pool, Task
from ...storage import Bucket, BufferManager
from .bins import BinnedSample
from .prior import penalized_gain
from .scan import (
    COST,
    LINE,
    MASK,
    NAT,
    NONE,
    BestConditions,
    BinConditions,
    BinnedRows,
    ScratchArrays,
    search,
    tallies_of,
    words_of,
)

_PAIR_WORK = 3e9  # the most for all pairs; beyond it, one of a pair is among the strongest lines
_TRIPLE_WORK = 6e8
_WIDE_BEAM_WORK = 4e8
_SMALL_BEAM_WORK = 8e8
_SMALL = 1 / 32  # of the rows
_FEWEST_SMALL = 200  # rows; in a smaller pair, a rule that could be significant shows anyway
_WORTH_SHARING = 5e6
_TRIAL_WORK = 2  # trying one condition on a histogram, in cells tallied
_WIDTH = 12
_WIDE_BEAM = 3000
_KEPT = 150
_SLOTS = 3
_LEAST_VALUE, _LEAST_PAIR = -4.0, 1.0  # that are worth keeping


class Beam(NamedTuple):
    """Rules on bins, the best first."""

    rules: Array  # int64[rule, max_length, LINE | MASK | COST]
    values: Array
    words: Array  # the sum over the rows that each matches

    @property
    def lengths(self) -> Array:
        lengths: Array = (self.rules[:, :, LINE] != NONE).sum(axis=1)
        return lengths

    def take(self, chosen: Array | slice) -> "Beam":
        return Beam(*(each[chosen] for each in self))


class Proposer:
    """Holds the best rules of earlier rounds, from which a quick round starts."""

    def __init__(self, pool: Pool, binned: BinnedSample, max_length: int) -> None:
        self._pool, self._binned, self._max_length = pool, binned, max_length
        self._lines = len(binned.lines)
        self._trials = np.diff(binned.choices.starts) + 4 * binned.choices.set_values
        self._order = np.arange(self._lines)
        self._root = np.full((1, max_length, 3), NONE)
        self._kept = self._root[:0]
        rows, trials = len(binned.rows), float(self._trials.sum())
        self.pair_work = (self._lines**2 * rows + _TRIAL_WORK * trials**2) / 2
        self.anchors = min(self._lines, max(1, int(self._lines * _PAIR_WORK / 2 / self.pair_work)))
        self.anchors = self._lines if self.pair_work <= _PAIR_WORK else self.anchors
        triples = binned.choices.starts[-1] * self.pair_work / 3
        self.exhaustive_length = min(max_length, 3 if triples <= _TRIPLE_WORK else 2)
        seeks_small = rows * _SMALL >= _FEWEST_SMALL and max_length >= 3
        self.deepest = 3 if seeks_small else self.exhaustive_length  # that `propose` can use

    def set_baseline(self, stage: str, hits: Array, strata: Array) -> None:
        """Set which of the binned rows have the consequent, and their strata in the baseline."""
        weights = self._binned.weights
        rates = np.bincount(strata, weights * hits) / np.maximum(np.bincount(strata, weights), 1)
        weights = weights * (rates[strata] < 1)  # such rows have nothing left to explain
        words = words_of(weights, weights * hits, rates[strata])
        self._words = self._pool.store.write(TUPLES, 0, "words", words, scratch=True)
        self._stage, self._totals = stage, (float(weights.sum()), float(weights @ hits))

    def propose(self, length: int, findings: Sequence[Sequence[tuple[int, int]]]) -> Beam:
        """Try every rule up to `length`, and extend the best. Findings are lines with masks."""
        singles = self._search(self._root, self._lines)
        best = np.full(self._lines, _LEAST_VALUE)
        best[singles.rules[:, 0, LINE]] = singles.values
        self._order = np.argsort(np.argsort(-best, kind="stable"))
        earlier = np.repeat(self._root, len(findings), axis=0)
        for rule, conditions in zip(earlier, findings, strict=True):
            rule[: len(conditions)] = np.array([(*each, 0) for each in conditions]).reshape(-1, 3)
        found = [singles, self._extended(earlier), self._valued(self._kept)]
        if length >= 2:
            found.append(self._pairs(best))
        if length >= 3:
            found.append(self._triples() if self.exhaustive_length == 3 else self._small_triples())
        beam = _merged(found)
        for size in range(1, self._max_length):
            level = beam.take(beam.lengths == size)
            is_wide = size == 2 and length >= 2
            parents = self._wide(level) if is_wide else _varied(level, _WIDTH)
            beam = _merged([beam, self._extended(parents.rules)])
        tried: set[bytes] = set()
        for _ in range(3):
            beam = _merged([beam, self._reworded(self._ranked(beam), tried)])
        beam = self._ranked(beam)
        self._kept = _varied(beam, _KEPT).rules
        return _varied(beam, _WIDTH)

    def _ranked(self, beam: Beam) -> Beam:
        """With the choice of line charged too, so that rules of different lengths compare."""
        weights, hits = tallies_of(beam.words)
        costs = _costs(beam.rules)
        lines = beam.lengths * math.log(2 * self._lines)
        values = penalized_gain(
            beam.values + costs, hits / np.maximum(weights, 1), costs + lines, beam.lengths
        )
        return beam._replace(values=values).take(np.argsort(-values, kind="stable"))

    def _pairs(self, singles: Array) -> Beam:
        """The best pair on each two lines, if it beats the best condition on either."""
        pairs = self._best_pairs(_LEAST_PAIR, math.inf)
        return pairs.take(pairs.values > singles[pairs.rules[:, :2, LINE]].max(axis=1))

    def _small_triples(self) -> Beam:
        """Extend the best small pair on each two lines, however weak. A rare rule hides in one."""
        pairs = self._best_pairs(_LEAST_VALUE, self._totals[0] * _SMALL)
        return self._extended(
            pairs.rules[: int(_SMALL_BEAM_WORK / self._work(self._totals[0] * _SMALL))]
        )

    def _best_pairs(self, least: float, heaviest: float) -> Beam:
        firsts = np.argsort(self._order)[: self.anchors]
        jobs = np.column_stack([np.zeros_like(firsts), firsts])
        return self._search(self._root, min(self._lines, 256), jobs, least, heaviest)

    def _triples(self) -> Beam:
        choices = self._binned.choices
        lines = np.repeat(np.arange(self._lines), np.diff(choices.starts))
        low, high, negated = choices.spans.T
        masks = (1 << high) - (1 << low)
        masks = np.where(negated, (1 << choices.sizes[lines]) - 2 - masks, masks)
        parents = np.repeat(self._root, len(lines), axis=0)
        parents[:, 0] = np.column_stack([lines, masks, (choices.costs * NAT).astype(np.int64)])
        is_later = self._order > self._order[lines, None]
        is_other = choices.features != choices.features[lines, None]
        return self._search(parents, 1, np.argwhere(is_later & is_other), _LEAST_PAIR)

    def _wide(self, level: Beam) -> Beam:
        """The best few, and then those that promise most for the work of extending them."""
        promise = level.values - np.log(tallies_of(level.words)[0] + 1)
        promise[:_WIDTH] = np.inf
        level = level.take(np.argsort(-promise, kind="stable")[:_WIDE_BEAM])
        work = np.cumsum(self._work(tallies_of(level.words)[0]))
        return level.take(slice(max(_WIDTH, np.searchsorted(work, self._wide_work))))

    @property
    def _wide_work(self) -> float:
        return min(1.2 * self._lines**2 * len(self._binned.rows), _WIDE_BEAM_WORK)

    def _reworded(self, beam: Beam, tried: set[bytes]) -> Beam:
        """The best rules without each condition in turn, and with the best in its place."""
        rules = _varied(beam, _WIDTH // 2).rules
        shorter = np.repeat(rules, self._max_length, axis=0)
        places = np.tile(np.arange(self._max_length), len(rules))
        is_used = shorter[np.arange(len(places)), places, LINE] != NONE
        shorter[np.arange(len(places)), places] = NONE
        new = {rule.tobytes(): rule for rule in _sorted(shorter[is_used])}
        parents = [rule for key, rule in new.items() if key not in tried]
        tried.update(new)
        return self._extended(np.array(parents, np.int64).reshape(-1, self._max_length, 3))

    def _extended(self, parents: Array) -> Beam:
        return self._search(parents[parents[:, -1, LINE] == NONE], _SLOTS)

    def _valued(self, rules: Array) -> Beam:
        return self._search(rules, 0)

    def _work(self, rows: Array | float) -> Array | float:
        """Of extending a rule."""
        return rows * self._lines + len(self._binned.rows) + _TRIAL_WORK * float(self._trials.sum())

    def _search(
        self,
        parents: Array,
        slots: int,
        jobs: Array | None = None,
        least: float = _LEAST_VALUE,
        heaviest: float = math.inf,
    ) -> Beam:
        """The parents with the best conditions added, or with no `slots` as they are."""
        work = self.pair_work
        if jobs is None:
            jobs = np.column_stack([np.arange(len(parents)), np.full(len(parents), NONE)])
            work = len(jobs) * float(self._work(len(self._binned.rows) / 4 * bool(slots)))
        pool, binned = self._pool, self._binned
        shares = 1 if work < _WORTH_SHARING else pool.budget.workers * (1 + int(work // 5e8))
        common = (
            binned.bins,
            self._words,
            (*self._totals, heaviest),
            binned.choices,
            self._order,
            slots,
            least,
        )
        tasks = [
            Task(_search, *common, parents, jobs[jobs.sum(axis=1) % shares == share])
            for share in range(shares)
        ]
        return _merged(pool.map(self._stage, tasks) if shares > 1 else [pool.here(tasks[0])])


def _search(
    buffers: BufferManager,
    bins: Bucket,
    words: Bucket,
    totals: tuple[float, float, float],
    choices: BinConditions,
    order: Array,
    slots: int,
    least: float,
    parents: Array,
    jobs: Array,
) -> Beam:
    shape = len(jobs), slots
    out = BestConditions(
        np.empty(shape),
        np.full((*shape, 2, 3), NONE),
        np.zeros(shape, np.int64),
        np.zeros(len(jobs)),
        np.zeros(len(jobs), np.int64),
    )
    with buffers.block([bins.whole()]) as cells, buffers.block([words.whole()]) as tallied:
        room, rows = ScratchArrays.of(len(tallied)), BinnedRows(cells, tallied, *totals)
        lines = choices if slots else choices._replace(sizes=choices.sizes[:0])
        with buffers.m1.hold(sum(array.nbytes for array in room[:3])):
            search(rows, lines, np.ascontiguousarray(parents), jobs.copy(), order, least, room, out)
    rules = parents[jobs[:, 0]]
    spent = _costs(rules)
    own = Beam(rules, out.parents - spent, out.parent_words)
    own = own.take((jobs[:, 1] == NONE) & (own.lengths > 0) & (out.parents > 0))
    job, slot = np.nonzero(out.values > np.maximum(out.parents, least)[:, None])
    longer = _sorted(np.concatenate([rules[job], out.conditions[job, slot]], axis=1))
    values = out.values[job, slot] - spent[job]
    return _merged([Beam(longer[:, :-2], values, out.words[job, slot]), own])


def _costs(rules: Array) -> Array:
    costs: Array = np.maximum(rules[:, :, COST], 0).sum(axis=1) / NAT
    return costs


def _sorted(rules: Array) -> Array:
    """Each rule's conditions by line, with the unused ones last."""
    order = np.argsort(rules[:, :, LINE].astype(np.uint64), axis=1)
    return np.take_along_axis(rules, order[:, :, None], axis=1)


def _merged(beams: Sequence[Beam]) -> Beam:
    """Each rule once. The order does not depend on how the work was shared."""
    beam = Beam(*map(np.concatenate, zip(*beams, strict=True)))
    keys = _keys(beam.rules[:, :, [LINE, MASK]])
    order = np.lexsort((-beam.values, keys))
    order = order[np.diff(keys[order], prepend=0) != 0]
    return beam.take(order[np.argsort(-beam.values[order], kind="stable")])


def _varied(beam: Beam, most: int) -> Beam:
    """The best rule on each set of lines."""
    _, firsts = np.unique(_keys(beam.rules[:, :, [LINE]]), return_index=True)
    return beam.take(np.sort(firsts)[:most])


def _keys(rules: Array) -> Array:
    """A hash of each rule. A collision would only drop one proposal."""
    keys = np.ones(len(rules), np.int64)
    for words in rules.reshape(len(rules), rules.shape[1] * rules.shape[2]).T:
        keys = (keys ^ keys >> 29) * 0x2545F4914F6CDD1D + words
    return keys
