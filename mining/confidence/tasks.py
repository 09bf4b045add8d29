"""What a worker does in one iteration: generate candidates, count them, or merge their counters."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import nullcontext

from ...jit import Array
from ...scheduler import Block, Match, Schedule, replace_when_hyperedge_is_empty
from ...storage import Bucket, BufferManager
from .buckets import LoadedBuckets, StoredBuckets
from .counting import count
from .generation import BothBuffers, generate
from .iteration import Name, ResultWriter
from .planning import GenerationPlan, candidate_bytes


def generate_buckets(
    plans: Sequence[tuple[int, GenerationPlan]],
    block: Block | None,
    buffers: BufferManager,
    writer: ResultWriter,
) -> None:
    """Make C-buckets and store them, or count them at once if `block` has all that they match.

    They are made in both buffers (section 4.3), in all the room that the T-block leaves.
    """
    result, iteration = writer.result, writer.iteration
    fields = iteration.layout.fields

    def make(number: int, plan: GenerationPlan, tuples: Array | None) -> None:
        work = BothBuffers(buffers)
        names = ((plan.cell, number, part) for part in itertools.count())
        for made in generate(buffers, work, plan, fields):
            result.generated += len(made.records)
            if block and tuples is not None:
                count(work, made, tuples, block.matches[plan.cell], fields)
                writer.confident(next(names), made)
            else:
                for piece in _countable(
                    made, iteration.work_bytes, plan.extents[0].bucket.page_records
                ):
                    pages = writer.candidates(next(names), piece.records)
                    result.candidates.append(piece.stored_as(plan.cell, pages))

    with buffers.block(block.extents) if block else nullcontext() as tuples:
        for number, plan in plans:
            make(number, plan, tuples)


def _countable(made: LoadedBuckets, work_bytes: int, page_records: int) -> Iterator[LoadedBuckets]:
    """Cut C-buckets at pages, so that `work_bytes` holds a piece with its index, or two copies."""
    record = made.records[0].nbytes
    candidate = candidate_bytes(record)
    beside_index = (work_bytes - made.largest * (candidate - record)) // record
    most = max(1, work_bytes // candidate - 1, min(beside_index, work_bytes // (2 * record)))
    return made.pieces(most if len(made.records) <= most else most - most % page_records or most)


def count_buckets(
    number: int,
    schedule: Schedule,
    candidates: Sequence[StoredBuckets],
    shared: set[int],
    buffers: BufferManager,
    writer: ResultWriter,
) -> None:
    """Count stored C-buckets against the T-blocks of the schedule with this number (section 3.3).

    Where other schedules match a cell too, it is `shared`, and its counters are left to be merged.
    """
    buffers.headroom = writer.iteration.work_bytes
    stored_in = {stored.pages: stored for stored in candidates}
    by_cell: dict[int, list[Bucket]] = {}
    for stored in candidates:
        by_cell.setdefault(stored.cell, []).append(stored.pages)

    def write_back(pages: Bucket, records: Array) -> Bucket:
        return writer.candidates((*generated_as(pages), number), records)

    def count_match(match: Match) -> None:
        cell, masks, ends, pages = stored_in[match.bucket]
        loaded = LoadedBuckets(masks, ends, match.candidates)
        count(buffers.m2, loaded, match.tuples, match.ranges, writer.iteration.layout.fields)
        if match.hyperedge_is_empty and cell in shared:
            copy = write_back(pages, loaded.records)
            writer.result.candidates.append(loaded.stored_as(cell, copy))
        elif match.hyperedge_is_empty:
            writer.confident(generated_as(pages), loaded)

    replace_when_hyperedge_is_empty(buffers, schedule, by_cell, count_match, write_back)


def merge_counters(
    copies: Sequence[Sequence[StoredBuckets]], buffers: BufferManager, writer: ResultWriter
) -> None:
    """Sum the counters of each C-bucket's copies, and keep its rules."""
    for first, *others in copies:
        with buffers.pinned(first.pages) as records:
            for other in others:
                with buffers.pinned(other.pages) as counted:
                    records[:, -1] += counted[:, -1]
            merged = LoadedBuckets(first.masks, first.ends, records)
            writer.confident(generated_as(first.pages), merged)


def generated_as(pages: Bucket) -> Name:
    """The id (cell, plan, part) of a C-bucket's pages, or of those that they are a copy of."""
    return pages.id[:3]  # type: ignore[index, return-value]
