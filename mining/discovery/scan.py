"""Kernels that find the best one or two conditions to add to a rule, from histograms of bins.

A row's word packs its weight, its hits (its weight if it has the consequent) and the hits that the
baseline expects of it, so one addition tallies all three. A rule's value is the log-likelihood
ratio of its hits to those expected, less the cost of its conditions, in nats.
"""

import math
from typing import NamedTuple

import numpy as np

from ...jit import Array, kernel

MAX_BINS = 62
LINE, MASK, COST = range(3)  # of a condition; a rule's unused ones have the line NONE
NONE = -1
NAT = 1000  # a condition's COST for one nat

_BITS = 17
MAX_WEIGHT = (1 << _BITS) - 1
_UNIT = 1024  # for one expected hit
_LARGEST_SET = 12


class Choices(NamedTuple):
    """What each line of bins offers. Line k has the conditions `starts[k]` to `starts[k + 1]`."""

    features: Array  # int64[line]: a rule has at most one line of each
    sizes: Array  # int64[line]: its bins
    set_values: Array  # int64[line]: how many of its bins, from bin 1, sets may be made of
    starts: Array
    spans: Array  # int64[condition, low | high | negated]: these bins, or the other present ones
    costs: Array  # float64[condition]


class Rows(NamedTuple):
    bins: Array  # uint8[line, row]
    words: Array  # int64[row]
    weight: float  # of them all
    hits: float


class Found(NamedTuple):
    """For each job and slot, the best conditions to add. Line k competes for slot `k % slots`."""

    values: Array  # float64[job, slot], without the parent's cost; they start as the least wanted
    conditions: Array  # int64[job, slot, 2, LINE | MASK | COST]
    words: Array  # int64[job, slot]
    parents: Array  # float64[job]: the parent's own value, without its cost
    parent_words: Array  # int64[job]


class Room(NamedTuple):
    rows: Array  # uint32[row]: the parent's rows
    words: Array  # int64[row]: their words
    offsets: Array  # uint16[row]: where their first line's bin starts in `table`
    table: Array  # int64[64 * 64]: the histogram of two lines
    sums: Array  # int64[3, 64]
    best: Array  # float64[2]: a value and its condition's cost
    choice: Array  # int64[2]: that condition's mask and word

    @classmethod
    def of(cls, rows: int) -> "Room":
        by_row = (np.empty(rows, dtype) for dtype in (np.uint32, np.int64, np.uint16))
        rest = np.empty(64 * 64, np.int64), np.empty((3, 64), np.int64)
        return cls._make([*by_row, *rest, np.empty(2), np.empty(2, np.int64)])


def words_of(weights: Array, hits: Array, rates: Array) -> Array:
    """The running total of expected hits is rounded, so that the errors do not add up."""
    expected = np.diff(np.rint(np.cumsum(weights * rates * _UNIT)), prepend=0).astype(np.int64)
    words: Array = weights | hits << _BITS | expected << 2 * _BITS
    return words


def tallies_of(words: Array) -> tuple[Array, Array]:
    """The weights and the hits."""
    return words & MAX_WEIGHT, words >> _BITS & MAX_WEIGHT


@kernel
def search(
    rows: Rows, choices: Choices, parents: Array, jobs: Array, order: Array, room: Room, out: Found
) -> None:
    """A job is a parent's number, and the first line of the pairs to add, or NONE to add one.

    A pair's second line comes later in `order`, which holds each line's place.
    """
    count = 0
    for job in range(len(jobs)):
        parent, first = parents[jobs[job, 0]], jobs[job, 1]
        if job == 0 or jobs[job, 0] != jobs[job - 1, 0]:
            count = _select(rows, parent, room)
        out.parent_words[job] = room.words[:count].sum()
        out.parents[job] = _log_ratio(out.parent_words[job], rows, 0.0)
        if first != NONE:
            for at in range(count):
                room.offsets[at] = rows.bins[first, room.rows[at]] * 64
        for line in range(len(choices.sizes)):
            is_free = first == NONE or (
                order[line] > order[first] and choices.features[line] != choices.features[first]
            )
            for k in range(len(parent)):
                if parent[k, LINE] != NONE:
                    is_free &= choices.features[parent[k, LINE]] != choices.features[line]
            if is_free:
                slot = line % out.values.shape[1]
                room.best[0] = out.values[job, slot]
                found = out.conditions[job, slot]
                if first == NONE:
                    _add_one(rows, choices, line, count, room, found)
                else:
                    _add_two(rows, choices, first, line, count, room, found)
                if room.best[0] > out.values[job, slot]:
                    out.values[job, slot] = room.best[0]
                    out.words[job, slot] = room.choice[1]


@kernel
def _select(rows: Rows, parent: Array, room: Room) -> int:
    count = len(rows.words)
    for k in range(len(parent)):
        if parent[k, LINE] == NONE and k > 0:
            break
        bins, mask = rows.bins[max(parent[k, LINE], 0)], parent[k, MASK]
        mask, kept = -1 if parent[k, LINE] == NONE else mask, np.uint64(0)
        for at in range(count):
            row = room.rows[at] if k else np.uint32(at)
            room.rows[kept] = row
            kept += np.uint64(mask >> bins[row] & 1)
        count = int(kept)
    for at in range(count):
        room.words[at] = rows.words[room.rows[at]]
    return count


@kernel
def _add_one(rows: Rows, choices: Choices, line: int, count: int, room: Room, found: Array) -> None:
    bins, histogram = rows.bins[line], room.sums[0]
    histogram[: choices.sizes[line]] = 0
    for at in range(count):
        histogram[bins[room.rows[at]]] += room.words[at]
    if _improve(histogram, rows, choices, line, 0.0, room):
        _keep(found[0], line, room.choice[0], room.best[1])


@kernel
def _add_two(
    rows: Rows, choices: Choices, first: int, second: int, count: int, room: Room, found: Array
) -> None:
    bins, table = rows.bins[second], room.table
    for low in range(choices.sizes[first]):
        table[64 * low : 64 * low + choices.sizes[second]] = 0
    for at in range(count):
        table[np.uint64(room.offsets[at] + bins[room.rows[at]])] += room.words[at]
    # Sets are built only on the inner line, so that is the one with more values to choose from.
    swap = choices.set_values[first] > choices.set_values[second]
    outer, inner = (second, first) if swap else (first, second)
    across, along = (1, 64) if swap else (64, 1)
    size, width, histogram = choices.sizes[outer], choices.sizes[inner], room.sums[0]
    for low in range(1, size):
        for k in range(width):
            table[low * across + k * along] += table[(low - 1) * across + k * along]
    for choice in range(choices.starts[outer], choices.starts[outer + 1]):
        low, high, negated = (
            choices.spans[choice, 0],
            choices.spans[choice, 1],
            choices.spans[choice, 2],
        )
        for k in range(width):
            at = k * along
            word = table[(high - 1) * across + at] - (table[(low - 1) * across + at] if low else 0)
            histogram[k] = table[(size - 1) * across + at] - table[at] - word if negated else word
        if _improve(histogram, rows, choices, inner, choices.costs[choice], room):
            _keep(found[0], inner, room.choice[0], room.best[1])
            _keep(found[1], outer, _mask_of(low, high, negated, size), choices.costs[choice])


@kernel
def _improve(
    histogram: Array, rows: Rows, choices: Choices, line: int, spent: float, room: Room
) -> bool:
    """Look for a condition on the line that beats `room.best`, when `spent` is taken off too."""
    size, below, before = choices.sizes[line], room.sums[1], room.best[0]
    below[0] = 0
    for k in range(size):
        below[k + 1] = below[k] + histogram[k]
    best, hits = before, below[size] >> _BITS & MAX_WEIGHT
    if hits == 0:
        return False
    for choice in range(choices.starts[line], choices.starts[line + 1]):
        low, high, negated = (
            choices.spans[choice, 0],
            choices.spans[choice, 1],
            choices.spans[choice, 2],
        )
        word = below[np.uint64(high)] - below[np.uint64(low)]
        word = below[size] - below[1] - word if negated else word
        cost = spent + choices.costs[choice]
        value = _log_ratio(word, rows, best + cost) - cost
        if value > best:
            best, room.best[1] = value, choices.costs[choice]
            room.choice[0], room.choice[1] = _mask_of(low, high, negated, size), word
    room.best[0] = best
    if choices.set_values[line] > 3:
        _improve_by_set(histogram, rows, choices.set_values[line], spent, room)
    return bool(room.best[0] > before)


@kernel
def _improve_by_set(histogram: Array, rows: Rows, values: int, spent: float, room: Room) -> None:
    """Take the values that have more hits than expected, the largest excess for a row first."""
    left, count = room.sums[2], 0
    for k in range(1, values + 1):
        left[count] = k
        count += _excess(histogram[k]) > 0
    mask, word, cost = 0, 0, 0.0
    for taken in range(min(count, values - 2, _LARGEST_SET) if count > 1 else 0):
        most, chosen = 0.0, taken
        for at in range(taken, count):
            rate = _excess(histogram[left[at]]) / ((histogram[left[at]] & MAX_WEIGHT) + 2)
            most, chosen = (rate, at) if rate > most else (most, chosen)
        mask, word = mask | 1 << left[chosen], word + histogram[left[chosen]]
        left[chosen] = left[taken]
        cost += math.log((values - taken) / (taken + 1)) + 0.3
        value = _log_ratio(word, rows, room.best[0] + spent + cost) - spent - cost
        if value > room.best[0]:
            room.best[0], room.best[1], room.choice[0], room.choice[1] = value, cost, mask, word


@kernel
def _excess(word: int) -> float:
    return (word >> _BITS & MAX_WEIGHT) - (word >> 2 * _BITS) * (1 / _UNIT)


@kernel
def _log_ratio(word: int, rows: Rows, least: float) -> float:
    """Or a value below any, if it is under `least` by chi-squared, a bound with no logarithm."""
    weight, excess = float(word & MAX_WEIGHT), _excess(word)
    hits, others = float(word >> _BITS & MAX_WEIGHT), rows.weight - weight
    expected = hits - excess
    spread = expected * (weight - expected) * others
    if excess * abs(excess) * weight * rows.weight <= max(least, 0.1) * spread:
        return -1e9
    expected, rest = max(expected, weight / (2 * _UNIT)), rows.hits - hits
    return (
        _deviance(hits, expected)
        + _deviance(weight - hits, weight - expected)
        + _deviance(rest, rows.hits - expected)
        + _deviance(others - rest, others - rows.hits + expected)
    )


@kernel
def _deviance(seen: float, expected: float) -> float:
    return seen * math.log(seen / max(expected, 1e-3)) if seen > 0 else 0.0


@kernel
def _mask_of(low: int, high: int, negated: int, size: int) -> int:
    mask = (1 << high) - (1 << low)
    return (1 << size) - 2 - mask if negated else mask


@kernel
def _keep(condition: Array, line: int, mask: int, cost: float) -> None:
    condition[LINE], condition[MASK], condition[COST] = line, mask, int(cost * NAT)
