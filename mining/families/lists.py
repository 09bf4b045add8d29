"""A sparse node's rows, as lists in the arena's cells.

A row is a cell of HEADER plus its weight, and then the places of its items. One more HEADER follows
the last row. Each open item has a list of the cells at which its rows start.
"""

import numpy as np

from ...jit import Array, kernel
from ...jit.intrinsics import prefetch
from ...model.layout import pack_pair
from .nodes import FIRST, PLACE, SIZE, STEPS, STOP, TOP, WIDTH, Stack

HEADER = 1 << 31
_ONE = np.uint64(1)
_AHEAD = 6  # rows between a prefetch and its use
_STEPS_A_CELL = 3


@kernel
def count_lists(stack: Stack, rows: Array, place: int, min_count: int) -> tuple[int, int]:
    """Fill `stack.frequent` from the rows. Returns its length, and how many cells they have."""
    cells, tally, seen = stack.cells, stack.tally, stack.seen
    distinct, scanned = np.uint64(0), 0
    for n in range(len(rows)):
        prefetch(cells, rows[min(n + _AHEAD, len(rows) - 1)])
        weight, at = cells[rows[n]] - HEADER, rows[n] + _ONE
        while cells[at] < HEADER:
            seen[distinct] = other = cells[at]
            distinct += np.uint64(tally[other] == 0)
            tally[other] += weight
            at += _ONE
        scanned += int(np.int64(at - rows[n]))
    frequent = 0
    for other in seen[:distinct]:
        stack.frequent[np.uint64(frequent)] = pack_pair(np.int64(tally[other]), np.int64(other))
        frequent += (tally[other] >= min_count) & (other != place)
        tally[other] = 0
    stack.state[STEPS] += _STEPS_A_CELL * scanned
    return frequent, scanned


@kernel
def copy_lists(stack: Stack, depth: int, rows: Array, top: int) -> None:
    """Give a frame these rows of its parent. `tally` has each kept item's new place plus 1."""
    cells, start = stack.cells, np.uint64(2 * top)
    to = start
    for row in rows:
        cells[to] = cells[row]
        to, at = to + _ONE, row + _ONE
        while cells[at] < HEADER:
            renamed = stack.tally[cells[at]]
            cells[to] = renamed - 1
            to, at = to + np.uint64(renamed != 0), at + _ONE
    cells[to] = HEADER
    index_lists(stack, depth, 2 * top, int(np.int64(to)))


@kernel
def index_lists(stack: Stack, depth: int, start: int, stop: int) -> None:
    """Make the frame one of the rows in these cells. The arena has room for as many again."""
    frame = stack.frames[depth]
    rows, first, last = stack.cells[start:stop], frame[PLACE], frame[STOP]
    starts, ends = stack.starts[frame[FIRST] :], stack.ends[frame[FIRST] :]
    ends[: frame[SIZE]] = 0
    for cell in rows:
        if first <= cell < last:
            ends[cell] += 1
    top = stop + 1
    for place in range(first, last):
        starts[place], ends[place], top = top, top, top + ends[place]
    row = 0
    for at in range(len(rows)):
        cell = rows[at]
        row = start + at if cell >= HEADER else row
        if first <= cell < last:
            stack.cells[ends[cell]] = row
            ends[cell] += 1
    frame[TOP], frame[WIDTH] = (top + 1) // 2, 0
    stack.state[STEPS] += 2 * _STEPS_A_CELL * len(rows)
