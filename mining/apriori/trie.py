"""The trie, one level at a time.

A level is an int32 matrix of nodes in depth-first order. A node holds its whole path, so the levels
above are implied by shared prefixes, and any run of pages is a piece of the trie. A node of length
k has HEAD + k columns. Items are ranks, rarest first, which keeps groups of siblings small.

The candidates of the next level are never spelled out: the join of a node with its n-th later
sibling is the n-th of its counters. One that is frequent becomes a node in the same place.

A trie is *rooted* when each path hangs from a consequent. Its nodes are rules, and can be pruned as
rules. The root comes after the first item in their order, so that all the rules which start with
one item are counted in one pass over its rows. The nodes of any other trie are itemsets, each of
which gives a rule for each of its items.
"""

import numpy as np

from ...jit import Array, kernel
from ...model.layout import antecedent_count_of, count_of

COUNT = 0  # rows with the path's items and the root
ANTECEDENT_COUNT = 1  # rows with the path's items
BEST_COUNT, BEST_ANTECEDENT_COUNT = 2, 3  # of the most confident rule on any subset of the path
LATER = 4  # siblings after this one; 1 for a single item, which is paired with any other
ROOT = 5
HEAD = 6

NO_ROOT = -1


def single_items(counts: Array) -> Array:
    """A node with no root for each rank."""
    nodes = np.zeros((len(counts), HEAD + 1), np.int32)
    nodes[:, COUNT], nodes[:, LATER] = counts, 1
    nodes[:, ROOT], nodes[:, HEAD] = NO_ROOT, np.arange(len(counts))
    return nodes


@kernel
def first_difference(nodes: Array, one: int, other: int, column: int) -> int:
    """The first column, from this one, in which two nodes differ."""
    while column < nodes.shape[1] and nodes[one, column] == nodes[other, column]:
        column += 1
    return column


@kernel
def link_siblings(nodes: Array) -> None:
    """Set LATER in nodes that include all their siblings."""
    for node in range(len(nodes) - 1, -1, -1):
        differs = ROOT if node == len(nodes) - 1 else first_difference(nodes, node, node + 1, ROOT)
        nodes[node, LATER] = 0 if differs < nodes.shape[1] - 1 else nodes[node + 1, LATER] + 1


@kernel
def mark_alive(nodes: Array, alive: Array) -> None:
    """Mark the items that some join will have."""
    for node in range(len(nodes)):
        if node and nodes[node - 1, LATER] and nodes.shape[1] > HEAD + 1:
            alive[nodes[node, -1]] = True
        elif nodes[node, LATER]:
            for item in nodes[node, ROOT + (nodes[node, ROOT] == NO_ROOT) :]:
                alive[item] = True


@kernel
def count_frequent(nodes: Array, counters: Array, min_count: int, frequent: Array) -> None:
    """For each node, how many of its counters reach the minimum."""
    at = 0
    for node in range(len(nodes)):
        mine = counters[at : at + nodes[node, LATER]]
        at += len(mine)
        total = 0
        for sibling in range(len(mine)):
            total += count_of(mine[sibling]) >= min_count
        frequent[node] = total


@kernel
def join(
    nodes: Array,
    last_items: Array,
    counters: Array,
    frequent: Array,
    min_count: int,
    children: Array,
) -> None:
    """Write the frequent joins as nodes. `last_items` includes the later siblings'."""
    at = child = 0
    for node in range(len(nodes)):
        mine = counters[at : at + nodes[node, LATER]]
        at += len(mine)
        stop, sibling = child + frequent[node], 0
        while child < stop:
            if count_of(mine[sibling]) >= min_count:
                children[child, COUNT] = count_of(mine[sibling])
                children[child, ANTECEDENT_COUNT] = antecedent_count_of(mine[sibling])
                children[child, BEST_COUNT], children[child, BEST_ANTECEDENT_COUNT] = 0, 1
                children[child, LATER] = stop - child - 1
                for column in range(ROOT, nodes.shape[1]):
                    children[child, column] = nodes[node, column]
                children[child, -1] = last_items[node + 1 + sibling]
                child += 1
            sibling += 1
