"""What one level is to produce, and the storing of its rules, itemsets and nodes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ...jit import Array
from ...model.goal import Thresholds
from ...model.layout import Layout
from ...model.rules import CANDIDATES, ITEMSETS, RuleBatch, RuleBucket
from ...storage import Bucket, BufferManager
from .blocks import StoredBlock
from .judging import Filters, Packing, judge_itemsets, judge_rules
from .trie import HEAD, LATER, link_siblings, mark_alive

_LARGEST_BATCH = 8 << 20
_EVERY_ITEMSET = Thresholds(0, 1, 1)


class Level(NamedTuple):
    """How to make the nodes of one length."""

    length: int
    rooted: bool
    thresholds: Thresholds
    filters: Filters
    items: Array  # int32[rank]
    layout: Layout | None  # of the rules, if they are wanted
    itemset_layout: Layout | None
    extend: bool
    blocks: Sequence[StoredBlock]
    max_bytes: int  # a task that writes more gives up

    @property
    def looks_up(self) -> bool:
        compares = self.filters.general or self.filters.improves
        return compares if self.rooted else self.layout is not None


@dataclass
class Output:
    alive: Array  # bool[rank]: whether a node has the item
    candidates: int = 0
    joins: int = 0  # the next level's candidates
    written: int = 0  # bytes
    nodes: list[Bucket] = field(default_factory=list)  # each has whole groups of siblings
    rules: list[RuleBucket] = field(default_factory=list)
    itemsets: list[RuleBucket] = field(default_factory=list)


def settle(
    buffers: BufferManager,
    level: Level,
    name: tuple[int, ...],
    nodes: Array,
    notes: Array,
    output: Output,
) -> None:
    """Store the rules and itemsets of frequent nodes, and the nodes that are to be extended."""
    store, keep = buffers.store, np.ones(len(nodes), bool)
    found = []
    if layout := level.layout:
        most = len(nodes) if level.rooted else len(nodes) * level.length + 1
        with buffers.m2.array((most, layout.words + 1)) as rules:
            packing = _packing(level, layout)
            if level.rooted:
                made = judge_rules(
                    nodes, notes, level.thresholds, level.filters, packing, rules, keep
                )
            else:
                made = judge_itemsets(nodes, notes, level.thresholds, packing, False, rules)
            if made:
                length = level.length if level.rooted else level.length - 1
                found.append(RuleBucket.write(store, length, name, RuleBatch(layout, rules[:made])))
                output.rules.append(found[-1])
    if layout := level.itemset_layout:
        with buffers.m2.array((len(nodes) + 1, layout.words + 1)) as sets:
            judge_itemsets(nodes, notes, _EVERY_ITEMSET, _packing(level, layout), True, sets)
            found.append(
                RuleBucket.write(store, level.length, name, RuleBatch(layout, sets[:-1]), ITEMSETS)
            )
            output.itemsets.append(found[-1])
    output.written += sum(each.bucket.nbytes for each in found)

    if not keep.all():
        nodes = nodes[keep]
    if level.extend and len(nodes):
        if level.rooted or level.length <= 2:  # otherwise `join` has linked them, and all stay
            link_siblings(nodes)
        output.nodes.append(
            store.write(CANDIDATES, level.length, (int(level.rooted), *name), nodes, scratch=True)
        )
        output.joins += int(nodes[:, LATER].sum())
        output.written += nodes.nbytes
        mark_alive(nodes, output.alive)


def batch_size(level: Level, room: int) -> int:
    """How many new nodes fit, with their notes and their rules."""
    layout = level.layout or level.itemset_layout
    rule_bytes = 8 * (layout.words + 1 if layout else 0) * (1 if level.rooted else level.length)
    return min(room, _LARGEST_BATCH) // (4 * (HEAD + 2 * level.length) + rule_bytes + 8)


def _packing(level: Level, layout: Layout) -> Packing:
    sizes = () if layout.positional else layout.sizes[1:]
    fields_of = np.repeat(np.arange(1, len(sizes) + 1, dtype=np.int32), np.array(sizes, int))
    return Packing(level.items, fields_of, layout.fields, *np.empty((2, level.length), np.int64))
