"""CBA, after B. Liu, W. Hsu and Y. Ma, "Integrating Classification and Association Rule Mining".

It has the paper's settings, and not its optional pruning by the pessimistic error rate.
"""

import itertools
import math
from fractions import Fraction

import numpy as np

from ..ingest.inference.discretize import Histogram, mdlp
from ..jit import Array
from ..model.goal import Goal
from ..model.layout import NO_ITEM
from ..options.classifier import Training
from ..storage import PageStore
from .model import ModelRule
from .sample import CodeRange, TrainingSample
from .seeds import NO_RULE, mine_spans, span_items, spans_of

_SUPPORT, _CONFIDENCE = Fraction(1, 100), Fraction(1, 2)
_MOST_RULEITEMS = 80_000
_PROBES, _PROBED_ROWS = 128, 2000
_WEIGHT_STEPS = 64  # whole numbers for an average weight, as the engine counts rows


def build_cba(
    sample: TrainingSample, training: Training, store: PageStore, memory: int
) -> list[ModelRule]:
    """The paper's M1: each rule in order of precedence that is right about a row that is left."""
    weights = sample.weights / sample.weights.mean()
    steps = 1 if np.ptp(weights) == 0 else _WEIGHT_STEPS
    repeats = np.maximum(np.rint(weights * steps), 1).astype(np.int64)
    min_count = math.ceil(_SUPPORT * int(repeats.sum()))
    groups = [_items(sample, at, repeats, min_count) for at in range(len(sample.features))]
    groups = [group for group in groups if group]
    length = min(training.max_length or _reachable_length(sample, groups), max(len(groups), 1))
    goal = Goal(_CONFIDENCE, min_count, length, tuple(range(sample.classes)))
    seeds = mine_spans(sample, groups, repeats, goal, "confidence", store, memory)

    takers = seeds.cover(1, decisive=True)[:, 0]
    chosen = np.setdiff1d(takers, NO_RULE)[: training.max_rules]
    places = np.where(np.isin(takers, chosen), chosen.searchsorted(takers), len(chosen))
    taken = np.zeros((len(chosen) + 1, sample.classes), np.int64)
    np.add.at(taken, (places, sample.labels), repeats)
    right = np.append(0, np.cumsum(taken[np.arange(len(chosen)), seeds.labels[chosen]]))
    left = np.cumsum(taken[::-1], axis=0)[::-1]
    kept = int((right + left.max(axis=1)).argmax())  # the first list with the fewest errors
    rules = []
    for seed in chosen[:kept]:
        spans = sorted(seeds.conditions(seed).tolist())
        conditions = (sample.features[at].condition(range(a, b + 1)) for at, a, b in spans)
        rules.append(ModelRule(tuple(conditions), int(seeds.labels[seed])))
    return [*rules, ModelRule((), int(left[kept].argmax()))]


def _items(sample: TrainingSample, at: int, repeats: Array, min_count: int) -> list[CodeRange]:
    """A feature's frequent values. Numbers are first cut by Fayyad and Irani's MDLP."""
    feature = sample.features[at]
    cells = sample.codes[:, at].astype(np.int64) * sample.classes + sample.labels
    counts = np.bincount(cells, repeats, (feature.size + 1) * sample.classes)
    counts = counts.reshape(-1, sample.classes)
    starts = list(range(1, feature.size))
    if not feature.texts and feature.cuts is None and feature.size != 2:
        places, rows = np.arange(feature.size), counts[1:] * (len(repeats) / repeats.sum())
        starts = [int(cut) for cut in mdlp(Histogram(places, places, rows))]
    spans = spans_of(at, feature.size, starts) if starts or feature.texts else []
    return [each for each in spans if counts[each[1] : each[2] + 1].sum(axis=0).max() >= min_count]


def _reachable_length(sample: TrainingSample, groups: list[list[CodeRange]]) -> int:
    """The length at which the frequent ruleitems reach the paper's limit on those in memory.

    They are counted by probes. A probe takes some cells of one row, and a ruleitem that c rows
    have is met c times as often as if one had it.
    """
    items = span_items(sample, groups, min(len(sample.labels), _PROBED_ROWS)).T.copy()
    chance, (fields, rows) = np.random.default_rng(0), items.shape
    probes = chance.integers(rows, size=_PROBES)
    orders = chance.permuted(np.tile(np.arange(1, fields), (_PROBES, 1)), axis=1)
    alike, ruleitems = items[0] == items[0, probes, None], 0.0
    for length, field in zip(itertools.count(1), orders.T):
        cells = items[field, probes, None]
        alike &= (items[field] == cells) & (cells != NO_ITEM)
        counts = np.count_nonzero(alike, axis=1)
        share = (1 / counts[counts >= math.ceil(_SUPPORT * rows)]).sum() / _PROBES
        ruleitems += share * rows * math.comb(fields - 1, length)
        if ruleitems > _MOST_RULEITEMS or not share:
            return max(length - bool(share), 1)
    return max(fields - 1, 1)
