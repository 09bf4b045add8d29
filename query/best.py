"""The best rules: by Wilson lower bound, leaving out any that adds nothing to a shorter one shown.

A rule adds nothing if a rule shown has the same consequent, a subset of its antecedent, and at
least its confidence. That shorter rule always comes first in the order, so one greedy pass over the
order decides. The pass takes the order a pool at a time, and each pool is drawn only from the rules
that those already shown leave standing.
"""

import functools
from typing import NamedTuple

import numpy as np

from ..errors import TooLargeError
from ..jit import Array, kernel
from ..jit.intrinsics import scramble
from ..model.families import Families, lengths, take
from ..model.layout import LOW, NO_ITEM
from ..model.rules import RuleBatch
from .criteria import Criteria
from .order import Order
from .top import capacity, top

_FIRST_POOL = 64
_LARGEST_POOL = 1 << 15
_MOST_GROWTH = 32  # a larger pool makes the next scan dearer
_SIFTED_ITEMS = 1 << 20  # unpacked at a time


def best(criteria: Criteria, n: int) -> RuleBatch:
    order = Order(criteria.stored, "wilson")
    most = capacity(criteria, order) // len(order.layout.sizes)
    shown = order.rules(np.empty((0, order.words), np.int64))
    trie = _Trie.with_room(0)
    size = max(_FIRST_POOL, 2 * min(n, most))
    while True:
        pool = top(criteria, order, size, functools.partial(_standing, trie))
        before = len(shown.records)
        rules = RuleBatch(order.layout, np.concatenate([shown.records, pool.records]))
        trie = _Trie.with_room(int(lengths(rules).sum()) + len(rules.records))
        shown = RuleBatch(order.layout, take(rules.records, trie.sift(rules, add=True))[:n])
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


def _standing(trie: "_Trie", families: Families) -> Families:
    """Only a family's shortest rules can add anything, and none does unless its base would."""
    if families.batch.has_optional:
        fewest, _ = families.window()
        families = Families(families.batch, fewest, fewest)
    return families.rows(trie.sift(families.batch, add=False)) if len(trie.edges) > 1 else families


class _Trie(NamedTuple):
    """The rules shown, each a path of its consequent and then its items. A node is a hash slot."""

    edges: Array  # int64[slot]: `parent's slot << 32 | item`, plus 1; 0 if the slot is free
    counts: Array  # int64[slot]: the counts of the rule that ends here, or 0

    @classmethod
    def with_room(cls, nodes: int) -> "_Trie":
        slots = 1 << (3 * nodes // 2).bit_length()
        return cls(np.zeros(slots, np.int64), np.zeros(slots, np.int64))

    def sift(self, batch: RuleBatch, add: bool) -> Array:
        """bool[record]: whether its base adds something. With `add`, each that does is shown."""
        fields = len(batch.layout.sizes)
        stands, stack = np.empty(len(batch.records), np.uint8), np.empty((fields, 2), np.int64)
        step = max(1, _SIFTED_ITEMS // fields)
        for start in range(0, len(stands), step):
            records = batch.records[start : start + step]
            items, counts = batch.layout.unpack(records), records[:, -1].copy()
            _sift(self, items, counts, add, stack, stands[start:])
        return stands.view(bool)


@kernel
def _sift(trie: _Trie, items: Array, counts: Array, add: int, stack: Array, stands: Array) -> None:
    """`stack[depth]` is a node whose path is a subset of the rule, and the next field to try."""
    root, fields = len(trie.edges), items.shape[1]
    for row in range(len(items)):
        count, antecedent_count = counts[row] & LOW, counts[row] >> 32
        stack[0, 0], stack[0, 1] = _slot(trie, root, items[row, 0]), 1
        depth, stands[row] = 0 if trie.edges[stack[0, 0]] else -1, 1
        while depth >= 0 and stands[row]:
            field = stack[depth, 1]
            stack[depth, 1] += 1
            if field == fields:
                depth -= 1
            elif items[row, field] != NO_ITEM:
                node = _slot(trie, stack[depth, 0], items[row, field])
                if trie.edges[node]:
                    depth += 1
                    stack[depth, 0], stack[depth, 1] = node, field + 1
                    shorter = trie.counts[node]
                    if shorter and (shorter & LOW) * antecedent_count >= count * (shorter >> 32):
                        stands[row] = 0
        if add and stands[row]:
            node = root
            for field in range(fields):
                if items[row, field] != NO_ITEM:
                    edge = (node << 32 | items[row, field]) + 1
                    node = _slot(trie, node, items[row, field])
                    trie.edges[node] = edge
            trie.counts[node] = counts[row]


@kernel
def _slot(trie: _Trie, parent: int, item: int) -> int:
    """The child's slot, or else the free one where it belongs."""
    edge, mask = (parent << 32 | item) + 1, len(trie.edges) - 1
    slot = scramble(edge) >> 32 & mask
    while trie.edges[slot] != 0 and trie.edges[slot] != edge:
        slot = (slot + 1) & mask
    return slot
