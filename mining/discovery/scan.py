"""Kernels that find the best one or two conditions to add to a rule, from histograms of bins.

A row's word packs its weight, its hits (its weight if it has the consequent) and the hits that the
baseline expects of it, so one addition tallies all three. A rule's value is the log-likelihood
ratio of its hits to those expected, less the cost of its conditions, in nats.
"""

import math
from typing import Any, NamedTuple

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
_MOST_CHOICES = 256  # of one line
_SET_COSTS = np.array(  # [values, members]
    [
        [math.log(max(math.comb(n, k), 1)) + 0.3 * k for k in range(_LARGEST_SET + 1)]
        for n in range(64)
    ]
)


class BinConditions(NamedTuple):
    """The conditions to try on each line of bins. Line k has `starts[k]` to `starts[k + 1]`."""

    features: Array  # int64[line]: a rule has at most one line of each
    sizes: Array  # int64[line]: its bins
    set_values: Array  # int64[line]: how many of its bins, from bin 1, sets may be made of
    starts: Array
    spans: Array  # int64[condition, low | high | negated]: these bins, or the other present ones
    costs: Array  # float64[condition]
    set_costs: Array = _SET_COSTS


class BinnedRows(NamedTuple):
    bins: Array  # uint8[line, row]
    words: Array  # int64[row]
    weight: float  # of them all
    hits: float
    heaviest: float  # the most that a rule's rows may weigh


class BestConditions(NamedTuple):
    """For each job and slot, the best conditions to add. Line k competes for slot `k % slots`."""

    values: Array  # float64[job, slot], without the parent's cost
    conditions: Array  # int64[job, slot, 2, LINE | MASK | COST]
    words: Array  # int64[job, slot]
    parents: Array  # float64[job]: the parent's own value, without its cost
    parent_words: Array  # int64[job]


class ScratchArrays(NamedTuple):
    rows: Array  # uint32[row]: the parent's rows
    words: Array  # int64[row]: their words
    offsets: Array  # uint16[row]: where their first line's bin starts in `table`
    table: Array  # int64[64 * 64]: the histogram of two lines
    sums: Array  # int64[3, 64]
    lanes: Array  # int64[inner bin + 1, outer condition]: the words below each inner bin
    floats: Array  # float32[weight | excess | expected, as `lanes`]
    needs: Array  # float32[2, outer condition]: each one's cost, and how far its bound clears it
    best: Array  # float64[2]: a value and its condition's cost
    choice: Array  # int64[2]: that condition's mask and word

    @classmethod
    def of(cls, rows: int) -> "ScratchArrays":
        return cls(
            np.empty(rows, np.uint32),
            np.empty(rows, np.int64),
            np.empty(rows, np.uint16),
            np.empty(64 * 64, np.int64),
            np.empty((3, 64), np.int64),
            np.zeros((64, _MOST_CHOICES), np.int64),
            np.zeros((3, 64, _MOST_CHOICES), np.float32),
            np.empty((2, _MOST_CHOICES), np.float32),
            np.empty(2),
            np.empty(2, np.int64),
        )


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
    rows: BinnedRows,
    choices: BinConditions,
    parents: Array,
    jobs: Array,
    order: Array,
    least: float,
    room: ScratchArrays,
    out: BestConditions,
) -> None:
    """A job is a parent's number, and the first line of the pairs to add, or NONE to add one.

    A pair's second line comes later in `order`, which holds each line's place. A slot keeps
    only what beats both the parent and `least`.
    """
    count = 0
    for job in range(len(jobs)):
        parent, first = parents[jobs[job, 0]], jobs[job, 1]
        if job == 0 or jobs[job, 0] != jobs[job - 1, 0]:
            count = _select(rows, parent, room)
        out.parent_words[job] = room.words[:count].sum()
        out.parents[job] = _log_ratio(out.parent_words[job], rows, 0.0)
        out.values[job] = max(out.parents[job], least)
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
def _select(rows: BinnedRows, parent: Array, room: ScratchArrays) -> int:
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
def _add_one(
    rows: BinnedRows,
    choices: BinConditions,
    line: int,
    count: int,
    room: ScratchArrays,
    found: Array,
) -> None:
    bins, histogram = rows.bins[line], room.sums[0]
    histogram[: choices.sizes[line]] = 0
    for at in range(count):
        histogram[bins[room.rows[at]]] += room.words[at]
    size, below, before = choices.sizes[line], room.sums[1], room.best[0]
    below[0] = 0
    for k in range(size):
        below[k + 1] = below[k] + histogram[k]
    for choice in range(choices.starts[line], choices.starts[line + 1]):
        span = choices.spans[choice]
        word = below[np.uint64(span[1])] - below[np.uint64(span[0])]
        word = below[size] - below[1] - word if span[2] else word
        if _offer(word, choices.costs[choice], 0.0, rows, room):
            room.choice[0] = _mask_of(span, size)
    _offer_sets(histogram, rows, choices, line, 0.0, room)
    if room.best[0] > before:
        _keep(found[0], line, room.choice[0], room.best[1])


@kernel
def _add_two(
    rows: BinnedRows,
    choices: BinConditions,
    first: int,
    second: int,
    count: int,
    room: ScratchArrays,
    found: Array,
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
    _fill_lanes(choices, outer, choices.sizes[inner], across, along, room)
    start, size, width = choices.starts[outer], choices.sizes[outer], choices.sizes[inner]
    lanes, count = room.lanes, choices.starts[outer + 1] - start
    for choice in range(choices.starts[inner], choices.starts[inner + 1]):
        span, cost = choices.spans[choice], choices.costs[choice]
        if _mark_lanes(rows, span, room.best[0] + cost, count, room):
            for lane in range(count):
                if room.needs[1, lane] > 0:
                    word = lanes[span[1], lane] - lanes[span[0], lane]
                    word = lanes[width, lane] - lanes[1, lane] - word if span[2] else word
                    if _offer(word, cost, choices.costs[start + lane], rows, room):
                        _keep(found[0], inner, _mask_of(span, width), cost)
                        _keep(
                            found[1],
                            outer,
                            _mask_of(choices.spans[start + lane], size),
                            choices.costs[start + lane],
                        )
    for lane in range(count if choices.set_values[inner] > 3 else 0):
        histogram, spent, before = room.sums[0], choices.costs[start + lane], room.best[0]
        for k in range(width):
            histogram[k] = lanes[k + 1, lane] - lanes[k, lane]
        _offer_sets(histogram, rows, choices, inner, spent, room)
        if room.best[0] > before:
            _keep(found[0], inner, room.choice[0], room.best[1])
            _keep(found[1], outer, _mask_of(choices.spans[start + lane], size), spent)


@kernel
def _fill_lanes(
    choices: BinConditions, outer: int, width: int, across: int, along: int, room: ScratchArrays
) -> None:
    """Sum the table over each condition of the outer line, so that all are tried side by side."""
    table, start, size, below = (
        room.table,
        choices.starts[outer],
        choices.sizes[outer],
        room.sums[1],
    )
    count = choices.starts[outer + 1] - start
    below[: size + 1] = 0
    for k in range(width):
        running = 0
        for low in range(size):
            running += table[np.uint64(low * across + k * along)]
            below[low + 1] += running
        words, present = room.lanes[k + 1], below[size] - below[1]
        for lane in range(count):
            span = choices.spans[start + lane]
            word = below[np.uint64(span[1])] - below[np.uint64(span[0])]
            words[lane] = present - word if span[2] else word
        weights, excesses, expecteds = (
            room.floats[0, k + 1],
            room.floats[1, k + 1],
            room.floats[2, k + 1],
        )
        for lane in range(count):
            expected = np.float32(np.int32(words[lane] >> 2 * _BITS)) * np.float32(1 / _UNIT)
            weights[lane], expecteds[lane] = np.int32(words[lane] & MAX_WEIGHT), expected
            excesses[lane] = np.float32(np.int32(words[lane] >> _BITS & MAX_WEIGHT)) - expected
    for lane in range(count):
        room.needs[0, lane] = choices.costs[start + lane]


@kernel
def _mark_lanes(
    rows: BinnedRows, span: Array, least: float, count: int, room: ScratchArrays
) -> int:
    """Whether any lane, with this inner condition, may have a value above `least`."""
    costs, margins, floats, found = room.needs[0], room.needs[1], room.floats, 0
    all_weight, all_hits, need = np.float32(rows.weight), np.float32(rows.hits), np.float32(least)
    heaviest = np.float32(rows.heaviest)
    if span[2]:  # such conditions are few
        margins[:count] = 1
        return 1
    weights, lower_weights = floats[0, span[1]], floats[0, span[0]]
    excesses, lower_excesses = floats[1, span[1]], floats[1, span[0]]
    expecteds, lower_expecteds = floats[2, span[1]], floats[2, span[0]]
    for lane in range(count):
        weight = weights[lane] - lower_weights[lane]
        margin = _margin(
            weight,
            excesses[lane] - lower_excesses[lane],
            expecteds[lane] - lower_expecteds[lane],
            all_weight,
            all_hits,
            need + costs[lane],
        )
        margins[lane] = margin = margin if weight <= heaviest else np.float32(0)
        found |= int(margin > 0)
    return found


@kernel
def _offer(word: int, cost: float, spent: float, rows: BinnedRows, room: ScratchArrays) -> bool:
    """Make these rows `room.best` if their value, less both costs, is higher."""
    value = _log_ratio(word, rows, room.best[0] + cost + spent) - cost - spent
    if value <= room.best[0]:
        return False
    room.best[0], room.best[1], room.choice[1] = value, cost, word
    return True


@kernel
def _offer_sets(
    histogram: Array,
    rows: BinnedRows,
    choices: BinConditions,
    line: int,
    spent: float,
    room: ScratchArrays,
) -> None:
    """Take the values that have more hits than expected, the largest excess for a row first."""
    left, rates, values, count = room.sums[2], room.needs[1], choices.set_values[line], 0
    for k in range(1, values + 1 if values > 3 else 0):
        left[count], rates[count] = k, _excess(histogram[k]) / ((histogram[k] & MAX_WEIGHT) + 2)
        count += rates[count] > 0
    mask = word = 0
    for taken in range(min(count, values - 2, _LARGEST_SET) if count > 1 else 0):
        chosen = taken
        for at in range(taken + 1, count):
            chosen = at if rates[at] > rates[chosen] else chosen
        mask, word = mask | 1 << left[chosen], word + histogram[left[chosen]]
        left[chosen], rates[chosen] = left[taken], rates[taken]
        if _offer(word, choices.set_costs[values, taken + 1], spent, rows, room):
            room.choice[0] = mask


@kernel
def _excess(word: int) -> float:
    return (word >> _BITS & MAX_WEIGHT) - (word >> 2 * _BITS) * (1 / _UNIT)


@kernel
def _margin(
    weight: Any, excess: Any, expected: Any, all_weight: Any, all_hits: Any, least: Any
) -> Any:
    """Above 0 only if the log-likelihood ratio may pass `least`, by a bound with no logarithm.

    Each of the four cells adds at most excess^2 / expected, or half that if it is in excess.
    """
    misses, other_hits = weight - expected, all_hits - expected
    other_misses = all_weight - weight - other_hits
    above, below = expected * other_misses, misses * other_hits
    halves = (expected + other_misses) * below + (misses + other_hits) * (above + above)
    return excess * abs(excess) * halves - (least + least) * above * below


@kernel
def _log_ratio(word: int, rows: BinnedRows, least: float) -> float:
    """Or a value below any, if it is sure to be under `least`."""
    weight, excess = float(word & MAX_WEIGHT), _excess(word)
    hits, others = float(word >> _BITS & MAX_WEIGHT), rows.weight - weight
    expected = hits - excess
    margin = _margin(weight, excess, expected, rows.weight, rows.hits, max(least, 0.1))
    if (margin <= 0) | (weight > rows.heaviest):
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
def _mask_of(span: Array, size: int) -> int:
    mask: int = (1 << span[1]) - (1 << span[0])
    return (1 << size) - 2 - mask if span[2] else mask


@kernel
def _keep(condition: Array, line: int, mask: int, cost: float) -> None:
    condition[LINE], condition[MASK], condition[COST] = line, mask, int(cost * NAT)
