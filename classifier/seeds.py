"""Mines the sample with the engine, and finds the best mined rules for each row.

The search keeps every rule that beats all its shorter versions, with no support threshold unless
the strategy is CBA. Its length is bounded by the work that the table's shape allows.
"""

import itertools
import math
import sys
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from ..jit import Array, kernel
from ..jit.intrinsics import lowest_bit
from ..mining.run import run
from ..model import measures
from ..model.goal import Goal
from ..model.layout import NO_ITEM, Layout, pack_tag
from ..model.matching import RowBitmaps, match_rule, row_bitmaps
from ..model.rows import TUPLES, Table
from ..model.rules import RuleBatch
from ..options.classifier import Training
from ..options.engine import Engine
from ..storage import PageStore
from .sample import Sample, Span

NO_RULE = -1
_MOST_ROWS = 20_000  # the sample's first, which are mined
_MOST_COLUMNS = 64
_MOST_NODES = 150_000
_MOST_COUNTS = 6_000_000  # pairs of a row and an antecedent that matches it
_MOST_VALUES = 64  # of a column: the most frequent
_UNPACKED_RULES = 1 << 13
_BINS = 3
_CBA_SUPPORT, _CBA_CONFIDENCE = Fraction(1, 100), Fraction(1, 2)


class Seeds(NamedTuple):
    """Mined rules from best to worst. Their items are spans of the sample's codes."""

    spans: Array  # int64[item, column | first code | last code]
    antecedents: Array  # int32[rule, place], padded with NO_ITEM
    labels: Array  # int32[rule]
    bitmaps: RowBitmaps  # all the mined rows, in order; the classes are the items after the spans

    def conditions(self, rule: int) -> list[Span]:
        items = self.antecedents[rule]
        return list(map(tuple, self.spans[items[items != NO_ITEM]].tolist()))

    def cover(self, sample: Sample, depth: int, *, decisive: bool = False) -> Array:
        """int32[mined row, depth]: the first rules that are right about it, padded with NO_RULE.

        A `decisive` rule that is right about one open row takes all the open rows that it matches.
        """
        best = np.full((min(len(sample.labels), _MOST_ROWS), depth), NO_RULE, np.int32)
        open_rows = self.bitmaps.occupied.copy()
        _cover(self, open_rows, np.empty_like(open_rows), decisive, best)
        return best


def mine_seeds(sample: Sample, training: Training, store: PageStore, memory: int) -> Seeds:
    """Rank by the Wilson bound, or for CBA by confidence; then by count, and then by length."""
    is_cba = training.strategy == "cba"
    codes, labels = sample.codes[:_MOST_ROWS], sample.labels[:_MOST_ROWS]
    groups = [_groups(sample, column, is_cba) for column in _telling_columns(sample)]
    spans = np.array([span for group in groups for span in group], np.int64).reshape(-1, 3)
    sizes = (*map(len, groups), sample.classes)
    field_of = np.repeat(np.arange(1, len(sizes)), sizes[:-1])
    items = np.full((len(labels), len(sizes)), NO_ITEM, np.int32)
    items[:, 0] = labels + len(spans)
    for item, (column, first, last) in enumerate(spans.tolist()):
        has = (codes[:, column] >= first) & (codes[:, column] <= last)
        items[has, field_of[item]] = item

    length = min(training.max_length or len(sizes), _affordable_length(sizes, len(labels)))
    classes = tuple(range(len(spans), sum(sizes)))
    goal = Goal(Fraction(0), 1, length, classes, min_improvement=Fraction(0))
    if is_cba:
        min_count = math.ceil(_CBA_SUPPORT * len(labels))
        goal = replace(goal, min_confidence=_CBA_CONFIDENCE, min_count=min_count)
    table = _stored(store, sizes, items)
    rules = _mine(store, table, goal, memory)
    [rows] = table.batches(store, items.size)
    [bitmaps] = row_bitmaps(rows, sum(sizes), sys.maxsize)

    antecedents = np.full((len(rules.records), length), NO_ITEM, np.int32)
    for start in range(0, len(antecedents), _UNPACKED_RULES):
        fields = rules.layout.unpack(rules.records[start : start + _UNPACKED_RULES])[:, 1:]
        antecedents[start : start + len(fields)] = np.sort(fields)[:, : -length - 1 : -1]
    counts, matched = rules.counts, rules.antecedent_counts
    merits = measures.compute("confidence" if is_cba else "wilson", counts, matched, counts, 1)
    lengths = (antecedents != NO_ITEM).sum(axis=1)
    ranked = np.lexsort((*rules.keys.T, lengths, -counts, -merits))
    predicted = (rules.consequents - len(spans)).astype(np.int32)
    return Seeds(spans, antecedents[ranked], predicted[ranked], bitmaps)


def _stored(store: PageStore, sizes: tuple[int, ...], items: Array) -> Table:
    """`items` is int32[row, field]."""
    keys = Layout.of_table(sizes, has_class=True).pack(items)
    tags = pack_tag(1, np.arange(1, len(items) + 1))
    tuples = store.write(TUPLES, 0, "sample", np.column_stack([keys, tags]))
    counts = np.bincount(items[items != NO_ITEM], minlength=sum(sizes))
    return Table(sizes, True, tuples, counts, len(items))


def _mine(store: PageStore, table: Table, goal: Goal, memory: int) -> RuleBatch:
    found = []
    if len(table.cardinalities) > 1:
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


def _groups(sample: Sample, column: int, as_cut: bool) -> list[Span]:
    """A column's values, or a few spans of a finely cut column with about equally many rows."""
    size = int(sample.sizes[column])
    counts = np.bincount(sample.codes[:, column], minlength=size + 1)[1:]
    if as_cut or not sample.ordered[column] or size <= _BINS + 1:
        codes = np.sort(np.argsort(-counts, kind="stable")[:_MOST_VALUES]) + 1
        return [(column, code, code) for code in codes.tolist()]
    below = np.cumsum(counts)
    wanted = below[-1] * np.arange(1, _BINS) / _BINS
    ends = {0, size, *(abs(below[:-1] - wanted[:, None]).argmin(axis=1) + 1).tolist()}
    return [(column, before + 1, end) for before, end in itertools.pairwise(sorted(ends))]


def _telling_columns(sample: Sample) -> list[int]:
    """All columns, or on a wide table those with the highest standardized chi-squared."""

    def strength(column: int) -> float:
        cells = sample.codes[:, column].astype(np.int64) * sample.classes + sample.labels
        seen = np.bincount(cells, minlength=(sample.sizes[column] + 1) * sample.classes)
        seen = seen.reshape(-1, sample.classes)
        expected = np.outer(seen.sum(axis=1), seen.sum(axis=0)) / len(cells)
        freedom = np.count_nonzero(expected)
        excess = ((seen - expected) ** 2 / np.maximum(expected, 1e-12)).sum() - freedom
        return float(excess / math.sqrt(freedom))

    columns = list(range(len(sample.sizes)))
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
