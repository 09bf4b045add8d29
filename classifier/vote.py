"""A weighted vote, grown by boosting on the multinomial log loss.

Each round draws a row by how wrong the vote is about it, and looks for a rule for that row's class.
It climbs from one of the row's mined rules, or from nothing, on most of the rows and a few of the
columns. The rule is kept unless the other rows disagree. Once they mostly do, the vote has learnt
all but the noise, and boosting ends.
"""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np

from ..jit import Array, kernel
from ..model.conditions import Condition
from ..model.layout import NO_ITEM
from ..options.classifier import Training
from ..progress import Progress
from .model import POINTS, ModelRule
from .refine import HillClimber, Objective, SearchRows, climb, keep_matching
from .sample import CodedAntecedent, TrainingSample
from .seeds import NO_RULE, Seeds

_ROUNDS, _ROUNDS_A_CLASS, _MOST_ROUNDS = 1000, 100, 5000
_LONGEST_STEP = 4.0  # in log-odds, before the rate
_RIDGE, _SEARCH_RIDGE = 0.7, 0.5
_PENALTY = 0.12
_SEEDS_A_ROW = 4
_SEARCHED_ROWS = 3000  # at most about this many are drawn for a round
_SEEN = 0.7  # the share of those that is searched
_MEMORY = 50  # rounds, over which the share of refused rules is averaged
_SURE = 0.05  # boosting also ends once no row's own class lacks this much probability
_LEAST_SHARE = 1e-12  # of a class that has no weight
_HUGE = 1e200  # odds, which are then scaled down
_DRAWS, _SHIFTS = 3, 1 << 15  # a round's single random numbers, and its places in their pool

# The learning rate, and the share of refused rules that ends boosting. A rare class has few rows
# to check a rule on, so it takes shorter steps, and more refusals are chance.
_PACE, _RARE_PACE = (0.3, 0.6), (0.13, 0.72)


class _Odds(NamedTuple):
    """The vote so far on the sample: a class's probability is its odds over the row's total."""

    labels: Array
    weights: Array
    odds: Array  # float[class, row]
    totals: Array
    errors: Array  # float[row]: the probability that its own class lacks
    sums: Array  # float[row, gain | mass]: the loss's two derivatives, for the round's class


class _Round(NamedTuple):
    """What a round starts from, and the room that it works in."""

    best: Array  # the seeds' cover, and their antecedents and spans
    antecedents: Array
    all_spans: Array
    spans: Array  # of the round's seed
    searched: SearchRows  # its columns are all of them, in any order
    draft: CodedAntecedent
    rows: Array  # those that the draft matches come first
    found: Array  # float[class | rows | gain | mass | gain of the rows that the search did not see]
    width: int  # how many columns it draws


def build_vote(
    sample: TrainingSample, seeds: Seeds, training: Training, progress: Progress
) -> tuple[list[ModelRule], Array]:
    """The rules but for the default rule, and each class's starting log-odds."""
    chance, size, width = np.random.default_rng(0), len(sample.labels), len(sample.features)
    start = np.log(np.maximum(sample.totals / sample.totals.sum(), _LEAST_SHARE))
    odds = _Odds(
        sample.labels,
        sample.weights,
        np.repeat(np.exp(start)[:, None], size, axis=1),
        np.ones(size),
        1 - np.exp(start)[sample.labels],
        np.empty((size, 2)),
    )
    climber = HillClimber.of(sample, training.max_length)
    objective = Objective(True, _SEARCH_RIDGE, _PENALTY)
    room = _Round(
        seeds.cover(_SEEDS_A_ROW),
        seeds.antecedents,
        seeds.spans,
        np.empty((width, 3), np.int64),
        SearchRows(np.empty(size, np.int64), np.empty((size, 2)), np.arange(width)),
        climber.blank(),
        np.empty(size, np.int64),
        np.zeros(5),
        math.isqrt(4 * width) + 1,
    )
    rounds = min(max(_ROUNDS, _ROUNDS_A_CLASS * sample.classes), _MOST_ROUNDS)
    # A round takes its random numbers from a random place in one pool, which spares drawing them.
    needed = _DRAWS + width + size
    pool, shifts = chance.random(needed + _SHIFTS), chance.integers(_SHIFTS, size=rounds)
    rate, mostly = _PACE if sample.common_class is None else _RARE_PACE
    # A few rules must each go further than many would.
    rate = min(max(rate, 15 * sample.classes / (training.max_rules or math.inf)), 1.0)
    points = Counter[tuple[tuple[Condition, ...], int]]()
    refused = 0.0
    for done in range(rounds if width and np.count_nonzero(sample.totals) > 1 else 0):
        progress("Weighing rules", done, rounds)
        if not _propose(odds, climber, objective, room, pool[shifts[done] :]):
            continue
        label, rows, gain, mass, unseen_gain = room.found.tolist()
        gained = round(rate * min(gain / (mass + _RIDGE), _LONGEST_STEP) * POINTS)
        is_kept = gained > 0 and unseen_gain >= 0
        refused += (1 - is_kept - refused) / _MEMORY
        if refused > mostly:
            break
        if is_kept:
            key = sample.conditions(room.draft), int(label)
            if key in points or len(points) != training.max_rules:
                points[key] += gained
                if not _raise_class(odds, int(label), room.rows[: int(rows)], gained):
                    break
    return [ModelRule(*key, gained) for key, gained in points.most_common()], start


@kernel
def _propose(
    odds: _Odds, climber: HillClimber, objective: Objective, room: _Round, draws: Array
) -> int:
    """Find the round's rule, or return 0. `draws` are random numbers from 0 to 1."""
    is_seeded, length = draws[0] < 0.5, 0
    row = _draw_row(odds, len(room.best) if is_seeded else len(odds.labels), draws[1])
    seed = room.best[row, int(draws[2] * _SEEDS_A_ROW)] if is_seeded else NO_RULE
    for place in range(room.antecedents.shape[1] if seed != NO_RULE else 0):
        item = room.antecedents[seed, place]
        for k in range(3 if item != NO_ITEM else 0):
            room.spans[place, k] = room.all_spans[item, k]
        length += item != NO_ITEM
    label, spans = odds.labels[row], room.spans[:length]
    rows, sums, columns = room.searched.rows, room.searched.sums, room.searched.columns
    width = _draw_columns(columns, room.width, spans, draws[_DRAWS:])
    by_row = draws[_DRAWS + len(columns) :]
    count = _draw_searched(odds, label, by_row, room.searched)
    climb(
        climber,
        objective,
        SearchRows(rows[:count], sums[:count], columns[:width]),
        spans,
        room.draft,
    )
    if climber.found[0] <= 0:
        return 0
    for row in range(len(room.rows)):
        room.rows[row] = row
    count, gain, mass, unseen_gain = keep_matching(climber, room.draft, room.rows), 0.0, 0.0, 0.0
    for row in room.rows[:count]:
        gain, mass = gain + odds.sums[row, 0], mass + odds.sums[row, 1]
        unseen_gain += odds.sums[row, 0] * (by_row[row] >= _SEEN)
    found = room.found
    found[0], found[1], found[2], found[3], found[4] = label, count, gain, mass, unseen_gain
    return 1


@kernel
def _draw_columns(columns: Array, wanted: int, spans: Array, draws: Array) -> int:
    """Move some random columns to the front, as a random forest would, and then the spans'."""
    count = min(wanted, len(columns))
    for at in range(count):
        other = at + int(draws[at] * (len(columns) - at))
        columns[at], columns[other] = columns[other], columns[at]
    for at in range(count, len(columns)):
        for span in spans:
            if span[0] == columns[at]:
                columns[at], columns[count] = columns[count], columns[at]
                count += 1
                break
    return count


@kernel
def _draw_row(odds: _Odds, among: int, place: float) -> int:
    """One of the first rows, by how wrong the vote is about it. `place` is from 0 to 1."""
    total = 0.0
    for row in range(among):
        total += odds.errors[row] * odds.weights[row]
    total *= place
    for row in range(among):
        total -= odds.errors[row] * odds.weights[row]
        if total <= 0:
            return row
    return among - 1


@kernel
def _draw_searched(odds: _Odds, label: int, draws: Array, room: SearchRows) -> int:
    """The rows whose draw is below _SEEN. Those that matter little are thinned and weighed up."""
    sums, its_odds, total, count = odds.sums, odds.odds[label], 1e-9, 0
    for row in range(len(sums)):
        share, weight = its_odds[row] / odds.totals[row], odds.weights[row]
        sums[row, 0] = ((odds.labels[row] == label) - share) * weight
        sums[row, 1] = max(share * (1 - share), 0.0) * weight
        total += abs(sums[row, 0])
    scale = _SEARCHED_ROWS / total
    for row in range(len(sums)):
        room.rows[count] = row
        count += draws[row] < _SEEN * min(abs(sums[row, 0]) * scale, 1.0)
    for at in range(count):
        row = room.rows[at]
        factor = max(1 / (abs(sums[row, 0]) * scale), 1.0)
        room.sums[at, 0], room.sums[at, 1] = sums[row, 0] * factor, sums[row, 1] * factor
    return count


@kernel
def _raise_class(odds: _Odds, label: int, rows: Array, points: int) -> int:
    """Return whether any row is still in doubt."""
    growth = math.exp(points / POINTS) - 1
    for row in rows:
        rise = odds.odds[label, row] * growth
        odds.odds[label, row] += rise
        total = odds.totals[row] = odds.totals[row] + rise
        odds.errors[row] = 1 - odds.odds[odds.labels[row], row] / total
        if total > _HUGE:
            for other in range(len(odds.odds)):
                odds.odds[other, row] /= total
            odds.totals[row] = 1
    for error in odds.errors:
        if error >= _SURE:
            return 1
    return 0
