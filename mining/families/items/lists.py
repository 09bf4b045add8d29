"""A sparse node's rows, as lists in the arena's cells.

A row is a cell of HEADER plus its weight, and then the places of its items. One more HEADER follows
the last row. Each open item has a list of the cells at which its rows start.
"""

import numpy as np

from ....jit import Array, kernel
from ....jit.intrinsics import prefetch
from ....model.layout import pack_pair
from .nodes import FIRST, PLACE, SIZE, STEPS, STOP, TOP, WIDTH, ItemStack

HEADER = 1 << 31
_ONE = np.uint64(1)
_AHEAD = 6  # rows between a prefetch and its use
_STEPS_A_CELL = 3


@kernel
def count_lists(stack: ItemStack, rows: Array, place: int, min_count: int) -> tuple[int, int]:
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
def copy_lists(stack: ItemStack, depth: int, rows: Array, top: int) -> None:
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
def index_lists(stack: ItemStack, depth: int, start: int, stop: int) -> None:
    """Make the frame one of the rows in these cells. The arena has room for as many again."""
    frame = stack.frames[depth]
    rows, size, is_open = stack.cells[start:stop], np.uint32(frame[SIZE]), stack.seen
    starts, ends = stack.starts[frame[FIRST] :], stack.ends[frame[FIRST] :]
    ends[: size + 1] = 0  # a HEADER counts as the place after the last
    for cell in rows:
        ends[min(cell, size)] += 1
    # So that the next loop has no branch, what needs no list is written over the last HEADER.
    top = stop + 1
    for place in range(size + 1):
        is_child = frame[PLACE] <= place < frame[STOP]
        is_open[place] = is_child and stack.counts[frame[FIRST] + place] > 0
        at = top if is_open[place] else stop
        starts[place], ends[place], top = at, at, top + ends[place] * is_open[place]
    row = 0
    for at in range(len(rows)):
        row, own = start + at if rows[at] >= HEADER else row, min(rows[at], size)
        stack.cells[ends[own]] = row
        ends[own] += is_open[own]
    stack.cells[stop] = HEADER
    frame[TOP], frame[WIDTH] = (top + 1) // 2, 0
    stack.state[STEPS] += 2 * _STEPS_A_CELL * len(rows)
