"""Puts each feature's cells into a few bins, on which every short rule can be tried.

Bin 0 is for missing cells, and a set of bins is one word. A column with more values than that
allows has several lines of bins, in each of which the last bin holds all the other values.
"""

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...jit import Array
from ...model.binning import class_sampling_rates
from ...model.column import Column
from ...model.layout import NO_ITEM
from ...model.rows import TUPLES
from ...progress import Progress
from ...storage import Bucket
from .features import (
    FEW_NUMBERS,
    Feature,
    RankCondition,
    RankedSample,
    has_ranges,
    has_sets,
    missing,
)
from .scan import MAX_BINS, MAX_WEIGHT, BinConditions

_TAILS = (1 / 512, 1 / 128, 1 / 40)
_QUANTILES = np.array([*_TAILS, *np.arange(1, 16) / 16, *(1 - tail for tail in _TAILS[::-1])])
_BIN_ROWS = 8
_OWN_BINS = 24  # a feature with no more values has a bin for each
_RANGE_BINS = (1, 2, 3, 4, 6, 9)  # the lengths of the ranges that are tried
_LINE_VALUES = MAX_BINS - 2
_MAX_LINES = 8
FEWEST_ROWS = 3  # a value with fewer cannot stand out from chance


class FeatureBins(NamedTuple):
    """Bin k + 1 starts at the cell `starts[k]`, or without `ranges` holds just that one."""

    feature: Feature
    starts: Array
    ranges: bool
    sets: bool
    has_missing: bool
    has_others: bool = False


@dataclass(frozen=True, eq=False)
class BinnedSample:
    """Some rows of a sample, as bins. A common class is thinned, which keeps every odds ratio."""

    lines: list[FeatureBins]
    choices: BinConditions
    bins: Bucket  # uint8[line, row]
    rows: Array  # their places in the sample
    weights: Array

    @classmethod
    def of(
        cls, sample: RankedSample, target: int, classes: Array, max_bytes: int, progress: Progress
    ) -> "BinnedSample":
        features = sample.features(target)
        columns = [sample.table.columns[feature.column] for feature in features]
        most_lines = sum(min(_MAX_LINES, 1 + len(c.values) // _LINE_VALUES) for c in columns)
        weights = _thinned(sample.weights, classes, max_bytes // (most_lines + 32))
        rows = np.flatnonzero(weights)
        like = np.empty((0, len(rows)), np.uint8)
        writer = sample.store.writer(TUPLES, 0, ("bins", target), like, scratch=True)
        lines = []
        for done, feature in enumerate(features):
            progress("Binning", done, len(features))
            column, cells = sample.cells(feature)
            for line, bins in _binned(feature, column, cells[rows], classes[rows], weights[rows]):
                if bins.min() < bins.max():
                    lines.append(line)
                    writer.append(bins.astype(np.uint8)[None])
        return cls(lines, bin_conditions(lines), writer.close(), rows, weights[rows])

    def selector(self, sample: RankedSample, place: int, mask: int) -> RankCondition:
        """The condition on ranks that a set of one line's bins stands for."""
        line = self.lines[place]
        if mask == 1:
            return missing(line.feature)
        ranked, size = sample.ranked(line.feature), len(line.starts)
        ranks = np.searchsorted(ranked.values, line.starts).tolist()
        inside = [k for k in range(size) if mask >> k + 1 & 1]
        if line.ranges and inside[-1] - inside[0] + 1 == len(inside):
            edges = [0, *ranks[1:], ranked.size]
            return RankCondition(line.feature, edges[inside[0]], edges[inside[-1] + 1])
        negated = bool(mask >> size + 1) or 1 < len(inside) == size - 1
        members = sorted(ranks[k] for k in range(size) if (k in inside) != negated)
        return RankCondition(line.feature, members=tuple(members), negated=negated)

    def line_and_mask(
        self, sample: RankedSample, selector: RankCondition
    ) -> tuple[int, int] | None:
        """The bins whose first cell meets the selector, if one line holds such bins."""
        ranked = sample.ranked(selector.feature)
        for place, line in enumerate(self.lines):
            if line.feature == selector.feature:
                ranks = np.append(NO_ITEM, np.searchsorted(ranked.values, line.starts))
                met = [*ranked.mask(selector, ranks), selector.negated and line.has_others]
                if any(met[:-1]) and not (selector.negated and all(met[1:-1])):
                    return place, sum(1 << k for k, is_met in enumerate(met) if is_met)
        return None


def _thinned(weights: Array, classes: Array, most_rows: int) -> Array:
    """Smaller weights, with at most one limit on every class, that fit `most_rows` and a word."""
    most = min(MAX_WEIGHT, max(most_rows, 64))
    if weights.sum() <= MAX_WEIGHT and len(weights) <= most:
        return weights
    # A little under the most, as the draw may run over.
    shares = class_sampling_rates(np.bincount(classes, weights), int(0.97 * most))
    return np.random.default_rng(0).binomial(weights, shares[classes])


def _binned(
    feature: Feature, column: Column, cells: Array, classes: Array, weights: Array
) -> Iterator[tuple[FeatureBins, Array]]:
    absent = column.is_missing(cells)
    has_missing = bool(absent.any())
    if absent.all():
        return
    if has_ranges(column):
        rising = np.sort(cells[~absent])
        starts = rising[np.append(True, rising[1:] != rising[:-1])]
        sets = has_sets(feature, column, len(starts))
        if len(starts) > min(_OWN_BINS, max(FEW_NUMBERS, len(cells) // _BIN_ROWS)):
            # A quantile that falls in a run of equal cells also ends a bin where the run ends.
            at = np.searchsorted(starts, rising[_bin_starts(len(rising))])
            after_runs = np.minimum(at[1:][at[1:] == at[:-1]] + 1, len(starts) - 1)
            starts = starts[np.unique([0, *at, *after_runs])]
        bins = np.where(absent, 0, np.searchsorted(starts, cells, "right"))
        yield FeatureBins(feature, starts, True, sets, has_missing), bins
        return
    codes = _telling_first(cells[~absent], classes[~absent], weights[~absent])
    for first in range(0, min(len(codes), _MAX_LINES * _LINE_VALUES), _LINE_VALUES):
        starts = np.sort(codes[first : first + _LINE_VALUES])
        bin_of = np.full(len(column.values) + 1, len(starts) + 1)
        bin_of[starts], bin_of[NO_ITEM] = np.arange(len(starts)) + 1, 0
        yield (
            FeatureBins(feature, starts, False, True, has_missing, len(codes) > len(starts)),
            bin_of[cells],
        )


def _bin_starts(rows: int) -> Array:
    """Places among so many rising cells: sixteenths and finer tails, or fewer for few rows."""
    if rows < 16 * _BIN_ROWS:
        return np.arange(0, rows, _BIN_ROWS if rows > 4 * _BIN_ROWS else 1 + rows // 4)
    return np.array(_QUANTILES * rows, int)


def _telling_first(codes: Array, classes: Array, weights: Array) -> Array:
    """The codes that recur, from the one whose rows weigh most when rare classes count more."""
    shares = np.bincount(codes, weights / np.bincount(classes, weights)[classes])
    shares[np.bincount(codes, weights) < FEWEST_ROWS] = 0
    return np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]


def bin_conditions(lines: list[FeatureBins]) -> BinConditions:
    tables = [_tried(len(line.starts), *line[2:]) for line in lines]
    everything = np.concatenate([np.empty((0, 4)), *tables])
    features = list(dict.fromkeys(line.feature for line in lines))
    numbers = dict(zip(features, range(len(features)), strict=True))
    return BinConditions(
        np.array([numbers[line.feature] for line in lines], np.int64),
        np.array([len(line.starts) + 1 + line.has_others for line in lines], np.int64),
        np.array([len(line.starts) * line.sets for line in lines], np.int64),
        np.cumsum([0, *map(len, tables)]),
        everything[:, :3].astype(np.int64),
        everything[:, 3].copy(),
    )


@functools.cache
def _tried(values: int, ranges: bool, sets: bool, has_missing: bool, has_others: bool) -> Array:
    """[condition, low | high | negated | cost]. Neighbouring cuts are alike, so they cost less."""
    stop, cost = values + 1, math.log(max(values, 2))
    tried = [(0, 1, 0, 0.0)] * bool(has_missing)
    if ranges:
        tried += [(1, stop, 0, 0.0)] * bool(has_missing)
        tried += [(*ends, 0, 0.6 * cost) for k in range(2, stop) for ends in ((1, k), (k, stop))]
        for length in _RANGE_BINS:
            lows = range(2, stop - length, 1 + length // 4)
            tried += [(low, low + length, 0, 1.1 * cost) for low in lows]
    else:
        tried += [(k, k + 1, 0, cost) for k in range(1, stop)]
    if sets and values + has_others > 2:
        tried += [(k, k + 1, 1, cost) for k in range(1, stop)]
    return np.array(tried, float).reshape(-1, 4)
