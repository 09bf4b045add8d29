"""A dense node's rows, as a bitmap for each live item and one for the node itself.

The rows of a word all weigh 2 to the power of its shift, so a row appears once for each bit of its
weight. A child shares its parent's bitmaps until half of its own words are empty. Above a frame's
TOP there is always room for one more bitmap, which holds the rows of the child being counted.
They are not those of `model.matching`, because they lie in the search's stack and are shared so.
"""

import numpy as np

from ....jit import Array, jitable, kernel
from ....jit.intrinsics import lowest_bit, popcount
from ....model.layout import pack_pair
from .lists import HEADER
from .nodes import (
    CLOSED,
    FIRST,
    OPTIONALS,
    PLACE,
    ROWS,
    SHIFTS,
    SIZE,
    STEPS,
    STOP,
    TOP,
    WATCHED,
    WIDTH,
    ItemGoal,
    ItemStack,
    record_itemsets,
)

_ONE = np.uint64(1)
_WORDS_A_CELL = 8  # that can be counted in the time that a list's cell takes in all
_STEPS_AN_ITEM = 8  # beside one for each word


@jitable
def is_dense(width: int, size: int, rows: int, cells: float) -> bool:
    """Whether a child costs less to count in bitmaps than in lists, which have so many cells."""
    return 1.0 * width * size * size * rows <= _WORDS_A_CELL * cells * cells


@jitable
def bitmap_words(width: int, size: int) -> int:
    return (size + 3) * width


@kernel
def tally_weights(cells: Array, rows: Array, cursors: Array) -> int:
    """Add the rows to the count for each bit of a weight. Returns the width that all those need."""
    for row in rows:
        weight = cells[row] - HEADER
        while weight:
            cursors[lowest_bit(weight)] += 1
            weight &= weight - 1
    width = 0
    for count in cursors:
        width += (count + 63) >> 6
    return width


@kernel
def start_bitmaps(stack: ItemStack, depth: int, width: int, top: int) -> None:
    """Give a frame empty bitmaps, and turn the counts in `cursors` into the next free bits."""
    frame, words = stack.frames[depth], stack.words
    _lay_out(stack, depth, width, top)
    words[top : top + width] = -1
    words[top + 2 * width : frame[TOP]] = 0
    word = 0
    for shift in range(len(stack.cursors)):
        needed = (stack.cursors[shift] + 63) >> 6
        words[frame[SHIFTS] + word : frame[SHIFTS] + word + needed] = shift
        stack.cursors[shift], word = 64 * word, word + needed


@kernel
def _lay_out(stack: ItemStack, depth: int, width: int, top: int) -> None:
    frame = stack.frames[depth]
    frame[WIDTH], frame[ROWS], frame[SHIFTS] = width, top, top + width
    frame[TOP] = top + (frame[SIZE] + 2) * width
    for place in range(frame[SIZE]):
        stack.starts[frame[FIRST] + place] = top + (place + 2) * width


@kernel
def fill_bitmaps(stack: ItemStack, depth: int, rows: Array) -> None:
    """Enter rows that are lists. `tally` has each kept item's place in this frame plus 1.

    The others' bits go to the frame's own bitmap, which is full anyway.
    """
    cells, frame = stack.cells, stack.frames[depth]
    words, width = stack.words[frame[ROWS] :], frame[WIDTH]
    for row in rows:
        weight = cells[row] - HEADER
        while weight:
            bit = stack.cursors[lowest_bit(weight)]
            stack.cursors[lowest_bit(weight)] += 1
            weight &= weight - 1
            at = row + _ONE
            while cells[at] < HEADER:
                line = np.int64(stack.tally[cells[at]])
                words[np.uint64((line + (line != 0)) * width + (bit >> 6))] |= 1 << (bit & 63)
                at += _ONE


@kernel
def count_bitmaps(stack: ItemStack, depth: int, place: int, target: ItemGoal) -> int:
    """Fill `stack.frequent` for the child on a place. Returns its length."""
    frame, words = stack.frames[depth], stack.words
    width, starts = frame[WIDTH], stack.starts[frame[FIRST] :]
    rows, shifts = words[frame[TOP] : frame[TOP] + width], words[frame[SHIFTS] :]
    _intersect(rows, words[frame[ROWS] :], words[starts[place] :])
    count, is_last = np.int64(stack.counts[frame[FIRST] + place]), depth + 1 == target.max_length
    first = frequent = 0
    if target.kind == CLOSED and width > 2:  # all that matters of a shut item is if a row lacks it
        first = place
        for other in range(place):
            if _is_within(rows, words[starts[other] :]):
                stack.frequent[0] = pack_pair(count, other)
                return 1
            stack.frequent[other] = pack_pair(count - 1, other)
        frequent = place
    items, stop = stack.items[frame[FIRST] :], frame[SIZE]
    if is_last and not first:
        if frame[WATCHED] < 0:
            frame[WATCHED] = 0
            for other in range(frame[SIZE]):
                stack.seen[frame[WATCHED]] = other
                frame[WATCHED] += target.watched[items[other]]
        stop = frame[WATCHED]
    for n in range(first, stop):
        other = stack.seen[np.uint64(n)] + 0 if is_last and not first else n
        if other > place or (other < place and target.watched[items[np.uint64(other)]]):
            both = _weigh(rows, words[starts[np.uint64(other)] :], shifts)
            stack.frequent[np.uint64(frequent)] = pack_pair(both, other)
            frequent += both >= target.thresholds.min_count
            stack.state[STEPS] += width + _STEPS_AN_ITEM
    return frequent


@kernel
def narrow_bitmaps(stack: ItemStack, depth: int) -> bool:
    """Give a frame the rows that were just counted in its parent. Returns whether they fit."""
    parent, frame, words = stack.frames[depth - 1], stack.frames[depth], stack.words
    width, top, starts = parent[WIDTH], parent[TOP], stack.starts[parent[FIRST] :]
    rows, filled = words[top : top + width], 0
    for word in range(width):
        filled += rows[word] != 0
    needed = width + filled + bitmap_words(filled, frame[SIZE])
    if 2 * filled > width or frame[STOP] - frame[PLACE] < 2 or top + needed > len(words):
        frame[WIDTH], frame[ROWS], frame[SHIFTS] = width, top, parent[SHIFTS]
        frame[TOP] = top + width
        for place in range(frame[SIZE]):
            stack.starts[frame[FIRST] + place] = starts[stack.origins[place]]
        return bool(top + 2 * width <= len(words))
    kept, filled = words[top + width :], 0
    for word in range(width):
        kept[filled] = word
        filled += rows[word] != 0
    kept = kept[:filled]
    _lay_out(stack, depth, filled, top + width + filled)
    _gather(words[frame[ROWS] :], rows, kept)
    _gather(words[frame[SHIFTS] :], words[parent[SHIFTS] :], kept)
    for place in range(frame[SIZE]):
        source = words[starts[stack.origins[place]] :]
        _gather(words[stack.starts[frame[FIRST] + place] :], source, kept)
    return True


@kernel
def skip_covered(stack: ItemStack, depth: int, target: ItemGoal) -> None:
    """For maximal itemsets: add open items greedily while they stay frequent, and put those last.

    Any other maximal itemset below has an item that was left out, so only those give children.
    """
    frame, words, min_count = stack.frames[depth], stack.words, target.thresholds.min_count
    first, size, shifts = frame[FIRST], frame[SIZE], words[frame[SHIFTS] :]
    items, counts, starts = stack.items[first:], stack.counts[first:], stack.starts[first:]
    rows = words[frame[TOP] : frame[TOP] + frame[WIDTH]]
    _intersect(rows, words[frame[ROWS] :], words[frame[ROWS] :])
    count, optionals = 0, frame[OPTIONALS]
    stack.state[STEPS] += size * (len(rows) + _STEPS_AN_ITEM)
    for place in range(size - 1, -1, -1):
        both = _weigh(rows, words[starts[place] :], shifts)
        if both < min_count:
            continue
        if place < frame[PLACE]:
            return
        _intersect(rows, rows, words[starts[place] :])
        stack.optional[optionals] = items[place]
        count, optionals = both, optionals + 1
        frame[STOP] -= 1
        for at in range(place, frame[STOP]):
            for column in (items, counts, starts):
                column[at], column[at + 1] = column[at + 1], column[at]
    record_itemsets(stack, depth, optionals, count, target)


@kernel
def _weigh(rows: Array, bitmap: Array, shifts: Array) -> int:
    total = 0
    for word in range(len(rows)):
        total += popcount(rows[word] & bitmap[word]) << (shifts[word] & 63)
    return total


@kernel
def _is_within(rows: Array, bitmap: Array) -> bool:
    word = 0
    while word < len(rows) and not rows[np.uint64(word)] & ~bitmap[np.uint64(word)]:
        word += 1
    return word == len(rows)


@kernel
def _intersect(out: Array, one: Array, other: Array) -> None:
    for word in range(len(out)):
        out[word] = one[word] & other[word]


@kernel
def _gather(out: Array, source: Array, kept: Array) -> None:
    for word in range(len(kept)):
        out[word] = source[np.uint64(kept[word])]
