"""Decision lists. Each rule takes the rows that it matches from those that are left."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from ...jit import Array
from ...options.classifier import Training
from ...progress import Progress
from .model import Rule
from .refine import Climber, Evidence, Merit
from .sample import Draft, Sample
from .seeds import NO_RULE, Seeds

_MOST_RULES = 1000
_CAUTION = 4.0  # z = 2
_CHARGE = 0.5  # right rows, for each condition
_RULE_PRICE = 1.5  # training errors that a rule must save
_SEEDS_A_ROW = 4
_TRIES = 8  # of each kind: the best seeds, random seeds, and the largest classes from nothing
_SEARCHED_ROWS = 4000


def build_list(sample: Sample, seeds: Seeds, training: Training, progress: Progress) -> list[Rule]:
    """The rules with the default rule last, cut where the errors and the rules' price are least."""
    climber = Climber(sample, Merit(False, _CAUTION, _CHARGE, training.max_length or 1 << 30))
    is_cba = training.strategy == "cba"
    steps = (_cba_steps if is_cba else _wilson_steps)(sample, seeds, climber)
    price = 0 if is_cba else _RULE_PRICE * max(1, len(sample.labels) / 20_000)
    left = np.bincount(sample.labels, minlength=sample.classes)
    rules: list[Rule] = []
    spent = 0.0
    least, kept, default = left.sum() - left.max(), 0, left.argmax()
    for draft, rows in islice(steps, training.max_rules or _MOST_RULES):
        progress("Covering rows", len(sample.labels) - left.sum(), len(sample.labels))
        taken = np.bincount(sample.labels[rows], minlength=sample.classes)
        rules.append(Rule(sample.conditions(draft), int(taken.argmax())))
        left -= taken
        spent += len(rows) - taken.max() + price
        if spent + left.sum() - left.max() < least:
            least, kept, default = spent + left.sum() - left.max(), len(rules), left.argmax()
        if spent >= least:
            break
    return [*rules[:kept], Rule((), int(default))]


def _cba_steps(sample: Sample, seeds: Seeds, climber: Climber) -> Iterator[tuple[Draft, Array]]:
    """Liu, Hsu and Ma's M1: the mined rules in order, each if it is right about a row that is left."""
    left = np.arange(len(sample.labels))
    for seed in np.setdiff1d(seeds.cover(sample, 1, decisive=True), NO_RULE):
        draft = climber.draft(seeds.conditions(seed))
        rows = climber.matching(draft, left)
        left = np.setdiff1d(left, rows, assume_unique=True)
        yield draft, rows


def _wilson_steps(sample: Sample, seeds: Seeds, climber: Climber) -> Iterator[tuple[Draft, Array]]:
    """Each rule has the highest Wilson bound, on the rows that are left, that some climbs reach."""
    chance, best = np.random.default_rng(0), seeds.cover(sample, _SEEDS_A_ROW)
    left, columns = np.arange(len(sample.labels)), np.arange(len(sample.columns))
    while len(left):
        rows = left[:_SEARCHED_ROWS]
        labels = sample.labels[rows]
        largest = np.argsort(-np.bincount(labels), kind="stable")[:_TRIES]
        mined = np.setdiff1d(best[rows[rows < len(best)]], NO_RULE)
        mined = np.union1d(mined[:_TRIES], chance.permutation(mined)[:_TRIES])
        starts = [(seeds.labels[seed], seeds.conditions(seed)) for seed in mined]
        starts += [(label, []) for label in largest]
        sums = {k: np.column_stack([labels == k, np.ones(len(rows))]) for k, _ in starts}
        climbs = (climber.climb(spans, Evidence(rows, sums[k], columns)) for k, spans in starts)
        merit, draft = max(climbs, key=lambda climb: climb[0])
        if merit <= 0:
            return
        taken = climber.matching(draft, left)
        left = np.setdiff1d(left, taken, assume_unique=True)
        yield draft, taken
