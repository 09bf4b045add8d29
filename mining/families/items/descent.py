"""The loop of the search by items, over rows that fit M1.

The recursion is a stack in arrays, so that the kernel can return when its output is full.
"""

from ....jit import Array, jitable, kernel
from .bitmaps import (
    bitmap_words,
    count_bitmaps,
    fill_bitmaps,
    is_dense,
    narrow_bitmaps,
    skip_covered,
    start_bitmaps,
    tally_weights,
)
from .lists import copy_lists, count_lists
from .nodes import (
    DEPTH,
    FIRST,
    FLOOR,
    FREQUENT,
    HEAD,
    MADE,
    MAXIMAL,
    OWED,
    PLACE,
    SIZE,
    STEPS,
    STOP,
    TOP,
    WIDTH,
    ItemGoal,
    ItemStack,
    visit,
)

# What `descend` returns. CROWDED leaves in frame DEPTH + 1 a node whose rows found no room.
DONE, PAUSED, CROWDED = range(3)

_CALL_STEPS = 1 << 24  # so that a signal is seen soon
_STEPS_A_NODE = 100
_FAMILIES_A_CALL = 4  # of the largest size, so that a task passes its quota by little


@jitable
def family_cells(live: int, longest_row: int) -> int:
    """The most that a node adds to `ItemStack.found`."""
    return HEAD + longest_row + 2 * live + 2


@kernel
def descend(stack: ItemStack, target: ItemGoal) -> int:
    """Visit the children that are left in the frames from FLOOR to DEPTH, and all below them."""
    state, min_count = stack.state, target.thresholds.min_count
    last_step = state[STEPS] + _CALL_STEPS
    while state[STEPS] < last_step:
        depth = state[DEPTH]
        frame, child = stack.frames[depth], stack.frames[depth + 1]
        if frame[PLACE] == frame[STOP]:
            if depth == state[FLOOR]:
                return DONE
            state[DEPTH] -= 1
            continue
        if state[MADE] + family_cells(frame[SIZE], target.longest_row) > len(stack.found):
            break
        if 0 < _FAMILIES_A_CALL * target.largest_family < state[OWED]:
            break
        place = frame[PLACE]
        frame[PLACE] += 1
        state[STEPS] += _STEPS_A_NODE
        count = stack.counts[frame[FIRST] + place]
        if count < min_count:  # which the search for a default support raises as it goes
            continue
        frequent = cells = 0
        listed = frame[FIRST] + place
        rows = stack.cells[stack.starts[listed] : stack.ends[listed]]  # if the frame has lists
        if frame[WIDTH]:
            frequent = count_bitmaps(stack, depth, place, target)
        elif target.kind != FREQUENT or depth + 1 < target.max_length:
            frequent, cells = count_lists(stack, rows, place, min_count)
        if not visit(stack, depth, place, frequent, target):
            continue
        if child[FIRST] + 2 * child[SIZE] >= len(stack.items):
            return CROWDED
        if frame[WIDTH]:
            fits = narrow_bitmaps(stack, depth + 1)
        else:
            fits = _project(stack, depth + 1, rows, cells, count)
        if not fits:
            return CROWDED
        if target.kind == MAXIMAL and child[WIDTH]:
            skip_covered(stack, depth + 1, target)
        state[DEPTH] += 1
    return PAUSED


@kernel
def _project(stack: ItemStack, depth: int, rows: Array, cells: int, count: int) -> bool:
    """Give a frame its rows from its parent's lists, in the better form. Returns if they fit."""
    frame, top = stack.frames[depth], stack.frames[depth - 1, TOP]
    size, room, held = frame[SIZE], len(stack.words) - top, 0.0
    for place in range(size):
        stack.tally[stack.origins[place]] = place + 1
        held += stack.counts[frame[FIRST] + place]
    stack.cursors[:] = 0
    width = tally_weights(stack.cells, rows, stack.cursors)
    lists_fit, bitmaps_fit = cells + 1 <= room, bitmap_words(width, size) <= room
    if bitmaps_fit and (
        is_dense(width, size, len(rows), held * len(rows) / count) or not lists_fit
    ):
        start_bitmaps(stack, depth, width, top)
        fill_bitmaps(stack, depth, rows)
    elif lists_fit:
        copy_lists(stack, depth, rows, top)
    for place in range(size):
        stack.tally[stack.origins[place]] = 0
    return bool(lists_fit or bitmaps_fit)
