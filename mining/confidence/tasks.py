"""What a worker does in one iteration: generate candidates, count them, or merge their counters."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import NamedTuple

from ...jit import Array
from ...model.goal import Thresholds
from ...model.layout import Layout
from ...model.rules import CANDIDATES, RULES, RuleBatch, RuleBucket
from ...scheduler import Block, Match, Schedule, replace_when_hyperedge_is_empty
from ...storage import Bucket, BufferManager, PageStore
from .buckets import LoadedBuckets, StoredBuckets
from .counting import count, keep_confident, keep_reported
from .generation import generate
from .planning import GenerationPlan

Name = tuple[int, ...]


class Iteration(NamedTuple):
    """What every task knows of the iteration that finds the rules of one length."""

    length: int
    layout: Layout
    thresholds: Thresholds  # with no minimum count, since a rare rule can lead to a frequent one
    wanted: Array  # bool[class code]
    work_bytes: int  # of M2, for one plan or for the C-bucket that is being counted
    min_count: int
    reports_any: bool  # whether confident rules of this length can belong in the result
    reports_all: bool  # if not, the next iteration reads a scratch copy that has them all


@dataclass
class IterationResult:
    """What a task made, or the sum of what several did."""

    generated: int = 0
    candidates: list[StoredBuckets] = field(default_factory=list)  # yet to be counted, or merged
    rules: list[StoredBuckets] = field(default_factory=list)  # the paper's Rule_k
    reported: list[RuleBucket] = field(default_factory=list)  # the part of it for the result

    def add(self, other: "IterationResult") -> None:
        self.generated += other.generated
        self.candidates += other.candidates
        self.rules += other.rules
        self.reported += other.reported

    def store_confident(
        self, store: PageStore, iteration: Iteration, name: Name, counted: LoadedBuckets
    ) -> None:
        """Write the rules among fully counted candidates. This overwrites the records."""
        length, layout = iteration.length, iteration.layout
        rules = keep_confident(counted, iteration.thresholds, iteration.wanted, layout.fields)
        records = rules.records
        if len(records) and not iteration.reports_all:
            pages = store.write(RULES, length, ("all", *name), records, scratch=True)
            self.rules.append(rules.stored_as(name[0], pages))
            limits = length, iteration.min_count, layout.fields
            records = records[: iteration.reports_any and keep_reported(records, *limits)]
        if len(records):
            reported = RuleBucket.write(store, length, name, RuleBatch(layout, records))
            self.reported.append(reported)
            if iteration.reports_all:
                self.rules.append(rules.stored_as(name[0], reported.bucket))


def generate_buckets(
    buffers: BufferManager,
    iteration: Iteration,
    plans: Sequence[tuple[int, GenerationPlan]],
    block: Block | None,
) -> IterationResult:
    """Make C-buckets and store them, or count them at once if `block` is their only T-block."""
    result, store, fields = IterationResult(), buffers.store, iteration.layout.fields

    def make(number: int, plan: GenerationPlan, tuples: Array | None) -> None:
        for part, made in enumerate(generate(buffers, plan, fields, iteration.work_bytes)):
            result.generated += len(made.records)
            name = plan.cell, number, part
            if block and tuples is not None:
                count(buffers.m2, made, tuples, block.matches[plan.cell], fields)
                result.store_confident(store, iteration, name, made)
            else:
                pages = store.write(CANDIDATES, iteration.length, name, made.records, scratch=True)
                result.candidates.append(made.stored_as(plan.cell, pages))

    with buffers.block(block.extents) if block else nullcontext() as tuples:
        for number, plan in plans:
            make(number, plan, tuples)
    return result


def count_buckets(
    buffers: BufferManager,
    iteration: Iteration,
    number: int,
    schedule: Schedule,
    candidates: Sequence[StoredBuckets],
    shared: set[int],
) -> IterationResult:
    """Count stored C-buckets against the T-blocks of the schedule with this number (section 3.3).

    Where other schedules match a cell too, it is `shared`, and its counters are left to be merged.
    """
    result, store = IterationResult(), buffers.store
    buffers.headroom = iteration.work_bytes
    stored_in = {stored.pages: stored for stored in candidates}
    by_cell: dict[int, list[Bucket]] = {}
    for stored in candidates:
        by_cell.setdefault(stored.cell, []).append(stored.pages)

    def write_back(pages: Bucket, records: Array) -> Bucket:
        name = *generated_as(pages), number
        return store.write(CANDIDATES, iteration.length, name, records, scratch=True)

    def count_match(match: Match) -> None:
        cell, masks, ends, pages = stored_in[match.bucket]
        loaded = LoadedBuckets(masks, ends, match.candidates)
        count(buffers.m2, loaded, match.tuples, match.ranges, iteration.layout.fields)
        if match.hyperedge_is_empty and cell in shared:
            result.candidates.append(loaded.stored_as(cell, write_back(pages, loaded.records)))
        elif match.hyperedge_is_empty:
            result.store_confident(store, iteration, generated_as(pages), loaded)

    replace_when_hyperedge_is_empty(buffers, schedule, by_cell, count_match, write_back)
    return result


def merge_counters(
    buffers: BufferManager, iteration: Iteration, copies: Sequence[Sequence[StoredBuckets]]
) -> IterationResult:
    """Sum the counters of each C-bucket's copies, and keep its rules."""
    result = IterationResult()
    for first, *others in copies:
        with buffers.pinned(first.pages) as records:
            for other in others:
                with buffers.pinned(other.pages) as counted:
                    records[:, -1] += counted[:, -1]
            merged = LoadedBuckets(first.masks, first.ends, records)
            result.store_confident(buffers.store, iteration, generated_as(first.pages), merged)
    return result


def generated_as(pages: Bucket) -> Name:
    """The id (cell, plan, part) of a C-bucket's pages, or of those that they are a copy of."""
    return pages.id[:3]  # type: ignore[index, return-value]
