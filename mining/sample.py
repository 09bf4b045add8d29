"""A random sample of triples, each a row, some of its items, and one more as the consequent.

It depends only on the rows and the goal, and not on how the rows are cut into parts.
"""

import itertools
import math
import random
from typing import NamedTuple

import numpy as np

from ..jit import Array, kernel
from ..model.goal import Goal
from ..model.layout import NO_ITEM
from ..model.rows import RowBatch, Rows
from ..scheduler import Pool
from ..storage import BufferManager

LONGEST = 80  # longer rules are left out, since a search that has them is hopeless long before
BATCH_ITEMS = 1 << 17
_TRIPLES = 2400  # in a sample
_ANTECEDENT, _CONSEQUENT = 1, 2  # the bits of an item's roles; every consequent has both


class _Triple(NamedTuple):
    antecedent: list[int]
    consequent: int
    others: list[int]  # the row's frequent items but the consequent
    weight: int  # of the row
    copies: float  # how many triples it stands for


class RuleOccurrenceSample:
    """Triples as arrays. `triples` is how many of each length there are in all."""

    def __init__(self, drawn: list[_Triple], triples: Array) -> None:
        self.drawn, self.triples = drawn, triples
        facts = [(len(t.antecedent), t.consequent, t.weight) for t in drawn]
        self.lengths, self.consequents, self.weights = np.array(facts, np.int64).reshape(-1, 3).T
        self.copies = np.array([triple.copies for triple in drawn])
        self.antecedents = np.full((len(drawn), self.lengths.max(initial=1)), NO_ITEM, np.int32)
        for padded, triple in zip(self.antecedents, drawn, strict=True):
            padded[: len(triple.antecedent)] = triple.antecedent


def draw(pool: Pool, rows: Rows, goal: Goal, wanted: int = _TRIPLES) -> RuleOccurrenceSample:
    """Equally many triples of each length, in two passes.

    A pair is a row and one of its consequents, and its size is the row's other frequent items. The
    first pass counts the pairs of each size, and the second finds the rows of those drawn.
    """
    roles = (rows.item_counts >= goal.min_count) * np.uint8(_ANTECEDENT | _CONSEQUENT)
    if goal.consequents is not None:
        roles[~np.isin(np.arange(len(roles)), goal.consequents)] &= _ANTECEDENT
    counted = pool.each(None, _count_pairs, rows.parts, roles)
    by_part = np.zeros((len(counted) + 1, max(map(len, counted))), np.int64)
    for line, pairs in zip(by_part[1:], counted, strict=True):
        line[: len(pairs)] = pairs
    before = np.cumsum(by_part, axis=0)  # [part, size]
    pairs, chance = before[-1], random.Random(0)
    sizes = np.flatnonzero(pairs).tolist()
    longest = min(LONGEST, goal.max_length or LONGEST, len(pairs) - 1)
    wanted = max(400, min(wanted, 250_000_000 // rows.records))
    each, triples, picks = max(12, wanted // max(longest, 1)), np.zeros(longest + 1), []
    for length in range(1, min(longest, max(sizes, default=0)) + 1):
        weights = [pairs[size] * float(min(math.comb(size, length), 1e200)) for size in sizes]
        triples[length] = sum(weights)
        for size in chance.choices(sizes, weights, k=each):
            picks.append((size, chance.randrange(int(pairs[size])), length))
    picks.sort()
    places = np.array(picks, np.int64).reshape(-1, 3)[:, :2].copy()
    found = pool.each(None, _find_rows, rows.parts, roles, places, before)
    drawn = []
    for pick, consequent, others, weight in sorted(itertools.chain(*found)):
        length = picks[pick][2]
        antecedent, copies = chance.sample(others, length), triples[length] / each
        drawn.append(_Triple(antecedent, consequent, others, weight, copies))
    return RuleOccurrenceSample(drawn, triples)


def draw_longer(
    parents: list[_Triple], worths: Array, wanted: int, chance: random.Random
) -> list[_Triple]:
    """A sample of the triples that add one item to these. Each has a parent for each of its items.

    A parent is drawn by its worth, since most rules arise from few rows. The draws are at even
    steps and repeat no child, as the errors grow with each length.
    """
    children = np.array(
        [t.copies * (len(t.others) - len(t.antecedent)) / (len(t.antecedent) + 1) for t in parents]
    )
    ends, longer = np.cumsum(children * worths), []
    if not ends.any():
        return []
    step = ends[-1] / wanted
    counts = np.diff(np.floor(ends / step + chance.random()), prepend=0).astype(int)
    for at in np.flatnonzero(counts).tolist():
        parent, count = parents[at], int(counts[at])
        free = list(set(parent.others).difference(parent.antecedent))
        items = chance.sample(free, min(count, len(free)))
        copies = step / worths[at] * count / len(items)
        rest = parent.consequent, parent.others, parent.weight, copies
        longer += [_Triple([*parent.antecedent, item], *rest) for item in items]
    return longer


def _count_pairs(buffers: BufferManager, _: int, rows: Rows, roles: Array) -> Array:
    """int64[size], up to the longest row's."""
    pairs = np.zeros(1, np.int64)
    for batch in rows.batches(buffers.store, BATCH_ITEMS):
        more = np.bincount(*_pairs_of(batch, roles), len(pairs)).astype(np.int64)
        more[: len(pairs)] += pairs
        pairs = more
    return pairs


def _find_rows(
    buffers: BufferManager, number: int, rows: Rows, roles: Array, picks: Array, before: Array
) -> list[tuple[int, int, list[int], int]]:
    """For each of the picks in this part: its number, the consequent, the other items, the weight.

    `picks` is int64[pick, 2] and rises: a size, and a place among all the pairs of that size.
    """
    seen, found = before[number].copy(), []
    is_earlier = picks[:, 1] < seen[picks[:, 0]]
    cursors = picks[:, 0].searchsorted(np.arange(len(seen)))
    cursors += np.bincount(picks[is_earlier, 0], minlength=len(seen))
    hits = np.empty((len(picks), 3), np.int64)
    for batch in rows.batches(buffers.store, BATCH_ITEMS):
        count = _locate(*_pairs_of(batch, roles), picks, seen, cursors, hits)
        for pick, row, place in hits[:count].tolist():
            items = batch.items[batch.starts[row] : batch.starts[row + 1]]
            own = roles[items]
            others, consequent = items[own > 0].tolist(), int(items[own >= _CONSEQUENT][place])
            others.remove(consequent)
            found.append((pick, consequent, others, int(batch.weights[row])))
    return found


def _pairs_of(batch: RowBatch, roles: Array) -> tuple[Array, Array]:
    """For each row, the size of its pairs and how many it has."""
    sizes, counts = np.empty((2, len(batch.weights)), np.int64)
    _measure(batch.starts, batch.items, roles, sizes, counts)
    return sizes, counts


@kernel
def _measure(starts: Array, items: Array, roles: Array, sizes: Array, counts: Array) -> None:
    for row in range(len(counts)):
        frequent = consequents = 0
        for item in items[starts[row] : starts[row + 1]]:
            role = roles[np.uint32(item)]
            frequent += role & _ANTECEDENT
            consequents += role >> 1
        sizes[row], counts[row] = max(frequent - 1, 0), consequents


@kernel
def _locate(
    sizes: Array, counts: Array, picks: Array, seen: Array, cursors: Array, hits: Array
) -> int:
    """Fill `hits` with picks, their rows, and their places among those rows' consequents."""
    found = 0
    for row in range(len(sizes)):
        size = sizes[row]
        pick, first = cursors[size], seen[size]
        seen[size] += counts[row]
        while pick < len(picks) and picks[pick, 0] == size and picks[pick, 1] < seen[size]:
            hits[found, 0], hits[found, 1], hits[found, 2] = pick, row, picks[pick, 1] - first
            found, pick = found + 1, pick + 1
        cursors[size] = pick
    return found
