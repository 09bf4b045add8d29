"""The best rules: by Wilson lower bound, leaving out any that adds nothing to a shorter one shown.

A rule adds nothing if a rule shown has the same consequent, a subset of its antecedent, and at
least its confidence. That shorter rule always comes first in the order, so one greedy pass over the
order decides. The pass takes the order a pool at a time, and each pool is drawn only from the rules
that add something to those already shown.
"""

import functools
from typing import Any, NamedTuple

import numpy as np

from ..errors import TooLargeError
from ..jit import Array, kernel
from ..model.families import Families, lengths, take
from ..model.hashing import find, power_of_two
from ..model.layout import NO_ITEM, antecedent_count_of, count_of, pack_pair
from ..model.rules import RuleBatch
from .criteria import Criteria
from .order import Order
from .top import capacity, top

_FIRST_POOL = 64
_LARGEST_POOL = 1 << 15
_MOST_GROWTH = 32  # a larger pool makes the next scan dearer
_UNPACKED_ITEMS = 1 << 20  # unpacked at a time


def best(criteria: Criteria, n: int) -> RuleBatch:
    order = Order(criteria.stored, "wilson")
    most = capacity(criteria, order) // len(order.layout.sizes)
    shown = order.rules(np.empty((0, order.words), np.int64))
    trie = _RuleTrie.with_room(0)
    size = max(_FIRST_POOL, 2 * min(n, most))
    while True:
        pool = top(criteria, order, size, functools.partial(_adding, trie))
        before = len(shown.records)
        rules = RuleBatch(order.layout, np.concatenate([shown.records, pool.records]))
        trie = _RuleTrie.with_room(int(lengths(rules).sum()) + len(rules.records))
        shown = RuleBatch(
            order.layout, take(rules.records, trie.adds_something(rules, add=True))[:n]
        )
        if len(shown.records) == n or len(pool.records) < size:
            return shown
        if len(shown.records) > most:
            raise TooLargeError(
                f"The best {n:,} rules do not fit --memory; raise that, or add --sort wilson.",
                {"sort": "wilson"},
            )
        # Enough for twice the rules still wanted, at the rate that this pool gave them.
        growth = 1 + 2 * (n - len(shown.records)) // max(1, len(shown.records) - before)
        size = max(size, min(size * min(growth, _MOST_GROWTH), _LARGEST_POOL, most))


def _adding(trie: "_RuleTrie", families: Families) -> Families:
    """Only a family's shortest rules can add anything, and none does unless its base would."""
    if families.batch.has_optional:
        fewest, _ = families.window()
        families = Families(families.batch, fewest, fewest)
    return (
        families.rows(trie.adds_something(families.batch, add=False)) if trie.size[0] else families
    )


class _RuleTrie(NamedTuple):
    """The rules shown, each a path of its consequent and then its items, in a hash table.

    Node 0 is the root, and also stands for a child that is not there.
    """

    nodes: Array  # int64[node, 2]: its parent and item, then the counts of a rule that ends here
    slots: Array
    size: Array  # int64[1]: the last node in use
    probe: Array  # int64[1, 2]: the key that is being looked for
    mask: Array

    @classmethod
    def with_room(cls, nodes: int) -> "_RuleTrie":
        table = np.zeros((nodes + 1, 2), np.int64), np.zeros(power_of_two(2 * nodes), np.uint32)
        return cls(*table, np.zeros(1, np.int64), np.zeros((1, 2), np.int64), np.full(1, -1))

    def adds_something(self, batch: RuleBatch, add: bool) -> Array:
        """bool[record]: whether its base adds something. With `add`, each that does is shown."""
        fields = len(batch.layout.sizes)
        adds, stack = np.empty(len(batch.records), np.uint8), np.empty((fields, 2), np.int64)
        step = max(1, _UNPACKED_ITEMS // fields)
        for start in range(0, len(adds), step):
            records = batch.records[start : start + step]
            items, counts = batch.layout.unpack(records), records[:, -1].copy()
            _find_adding(self, items, counts, add, stack, adds[start:])
        return adds.view(bool)


@kernel
def _find_adding(
    trie: _RuleTrie, items: Array, counts: Array, add: int, stack: Array, adds: Array
) -> None:
    """`stack[depth]` is a node whose path is a subset of the rule, and the next field to try."""
    fields = items.shape[1]
    for row in range(len(items)):
        count, antecedent_count = count_of(counts[row]), antecedent_count_of(counts[row])
        stack[0, 0], stack[0, 1] = trie.slots[_slot(trie, 0, items[row, 0])], 1
        depth, adds[row] = 0 if stack[0, 0] else -1, 1
        while depth >= 0 and adds[row]:
            field = stack[depth, 1]
            stack[depth, 1] += 1
            if field == fields:
                depth -= 1
            elif items[row, field] != NO_ITEM:
                node = trie.slots[_slot(trie, stack[depth, 0], items[row, field])]
                if node:
                    depth += 1
                    stack[depth, 0], stack[depth, 1] = node, field + 1
                    right, matched = (
                        count_of(trie.nodes[node, 1]),
                        antecedent_count_of(trie.nodes[node, 1]),
                    )
                    if matched and right * antecedent_count >= count * matched:
                        adds[row] = 0
        if add and adds[row]:
            last = 0
            for item in items[row]:
                if item != NO_ITEM:
                    slot = _slot(trie, last, item)
                    if not trie.slots[slot]:
                        trie.size[0] += 1
                        trie.slots[slot], trie.nodes[trie.size[0], 0] = (
                            trie.size[0],
                            trie.probe[0, 0],
                        )
                    last = trie.slots[slot]
            trie.nodes[last, 1] = counts[row]


@kernel
def _slot(trie: _RuleTrie, parent: int, item: int) -> Any:
    """The child's slot, or else the free one where it belongs."""
    trie.probe[0, 0] = pack_pair(parent, item)
    return find(trie.slots, trie.nodes, trie.probe, 0, trie.mask)
