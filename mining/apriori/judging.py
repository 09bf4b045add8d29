"""Turns counted nodes into rules, and decides which nodes are worth extending."""

from typing import NamedTuple

import numpy as np

from ...jit import Array, Records, kernel
from ...jit.intrinsics import product_at_least
from ...model.goal import Thresholds, clears
from ...model.layout import BASE, SHIFT, WORD, pack_counts
from .subsets import NOT_FOUND, raise_best
from .trie import ANTECEDENT_COUNT, BEST_ANTECEDENT_COUNT, BEST_COUNT, COUNT, HEAD, ROOT


class RankFields(NamedTuple):
    """How ranks become the fields of a stored rule."""

    items: Array  # int32[rank]
    fields_of: Array  # int32[item]: its field in a table's layout; empty for a positional layout
    fields: Array
    order: Array  # int64[length]: the places of one path, by rising item
    path: Array  # int64[length]: its items, by place


class RedundancyFilters(NamedTuple):
    """`--general` and `--min-improvement`, in the form that kernels take."""

    general: bool
    improves: bool
    numerator: int  # of the minimum improvement
    denominator: int


@kernel
def judge_rules(
    nodes: Array,
    subset_counts: Array,
    thresholds: Thresholds,
    filters: RedundancyFilters,
    packing: RankFields,
    rules: Records,
    keep: Array,
) -> int:
    """For a rooted trie: write the rules, mark the nodes to extend, and count the rules.

    With a filter, `subset_counts` has each subset's violations, and BEST their best confidence.
    A node is not extended when no superset can pass: it is pure, or confident (for general rules),
    or violated by the same rows as a subset, which then does as well under any extension.
    """
    made, length = 0, nodes.shape[1] - HEAD
    for row in range(len(nodes)):
        node = nodes[row]
        count, matched = node[COUNT] + 0, node[ANTECEDENT_COUNT] + 0
        counts = pack_counts(count, matched)
        passes, extend = clears(counts, thresholds), True
        if filters.general or filters.improves:
            extend = count < matched and not (filters.general and passes)
            for violations in subset_counts[row]:
                passes &= violations != NOT_FOUND
                extend &= violations != NOT_FOUND and violations != matched - count
        if filters.improves:
            passes &= _gains(count, matched, node, filters)
            raise_best(node, count, matched)
            extend &= _gains(1, 1, node, filters)
        keep[row] = extend
        if passes:
            _sort_path(node, packing)
            rules[made, :] = 0
            _toggle_consequent(rules, made, packing, packing.items[node[ROOT]])
            for place in range(length):
                _toggle(rules, made, packing, _item(packing, place), place)
            rules[made, -1] = counts
            made += 1
    return made


@kernel
def judge_itemsets(
    nodes: Array,
    subset_counts: Array,
    thresholds: Thresholds,
    packing: RankFields,
    rules: Records,
) -> int:
    """For a trie of itemsets: write a rule for each item that the others predict well enough.

    `rules` has a spare last row, in which the key is built by moving one item at a time.
    """
    made, length, key = 0, nodes.shape[1] - HEAD, len(rules) - 1
    for row in range(len(nodes)):
        node = nodes[row]
        _sort_path(node, packing)
        rules[key, :] = 0
        for place in range(length - 1):
            _toggle(rules, key, packing, _item(packing, place), place)
        for place in range(length - 1, -1, -1):
            item = _item(packing, place)
            if place < length - 1:
                _toggle(rules, key, packing, item, place)
                _toggle(rules, key, packing, _item(packing, place + 1), place)
            matched = subset_counts[row, packing.order[place]]
            for word in range(rules.shape[1] - 1):
                rules[made, word] = rules[key, word]
            _toggle_consequent(rules, made, packing, item)
            rules[made, -1] = pack_counts(node[COUNT], matched)
            made += clears(rules[made, -1], thresholds)
    return made


@kernel
def _gains(count: int, matched: int, node: Array, filters: RedundancyFilters) -> bool:
    """Whether count / matched is above the node's best confidence, and by enough."""
    gain = count * node[BEST_ANTECEDENT_COUNT] - node[BEST_COUNT] * matched
    scale = matched * node[BEST_ANTECEDENT_COUNT]
    return gain > 0 and product_at_least(gain, filters.denominator, scale, filters.numerator)


@kernel
def _sort_path(node: Array, packing: RankFields) -> None:
    """List in `order` the path's places, by rising item. Counting the lower items has no branch."""
    path = packing.path
    for place in range(len(path)):
        path[place] = packing.items[np.uint32(node[HEAD + place])]
    for place in range(len(path)):
        lower = np.uint64(0)
        for other in range(len(path)):
            lower += np.uint64(path[other] < path[place])
        packing.order[lower] = place


@kernel
def _item(packing: RankFields, place: int) -> int:
    """The sorted path's item at a place."""
    return int(packing.path[np.uint64(packing.order[np.uint64(place)])])


@kernel
def _toggle(rules: Records, row: int, packing: RankFields, item: int, place: int) -> None:
    """Put an item in the antecedent's `place`, or take it out."""
    field = np.uint64(packing.fields_of[item] if len(packing.fields_of) else place + 1)
    code = item - packing.fields[field, BASE]
    rules[np.uint64(row), np.uint64(packing.fields[field, WORD])] ^= (
        code << packing.fields[field, SHIFT]
    )


@kernel
def _toggle_consequent(rules: Records, row: int, packing: RankFields, item: int) -> None:
    rules[row, 0] ^= item - packing.fields[0, BASE]
