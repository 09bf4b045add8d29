"""Applies a model to coded rows.

Each item has a line of bits, one a rule, set if the rule accepts that item. The AND of a row's
lines is the set of rules that match it, so a row costs one step for each column and 64 rules.
"""

import math
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ..ingest.encode.apply import Applied, apply_schema
from ..ingest.encode.coder import first_items
from ..jit import Array, kernel
from ..jit.intrinsics import lowest_bit
from ..model.column import Column
from ..model.layout import NO_ITEM
from ..model.numbers import number_of
from ..options.input import Format
from .model import POINTS, Condition, Model


class Decisions(NamedTuple):
    rules: Array  # int32[row]: the place of the deciding rule, whose class is the prediction
    confidences: Array  # float[row]: the probability of that class
    probabilities: Array  # float[row, class], or no rows if they were not asked for


class _Index(NamedTuple):
    columns: Array  # int64: the schema's columns that have a condition
    line_of: Array  # int32[item]
    lines: Array  # int64[line, word]; line k is for columns[k] with an item that no rule names
    every: Array  # int64[word]: all the rules
    labels: Array  # int64[rule]
    points: Array  # int64[rule]
    start: Array  # int64[class]; empty for a list


class Matcher:
    def __init__(self, model: Model) -> None:
        self._model, self._index = model, _index_of(model)
        self.labels = self._index.labels

    def classify(
        self, source: Any, options: Format, *, probabilities: bool = False
    ) -> Iterator[tuple[Applied, Decisions]]:
        """Any source's rows, a batch at a time."""
        for applied in apply_schema(source, options, self._model.schema):
            assert applied.items is not None
            yield applied, self.decide(applied.items, probabilities=probabilities)

    def decide(self, items: Array, *, probabilities: bool = False) -> Decisions:
        """`items` is int32[row, schema column]. A list's probabilities need its rules' counts."""
        index, classes, rows = self._index, len(self._model.classes), len(items)
        rules, match = np.empty(rows, np.int32), np.empty_like(index.every)
        if self._model.is_vote:
            made = Decisions(rules, np.empty(rows), np.empty((rows * probabilities, classes)))
            _vote(index, items, match, np.empty((2, classes), np.int64), made)
            return made
        _first_matches(index, items, match, rules)
        counts = np.array([rule.counts for rule in self._model.rules])
        shares = (counts + 1 / classes) / (counts.sum(axis=1, keepdims=True) + 1)
        return Decisions(rules, shares.max(axis=1)[rules], shares[rules[: rows * probabilities]])

    def count(self, batches: Iterable[tuple[Array, Array]]) -> Array:
        """int64[2, rule, class]: the rows that each rule matches, and those it matches first."""
        index, first = self._index, first_items(self._model.schema.columns)[-2]
        counts = np.zeros((2, len(index.labels), len(self._model.classes)), np.int64)
        for items, weights in batches:
            _count(index, items, weights, first, np.empty_like(index.every), counts)
        return counts


def _index_of(model: Model) -> _Index:
    rules, columns = model.rules, model.schema.columns
    tests: dict[str, list[tuple[int, Condition]]] = {}
    for place, rule in enumerate(rules):
        for condition in rule.conditions:
            tests.setdefault(condition.column, []).append((place, condition))
    at = {column.name: index for index, column in enumerate(columns)}
    firsts, width = first_items(columns), -(-len(rules) // 64) * 64
    every = np.arange(width) < len(rules)
    line_of = np.zeros(firsts[-1], np.int32)
    unnamed: list[Array] = []
    named: list[Array] = []
    for line, (name, conditions) in enumerate(tests.items()):
        column = columns[at[name]]
        keys = _keys(column, column.values)
        others = every.copy()
        others[[place for place, _ in conditions]] = False
        accepted = [(place, _accepted(column, keys, each)) for place, each in conditions]
        used = np.unique(np.concatenate([places for _, places in accepted]))
        flags = np.tile(others, (len(used), 1))
        for place, places in accepted:
            flags[used.searchsorted(places), place] = True
        lines = line_of[firsts[at[name]] : firsts[at[name] + 1]]
        lines[:] = line
        lines[used] = len(tests) + len(named) + np.arange(len(used))
        unnamed.append(_packed(others))
        named.extend(_packed(flags))
    return _Index(
        np.array([at[name] for name in tests], np.int64),
        line_of,
        np.array(unnamed + named, np.int64).reshape(-1, width // 64),
        _packed(every),
        np.array([rule.label for rule in rules], np.int64),
        np.array([rule.points for rule in rules], np.int64),
        np.array(model.start, np.int64),
    )


def _keys(column: Column, values: Iterable[str]) -> dict[str | float, list[int]]:
    """The places of an uncut column's values, by what a condition compares."""
    keys: dict[str | float, list[int]] = {}
    for place, value in enumerate(values if column.cuts is None else ()):
        keys.setdefault(number_of(value) if column.numeric else value, []).append(place)
    return keys


def _accepted(column: Column, keys: dict[str | float, list[int]], condition: Condition) -> Array:
    """The places of the column's values that meet the condition."""
    if column.cuts is None:
        return np.concatenate([keys[key] for key in _keys(column, condition.values)])
    first = 0 if condition.low is None else column.cuts.index(condition.low) + 1
    last = len(column.cuts) if condition.high is None else column.cuts.index(condition.high)
    return np.arange(first, last + 1)


def _packed(flags: Array) -> Array:
    return np.packbits(flags, axis=-1, bitorder="little").view(np.int64)


@kernel
def _match(index: _Index, items: Array, match: Array) -> None:
    """Set the bits of the rules that match one row. The default rule always does."""
    for word in range(len(match)):
        match[word] = index.every[word]
    for place in range(len(index.columns)):
        item = items[index.columns[place]]
        line = index.lines[place if item == NO_ITEM else index.line_of[item]]
        for word in range(len(match)):
            match[word] &= line[word]


@kernel
def _first(match: Array) -> int:
    word = 0
    while not match[word]:
        word += 1
    return word * 64 + lowest_bit(match[word])


@kernel
def _first_matches(index: _Index, items: Array, match: Array, rules: Array) -> None:
    for row in range(len(items)):
        _match(index, items[row], match)
        rules[row] = _first(match)


@kernel
def _vote(index: _Index, items: Array, match: Array, room: Array, made: Decisions) -> None:
    scores, strongest, default = room[0], room[1], len(index.labels) - 1
    for row in range(len(items)):
        _match(index, items[row], match)
        for label in range(len(scores)):
            scores[label], strongest[label] = index.start[label], default
        for word in range(len(match)):
            bits = match[word]
            while bits:
                rule = word * 64 + lowest_bit(bits)
                bits &= bits - 1
                label = index.labels[rule]
                scores[label] += index.points[rule]
                strongest[label] = min(strongest[label], rule)
        winner, odds = 0, 0.0
        for label in range(len(scores)):
            winner = label if scores[label] > scores[winner] else winner
        for label in range(len(scores)):
            share = math.exp((scores[label] - scores[winner]) / POINTS)
            odds += share
            if len(made.probabilities):
                made.probabilities[row, label] = share
        for label in range(len(scores) if len(made.probabilities) else 0):
            made.probabilities[row, label] /= odds
        made.rules[row], made.confidences[row] = strongest[winner], 1 / odds


@kernel
def _count(
    index: _Index, items: Array, weights: Array, first_class: int, match: Array, counts: Array
) -> None:
    """Every row has a class."""
    for row in range(len(items)):
        _match(index, items[row], match)
        label = items[row, -1] - first_class
        counts[1, _first(match), label] += weights[row]
        for word in range(len(match)):
            bits = match[word]
            while bits:
                counts[0, word * 64 + lowest_bit(bits), label] += weights[row]
                bits &= bits - 1
