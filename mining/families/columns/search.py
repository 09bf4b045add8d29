"""The search by columns, over tuples that fit M1.

A node is the tuples that match a base antecedent, and a list of open columns. Where the tuples all
agree on an open column, its item is optional and the column closes. Each other open column gives
one child for each of its values, in which only the columns after it stay open. So every antecedent
belongs to exactly one node: follow its items in the order of the columns.

The recursion is a stack in arrays, so that the kernel can return when its output is full.
"""

from typing import NamedTuple

import numpy as np

from ....jit import Array, Records, kernel
from ....model.goal import Thresholds, clears
from ....model.hashing import copy_record
from ....model.layout import MASK, SHIFT, WORD, code_at, pack_counts

# The columns of `frames`. A frame's tuples are sorted by its open column at PLACE, and the
# children from CURSOR on are still to be visited.
START, STOP, CURSOR, PLACE, OPEN, LENGTH, OPTIONALS = range(7)

# The entries of `ColumnStack.state`.
DEPTH, MADE, STEPS = range(3)

_CALL_STEPS = 1 << 21  # tuples and columns scanned in one call, so that a signal is seen soon


class ColumnGoal(NamedTuple):
    """A goal in the form that the kernels of the search by columns take."""

    thresholds: Thresholds
    classes: Array  # bool[class code]
    max_length: int  # of a base; 0 for none
    fields: Array


class ColumnStack(NamedTuple):
    frames: Array  # int64[depth, 7]
    columns: Array  # int32[depth, column]: the open fields
    keys: Array  # int64[depth, 2 * words]: the base, then the optional items
    state: Array
    tally: Array  # int64[code], all 0 between uses
    seen: Array  # int64[code]
    shapes: Array  # int64[base length, optional items]: families made
    visits: Array  # int64[base length]


def new_stack(fields: Array) -> ColumnStack:
    size, codes = len(fields) + 1, int(fields[:, MASK].max()) + 2
    return ColumnStack(
        np.zeros((size, 7), np.int64),
        np.zeros((size, size), np.int32),
        np.zeros((size, 2 * (int(fields[-1, WORD]) + 1)), np.int64),
        np.zeros(3, np.int64),
        np.zeros(codes, np.int64),
        np.zeros(codes, np.int64),
        np.zeros((size, size), np.int64),
        np.zeros(size, np.int64),
    )


@kernel
def choose(tuples: Records, field: Array, codes: Array, out: Records) -> int:
    """Copy out the tuples whose code in the field is marked, and return how many they are."""
    word, shift, mask, chosen = field[WORD], field[SHIFT], field[MASK], 0
    for row in range(len(tuples)):
        copy_record(out, chosen, tuples, row)
        chosen += codes[tuples[row, word] >> shift & mask]
    return chosen


@kernel
def search(
    stack: ColumnStack, tuples: Records, spare: Records, wanted: ColumnGoal, out: Array
) -> bool:
    """Visit the children of frame 0's first open column, and all below. Returns whether it is done.

    Frame 0 starts with PLACE -1 and CURSOR at STOP. Families are added at `out[state[MADE]]`.
    """
    frames, fields = stack.frames, wanted.fields
    depth, steps = stack.state[DEPTH], 0
    while steps < _CALL_STEPS and stack.state[MADE] + len(wanted.classes) <= len(out):
        frame = frames[depth]
        if frame[CURSOR] == frame[STOP]:
            frame[PLACE] += 1
            if frame[PLACE] == (frame[OPEN] if depth else 1):
                if not depth:
                    stack.state[STEPS] += steps
                    return True
                depth -= 1
                continue
            frame[CURSOR] = frame[START]
            some = tuples[frame[START] : frame[STOP]]
            if len(some) > 2:
                _group(stack, some, spare, fields[stack.columns[depth, frame[PLACE]]])

        field, start = stack.columns[depth, frame[PLACE]], frame[CURSOR]
        code, stop = code_at(tuples, start, fields, field), start + 1
        while stop < frame[STOP] and code_at(tuples, stop, fields, field) == code:
            stop += 1
        frame[CURSOR] = stop
        steps += stop - start + frame[OPEN] - frame[PLACE]
        if code and visit(stack, depth, tuples[start:stop], wanted, out):
            depth += 1
            frames[depth, START], frames[depth, STOP], frames[depth, CURSOR] = start, stop, stop
    stack.state[DEPTH] = depth
    stack.state[STEPS] += steps
    return False


@kernel
def visit(stack: ColumnStack, depth: int, tuples: Records, wanted: ColumnGoal, out: Array) -> bool:
    """Fill frame `depth + 1` for the child that has these tuples, and write its families.

    Returns whether the child has children of its own.
    """
    words, fields = tuples.shape[1] - 1, wanted.fields
    parent, child = stack.frames[depth], stack.frames[depth + 1]
    keys, varying = stack.keys[depth + 1], stack.keys[-1]
    matched = 0
    for word in range(words):
        keys[word], keys[words + word] = stack.keys[depth, word], stack.keys[depth, words + word]
        difference = matched = 0
        for row in range(len(tuples)):
            difference |= tuples[row, word] ^ tuples[0, word]
            matched += tuples[row, words]
        varying[word] = difference

    opened, optionals = 0, parent[OPTIONALS]
    for place in range(parent[PLACE], parent[OPEN]):
        field = stack.columns[depth, place]
        word, bits = fields[field, WORD], fields[field, MASK] << fields[field, SHIFT]
        item = tuples[0, word] & bits
        if place == parent[PLACE]:
            keys[word] |= item
        else:
            stays_open = varying[word] & bits != 0
            stack.columns[depth + 1, opened] = field
            opened += stays_open
            keys[words + word] |= 0 if stays_open else item
            optionals += not stays_open and item != 0
    length = parent[LENGTH] + 1
    child[PLACE], child[OPEN], child[LENGTH], child[OPTIONALS] = -1, opened, length, optionals
    stack.visits[length] += 1

    classes, class_mask = 1, fields[0, MASK]
    if varying[0] & class_mask:
        classes = _tally(stack, tuples, fields[0], True)
    else:
        stack.seen[0] = tuples[0, 0] & class_mask
        stack.tally[stack.seen[0]] = matched
    frequent = False
    for code in stack.seen[:classes]:
        count, stack.tally[code] = stack.tally[code], 0
        frequent |= wanted.classes[code] and count >= wanted.thresholds.min_count
        if wanted.classes[code] and clears(pack_counts(count, matched), wanted.thresholds):
            family = out[stack.state[MADE]]
            for word in range(2 * words):
                family[word] = keys[word]
            family[0] |= code
            family[2 * words] = pack_counts(count, matched)
            stack.state[MADE] += 1
            stack.shapes[length, optionals] += 1
    return bool(frequent and opened > 0 and length != wanted.max_length)


@kernel
def _tally(stack: ColumnStack, tuples: Records, field: Array, weighted: bool) -> int:
    """Sum the tuples by one field into `tally`, list the codes in `seen`, and return how many."""
    word, shift, mask, distinct = field[WORD], field[SHIFT], field[MASK], 0
    for row in range(len(tuples)):
        code = tuples[row, word] >> shift & mask
        stack.seen[distinct] = code
        distinct += stack.tally[code] == 0
        stack.tally[code] += tuples[row, -1] if weighted else 1
    return distinct


@kernel
def _group(stack: ColumnStack, tuples: Records, spare: Records, field: Array) -> None:
    """Bring equal codes together, in time that does not depend on how many codes there could be."""
    codes = stack.seen[: _tally(stack, tuples, field, False)]
    word, shift, mask, start = field[WORD], field[SHIFT], field[MASK], 0
    for code in codes:
        stack.tally[code], start = start, start + stack.tally[code]
    for row in range(len(tuples)):
        code = tuples[row, word] >> shift & mask
        copy_record(spare, stack.tally[code], tuples, row)
        stack.tally[code] += 1
    for row in range(len(tuples)):
        copy_record(tuples, row, spare, row)
    for code in codes:
        stack.tally[code] = 0
