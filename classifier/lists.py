"""A decision list. Each rule takes the rows that it matches from those that are left.

A common class has no rules, as it is the default. The surest rules come first, and the list goes on
past those that change a prediction for as long as rules tell rows of higher risk apart.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from ..jit import Array
from ..model.binning import class_sampling_rates
from ..model.conditions import Condition
from ..options.classifier import Training
from ..progress import Progress
from .refine import HillClimber, Objective, SearchRows, climb
from .sample import CodedAntecedent, TrainingSample
from .seeds import NO_RULE, Seeds

_MOST_RULES = 1000
_SEEDS_A_ROW = 4
_TRIES = 8  # of each kind: the best seeds, random seeds, and the largest classes from nothing
_PILOT_TRIES = 3  # of each kind of seed
_SEARCHED_ROWS = 4000
_PILOT_ROWS = 6000
_FEW_ERRORS = 10  # added to guessing's, so that a handful of rows cannot show much noise
_PATIENCE = 3  # rules in a row that do not pay, after which the search ends
_NATS = 4.5  # of log-likelihood that a rule must gain, for each unit of its cost

# Each of these runs from its value on a table with no noise to its value on pure noise.
_SMOOTHING = (4, 20)  # z * z of the Wilson bound
_PENALTY = (0.3, 2.3)  # right rows, for each condition
_PRICE = (1, 4)  # errors that a rule must save


class _CandidateRule(NamedTuple):
    draft: CodedAntecedent
    left: Array  # the rows that no earlier rule takes
    taken: Array  # float[class]: the weight of those that it matches


def rarer_classes(sample: TrainingSample) -> list[int]:
    """The classes that a list's rules may name: all but a common class, if there is one."""
    return [k for k in range(sample.classes) if k != sample.common_class]


def build_list(
    sample: TrainingSample, seeds: Seeds, training: Training, progress: Progress
) -> list[tuple[Condition, ...]]:
    """The antecedents of a decision list in order, ending with the default rule's empty one."""
    climber = HillClimber.of(sample, training.max_length)
    builder = _Builder(sample, seeds.cover(_SEEDS_A_ROW), seeds, climber, training, progress)
    steps = builder.steps(np.arange(len(sample.labels)), builder.noise(), ranks=True)
    return [*map(builder.worded, steps), ()]


@dataclass
class _Builder:
    sample: TrainingSample
    best: Array  # the seeds' cover
    seeds: Seeds
    climber: HillClimber
    training: Training
    progress: Progress

    def noise(self) -> float:
        """From 0 to 1: the square of a pilot list's errors on unseen rows over guessing's."""
        sample, rows = self.sample, np.arange(min(len(self.sample.labels), _PILOT_ROWS))
        seen, left = np.split(rows, [len(rows) - len(rows) // 4])
        climber, total, right = self.climber, sample.weights[left].sum(), 0.0
        rest = sample.by_class(seen)
        for step in self.steps(seen, 0, ranks=False):
            taken = climber.matching(step.draft, left)
            right += sample.by_class(taken)[step.taken.argmax()]
            left, rest = np.setdiff1d(left, taken, assume_unique=True), rest - step.taken
        errors = total - right - sample.by_class(left)[rest.argmax()]
        guess = 1 - sample.totals.max() / sample.totals.sum()
        return float(min(errors / (guess * total + _FEW_ERRORS), 1) ** 2)

    def steps(self, rows: Array, noise: float, *, ranks: bool) -> list[_CandidateRule]:
        """End the list at its fewest errors, or with `ranks` at its best likelihood, if later.

        Each rule has a price in both. The noisier the table, the more evidence a rule needs.
        """
        left, steps = self.sample.by_class(rows), list[_CandidateRule]()
        gained, most, kept = np.zeros(2), np.zeros(2), 0
        found = self._search(rows, noise, _TRIES if ranks else _PILOT_TRIES)
        for step in islice(found, self.training.max_rules or _MOST_RULES):
            self.progress("Covering rows", len(rows) - len(step.left), len(rows))
            rest = np.maximum(left - step.taken, 0)
            gained[0] += step.taken.max() + rest.max() - left.max() - _between(_PRICE, noise)
            if ranks:
                gained[1] += _entropy(left) - _entropy(step.taken) - _entropy(rest)
                gained[1] -= _NATS * step.draft.costs.sum()
            steps.append(step)
            if (gained > most).any():
                most, kept = np.maximum(most, gained), len(steps)
            if len(steps) - kept >= _PATIENCE:
                break
            left = rest
        return steps[:kept]

    def worded(self, step: _CandidateRule) -> tuple[Condition, ...]:
        """Each bound has the fewest digits that leave the rule the same rows."""
        sample, climber, conditions = self.sample, self.climber, []
        draft = CodedAntecedent(step.draft.allowed.copy(), step.draft.costs)
        for at in draft.costs.nonzero()[0].tolist():
            feature, codes = sample.features[at], sample.allowed_codes(draft, at)
            if sample.ordered[at] and codes[0]:
                others = draft._replace(costs=draft.costs * (np.arange(len(draft.costs)) != at))
                gaps = feature.gaps(codes, sample.codes[climber.matching(others, step.left), at])
                # The later bounds must hold wherever in its gaps this one falls.
                draft.allowed[sample.starts[at] + gaps[0] + 1 : sample.starts[at] + gaps[3]] = True
                conditions.append(feature.interval(*gaps))
            else:
                conditions.append(feature.condition(codes))
        return tuple(conditions)

    def _search(self, left: Array, noise: float, tries: int) -> Iterator[_CandidateRule]:
        """Each rule has the best Wilson bound, on the rows that are left, of several climbs."""
        sample, seeds, chance = self.sample, self.seeds, np.random.default_rng(0)
        columns, rarer = np.arange(len(sample.features)), np.array(rarer_classes(sample), int)
        objective = Objective(False, _between(_SMOOTHING, noise), _between(_PENALTY, noise))
        while (counts := sample.by_class(left))[rarer].any():
            rows, weights = self._searched(left)
            labels = sample.labels[rows]
            largest = rarer[np.argsort(-counts[rarer], kind="stable")[:_TRIES]]
            mined = np.setdiff1d(self.best[rows[rows < len(self.best)]], NO_RULE)
            mined = np.union1d(mined[:tries], chance.permutation(mined)[:tries])
            starts = [(seeds.labels[seed], seed) for seed in mined]
            starts += [(label, NO_RULE) for label in largest if counts[label]]
            classes = {label for label, _ in starts}
            sums = {k: np.column_stack([(labels == k) * weights, weights]) for k in classes}
            climbs = [
                self._climb(objective, SearchRows(rows, sums[k], columns), seed)
                for k, seed in starts
            ]
            # A bound is judged by how far it gets from its class's share towards certainty.
            shares = counts[[label for label, _ in starts]] / (counts.sum() + 1)
            gains = ([bound for bound, _ in climbs] - shares) / (1 - shares)
            bound, draft = climbs[gains.argmax()]
            if bound <= 0:
                return
            taken = self.climber.matching(draft, left)
            yield _CandidateRule(draft, left, sample.by_class(taken))
            left = np.delete(left, left.searchsorted(taken))

    def _searched(self, left: Array) -> tuple[Array, Array]:
        """Some of the rows, and their weights. The largest classes are thinned and weighed up."""
        sample = self.sample
        if len(left) <= _SEARCHED_ROWS:
            return left, sample.weights[left]
        labels = sample.labels[left]
        shares = class_sampling_rates(np.bincount(labels), _SEARCHED_ROWS)[labels]
        kept = np.arange(len(left)) < shares * len(left)
        return left[kept], sample.weights[left[kept]] * shares.max() / shares[kept]

    def _climb(
        self, objective: Objective, searched: SearchRows, seed: int
    ) -> tuple[float, CodedAntecedent]:
        draft = self.climber.blank()
        climb(self.climber, objective, searched, self.seeds.conditions(seed), draft)
        return float(self.climber.found[0]), draft


def _entropy(counts: Array) -> float:
    """In nats, over all the rows."""
    total = counts.sum()
    return sum(count * math.log(total / count) for count in counts.tolist() if count > 0)


def _between(ends: tuple[float, float], share: float) -> float:
    return float(ends[0] + (ends[1] - ends[0]) * share)
