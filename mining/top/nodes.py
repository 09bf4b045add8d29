"""The nodes of the search, and the bounds that prune them.

A node is a rule, in a row of int64. A *group* is a run of nodes that differ only in their last
item. A node's children add the last item of one of the later nodes of its group, so each rule is
reached once, and an item that is dropped from a group is dropped from all that lies below it.

A rule's *exceptions* are the rows that it matches and is wrong about. Adding an item can lower p
only by removing some, and p falls as the count rises and as the exceptions fall.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from ...jit import Array, kernel
from ...model.goal import Lift, Thresholds, clears, has_lift
from ...model.hashing import copy_record
from ...model.layout import pack_counts
from ...storage import Buffer
from .ranks import rank_of, score_at_most, score_in, score_of, score_to_beat, score_to_reach

(
    COUNT,
    MATCHED,  # the antecedent's count
    FLOOR,  # the exceptions that stay when the items of all the later nodes are added
    CEILING,  # the fewest exceptions of a shorter rule
    SHORTER,  # the best score of the shorter rules met so far; once judged, its own too
    RANK,  # 0 unless it may be among the best
    LATER,  # how many nodes of its group follow it
    OPEN,  # whether this task is to visit its children
    CONSEQUENT,
    ANTECEDENT,  # the first item of it
) = range(10)

SPARE_BYTES = 4 << 20  # of a process's fixed allowance, for what grows only with the dictionary


class RuleCriteria(NamedTuple):
    """What a rule is judged by, in the form that kernels take."""

    item_counts: Array
    total: int
    thresholds: Thresholds
    lift: Lift
    remainders: Array
    log_factorials: Array


def length_of(nodes: Array) -> int:
    return int(nodes.shape[1]) - ANTECEDENT


def batch_bytes(m2_bytes: int) -> int:
    """How many bytes of nodes are counted at once."""
    return min(m2_bytes // 12, 4 << 20)


@contextmanager
def charge_item_array(buffer: Buffer, nbytes: int) -> Iterator[None]:
    """Charge for an array with an entry for each item, which no budget can make smaller."""
    with buffer.hold(max(min(nbytes, buffer.free), nbytes - SPARE_BYTES)):
        yield


def pruned(nodes: Array, requirements: RuleCriteria, bar: int, *, judged: bool) -> Array:
    """The nodes that may lead to one of the best rules, moved to the start of the array."""
    return nodes[: _prune(nodes, requirements, bar, judged)]


@kernel
def judge(nodes: Array, requirements: RuleCriteria, bar: int) -> None:
    """Give a RANK to the counted nodes that reach the bar, the thresholds and SHORTER."""
    length, total = nodes.shape[1] - ANTECEDENT, requirements.total
    for row in range(len(nodes)):
        count, matched = nodes[row, COUNT], nodes[row, MATCHED]
        size = requirements.item_counts[nodes[row, CONSEQUENT]]
        nodes[row, RANK] = 0
        if matched - count >= nodes[row, CEILING]:
            continue
        matters = max(nodes[row, SHORTER], score_in(bar) - 1)
        if score_at_most(count, matched, size, total, requirements.log_factorials) >= matters:
            score = score_of(count, matched, size, total, requirements.remainders)
            needed = max(score_to_beat(nodes[row, SHORTER]), score_to_reach(bar, length))
            if score >= needed and _passes(count, matched, size, requirements):
                nodes[row, RANK] = rank_of(score, length)
            nodes[row, SHORTER] = max(nodes[row, SHORTER], score)


@kernel
def expand(
    nodes: Array, cursor: Array, requirements: RuleCriteria, bar: int, children: Array
) -> int:
    """Write whole groups of children, from `cursor[0]` on and while they fit; return how many."""
    width, made = nodes.shape[1], 0
    while cursor[0] < len(nodes):
        row = cursor[0]
        later = nodes[row, LATER]
        if is_promising(nodes, row, requirements, bar):
            if made + later > len(children):
                break
            for other in range(row + 1, row + 1 + later):
                for column in range(CONSEQUENT, width):
                    children[made, column] = nodes[row, column]
                children[made, width] = nodes[other, width - 1]
                children[made, COUNT] = children[made, MATCHED] = children[made, FLOOR] = 0
                children[made, CEILING] = min(_exceptions(nodes, row), _exceptions(nodes, other))
                children[made, SHORTER] = max(nodes[row, SHORTER], nodes[other, SHORTER])
                children[made, LATER], children[made, OPEN] = row + later - other, 1
                made += 1
        cursor[0] += 1
    return made


@kernel
def is_promising(nodes: Array, row: int, requirements: RuleCriteria, bar: int) -> bool:
    """Whether one of the best rules may lie below a judged node."""
    if not (nodes[row, OPEN] and nodes[row, LATER] and nodes[row, FLOOR] < _exceptions(nodes, row)):
        return False
    return _may_lead(nodes, row, nodes[row, FLOOR], 1, requirements, bar)


@kernel
def any_promising(nodes: Array, requirements: RuleCriteria, bar: int) -> int:
    for row in range(len(nodes)):
        if is_promising(nodes, row, requirements, bar):
            return 1
    return 0


@kernel
def reaches(count: int, matched: int, size: int, score: int, requirements: RuleCriteria) -> bool:
    total = requirements.total
    if score_at_most(count, matched, size, total, requirements.log_factorials) < score:
        return False
    return score_of(count, matched, size, total, requirements.remainders) >= score


@kernel
def least_count(size: int, requirements: RuleCriteria, bar: int) -> int:
    """Below this count, no rule with a consequent of this size ties with the bar."""
    low, high = requirements.thresholds.min_count, size + 1
    while low < high:
        middle = (low + high) // 2
        if reaches(middle, middle, size, max(score_in(bar), 1), requirements):
            high = middle
        else:
            low = middle + 1
    return low


@kernel
def _prune(nodes: Array, requirements: RuleCriteria, bar: int, judged: int) -> int:
    """Before they are judged, nodes have only their COUNT, and may be among the best themselves."""
    kept = start = 0
    while start < len(nodes):
        stop, first = start + 1 + nodes[start, LATER], kept
        floor = nodes[start, FLOOR]  # no rule below the group has fewer exceptions
        for row in range(start, stop):
            if judged and not floor < _exceptions(nodes, row) < nodes[row, CEILING]:
                continue
            if _may_lead(nodes, row, floor, judged, requirements, bar):
                copy_record(nodes, kept, nodes, row)
                kept += 1
        if judged and kept == first + 1:
            kept = first
        for row in range(first, kept):
            nodes[row, LATER] = kept - 1 - row
        start = stop
    return kept


@kernel
def _may_lead(
    nodes: Array, row: int, floor: int, longer: int, requirements: RuleCriteria, bar: int
) -> bool:
    """Whether a rule with the node's count and `floor` exceptions would be taken."""
    count, size = nodes[row, COUNT], requirements.item_counts[nodes[row, CONSEQUENT]]
    length = nodes.shape[1] - ANTECEDENT + longer
    needed = max(score_to_beat(nodes[row, SHORTER]), score_to_reach(bar, length))
    matched = count + floor
    return _passes(count, matched, size, requirements) and reaches(
        count, matched, size, needed, requirements
    )


@kernel
def _passes(count: int, matched: int, size: int, requirements: RuleCriteria) -> bool:
    counts = pack_counts(count, matched)
    return clears(counts, requirements.thresholds) and has_lift(counts, size, requirements.lift)


@kernel
def _exceptions(nodes: Array, row: int) -> int:
    exceptions: int = nodes[row, MATCHED] - nodes[row, COUNT]
    return exceptions


def new_nodes(rows: int, length: int) -> Array:
    return np.zeros((rows, ANTECEDENT + length), np.int64)
