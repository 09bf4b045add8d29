"""What a worker does within one level: generate, count a lane of T-blocks, or merge counters."""

from collections import Counter
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import NamedTuple

from ...jit import Array
from ...model.goal import Thresholds
from ...model.layout import Layout
from ...model.rules import CANDIDATES, RULES, RuleBatch, RuleBucket
from ...scheduler import Block, Lane
from ...storage import BufferManager, PageStore
from .cluster import Cluster, Loaded
from .counting import count, keep_confident, keep_shown
from .generation import generate
from .recipes import Recipe

Name = tuple[int, ...]


class Level(NamedTuple):
    length: int
    layout: Layout
    thresholds: (
        Thresholds  # with a minimum count of 1, since a rare rule can lead to a frequent one
    )
    wanted: Array  # bool[class code]
    room: int  # of M2, for one recipe or one C-bucket at work
    min_count: int
    shown: bool  # whether any rule of this length belongs in the result
    hides: bool  # whether some may not; then all of them go to scratch for the next level


@dataclass
class Output:
    generated: int = 0
    candidates: list[Cluster] = field(default_factory=list)  # still to be counted, or merged
    rules: list[Cluster] = field(default_factory=list)
    shown: list[RuleBucket] = field(default_factory=list)

    def absorb(self, other: "Output") -> None:
        self.generated += other.generated
        self.candidates += other.candidates
        self.rules += other.rules
        self.shown += other.shown

    def settle(self, store: PageStore, level: Level, cell: int, name: Name, done: Loaded) -> None:
        """Keep the rules among fully counted candidates. This overwrites the records."""
        fields = level.layout.fields
        rules = keep_confident(done, level.thresholds, level.wanted, fields)
        records = rules.records
        if len(records) and level.hides:
            pages = store.write(RULES, level.length, ("all", *name), records, scratch=True)
            self.rules.append(rules.stored_as(cell, pages))
            kept = level.shown and keep_shown(records, level.length, level.min_count, fields)
            records = records[:kept]
        if len(records):
            found = RuleBucket.write(store, level.length, name, RuleBatch(level.layout, records))
            self.shown.append(found)
            if not level.hides:
                self.rules.append(rules.stored_as(cell, found.bucket))


def generate_buckets(
    buffers: BufferManager, level: Level, recipes: Sequence[tuple[int, Recipe]], block: Block | None
) -> Output:
    """Make C-buckets and store them, or count them at once if `block` is their only T-block."""
    output, fields = Output(), level.layout.fields
    with buffers.block(block.extents) if block else nullcontext() as tuples:
        for number, recipe in recipes:
            for part, made in enumerate(generate(buffers, recipe, fields, level.room)):
                output.generated += len(made.records)
                name = recipe.cell, number, part
                if block and tuples is not None:
                    count(buffers.m2, made, tuples, block.matches[recipe.cell], fields)
                    output.settle(buffers.store, level, recipe.cell, name, made)
                else:
                    pages = buffers.store.write(
                        CANDIDATES, level.length, name, made.records, scratch=True
                    )
                    output.candidates.append(made.stored_as(recipe.cell, pages))
    return output


def count_lane(
    buffers: BufferManager,
    level: Level,
    number: int,
    lane: Lane,
    clusters: Sequence[Cluster],
    shared: set[int],
) -> Output:
    """Count every matching C-bucket against each T-block in turn (section 3.3).

    A C-bucket that finds no room in M2 is written back with its counters, to a copy of this lane's.
    So is one whose cell is `shared` with other lanes, once this lane is done with it.
    """
    output, store = Output(), buffers.store
    buffers.headroom = level.room
    blocks_left = Counter(cell for block in lane for cell in block.matches)
    current: dict[int, list[Cluster]] = {}
    for cluster in clusters:
        current.setdefault(cluster.cell, []).append(cluster)
    for block in lane:
        with buffers.block(block.extents) as tuples:
            for cell, ranges in block.matches.items():
                blocks_left[cell] -= 1
                for at, cluster in enumerate(current.get(cell, [])):
                    name = origin(cluster)
                    with buffers.pinned(cluster.pages, keep=blocks_left[cell] > 0) as records:
                        loaded = Loaded(cluster.masks, cluster.ends, records)
                        count(buffers.m2, loaded, tuples, ranges, level.layout.fields)
                        if not blocks_left[cell] and cell not in shared:
                            output.settle(store, level, cell, name, loaded)
                        elif not buffers.holds(cluster.pages):
                            copy = store.write(
                                CANDIDATES, level.length, (*name, number), records, scratch=True
                            )
                            current[cell][at] = cluster._replace(pages=copy)
    output.candidates = [cluster for cell in sorted(shared) for cluster in current.get(cell, [])]
    return output


def merge_counters(
    buffers: BufferManager, level: Level, groups: Sequence[Sequence[Cluster]]
) -> Output:
    """Sum the lanes' copies of each C-bucket."""
    output = Output()
    for first, *others in groups:
        with buffers.pinned(first.pages) as records:
            for other in others:
                with buffers.pinned(other.pages) as counted:
                    records[:, -1] += counted[:, -1]
            done = Loaded(first.masks, first.ends, records)
            output.settle(buffers.store, level, first.cell, origin(first), done)
    return output


def origin(cluster: Cluster) -> Name:
    """The id under which the C-bucket, or the one that it is a copy of, was generated."""
    return cluster.pages.id[:3]  # type: ignore[index, return-value]
