"""Applies a model to rows: a list's first matching rule, or the sum of a vote's points."""

import math
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..ingest.encode.apply import CodedBatch, apply_schema
from ..jit import Array, kernel
from ..jit.intrinsics import lowest_bit
from ..model import names as naming
from ..model.column import FLOATS, Column
from ..model.conditions import Condition
from ..model.layout import NO_ITEM
from ..model.matching import CodedConditions, RowBitmaps, condition_bitmaps, match_rule, padded
from ..model.schema import Schema
from ..options.classifier import Threshold
from ..options.input import Format
from .model import POINTS, Model, ModelRule

_MOST_ROWS, _MOST_SCORES = 4096, 1 << 17  # at a time, so that a vote's scores stay in the cache
_MOST_PROBABILITIES = 1 << 21


class Predictions(NamedTuple):
    labels: Array  # int32[row]: the predicted class
    rules: Array  # int32[row]: the place of the deciding rule in `Predictor.texts`
    confidences: Array  # float[row]: the probability of the predicted class
    probabilities: Array  # float[row, class], or no rows if they were not asked for


class _RuleArrays(NamedTuple):
    antecedents: Array  # int32[rule, place], whose items number the model's distinct conditions
    labels: Array  # int64[rule]
    points: Array  # int64[rule]
    start: Array  # int64[class]; empty for a list
    defaults: Array  # int32[class]: the deciding rule if none speaks for the class


class Predictor:
    """Classifies rows by a model. Cells come as a list with an array for each of its features."""

    def __init__(self, model: Model, threshold: Threshold | None = None) -> None:
        self._model, self._threshold = model, threshold
        self._conditions = _Conditions(model)
        classes, last = np.arange(len(model.classes), dtype=np.int32), len(model.rules) - 1
        self._rules = _RuleArrays(
            padded([[self._conditions.items[c] for c in r.conditions] for r in model.rules]),
            np.array([rule.label for rule in model.rules], np.int64),
            np.array([rule.points for rule in model.rules], np.int64),
            np.array(model.start, np.int64),
            np.where(classes == model.rules[-1].label, last, last + 1 + classes),
        )
        if threshold and threshold.name is not None:  # `_wanted` marks the classes that it is for
            self._wanted = classes == naming.find(threshold.name, model.classes, "class")
        elif threshold:
            self._wanted = classes != model.commonest

    @property
    def texts(self) -> list[str]:
        """The rules, and then a default rule for each class, which a threshold may call for."""
        model = self._model
        return model.texts + [model.text_of(ModelRule((), k)) for k in range(len(model.classes))]

    def classify(
        self, source: Any, options: Format, probabilities: bool = False, scored: bool = False
    ) -> Iterator[tuple[CodedBatch, slice, Predictions]]:
        """Any source's rows, some of a batch at a time.

        Rows that are `scored` get their probabilities if the source has the class.
        """
        step = _MOST_PROBABILITIES // len(self._model.classes)
        for applied in apply_schema(source, options, self._model.schema):
            probabilities |= scored and applied.class_cells is not None
            for start in range(0, len(applied.weights) or 1, step):
                here = slice(start, start + step)
                cells = [each[here] for each in applied.cells[:-1] if each is not None]
                rows = len(applied.weights[here])
                yield applied, here, self.decide(cells, rows, probabilities=probabilities)

    def decide(self, cells: list[Array], rows: int, *, probabilities: bool = False) -> Predictions:
        if self._model.is_vote:
            return self._vote(cells, rows, probabilities or self._threshold is not None)
        first, shares = np.empty(rows, np.int32), self._model.shares
        for bitmaps in self._conditions.bitmaps(cells, rows):
            bitmaps.mark_first(self._rules.antecedents, first)
        labels, places = self._chosen(shares), np.arange(len(shares), dtype=np.int32)
        rules = np.where(labels == self._rules.labels, places, self._rules.defaults[labels])
        made = (each.take(first) for each in (labels, rules, shares[places, labels]))
        return Predictions._make([*made, shares.take(first[: rows * probabilities], axis=0)])

    def count(
        self, slices: Iterable[tuple[list[Array], Array, Array, Array]]
    ) -> tuple[Array, Array]:
        """Two float[rule, class]: the rows that each rule matches, and those it matches first."""
        antecedents = self._rules.antecedents
        matched, first = np.zeros((2, len(antecedents), len(self._model.classes)))
        for cells, labels, repeats, weights in slices:
            rules, weights = np.empty(len(labels), np.int32), repeats * weights
            for bitmaps in self._conditions.bitmaps(cells, len(labels)):
                bitmaps.mark_first(antecedents, rules)
                match = np.empty_like(bitmaps.occupied)
                _count_by_class(bitmaps, antecedents, labels, weights, match, matched)
            np.add.at(first, (rules, labels), weights)
        return matched, first

    def _vote(self, cells: list[Array], rows: int, probabilities: bool) -> Predictions:
        rules, classes = self._rules, len(self._model.classes)
        shares = np.empty((rows * probabilities, classes))
        made = Predictions(
            np.empty(rows, np.int32), np.empty(rows, np.int32), np.empty(rows), shares
        )
        for bitmaps in self._conditions.bitmaps(cells, rows, _MOST_SCORES // classes):
            scores = np.repeat(rules.start[:, None], len(bitmaps.rows), axis=1)
            strongest = np.repeat(rules.defaults[:, None], len(bitmaps.rows), axis=1)
            _add_points(bitmaps, rules, np.empty_like(bitmaps.occupied), scores, strongest)
            _elect(bitmaps.rows, scores, strongest, made)
            if self._threshold:
                here = bitmaps.rows[bits := np.flatnonzero(bitmaps.rows >= 0)]
                made.labels[here] = labels = self._chosen(shares[here])
                made.rules[here] = strongest[labels, bits]
                made.confidences[here] = shares[here, labels]
        return made

    def _chosen(self, shares: Array) -> Array:
        """The likeliest class that reaches its threshold, or else the likeliest that has none."""
        if self._threshold:
            reached = shares >= self._threshold.probability
            shares = shares + self._wanted * np.where(reached, 2, -2)
        labels: Array = shares.argmax(axis=1).astype(np.int32)
        return labels


class _Conditions:
    """Bitmaps of a model's conditions, in which `items` numbers them.

    A vote has thousands of intervals and sets. For those, numbers are coded by the model's own
    bounds, so that `CodedConditions` can make them 64 rows at a time. The rest are masks.
    """

    def __init__(self, model: Model) -> None:
        self._features = features = model.features
        conditions = dict.fromkeys(each for rule in model.rules for each in rule.conditions)
        coded = [each for each in conditions if _is_coded(features[each.column or ""], each)]
        self.items = {each: item for item, each in enumerate(dict.fromkeys([*coded, *conditions]))}
        self._masked = list(self.items)[len(coded) :]
        bounds: dict[str | None, set[Any]] = {name: set() for name in features}
        for each in coded:
            bounds[each.column].update((each.low, each.high))
        columns = [_cut_at(column, bounds[name] - {None}) for name, column in features.items()]
        self._schema = Schema(tuple(columns))
        self._coded = CodedConditions(self._schema, coded)
        # With NaN to fill a power of two, a search needs no test of its own end.
        self._cuts = {
            at: np.append(cuts, [np.nan] * ((1 << len(cuts).bit_length()) - len(cuts)))
            for at, column in enumerate(features.values())
            if column.dtype == FLOATS
            for cuts in [columns[at].cuts or ()]
        }

    def bitmaps(
        self, cells: Sequence[Array], rows: int, max_rows: int = _MOST_ROWS
    ) -> Iterator[RowBitmaps]:
        items = np.full((rows, len(cells)), NO_ITEM, np.int32)
        for at, (column, its) in enumerate(zip(self._features.values(), cells, strict=True)):
            first = self._schema.first_items[at]
            if at in self._cuts:
                _code_numbers(np.ascontiguousarray(its), self._cuts[at], first, at, items)
            elif column.dtype is None:
                _code_places(np.ascontiguousarray(its, np.int32), first, at, items)
        named = {each.column for each in self._masked}
        table = list(zip(self._features.values(), cells, strict=True))
        for bitmaps in self._coded.bitmaps(items, min(max_rows, _MOST_ROWS)):
            if self._masked:
                here = [(c, its[bitmaps.rows]) for c, its in table if c.name in named]
                weights = np.ones(len(bitmaps.rows), np.int64)
                [masks] = condition_bitmaps(self._masked, here, weights, sys.maxsize)
                bits = np.vstack([bitmaps.bits, masks.bits])
                bitmaps = bitmaps._replace(bits=bits, lines=np.arange(len(bits), dtype=np.int32))
            yield bitmaps


def _is_coded(column: Column, condition: Condition) -> bool:
    if condition.missing or condition.negated:
        return False
    return column.dtype is None or (column.dtype == FLOATS and not condition.values)


def _cut_at(column: Column, bounds: set[float]) -> Column:
    if column.dtype != FLOATS:
        return column
    return replace(column, values=("",) * (len(bounds) + 1), cuts=tuple(sorted(bounds)))


@kernel
def _code_numbers(numbers: Array, cuts: Array, first: int, column: int, items: Array) -> None:
    """A binary search with no branch."""
    for row in range(len(numbers)):
        number, place, step = numbers[row], np.uint64(0), np.uint64(len(cuts) >> 1)
        while step:
            place += step * np.uint64(cuts[place + step - np.uint64(1)] <= number)
            step >>= np.uint64(1)
        items[row, column] = first + np.int64(place) if number == number else NO_ITEM


@kernel
def _code_places(places: Array, first: int, column: int, items: Array) -> None:
    for row in range(len(places)):
        items[row, column] = first + places[row] if places[row] >= 0 else NO_ITEM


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
def _elect(rows: Array, scores: Array, strongest: Array, made: Predictions) -> None:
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
        made.labels[row], made.rules[row] = winner, strongest[winner, bit]
        made.confidences[row] = 1 / odds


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
