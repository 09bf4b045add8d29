"""A worker's share of the search: depth first, a batch of nodes at a time.

Counting a batch takes one pass over the slices for the counts, and one for the antecedents' counts
of the nodes that survive, so the search is the same whether or not the slices fit M1. A task stops
after a fixed amount of work and stores the nodes that it has not visited.
"""

import itertools
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ...jit import Array, kernel
from ...model.layout import pack_counts
from ...model.rules import CANDIDATES
from ...storage import Bucket, BucketId, BufferManager
from .bitmaps import NodeCounter, SlicedBitmaps, open_counter
from .nodes import (
    ANTECEDENT,
    CONSEQUENT,
    COUNT,
    LATER,
    MATCHED,
    OPEN,
    RANK,
    SPARE_BYTES,
    RuleCriteria,
    any_promising,
    batch_bytes,
    charge_item_array,
    expand,
    judge,
    length_of,
    new_nodes,
    pruned,
    reaches,
)
from .ranks import TopRules, score_in

_FIRST_BATCH = 1024  # nodes; batches start small, while the bar rises fastest


class RoundPlan(NamedTuple):
    """The arguments that a task gets for one round of the search."""

    name: tuple[int | str, ...]  # starts the ids of the buckets that it writes
    requirements: RuleCriteria
    size: int  # the K of the best K
    known: Array  # the ranks of the best so far
    max_bytes: int  # for the best rules
    searched: int  # rules up to this length have been found
    limit: int  # the longest rule to look for
    work: int  # after which it stops
    frontier_bytes: int  # that it may store

    def new_best(self) -> TopRules:
        return TopRules(self.size, self.known, self.max_bytes)


class NodeShare(NamedTuple):
    """Of a bucket's nodes, every `step`-th from `first` is to have its children visited."""

    nodes: Bucket
    first: int = 0
    step: int = 1

    def split(self, ways: int) -> list["NodeShare"]:
        firsts = range(self.first, self.nodes.records, self.step)[:ways]
        return [NodeShare(self.nodes, first, self.step * ways) for first in firsts]


@dataclass
class RoundResult:
    """The rules that a task found, and the nodes that it left for later."""

    found: list[Array] = field(default_factory=list)
    left: list[NodeShare] = field(default_factory=list)
    counted: dict[int, int] = field(default_factory=dict)  # nodes, by length
    frontier: list[Bucket] = field(default_factory=list)  # the promising nodes at the limit
    frontier_bytes: int = 0  # counts those that there was no room to store, too


def best_bytes(m2_bytes: int) -> int:
    return max(m2_bytes // 12, SPARE_BYTES)


def as_rules(nodes: Array) -> Array:
    """Judged nodes in the form that `TopRules` takes."""
    counts = pack_counts(nodes[:, COUNT], nodes[:, MATCHED])
    items = np.sort(nodes[:, ANTECEDENT:], axis=1)
    return np.column_stack([nodes[:, RANK], counts, nodes[:, CONSEQUENT], items])


def write_nodes(buffers: BufferManager, name: BucketId, nodes: Array) -> Bucket:
    return buffers.store.write(CANDIDATES, length_of(nodes), name, nodes, scratch=True)


def search_shares(
    buffers: BufferManager, plan: RoundPlan, bitmaps: SlicedBitmaps, shares: list[NodeShare]
) -> RoundResult:
    with open_counter(buffers, bitmaps) as counter:
        searcher = _Searcher(buffers, plan, counter)
        for share in shares:
            searcher.take(share)
    searcher.output.found = list(searcher.best.rules.values())
    return searcher.output


class _Searcher:
    def __init__(self, buffers: BufferManager, plan: RoundPlan, counter: NodeCounter) -> None:
        self._buffers, self._plan, self._counter = buffers, plan, counter
        self._requirements = plan.requirements
        self._batch = _FIRST_BATCH
        self._names = ((*plan.name, serial) for serial in itertools.count())
        self.best, self.output = plan.new_best(), RoundResult()

    def take(self, share: NodeShare) -> None:
        if self._counter.work > self._plan.work:
            self.output.left.append(share)
            return
        with charge_item_array(self._buffers.m2, share.nodes.nbytes):
            nodes = self._buffers.store.read(share.nodes)
            nodes[np.arange(len(nodes)) % share.step != share.first, OPEN] = 0
            self._descend(pruned(nodes, self._requirements, self.best.bar, judged=True))

    def _descend(self, nodes: Array) -> None:
        """Visit what lies below some judged nodes, or leave it for another task."""
        m2, cursor = self._buffers.m2, np.zeros(1, np.int64)
        while cursor[0] < len(nodes):
            children = self._visit_children(nodes, cursor)
            if length_of(children) == self._plan.limit:
                self._add_to_frontier(children)
            elif self._counter.work > self._plan.work or m2.used + children.nbytes > m2.free:
                self._leave(children)
            else:
                with m2.hold(children.nbytes):
                    self._descend(children)
            if self._counter.work > self._plan.work:
                self._leave(nodes[cursor[0] :])
                return

    def _leave(self, nodes: Array) -> None:
        if any_promising(nodes, self._requirements, self.best.bar):
            self.output.left.append(NodeShare(write_nodes(self._buffers, next(self._names), nodes)))

    def _add_to_frontier(self, nodes: Array) -> None:
        if any_promising(nodes, self._requirements, self.best.bar):
            self.output.frontier_bytes += nodes.nbytes
            if self.output.frontier_bytes <= self._plan.frontier_bytes:
                self.output.frontier.append(write_nodes(self._buffers, next(self._names), nodes))

    def _visit_children(self, nodes: Array, cursor: Array) -> Array:
        """Count and judge the next batch, and return those that may lead further."""
        requirements, best, length = self._requirements, self.best, length_of(nodes) + 1
        room = max(min(self._room(length), self._batch), nodes[cursor[0], LATER])
        children = np.empty((room, ANTECEDENT + length), np.int64)
        with charge_item_array(self._buffers.m2, 4 * children.nbytes):
            children = children[: expand(nodes, cursor, requirements, best.bar, children)]
            self._batch += len(children) // 2
            self.output.counted[length] = self.output.counted.get(length, 0) + len(children)
            self._counter.count(children)
            children = pruned(children, requirements, best.bar, judged=False)
            self._counter.match(children)
            judge(children, requirements, best.bar)
            if length > self._plan.searched:
                self._offer(children[children[:, RANK] > 0])
            return pruned(children, requirements, best.bar, judged=True).copy()

    def _room(self, length: int) -> int:
        return max(1, batch_bytes(self._buffers.m2.capacity) // new_nodes(1, length).nbytes)

    def _offer(self, nodes: Array) -> None:
        """Keep those that beat every shorter rule. The best go first, and spare the others."""
        nodes = nodes[np.argsort(-nodes[:, RANK])]
        step = max(self.best.size, 64)
        while len(nodes := nodes[nodes[:, RANK] >= self.best.bar]):
            some, nodes = nodes[:step], nodes[step:]
            stands = np.ones(len(some), bool)
            self._compare(some, np.arange(len(some)), np.zeros(len(some), np.int64), stands)
            self.best.add(as_rules(some[stands]))

    def _compare(self, nodes: Array, owners: Array, firsts: Array, stands: Array) -> None:
        """Clear `stands` for the owners whose RANK is equalled by a part of one of their nodes.

        A node may lose only its items from `firsts` on, so each part is met once. SHORTER has
        covered the parts of one item.
        """
        length = length_of(nodes) - 1
        step = max(1, self._room(length) // (length + 1) ** 2)
        for start in range(0, len(nodes) if length > 1 else 0, step):
            some = slice(start, start + step)
            droppable = stands[owners[some], None] & (np.arange(length + 1) >= firsts[some, None])
            rows, dropped = np.nonzero(droppable)
            rows += start
            kept = np.arange(length) + (np.arange(length) >= dropped[:, None])
            parts = new_nodes(len(rows), length)
            parts[:, [RANK, CONSEQUENT]] = nodes[rows[:, None], [RANK, CONSEQUENT]]
            parts[:, ANTECEDENT:] = nodes[rows[:, None], ANTECEDENT + kept]
            self._counter.count(parts)
            self._counter.match(parts)
            _compare(parts, owners[rows], self._requirements, stands)
            further = parts[:, OPEN] > 0
            self._compare(parts[further], owners[rows[further]], dropped[further], stands)


@kernel
def _compare(parts: Array, owners: Array, requirements: RuleCriteria, stands: Array) -> None:
    """A part is OPEN if its own parts, which have its exceptions or more, might equal the rule."""
    for row in range(len(parts)):
        count, matched = parts[row, COUNT], parts[row, MATCHED]
        size, tie = requirements.item_counts[parts[row, CONSEQUENT]], score_in(parts[row, RANK]) - 1
        if reaches(count, matched, size, tie, requirements):
            stands[owners[row]] = False
        else:
            parts[row, OPEN] = reaches(size, size + matched - count, size, tie, requirements)
