"""A node of the search by items, which finds the rules of baskets and every kind of itemset.

A node is a base of items, and its rows are those that have them all. Its *live* items are the
others that are frequent in those rows. The later ones are open: each gives a child, unless all the
rows have it, which makes it optional as in a table's search. The earlier ones are shut: no base
below has them, but they are still counted. So a node knows the count of each of its consequents,
and whether it is closed or maximal, without looking up any other node.
"""

from typing import NamedTuple

import numpy as np

from ....jit import Array, kernel
from ....model.goal import KINDS, Goal, Lift, Thresholds, clears, has_lift
from ....model.layout import high_of, low_of, pack_counts
from ....model.rows import Rows

RULES, FREQUENT, CLOSED, MAXIMAL = range(len(KINDS))

# The columns of `frames`. A frame has SIZE live items from FIRST, and its children from PLACE
# up to STOP are still to be visited. The arena is free from word TOP. Its rows are lists if WIDTH
# is 0, and otherwise bitmaps of WIDTH words, with their ROWS and their SHIFTS in the arena.
# A frame whose children have none lists its WATCHED places in `seen`; that is -1 until it has.
FIRST, SIZE, PLACE, STOP, OPTIONALS, TOP, WIDTH, ROWS, SHIFTS, WATCHED = range(10)

# The entries of `ItemStack.state`. The MADE cells of `found` stand for at most OWED records.
DEPTH, FLOOR, MADE, OWED, STEPS = range(5)

# A family in `found` is these numbers, its base, its optional items of which the first SURE
# are consequents too, and then a pair of item and count for each of its other consequents.
COUNT, BASE_ITEMS, OPTIONAL_ITEMS, SURE, OTHERS, HEAD = range(6)


class ItemGoal(NamedTuple):
    """A goal in the form that kernels take."""

    kind: int
    thresholds: Thresholds
    lift: Lift
    watched: Array  # bool[item]: whether it matters once it is shut, as a consequent does
    max_length: int
    longest_row: int
    largest_family: int = 0  # records, past which an item stays open; 0 for any number

    @classmethod
    def of(cls, goal: Goal, rows: Rows, longest_row: int) -> "ItemGoal":
        kind = KINDS.index(goal.kind)
        watched = np.full(len(rows.item_counts), kind != FREQUENT and goal.consequents is None)
        watched[list(goal.consequents or ())] = True
        max_length = min(goal.max_length or longest_row, longest_row)
        return cls(kind, goal.thresholds, goal.lift(rows), watched, max_length, longest_row)


class ItemStack(NamedTuple):
    """Frame k is the node whose base has k items. A *place* is an index among its live items."""

    frames: Array  # int64[depth, 10]
    state: Array
    visits: Array  # int64[base length]
    base: Array  # uint32: items
    optional: Array
    items: Array  # uint32: the frames' live items, end to end, the shut ones first
    counts: Array  # of each
    starts: Array  # where each one's bitmap or list of rows starts in the arena
    ends: Array  # and where its list ends
    frequent: Array  # int64: the pairs of count and place that counting a child has left
    origins: Array  # uint32[place]: the place that the newest frame's item has in its parent
    tally: Array  # uint32[place], all 0 between uses
    seen: Array  # uint32[place]
    cursors: Array  # int64[bit of a weight]
    words: Array  # the arena, as int64
    cells: Array  # and as uint32
    found: Array  # uint32: families, end to end


def new_stack(live: int, longest_row: int, arena: Array, found: Array) -> ItemStack:
    depths = longest_row + 2
    base, optional = np.zeros((2, depths), np.uint32)
    items, counts, starts, ends = np.zeros((4, 3 * live + 1024), np.uint32)
    origins, tally, seen = np.zeros((3, live + 1), np.uint32)
    return ItemStack(
        frames=np.zeros((depths, 10), np.int64),
        state=np.zeros(5, np.int64),
        visits=np.zeros(depths, np.int64),
        base=base,
        optional=optional,
        items=items,
        counts=counts,
        starts=starts,
        ends=ends,
        frequent=np.zeros(live + 1, np.int64),
        origins=origins,
        tally=tally,
        seen=seen,
        cursors=np.zeros(31, np.int64),
        words=arena,
        cells=arena.view(np.uint32),
        found=found,
    )


@kernel
def visit(stack: ItemStack, depth: int, place: int, frequent: int, target: ItemGoal) -> bool:
    """Make the child on a place from `stack.frequent[:frequent]`, and record its family.

    Returns whether it has children, for which the caller must give frame `depth + 1` its rows.
    """
    parent, child = stack.frames[depth], stack.frames[depth + 1]
    items, pairs = stack.items[parent[FIRST] :], stack.frequent
    count, first = stack.counts[parent[FIRST] + place] + 0, parent[FIRST] + parent[SIZE]
    stack.base[depth] = items[place]
    stack.visits[depth + 1] += 1
    shut = opened = 0
    optionals, largest = parent[OPTIONALS], target.largest_family
    for pair in pairs[:frequent]:
        is_shared = high_of(pair) == count
        if low_of(pair) < place:
            if is_shared and target.kind >= CLOSED:
                return False  # an earlier branch has the closure of every node below
            _make_live(stack, first, shut, items, pair)
            shut += target.watched[items[low_of(pair)]]
        elif is_shared and not (largest and frequent + optionals << optionals > largest):
            stack.optional[optionals] = items[low_of(pair)]
            optionals += 1
        else:
            pairs[opened] = pair
            opened += 1
    sort(pairs[:opened])  # the rarest first, so that the largest subtrees have the fewest rows
    for n in range(opened):
        _make_live(stack, first, shut + n, items, pairs[n])
    size, length = shut + opened, depth + 1
    child[FIRST], child[SIZE], child[PLACE], child[STOP] = first, size, shut, size
    child[OPTIONALS], child[WATCHED] = optionals, -1

    if target.kind == RULES:
        has_consequent = _record_rules(stack, length, count, target)
        return bool(
            has_consequent and opened and size + optionals > 1 and length < target.max_length
        )
    if target.kind != MAXIMAL or not size:
        record_itemsets(stack, length, optionals, count, target)
    return bool(opened and length + optionals * (target.kind >= CLOSED) < target.max_length)


@kernel
def _make_live(stack: ItemStack, first: int, place: int, parents: Array, pair: int) -> None:
    at = np.uint64(first + place)
    stack.items[at], stack.counts[at] = parents[low_of(pair)], high_of(pair)
    stack.origins[np.uint64(place)] = low_of(pair)


@kernel
def record_itemsets(
    stack: ItemStack, length: int, optionals: int, count: int, target: ItemGoal
) -> None:
    """A closed itemset has all of its node's optional items."""
    joined = optionals if target.kind >= CLOSED else 0
    if length + joined <= target.max_length:
        family = stack.found[stack.state[MADE] :]
        family[COUNT], family[SURE], family[OTHERS] = count, 0, 0
        family[BASE_ITEMS], family[OPTIONAL_ITEMS] = length + joined, optionals - joined
        for n in range(length):
            family[HEAD + n] = stack.base[n]
        for n in range(optionals):
            family[np.uint64(HEAD + length + n)] = stack.optional[n]
        stack.state[MADE] += HEAD + length + optionals
        stack.state[OWED] += 1 << min(optionals - joined, 30)


@kernel
def _record_rules(stack: ItemStack, length: int, count: int, target: ItemGoal) -> bool:
    """Returns whether any consequent is still frequent here."""
    node, family = stack.frames[length], stack.found[stack.state[MADE] :]
    optionals, sure, has_consequent = node[OPTIONALS], 0, False
    at = others = np.uint64(HEAD + length + optionals)
    for n in range(optionals):
        item = stack.optional[n]
        has_consequent |= target.watched[item]
        passes = _passes(item, count, count, target)
        family[HEAD + length + (sure if passes else optionals - 1 - n + sure)] = item
        sure += passes
    items, counts = stack.items[node[FIRST] :], stack.counts[node[FIRST] :]
    for n in range(node[SIZE]):
        has_consequent |= target.watched[items[n]]
        family[at], family[at + np.uint64(1)] = items[n], counts[n]
        at += np.uint64(2 * _passes(items[n], counts[n] + 0, count, target))
    if sure or at > others:
        family[COUNT], family[BASE_ITEMS], family[OPTIONAL_ITEMS] = count, length, optionals
        family[SURE], family[OTHERS] = sure, np.int64(at - others) // 2
        for n in range(length):
            family[HEAD + n] = stack.base[n]
        stack.state[MADE] += np.int64(at)
        stack.state[OWED] += sure + family[OTHERS] << min(optionals, 30)
    return has_consequent


@kernel
def _passes(item: int, count: int, antecedent_count: int, target: ItemGoal) -> bool:
    counts, lift = pack_counts(np.int64(count), np.int64(antecedent_count)), target.lift
    passes: bool = target.watched[item] & clears(counts, target.thresholds)
    return passes & has_lift(counts, lift.item_counts[item], lift) if lift.numerator else passes


@kernel
def sort(keys: Array) -> None:
    """Shell's sort, which on the usual few keys is an insertion sort."""
    gap = 1
    while gap < len(keys) // 9:
        gap = 3 * gap + 1
    while gap:
        for n in range(gap, len(keys)):
            key, at = keys[np.uint64(n)], n
            while at >= gap and keys[np.uint64(at - gap)] > key:
                keys[np.uint64(at)] = keys[np.uint64(at - gap)]
                at -= gap
            keys[np.uint64(at)] = key
        gap //= 3
