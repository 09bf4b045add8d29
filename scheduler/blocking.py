"""T-blocking (the paper's section 3.3): which T-buckets share M1, and which worker takes them."""

import functools
import random
from collections.abc import Callable, Container, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ..jit import Array
from ..storage import Extent, in_batches
from .budget import Budget
from .hypergraph import Hypergraph

Group = list[int]  # vertices


class Block(NamedTuple):
    """A T-block: the T-buckets that are in M1 together, end to end."""

    extents: list[Extent]
    matches: dict[int, Array]  # by cell, int64[n, 2]: the ranges of tuples that its C-buckets match

    @property
    def nbytes(self) -> int:
        return sum(extent.nbytes for extent in self.extents)

    def only(self, cells: Container[int]) -> "Block":
        """The same T-block, for a task that has the C-buckets of these cells alone."""
        return Block(self.extents, {c: runs for c, runs in self.matches.items() if c in cells})

    @staticmethod
    def with_whole_edges(graph: Hypergraph, room: int, workers: int) -> Iterator["Block"]:
        """T-blocks of at most `room` bytes, each with the cells whose whole hyperedge it holds.

        The C-buckets of such a cell can be counted as they are made. T is cut along each
        partitioned attribute in turn. After the first cut, a T-block is worth reading only if that
        moves fewer bytes than storing its C-buckets. No cell is in two of the T-blocks.
        """
        waiting, room = dict(graph.edges), _room(graph, room, workers)
        for leading in range(max(1, len(graph.partition.sizes))):
            groups = list(_by_cell(graph, room, leading))
            group_of = np.empty(len(graph.vertices), np.int64)
            for number, group in enumerate(groups):
                group_of[group] = number
            held: dict[int, set[int]] = {}
            for cell, members in waiting.items():
                if len(owners := set(group_of[members].tolist())) == 1:
                    held.setdefault(owners.pop(), set()).add(cell)
            for cells in held.values():
                matched = [*set(np.concatenate([waiting[cell] for cell in cells]).tolist())]
                size, saved = graph.sizes[matched].sum(), 2 * sum(graph.weights[c] for c in cells)
                if size <= room and (not leading or size < saved):
                    yield _block(graph, matched, cells)
                    for cell in cells:
                        del waiting[cell]
            if not waiting:
                return


Schedule = list[Block]  # the T-blocks that one worker counts, in order


def plan_schedules(
    graph: Hypergraph, blocking: str, budget: Budget, seed: int = 0
) -> list[Schedule]:
    """Disjoint T-blocks of at most M1 bytes, in at most one schedule for each worker.

    `seed` chooses the order of random blocking.
    """
    strategies: dict[str, Callable[[Hypergraph, int], Iterator[Group]]] = {
        "auto": _by_cell,
        "random": functools.partial(_at_random, seed=seed),
        "heuristic-1": _heuristic_1,
        "heuristic-2": _heuristic_2,
    }
    total = int(graph.sizes.sum())
    shares: dict[int, list[Group]] = {}
    before = 0
    for group in strategies[blocking](graph, _room(graph, budget.m1, budget.workers)):
        size = int(graph.sizes[group].sum())
        shares.setdefault((before + size // 2) * budget.workers // total, []).append(group)
        before += size
    return [
        [_block(graph, group, graph.weights) for group in _packed(graph, groups, budget.m1)]
        for groups in shares.values()
    ]


def _room(graph: Hypergraph, room: int, workers: int) -> int:
    """A T-block is also held to about one worker's share of T."""
    return min(room, max(int(1.1 * graph.sizes.sum() / workers), int(graph.sizes.max())))


def _by_cell(graph: Hypergraph, room: int, leading: int = 0) -> Iterator[Group]:
    """Keep together the T-buckets that agree on the partitioned attributes, from `leading` on."""

    def split(members: Array, depth: int) -> Iterator[Group]:
        if graph.sizes[members].sum() <= room:
            yield members.tolist()
        elif depth == graph.digits.shape[1]:
            yield from ([member] for member in members.tolist())
        else:
            digits = graph.digits[members, (leading + depth) % graph.digits.shape[1]]
            for digit in sorted(set(digits.tolist())):
                yield from split(members[digits == digit], depth + 1)

    return split(np.arange(len(graph.vertices)), 0)


def _at_random(graph: Hypergraph, room: int, seed: int) -> Iterator[Group]:
    order = list(range(len(graph.vertices)))
    random.Random(seed).shuffle(order)
    return _packed(graph, ([vertex] for vertex in order), room)


def _heuristic_1(graph: Hypergraph, room: int) -> Iterator[Group]:
    """The more T-buckets match a C-bucket, the sooner they are read, and together.

    Hyperedges that fit a T-block go first. Within one that does not, the same rule chooses.
    """
    edges = {cell: set(members.tolist()) for cell, members in graph.edges.items()}
    sizes = graph.sizes.tolist()

    def fits(members: set[int]) -> bool:
        return sum(sizes[vertex] for vertex in members) <= room

    def split(members: set[int]) -> Iterator[Group]:
        cells = sorted({cell for vertex in members for cell in graph.incident[vertex]})
        while not fits(members):
            shared = {cell: members & edges[cell] for cell in cells}
            cells = [cell for cell in cells if shared[cell]]
            ranked = [
                (fits(shared[cell]), len(shared[cell]) * graph.weights[cell], cell)
                for cell in cells
                if len(shared[cell]) < len(members)
            ]
            chosen = shared[max(ranked)[2]] if ranked else {min(members)}
            members = members - chosen
            yield from split(chosen)
        yield sorted(members)

    return _packed(graph, split(set(range(len(graph.vertices)))), room)


def _heuristic_2(graph: Hypergraph, room: int) -> Iterator[Group]:
    """The more C-buckets match a T-bucket, the sooner it is read.

    A T-block opens with the T-bucket that the most match. After that, the C-buckets that count are
    those which the T-block reads already.
    """
    degrees = np.array([sum(graph.weights[cell] for cell in cells) for cells in graph.incident])
    waiting = np.ones(len(graph.vertices), bool)
    while waiting.any():
        group: Group = []
        read: set[int] = set()
        shared, free = np.zeros_like(degrees), room
        while (fitting := np.flatnonzero(waiting & (graph.sizes <= free))).size:
            vertex = int(fitting[(shared if group else degrees)[fitting].argmax()])
            group.append(vertex)
            waiting[vertex] = False
            free -= graph.sizes[vertex]
            for cell in set(graph.incident[vertex]) - read:
                shared[graph.edges[cell]] += graph.weights[cell]
                read.add(cell)
        yield group


def _packed(graph: Hypergraph, groups: Iterable[Group], room: int) -> Iterator[Group]:
    """Join neighbouring groups while they fit."""
    for batch in in_batches(groups, room, lambda group: int(graph.sizes[group].sum())):
        yield [vertex for group in batch for vertex in group]


def _block(graph: Hypergraph, group: Group, cells: Container[int]) -> Block:
    ranges: dict[int, list[list[int]]] = {}
    extents, start = [], 0
    for vertex in sorted(group):
        extents.append(graph.vertices[vertex].extent)
        stop = start + extents[-1].records
        for cell in filter(cells.__contains__, graph.incident[vertex]):
            runs = ranges.setdefault(cell, [])
            if runs and runs[-1][1] == start:
                runs[-1][1] = stop
            else:
                runs.append([start, stop])
        start = stop
    return Block(extents, {cell: np.array(runs, np.int64) for cell, runs in ranges.items()})
