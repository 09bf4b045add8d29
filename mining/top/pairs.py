"""The rules of one item, counted on the rows themselves. They are the roots of the search."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...jit import Array, kernel
from ...model.rows import RowBatch, Rows
from ...storage import Bucket, BufferManager
from .nodes import (
    ANTECEDENT,
    CEILING,
    CONSEQUENT,
    COUNT,
    LATER,
    MATCHED,
    OPEN,
    RANK,
    RuleCriteria,
    batch_bytes,
    charge_item_array,
    judge,
    least_count,
    new_nodes,
    pruned,
)
from .ranks import TopRules
from .search import RoundPlan, as_rules, write_nodes

_LARGEST_BLOCK = 16 << 20
_BYTES_AN_ITEM = 32  # of a batch of rows


class PairResult(NamedTuple):
    found: list[Array]
    nodes: list[Bucket]
    used: Array  # bool[item]: whether any of those nodes has it
    counted: int


class _Block(NamedTuple):
    """How often some consequents occur with the items that are common enough to matter."""

    consequents: Array
    items: Array
    counts: Array  # int32[consequent, item]


def search_pairs(
    buffers: BufferManager, plan: RoundPlan, rows: Rows, consequents: Array
) -> PairResult:
    """`consequents` are in falling order of their counts, which raises the bar soonest."""
    requirements, best = plan.requirements, plan.new_best()
    written: list[Bucket] = []
    used, counted = np.zeros(len(rows.item_counts), bool), 0
    for block in _blocks(buffers, rows, consequents, requirements, best):
        room = batch_bytes(buffers.m2.capacity) // new_nodes(1, 1).nbytes
        room = min(max(room, len(block.items)), block.counts.size)
        cursor = np.zeros(1, np.int64)
        while cursor[0] < len(block.consequents):
            nodes = new_nodes(room, 1)
            with charge_item_array(buffers.m2, 3 * nodes.nbytes):
                nodes = nodes[: _list(block, cursor, requirements, best.bar, nodes)]
                counted += len(nodes)
                judge(nodes, requirements, best.bar)
                if not plan.searched:
                    best.add(as_rules(nodes[nodes[:, RANK] > 0]))
                nodes = pruned(nodes, requirements, best.bar, judged=True)
                if len(nodes) and plan.limit > 1:
                    used[nodes[:, CONSEQUENT:]] = True
                    name = (*plan.name, len(written))
                    written.append(write_nodes(buffers, name, _strongest_first(nodes)))
    return PairResult(list(best.rules.values()), written, used, counted)


def _blocks(
    buffers: BufferManager,
    rows: Rows,
    consequents: Array,
    requirements: RuleCriteria,
    best: TopRules,
) -> Iterator[_Block]:
    sizes = requirements.item_counts
    while True:
        least = np.empty_like(consequents)
        _least_counts(consequents, requirements, best.bar, least)
        possible = least <= sizes[consequents]
        consequents, least = consequents[possible], least[possible]
        if not len(consequents):
            return
        items = np.flatnonzero(sizes >= least.min())
        height = max(1, min(buffers.m2.free // 2, _LARGEST_BLOCK) // (4 * len(items)))
        some, consequents = consequents[:height], consequents[height:]
        items = items[sizes[items] >= least[:height].min()]
        block = _Block(some, items, np.zeros((len(some), len(items)), np.int32))
        places = np.full((2, len(sizes)), -1, np.int32)
        places[0, some], places[1, items] = np.arange(len(some)), np.arange(len(items))
        with charge_item_array(buffers.m2, block.counts.nbytes):
            room = min(buffers.m1.free, _LARGEST_BLOCK)
            with buffers.m1.hold(room):
                for batch in rows.batches(buffers.store, max(1, room // _BYTES_AN_ITEM)):
                    _count(batch.contiguous(), places, block.counts)
            yield block


def _strongest_first(nodes: Array) -> Array:
    """With the fewest exceptions first, the later items of a group can remove few: a high FLOOR."""
    groups = np.arange(len(nodes)) + nodes[:, LATER]
    ordered: Array = nodes[np.lexsort([nodes[:, MATCHED] - nodes[:, COUNT], groups])]
    ordered[:, LATER] = nodes[:, LATER]
    return ordered


@kernel
def _least_counts(consequents: Array, requirements: RuleCriteria, bar: int, least: Array) -> None:
    previous = count = -1
    for at in range(len(consequents)):
        size = requirements.item_counts[consequents[at]]
        if size != previous:
            previous, count = size, least_count(size, requirements, bar)
        least[at] = count


@kernel
def _count(batch: RowBatch, places: Array, counts: Array) -> None:
    """`places` has each item's row of `counts`, and then its column, or -1."""
    for row in range(len(batch.weights)):
        items = batch.items[batch.starts[row] : batch.starts[row + 1]]
        for consequent in items:
            if places[0, np.uint32(consequent)] >= 0:
                line = counts[places[0, consequent]]
                for item in items:
                    column = places[1, np.uint32(item)]
                    if column >= 0:
                        line[column] += batch.weights[row]


@kernel
def _list(block: _Block, cursor: Array, requirements: RuleCriteria, bar: int, nodes: Array) -> int:
    """Write a group for each consequent from `cursor[0]` on while they fit; return how many."""
    made = 0
    while cursor[0] < len(block.consequents):
        consequent, counts, first = block.consequents[cursor[0]], block.counts[cursor[0]], made
        size = requirements.item_counts[consequent]
        least = least_count(size, requirements, bar)
        for column in range(len(counts)):
            if counts[column] >= least and block.items[column] != consequent:
                if made == len(nodes):
                    return first
                item = block.items[column]
                nodes[made, COUNT], nodes[made, MATCHED] = (
                    counts[column],
                    requirements.item_counts[item],
                )
                nodes[made, CEILING], nodes[made, OPEN] = requirements.total - size, 1
                nodes[made, CONSEQUENT], nodes[made, ANTECEDENT] = consequent, item
                made += 1
        for row in range(first, made):
            nodes[row, LATER] = made - 1 - row
        cursor[0] += 1
    return made
