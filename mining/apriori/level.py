"""What one level is to produce, and the storing of its rules and nodes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ...jit import Array
from ...model.goal import Thresholds
from ...model.layout import Layout
from ...model.rules import CANDIDATES, RuleBatch, RuleBucket
from ...storage import Bucket, BufferManager, Extent, PageStore
from .blocks import StoredBlock
from .judging import RankFields, RedundancyFilters, judge_itemsets, judge_rules
from .trie import HEAD, LATER, link_siblings, mark_alive

_SMALL_BUCKET = 512 << 10


class LevelPlan(NamedTuple):
    """How to make the nodes of one length."""

    length: int
    rooted: bool
    thresholds: Thresholds
    filters: RedundancyFilters
    items: Array  # int32[rank]
    layout: Layout | None  # of the rules, unless a single item gives none
    extend: bool
    blocks: Sequence[StoredBlock]
    quota: int  # bytes, after which a task returns
    item_counts: Array  # int64[rank]; for the first level only
    is_root: Array  # uint8[rank]; likewise
    total: int

    @property
    def looks_up(self) -> bool:
        compares = self.filters.general or self.filters.improves
        return compares if self.rooted else self.layout is not None


class NodeRange(NamedTuple):
    """Nodes to extend: those of the extents, from the one at `start`."""

    number: int  # its place in the level
    extents: list[Extent]
    start: int = 0


@dataclass
class LevelResult:
    alive: Array  # bool[rank]: whether a node has the item
    candidates: int = 0
    joins: int = 0  # the next level's candidates
    joined: int = 0  # how many of this level's are done
    written: int = 0  # bytes
    nodes: list[Bucket] = field(default_factory=list)  # each has whole groups of siblings
    rules: list[RuleBucket] = field(default_factory=list)
    unfinished: list[NodeRange] = field(default_factory=list)

    def add_rules(
        self, store: PageStore, level: LevelPlan, name: tuple[int, ...], batch: RuleBatch
    ) -> None:
        """Small batches share a bucket, since every process holds the directory of buckets."""
        self.written += batch.records.nbytes
        if self.rules and self.rules[-1].bucket.nbytes < _SMALL_BUCKET:
            self.rules[-1] = self.rules[-1].extended(store, batch)
        else:
            length = level.length if level.rooted else level.length - 1
            self.rules.append(RuleBucket.write(store, length, name, batch))


def store_nodes(
    buffers: BufferManager,
    level: LevelPlan,
    name: tuple[int, ...],
    nodes: Array,
    subset_counts: Array,
    result: LevelResult,
) -> None:
    """Store the rules of frequent nodes, and the nodes that are to be extended."""
    store, keep = buffers.store, np.ones(len(nodes), bool)
    if layout := level.layout:
        most = len(nodes) if level.rooted else len(nodes) * level.length + 1
        with buffers.m2.array((most, layout.words + 1)) as rules:
            packing = _packing(level, layout)
            if level.rooted:
                made = judge_rules(
                    nodes, subset_counts, level.thresholds, level.filters, packing, rules, keep
                )
            else:
                made = judge_itemsets(nodes, subset_counts, level.thresholds, packing, rules)
            if made:
                result.add_rules(store, level, name, RuleBatch(layout, rules[:made]))

    if not keep.all():
        nodes = nodes[keep]
    if level.extend and len(nodes):
        if level.length == 1:
            nodes[:, LATER] = 1
        elif level.rooted or level.length == 2:  # otherwise `join` has linked them, and all stay
            link_siblings(nodes)
        result.nodes.append(store.write(CANDIDATES, level.length, name, nodes, scratch=True))
        result.joins += int(nodes[:, LATER].sum())
        result.written += nodes.nbytes
        mark_alive(nodes, result.alive)


def node_bytes(level: LevelPlan) -> int:
    """The most that a new node takes, with its subsets' counts and its rules."""
    layout = level.layout
    rule_bytes = 8 * (layout.words + 1 if layout else 0) * (1 if level.rooted else level.length)
    return 4 * (HEAD + 2 * level.length) + rule_bytes + 8


def _packing(level: LevelPlan, layout: Layout) -> RankFields:
    sizes = () if layout.positional else layout.sizes[1:]
    fields_of = np.repeat(np.arange(1, len(sizes) + 1, dtype=np.int32), np.array(sizes, int))
    return RankFields(level.items, fields_of, layout.fields, *np.empty((2, level.length), np.int64))
