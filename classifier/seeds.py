"""Mines the sample with the engine, and finds the best mined rules for each row.

The search keeps every rule that beats all its shorter versions. No other can take a row from them.
"""

import itertools
import math
import sys
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from ..jit import Array, kernel
from ..jit.intrinsics import lowest_bit
from ..mining.run import run
from ..model import measures
from ..model.binning import equal_frequency_starts
from ..model.goal import Goal
from ..model.layout import NO_ITEM, Layout, pack_tag
from ..model.matching import RowBitmaps, match_rule, row_bitmaps
from ..model.rows import TUPLES, Table
from ..model.rules import RuleBatch
from ..options.engine import Engine
from ..storage import Chain, PageStore
from .sample import CodeRange, TrainingSample

NO_RULE = -1
_MOST_ROWS = 20_000  # the sample's first, which are mined
_MOST_COLUMNS = 64
_MOST_NODES = 150_000
_MOST_COUNTS = 6_000_000  # pairs of a row and an antecedent that matches it
_MOST_VALUES = 64  # of a column: the most frequent
_UNPACKED_RULES = 1 << 13
_BINS = 3


class Seeds(NamedTuple):
    """Mined rules from best to worst. Their items are spans of the sample's codes."""

    spans: Array  # int64[item, column | first code | last code]
    antecedents: Array  # int32[rule, place], padded with NO_ITEM
    labels: Array  # int32[rule]
    bitmaps: RowBitmaps  # all the mined rows, in order; the classes are the items after the spans
    rows: int  # how many were mined

    def conditions(self, rule: int) -> Array:
        """Its spans. NO_RULE has none."""
        items = self.antecedents[rule] if rule != NO_RULE else np.empty(0, int)
        spans: Array = self.spans[items[items != NO_ITEM]]
        return spans

    def cover(self, depth: int, *, decisive: bool = False) -> Array:
        """int32[mined row, depth]: the first rules that are right about it, padded with NO_RULE.

        A `decisive` rule that is right about one open row takes all the open rows that it matches.
        """
        best = np.full((self.rows, depth), NO_RULE, np.int32)
        open_rows = self.bitmaps.occupied.copy()
        _cover(self, open_rows, np.empty_like(open_rows), decisive, best)
        return best


def mine_seeds(
    sample: TrainingSample,
    classes: Sequence[int],
    max_length: int | None,
    store: PageStore,
    memory: int,
) -> Seeds:
    """Mine the rules that hill climbing starts from.

    There is no support threshold. The length is limited so that the search stays small.
    """
    groups = [_groups(sample, column) for column in _telling_columns(sample)]
    repeats = np.ones(min(len(sample.labels), _MOST_ROWS), np.int64)
    length = _affordable_length((*map(len, groups), sample.classes), len(repeats))
    goal = Goal(Fraction(0), 1, min(max_length or length, length), tuple(classes))
    return mine_spans(sample, groups, repeats, goal, "wilson", store, memory)


def span_items(sample: TrainingSample, groups: list[list[CodeRange]], rows: int) -> Array:
    """int32[row, field] of the first rows. Field 0 has the class, and each other a group's span."""
    items = np.full((rows, len(groups) + 1), NO_ITEM, np.int32)
    item = 0
    for field, group in enumerate(groups, 1):
        for column, first, last in group:
            codes = sample.codes[:rows, column]
            items[(codes >= first) & (codes <= last), field] = item
            item += 1
    items[:, 0] = sample.labels[:rows] + item
    return items


def mine_spans(
    sample: TrainingSample,
    groups: list[list[CodeRange]],
    repeats: Array,
    goal: Goal,
    measure: str,
    store: PageStore,
    memory: int,
) -> Seeds:
    """Rules on the first rows, by the measure, then by count, and then by length.

    The goal's consequents are the places of classes.
    """
    spans = np.array([span for group in groups for span in group], np.int64).reshape(-1, 3)
    sizes, items = (*map(len, groups), sample.classes), span_items(sample, groups, len(repeats))
    classes, length = tuple(len(spans) + k for k in goal.consequents or ()), goal.max_length or 1
    table = _stored(store, sizes, items, repeats)
    goal = replace(goal, consequents=classes, min_improvement=Fraction(0))
    rules = _mine(store, table, goal, memory)
    [rows] = table.batches(store, items.size)
    parts = list(row_bitmaps(rows._replace(weights=np.ones_like(repeats)), sum(sizes), sys.maxsize))
    bitmaps = RowBitmaps(*map(np.hstack, zip(*parts, strict=True)))._replace(lines=parts[0].lines)

    antecedents = np.full((len(rules.records), length), NO_ITEM, np.int32)
    for start in range(0, len(antecedents), _UNPACKED_RULES):
        fields = rules.layout.unpack(rules.records[start : start + _UNPACKED_RULES])[:, 1:]
        antecedents[start : start + len(fields)] = np.sort(fields)[:, : -length - 1 : -1]
    counts, matched = rules.counts, rules.antecedent_counts
    merits = measures.compute(measure, counts, matched, counts, 1)
    lengths = (antecedents != NO_ITEM).sum(axis=1)
    ranked = np.lexsort((*rules.keys.T, lengths, -counts, -merits))
    predicted = (rules.consequents - len(spans)).astype(np.int32)
    return Seeds(spans, antecedents[ranked], predicted[ranked], bitmaps, len(repeats))


def _stored(store: PageStore, sizes: tuple[int, ...], items: Array, repeats: Array) -> Table:
    keys = Layout.of_table(sizes, has_class=True).pack(items)
    tags = pack_tag(repeats, np.arange(1, len(items) + 1))
    tuples = store.write(TUPLES, 0, "sample", np.column_stack([keys, tags]))
    present = items != NO_ITEM
    counts = np.bincount(items[present], repeats.repeat(present.sum(axis=1)), sum(sizes))
    return Table(sizes, True, Chain((tuples,)), counts.astype(np.int64), int(repeats.sum()))


def _mine(store: PageStore, table: Table, goal: Goal, memory: int) -> RuleBatch:
    found = []
    if len(table.cardinalities) > 1 and goal.consequents:
        found = run(store, table, goal, Engine(memory=memory, workers=1)).rules
    records = [table.tuples.empty(0), *(store.read(each.bucket) for each in found)]
    return RuleBatch(table.layout, np.concatenate(records))


def _affordable_length(sizes: tuple[int, ...], rows: int) -> int:
    """The longest antecedents whose search is small even if the engine can prune nothing."""
    *columns, classes = sizes
    antecedents = np.ones(1)  # by length
    for size in columns:
        antecedents = np.convolve(antecedents, [1, size])
    counts = np.array([float(rows * math.comb(len(columns), k)) for k in range(len(antecedents))])
    nodes = np.minimum(antecedents * classes, counts)
    fits = (np.cumsum(nodes) <= _MOST_NODES) & (np.cumsum(counts) <= _MOST_COUNTS)
    return max(int(fits.sum()) - 1, 1)


def spans_of(feature: int, size: int, starts: Sequence[int]) -> list[CodeRange]:
    """All of a feature's codes, parted before each of these places among them."""
    edges = itertools.pairwise([0, *starts, size])
    return [(feature, before + 1, last) for before, last in edges]


def _groups(sample: TrainingSample, column: int) -> list[CodeRange]:
    """A feature's most frequent values, or a few spans with about equally many rows."""
    size = int(sample.sizes[column])
    counts = np.bincount(sample.codes[:, column], minlength=size + 1)[1:]
    if sample.ordered[column] and size > _BINS + 1:
        return spans_of(column, size, equal_frequency_starts(counts, _BINS))
    codes = np.sort(np.argsort(-counts, kind="stable")[:_MOST_VALUES]) + 1
    return [(column, code, code) for code in codes.tolist()]


def _telling_columns(sample: TrainingSample) -> list[int]:
    """All columns, or on a wide table those with the highest standardized chi-squared."""

    def strength(column: int) -> float:
        cells = sample.codes[:, column].astype(np.int64) * sample.classes + sample.labels
        seen = np.bincount(cells, minlength=(sample.sizes[column] + 1) * sample.classes)
        seen = seen.reshape(-1, sample.classes)
        expected = np.outer(seen.sum(axis=1), seen.sum(axis=0)) / len(cells)
        freedom = np.count_nonzero(expected)
        excess = ((seen - expected) ** 2 / np.maximum(expected, 1e-12)).sum() - freedom
        return float(excess / math.sqrt(freedom))

    columns: list[int] = sample.sizes.nonzero()[0].tolist()
    if len(columns) > _MOST_COLUMNS:
        columns = sorted(sorted(columns, key=strength)[-_MOST_COLUMNS:])
    return columns


@kernel
def _cover(seeds: Seeds, open_rows: Array, match: Array, decisive: bool, best: Array) -> None:
    """A row is open until its line of `best` is full."""
    bitmaps = seeds.bitmaps
    for rule in range(len(seeds.labels)):
        if not match_rule(bitmaps, seeds.antecedents[rule], open_rows, match):
            continue
        right, is_useful = bitmaps.bits[bitmaps.lines[len(seeds.spans) + seeds.labels[rule]]], 0
        for word in range(len(match)):
            is_useful |= match[word] & right[word]
        for word in range(len(match) if is_useful else 0):
            rows = match[word] if decisive else match[word] & right[word]
            while rows:
                bit, place = lowest_bit(rows), 0
                rows &= rows - 1
                while best[word * 64 + bit, place] != NO_RULE:
                    place += 1
                best[word * 64 + bit, place] = rule
                if place == best.shape[1] - 1:
                    open_rows[word] &= ~(1 << bit)
