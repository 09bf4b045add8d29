"""Decision lists. Each rule takes the rows that it matches from those that are left."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from ..jit import Array
from ..options.classifier import Training
from ..progress import Progress
from .model import ModelRule
from .refine import Climber, Evidence, Merit
from .sample import Draft, Sample
from .seeds import NO_RULE, Seeds

_MOST_RULES = 1000
_SEEDS_A_ROW = 4
_TRIES = 8  # of each kind: the best seeds, random seeds, and the largest classes from nothing
_SEARCHED_ROWS = 4000
_PILOT_ROWS = 6000
_FEW_ERRORS = 10  # added to guessing's, so that a handful of rows cannot show much noise

# Each of these runs from its value on a table with no noise to its value on pure noise.
_CAUTION = (3, 23)  # z * z of the Wilson bound
_CHARGE = (0.3, 2.3)  # right rows, for each condition
_PRICE = (1, 4)  # errors that a rule must save

Steps = Iterator[tuple[Draft, int, Array]]  # each rule, its class, and the rows that it takes


def build_list(
    sample: Sample, seeds: Seeds, training: Training, progress: Progress
) -> list[ModelRule]:
    """The rules, with the default rule last."""
    builder, rows = _Builder(sample, seeds, training, progress), np.arange(len(sample.labels))
    if training.strategy == "cba":
        drafts, labels = builder.cut(rows, builder.cba_steps(rows), 0)
    else:
        drafts, labels = builder.wilson_list(rows, builder.noise())
    return list(map(ModelRule, [*map(sample.conditions, drafts), ()], labels))


@dataclass
class _Builder:
    """A list is its antecedents and their classes, with one more class for the default rule."""

    sample: Sample
    seeds: Seeds
    training: Training
    progress: Progress

    def noise(self) -> float:
        """From 0 to 1: the square of a pilot list's errors on unseen rows over guessing's."""
        rows = np.arange(min(len(self.sample.labels), _PILOT_ROWS))
        seen, left = np.split(rows, [len(rows) - len(rows) // 4])
        drafts, labels = self.wilson_list(seen, 0)
        climber, errors = self._climber(0), 0
        for draft, label in zip(drafts, labels, strict=False):
            taken = climber.matching(draft, left)
            errors += int((self.sample.labels[taken] != label).sum())
            left = np.setdiff1d(left, taken, assume_unique=True)
        errors += int((self.sample.labels[left] != labels[-1]).sum())
        guess = 1 - self.sample.class_counts.max() / self.sample.class_counts.sum()
        return float(min(errors / (guess * (len(rows) - len(seen)) + _FEW_ERRORS), 1) ** 2)

    def wilson_list(self, rows: Array, noise: float) -> tuple[list[Draft], list[int]]:
        """The noisier the table, the more evidence a rule needs."""
        steps = self._wilson_steps(rows, self._climber(noise))
        return self.cut(rows, steps, _between(_PRICE, noise))

    def cut(self, rows: Array, steps: Steps, price: float) -> tuple[list[Draft], list[int]]:
        """End the list where its errors, and `price` more for each rule, are fewest."""
        left = self._by_class(rows)
        drafts, labels, spent = [], [], 0.0
        least, kept, default = left.sum() - left.max(), 0, left.argmax()
        for draft, label, its_rows in islice(steps, self.training.max_rules or _MOST_RULES):
            self.progress("Covering rows", len(rows) - left.sum(), len(rows))
            taken = self._by_class(its_rows)
            drafts.append(draft)
            labels.append(label)
            left -= taken
            spent += len(its_rows) - taken[label] + price
            if (errors := spent + left.sum() - left.max()) < least:
                least, kept, default = errors, len(drafts), left.argmax()
            if spent >= least:
                break
        return drafts[:kept], [*labels[:kept], int(default)]

    def cba_steps(self, left: Array) -> Steps:
        """CBA's M1: the mined rules in order, each if it is right about a row that is left."""
        climber = self._climber(0)
        for seed in np.setdiff1d(self.seeds.cover(self.sample, 1, decisive=True), NO_RULE):
            draft = climber.draft(self.seeds.conditions(seed))
            taken = climber.matching(draft, left)
            left = np.setdiff1d(left, taken, assume_unique=True)
            yield draft, int(self.seeds.labels[seed]), taken

    def _wilson_steps(self, left: Array, climber: Climber) -> Steps:
        """Each rule has the best Wilson bound, on the rows that are left, of several climbs."""
        sample, seeds, chance = self.sample, self.seeds, np.random.default_rng(0)
        best, columns = seeds.cover(sample, _SEEDS_A_ROW), np.arange(len(sample.columns))
        while len(left):
            rows = left[:_SEARCHED_ROWS]
            labels = sample.labels[rows]
            counts = self._by_class(rows)
            largest = np.argsort(-counts, kind="stable")[: min(_TRIES, np.count_nonzero(counts))]
            mined = np.setdiff1d(best[rows[rows < len(best)]], NO_RULE)
            mined = np.union1d(mined[:_TRIES], chance.permutation(mined)[:_TRIES])
            starts = [(seeds.labels[seed], seeds.conditions(seed)) for seed in mined]
            starts += [(label, []) for label in largest]
            sums = {k: np.column_stack([labels == k, np.ones(len(rows))]) for k, _ in starts}
            climbs = [climber.climb(spans, Evidence(rows, sums[k], columns)) for k, spans in starts]
            # A bound is judged by how far it gets from its class's share towards certainty.
            shares = counts[[label for label, _ in starts]] / (len(rows) + 1)
            gains = ([merit for merit, _ in climbs] - shares) / (1 - shares)
            merit, draft = climbs[gains.argmax()]
            if merit <= 0:
                return
            taken = climber.matching(draft, left)
            left = np.setdiff1d(left, taken, assume_unique=True)
            yield draft, int(self._by_class(taken).argmax()), taken

    def _climber(self, noise: float) -> Climber:
        merit = Merit(False, _between(_CAUTION, noise), _between(_CHARGE, noise))
        return Climber(self.sample, merit, self.training.max_length)

    def _by_class(self, rows: Array) -> Array:
        return np.bincount(self.sample.labels[rows], minlength=self.sample.classes)


def _between(ends: tuple[float, float], share: float) -> float:
    return float(ends[0] + (ends[1] - ends[0]) * share)
