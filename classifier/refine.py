"""Improves one rule by hill climbing: each step adds, moves or drops its best condition.

Each row has a gain and a mass, and a rule is judged by their sums over the rows that it matches.
"""

import math
from typing import NamedTuple

import numpy as np

from ..jit import Array, kernel
from ..model.measures import wilson
from .sample import CodedAntecedent, TrainingSample

_MOST_VALUES = 16  # in one condition on a text column
_MOST_STEPS = 24
_VALUE_COST = 0.5  # of each further value in a condition, where a bound or a first value costs 1


class Objective(NamedTuple):
    """The score that hill climbing maximizes.

    For a list, gain counts the right rows and mass all of them: the score is a Wilson bound with z
    * z = `smoothing`. For a vote they are a loss's two derivatives, and `smoothing` is a ridge.
    """

    is_vote: bool
    smoothing: float
    penalty: float  # for each unit of cost


class SearchRows(NamedTuple):
    """The rows and the columns that a climb may look at."""

    rows: Array  # int64
    sums: Array  # float[place in rows, gain | mass]
    columns: Array  # int64


class HillClimber(NamedTuple):
    """The sample's arrays, and those that a climb writes."""

    codes: Array
    starts: Array
    ordered: Array
    has_missing: Array
    max_length: int
    sums: Array  # float[slot, gain | mass], over the rows that pass the other columns' conditions
    used: Array  # int64[column]: the columns with a condition come first
    trial: Array  # bool[slot]: each column's best condition
    found: Array  # float[score | cost] of the last one

    @classmethod
    def of(cls, sample: TrainingSample, max_length: int | None) -> "HillClimber":
        slots, columns = int(sample.starts[-1]), len(sample.sizes)
        return cls(
            sample.codes,
            sample.starts,
            sample.ordered,
            np.array([feature.has_missing for feature in sample.features], bool),
            min(max_length or columns, columns),
            np.zeros((slots, 2)),
            np.zeros(columns, np.int64),
            np.zeros(slots, bool),
            np.zeros(2),
        )

    def blank(self) -> CodedAntecedent:
        return CodedAntecedent(np.zeros(len(self.trial), bool), np.zeros(len(self.used)))

    def matching(self, draft: CodedAntecedent, rows: Array) -> Array:
        """Those of the rows that the rule matches."""
        kept = rows.copy()
        return kept[: keep_matching(self, draft, kept)]


@kernel
def keep_matching(work: HillClimber, draft: CodedAntecedent, rows: Array) -> int:
    """Move the rows that match to the front, and count them.

    NumPy's masks measure about as quick, but a vote's round is one kernel and cannot call them.
    """
    count = len(rows)
    for column in range(len(draft.costs)):
        if draft.costs[column]:
            allowed, passed = draft.allowed[work.starts[column] :], 0
            for row in rows[:count]:
                rows[passed] = row
                passed += allowed[work.codes[row, column]]
            count = passed
    return count


@kernel
def climb(
    work: HillClimber,
    objective: Objective,
    searched: SearchRows,
    spans: Array,
    draft: CodedAntecedent,
) -> None:
    """Start the draft anew from int64[span, column | first code | last code], and improve it.

    `searched` must have those columns. This leaves the score in `work.found[0]`, where a rule
    with no condition has none.
    """
    for column in range(len(draft.costs)):
        if draft.costs[column]:
            draft.allowed[work.starts[column] : work.starts[column + 1]] = False
            draft.costs[column] = 0
    for span in spans:
        codes = draft.allowed[work.starts[span[0]] : work.starts[span[0] + 1]]
        codes[span[1] : span[2] + 1] = True
        is_interval = work.ordered[span[0]] and span[1] > 1 and span[2] < len(codes) - 1
        draft.costs[span[0]] = 1 + is_interval
    reached = 0.0
    for _ in range(_MOST_STEPS):
        length, cost = 0, 0.0
        for column in range(len(draft.costs)):
            work.used[length] = column
            length += draft.costs[column] > 0
            cost += draft.costs[column]
        gain, mass = _tally(work, searched, draft, length)
        reached = _judge(objective, gain, mass, cost) if length else 0.0
        chosen, chosen_cost, best = -1, 0.0, reached * (1 + 1e-9)
        for column in searched.columns:
            if draft.costs[column] or length < work.max_length:
                others = max(cost - draft.costs[column], 0.0)
                _best_condition(work, objective, draft, column, others)
                if work.found[0] > best:
                    chosen, best, chosen_cost = column, work.found[0], work.found[1]
        if chosen < 0:
            break
        reached, draft.costs[chosen] = best, chosen_cost
        for slot in range(work.starts[chosen], work.starts[chosen + 1]):
            draft.allowed[slot] = work.trial[slot]
    work.found[0] = reached


@kernel
def _tally(
    work: HillClimber, searched: SearchRows, draft: CodedAntecedent, length: int
) -> tuple[float, float]:
    """Fill `work.sums`, and return the sums of the rows that match."""
    sums, starts, total_gain, total_mass = work.sums, work.starts, 0.0, 0.0
    for column in searched.columns:
        sums[starts[column] : starts[column + 1]] = 0
    for place in range(len(searched.rows)):
        codes, failures, failed = work.codes[searched.rows[place]], 0, 0
        for column in work.used[:length]:
            fails = 1 - draft.allowed[starts[column] + codes[column]]
            failures += fails
            failed += fails * column
        gain, mass = searched.sums[place, 0], searched.sums[place, 1]
        if failures == 1:
            sums[starts[failed] + codes[failed], 0] += gain
            sums[starts[failed] + codes[failed], 1] += mass
        elif failures == 0:
            total_gain, total_mass = total_gain + gain, total_mass + mass
            for column in searched.columns:
                sums[starts[column] + codes[column], 0] += gain
                sums[starts[column] + codes[column], 1] += mass
    return total_gain, total_mass


@kernel
def _judge(objective: Objective, gain: float, mass: float, cost: float) -> float:
    if objective.is_vote:
        return max(gain, 0.0) / (
            math.sqrt(mass + objective.smoothing) * (1 + objective.penalty * cost)
        )
    right = gain - objective.penalty * cost
    if right <= 0:  # below any real bound, but still a slope to climb
        return gain * 1e-9 / (mass + 1) / (1 + cost)
    bound: float = wilson(right, mass, math.sqrt(objective.smoothing))
    return bound


@kernel
def _best_condition(
    work: HillClimber, objective: Objective, draft: CodedAntecedent, column: int, others: float
) -> None:
    """Put the column's best condition in `work.trial`. `others` is the cost of the rest."""
    first, end = work.starts[column], work.starts[column + 1]
    sums, trial, found = work.sums[first:end], work.trial[first:end], work.found
    found[0] = 0
    if work.ordered[column]:
        _best_interval(objective, sums, draft.allowed[first:end], others, trial, found)
    else:
        _best_values(objective, sums, others, trial, found)
    if_missing = _judge(objective, sums[0, 0], sums[0, 1], others + 1)
    if work.has_missing[column] and if_missing > found[0]:
        trial[:] = False
        trial[0], found[0], found[1] = True, if_missing, 1.0
    if draft.costs[column] and others > 1e-9:
        gain, mass = 0.0, 0.0
        for code in range(len(sums)):
            gain, mass = gain + sums[code, 0], mass + sums[code, 1]
        without = _judge(objective, gain, mass, others)
        if without >= found[0]:
            trial[:] = False
            found[0], found[1] = without, 0.0


@kernel
def _best_interval(
    objective: Objective, sums: Array, allowed: Array, others: float, trial: Array, found: Array
) -> None:
    """Hold one end and move the other. An end with no rows near it goes to the gap's middle."""
    top, low, high = len(sums) - 1, 0, 0
    for code in range(1, top + 1):
        if allowed[code]:
            low, high = low if low else code, code
    if not low:
        low, high = 1, top
    best_low, best_high = 1, 0
    for side in range(2):
        held, step, last = (low, 1, top) if side else (high, -1, 1)
        held_cost = 0.0 if held == top + 1 - last else 1.0
        gain, mass, code = 0.0, 0.0, held
        while 1 <= code <= top:
            gain, mass = gain + sums[code, 0], mass + sums[code, 1]
            near = code
            while code != last and sums[code + step, 1] == 0:
                code += step
            cost = max(held_cost + (code != last), 1.0)
            pays = sums[near, 0] > 0 or code == last  # or else the bound before it was better
            value = _judge(objective, gain, mass, others + cost) if pays else 0.0
            if value > found[0]:
                moved = last if code == last else (near + code + side) >> 1
                best_low, best_high = min(held, moved), max(held, moved)
                found[0], found[1] = value, cost
            code += step
    for code in range(len(trial)):
        trial[code] = best_low <= code <= best_high


@kernel
def _best_values(
    objective: Objective, sums: Array, others: float, trial: Array, found: Array
) -> None:
    """Take values by falling gain for their mass, and keep the best few of the first."""
    values, kept = len(sums) - 1, 0
    for recording in range(2):
        trial[:] = False
        gain, mass = 0.0, 0.0
        for taken in range(1, (kept if recording else min(max(values - 1, 1), _MOST_VALUES)) + 1):
            chosen, highest = 0, 0.0
            for code in range(1, values + 1):
                ratio = sums[code, 0] / (sums[code, 1] + 1.0)
                if ratio > highest and not trial[code]:
                    chosen, highest = code, ratio
            if not chosen:
                break
            trial[chosen] = True
            gain, mass = gain + sums[chosen, 0], mass + sums[chosen, 1]
            cost = 1 + _VALUE_COST * max(min(taken, values - taken) - 1, 0)
            value = _judge(objective, gain, mass, others + cost)
            if value > found[0]:
                kept, found[0], found[1] = taken, value, cost
