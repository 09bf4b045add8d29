"""Applies a model to coded rows: a list's first matching rule, or the sum of a vote's points."""

import math
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ..ingest.encode.apply import Applied, apply_schema
from ..jit import Array, kernel
from ..jit.intrinsics import lowest_bit
from ..model.conditions import Condition
from ..model.matching import CodedConditions, RowBitmaps, match_rule, padded
from ..options.input import Format
from .model import POINTS, Model

_MOST_ROWS, _MOST_SCORES = 4096, 1 << 17  # at a time, so that a vote's scores stay in the cache


class Decisions(NamedTuple):
    rules: Array  # int32[row]: the place of the deciding rule, whose class is the prediction
    confidences: Array  # float[row]: the probability of that class
    probabilities: Array  # float[row, class], or no rows if they were not asked for


class _RuleArrays(NamedTuple):
    antecedents: Array  # int32[rule, place], whose items number the model's distinct conditions
    labels: Array  # int64[rule]
    points: Array  # int64[rule]
    start: Array  # int64[class]; empty for a list


class Predictor:
    def __init__(self, model: Model) -> None:
        items: dict[Condition, int] = {}
        lists = [[items.setdefault(c, len(items)) for c in rule.conditions] for rule in model.rules]
        self._model, self._conditions = model, CodedConditions(model.schema, list(items))
        self.labels = np.array([rule.label for rule in model.rules], np.int64)
        points = np.array([rule.points for rule in model.rules], np.int64)
        self._rules = _RuleArrays(
            padded(lists), self.labels, points, np.array(model.start, np.int64)
        )

    def classify(
        self, source: Any, options: Format, *, probabilities: bool = False
    ) -> Iterator[tuple[Applied, Decisions]]:
        """Any source's rows, a batch at a time."""
        for applied in apply_schema(source, options, self._model.schema):
            assert applied.items is not None
            yield applied, self.decide(applied.items, probabilities=probabilities)

    def decide(self, items: Array, *, probabilities: bool = False) -> Decisions:
        """`items` is int32[row, schema column]. A list's probabilities need its rules' counts."""
        classes, rows = len(self._model.classes), len(items)
        rules = np.empty(rows, np.int32)
        if self._model.is_vote:
            made = Decisions(rules, np.empty(rows), np.empty((rows * probabilities, classes)))
            for bitmaps in self._conditions.bitmaps(
                items, min(_MOST_ROWS, _MOST_SCORES // classes)
            ):
                scores = np.repeat(self._rules.start[:, None], len(bitmaps.rows), axis=1)
                strongest = np.full(scores.shape, len(self.labels) - 1, np.int32)
                _add_points(
                    bitmaps, self._rules, np.empty_like(bitmaps.occupied), scores, strongest
                )
                _elect(bitmaps.rows, scores, strongest, made)
            return made
        for bitmaps in self._conditions.bitmaps(items):
            bitmaps.mark_first(self._rules.antecedents, rules)
        counts = np.array([rule.counts for rule in self._model.rules])
        shares = (counts + 1 / classes) / (counts.sum(axis=1, keepdims=True) + 1)
        return Decisions(rules, shares.max(axis=1)[rules], shares[rules[: rows * probabilities]])

    def count(self, batches: Iterable[tuple[Array, Array]]) -> tuple[Array, Array]:
        """Two int64[rule, class]: the rows that each rule matches, and those it matches first.

        A batch has the rows' items and weights. Every row has a class.
        """
        matched, first = np.zeros((2, len(self.labels), len(self._model.classes)), np.int64)
        antecedents = self._rules.antecedents
        for items, weights in batches:
            labels = items[:, -1] - self._model.schema.first_items[-2]
            rules = np.empty(len(items), np.int32)
            for bitmaps in self._conditions.bitmaps(items):
                bitmaps.mark_first(antecedents, rules)
                match = np.empty_like(bitmaps.occupied)
                _count_by_class(bitmaps, antecedents, labels, weights, match, matched)
            np.add.at(first, (rules, labels), weights)
        return matched, first


@kernel
def _add_points(
    bitmaps: RowBitmaps, rules: _RuleArrays, match: Array, scores: Array, strongest: Array
) -> None:
    """Both are [class, bit]. The rules go from last to first, so a class's first match stays."""
    for rule in range(len(rules.labels) - 1, -1, -1):
        if match_rule(bitmaps, rules.antecedents[rule], bitmaps.occupied, match):
            label, points = rules.labels[rule], rules.points[rule]
            its_scores, its_strongest = scores[label], strongest[label]
            for word in range(len(match)):
                rows = match[word]
                while rows:
                    bit = word * 64 + lowest_bit(rows)
                    its_scores[bit] += points
                    its_strongest[bit] = rule
                    rows &= rows - 1


@kernel
def _elect(rows: Array, scores: Array, strongest: Array, made: Decisions) -> None:
    """The first class with the most points wins, and the probabilities are their softmax."""
    for bit in range(len(rows)):
        row, winner, odds = rows[bit], 0, 0.0
        if row < 0:
            continue
        for label in range(len(scores)):
            winner = label if scores[label, bit] > scores[winner, bit] else winner
        for label in range(len(scores)):
            share = math.exp((scores[label, bit] - scores[winner, bit]) / POINTS)
            odds += share
            if len(made.probabilities):
                made.probabilities[row, label] = share
        for label in range(len(scores) if len(made.probabilities) else 0):
            made.probabilities[row, label] /= odds
        made.rules[row], made.confidences[row] = strongest[winner, bit], 1 / odds


@kernel
def _count_by_class(
    bitmaps: RowBitmaps,
    antecedents: Array,
    labels: Array,
    weights: Array,
    match: Array,
    counts: Array,
) -> None:
    for rule in range(len(antecedents)):
        if match_rule(bitmaps, antecedents[rule], bitmaps.occupied, match):
            for word in range(len(match)):
                rows = match[word]
                while rows:
                    row = bitmaps.rows[word * 64 + lowest_bit(rows)]
                    counts[rule, labels[row]] += weights[row]
                    rows &= rows - 1
