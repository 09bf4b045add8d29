"""Candidate generation, step 1 (section 3.2): prune by bucket ids alone, with no I/O.

A C-bucket is planned only if, for every attribute that it lacks, some R-bucket projects onto it.
The survivors are grouped into plans, each of which fits in memory with its pages of rules.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...jit import Array, kernel
from ...model.hashing import index_bytes
from ...scheduler import Partition
from ...storage import Extent
from .buckets import StoredBuckets, lengths

# The columns of `GenerationPlan.sources`.
START, STOP, ATTRIBUTE = range(3)

# What planning needs for each (R-bucket, attribute) pair of a level.
PLANNING_BYTES = 128


class GenerationPlan(NamedTuple):
    """How to make some C-buckets of one cell.

    Bucket b is made from `sources[ends[b - 1] : ends[b]]`. A source is a range of the records in
    `extents`, laid end to end, and the attribute that is projected away. The sources of one
    attribute are adjacent, and the attribute with the fewest rules is first.
    """

    cell: int
    masks: Array
    ends: Array
    sources: Array
    extents: list[Extent]
    bounds: Array  # int64[bucket]: the rules of that first attribute, which bound the candidates
    work_bytes: int  # the most that it may hold
    streamed: bool  # one bucket whose rules do not fit that: source s is extent s

    @property
    def cost(self) -> int:
        """How many rules are projected."""
        return int((self.sources[:, STOP] - self.sources[:, START]).sum())


class _Directory(NamedTuple):
    """Every R-bucket of a level: its id, and its range of the records of `rules[owner]`."""

    cell: Array
    mask: Array
    owner: Array
    start: Array
    stop: Array


class _Targets(NamedTuple):
    """The surviving C-buckets, by cell. Each has `rows[ends[t - 1] : ends[t]]` of the directory."""

    cell: Array
    mask: Array
    bounds: Array
    ends: Array
    rows: Array
    dropped: Array  # the attribute of each of those rows


class CandidatePlans(NamedTuple):
    """The C-buckets of one level, before it is settled how much memory each cell is made in."""

    weights: dict[int, int]  # by cell: the most bytes that its candidates can take
    plans: Callable[[Callable[[int], int]], Iterator[GenerationPlan]]  # given each cell's memory


def plan_seeds(buckets: Sequence[StoredBuckets]) -> CandidatePlans:
    """Make each T-bucket's distinct tuples the longest candidates (section 3.1)."""

    def plans(work_bytes: Callable[[int], int]) -> Iterator[GenerationPlan]:
        for cell, masks, ends, pages in buckets:
            sources, room = np.array([[0, pages.records, 0]]), work_bytes(cell)
            streamed = pages.nbytes + pages.records * candidate_bytes(pages.record_bytes) > room
            yield GenerationPlan(
                cell, masks, np.ones(1, int), sources, [pages.whole()], ends, room, streamed
            )

    return CandidatePlans({each.cell: each.pages.nbytes for each in buckets}, plans)


def plan_candidates(
    rules: Sequence[StoredBuckets], attributes: int, partition: Partition
) -> CandidatePlans:
    """Make the next level's C-buckets from these R-buckets."""
    sizes = [len(each.masks) for each in rules]
    stop = np.concatenate([each.ends for each in rules])
    directory = _Directory(
        np.repeat([each.cell for each in rules], sizes),
        np.concatenate([each.masks for each in rules]),
        np.repeat(np.arange(len(rules)), sizes),
        stop - np.concatenate([lengths(each.ends) for each in rules]),
        stop,
    )
    targets = _intersect_ids(directory, attributes, partition)
    firsts = np.flatnonzero(_changes(targets.cell))
    weights = np.add.reduceat(targets.bounds, firsts) * rules[0].pages.record_bytes
    by_cell = dict(zip(targets.cell[firsts].tolist(), weights.tolist(), strict=True))

    def plans(work_bytes: Callable[[int], int]) -> Iterator[GenerationPlan]:
        rooms = np.repeat([*map(work_bytes, by_cell)], np.diff([*firsts, len(targets.cell)]))
        return _plans(rules, directory, targets, rooms) if by_cell else iter(())

    return CandidatePlans(by_cell, plans)


def planning_bytes(attributes: int) -> int:
    """For each cell: the widest level has a bucket id for each set of half the attributes."""
    return math.comb(attributes, attributes // 2) * math.ceil(attributes / 2) * PLANNING_BYTES


def candidate_bytes(record_bytes: int) -> int:
    """The most that a candidate takes of memory: its record, its index entry, and its siblings'."""
    return record_bytes + index_bytes(record_bytes) + 20


def _intersect_ids(directory: _Directory, attributes: int, partition: Partition) -> _Targets:
    """Figure 2, lines 1 to 4. A group survives on its distinct attributes, not its tuples."""
    rows, dropped = np.nonzero(directory.mask[:, None] >> np.arange(attributes) & 1)
    cell = partition.project(directory.cell[rows], dropped)
    mask = directory.mask[rows] ^ (1 << dropped)
    order = np.lexsort((dropped, mask, cell))
    rows, dropped, cell, mask = rows[order], dropped[order], cell[order], mask[order]

    opens_target = _changes(cell) | _changes(mask)
    opens_union = opens_target | _changes(dropped)
    target, union = np.cumsum(opens_target) - 1, np.cumsum(opens_union) - 1
    lacking = attributes - int(mask[0]).bit_count()
    survives = np.bincount(target[opens_union]) == lacking
    sizes = (directory.stop - directory.start)[rows]
    union_size = np.add.reduceat(sizes, np.flatnonzero(opens_union))[union]

    kept = np.flatnonzero(survives[target])
    kept = kept[np.lexsort((union_size[kept], target[kept]))]
    ends = np.cumsum(np.bincount(target)[survives])
    first = kept[ends - lengths(ends)]
    return _Targets(cell[first], mask[first], union_size[first], ends, rows[kept], dropped[kept])


def _plans(
    rules: Sequence[StoredBuckets], directory: _Directory, targets: _Targets, rooms: Array
) -> Iterator[GenerationPlan]:
    """Group the targets into plans that fit their `rooms`. Pages are numbered through `rules`."""
    like = rules[0].pages
    step = like.page_records
    first_page = np.cumsum([0, *(each.pages.pages for each in rules)])
    page_owner = np.repeat(np.arange(len(rules)), lengths(first_page[1:]))
    page_records = np.full(first_page[-1], step)
    page_records[first_page[1:] - 1] = [(c.pages.records - 1) % step + 1 for c in rules]

    owners, start, stop = (column[targets.rows] for column in directory[2:])
    spans = np.stack([start // step, (stop - 1) // step + 1], axis=1) + first_page[owners, None]
    cuts = np.empty((len(targets.ends), 2), np.int64)
    costs = np.array([like.record_bytes, candidate_bytes(like.record_bytes)])
    holder = np.full(len(page_records), -1)
    count = _cut(targets, rooms, spans, page_records, holder, costs, cuts)

    low, source_low = 0, 0
    for high, needed in cuts[:count].tolist():
        mine = slice(source_low, int(targets.ends[high - 1]))
        work_bytes = int(rooms[low])
        if needed > work_bytes:
            ranges = zip(
                owners[mine].tolist(), start[mine].tolist(), stop[mine].tolist(), strict=True
            )
            extents = [Extent(rules[owner].pages, *limits) for owner, *limits in ranges]
            at = start[mine]
        else:
            opened, closed = (
                np.bincount(ends, minlength=len(page_owner) + 1) for ends in spans[mine].T
            )
            wanted = np.cumsum(opened - closed)[:-1] > 0
            extents = _extents(rules, np.flatnonzero(wanted), page_owner, first_page)
            held = page_records * wanted
            at = (np.cumsum(held) - held)[spans[mine, 0]] + start[mine] % step
        yield GenerationPlan(
            int(targets.cell[low]),
            targets.mask[low:high],
            targets.ends[low:high] - source_low,
            np.stack([at, at + stop[mine] - start[mine], targets.dropped[mine]], axis=1),
            extents,
            targets.bounds[low:high],
            work_bytes,
            needed > work_bytes,
        )
        low, source_low = high, mine.stop


def _extents(
    rules: Sequence[StoredBuckets], pages: Array, owner: Array, first: Array
) -> list[Extent]:
    """Join runs of consecutive pages."""
    opens = np.flatnonzero(_changes(pages - np.arange(len(pages))) | _changes(owner[pages]))
    extents = []
    for page, count in zip(
        pages[opens].tolist(), np.diff([*opens, len(pages)]).tolist(), strict=True
    ):
        bucket, offset = rules[owner[page]].pages, page - int(first[owner[page]])
        stop = min((offset + count) * bucket.page_records, bucket.records)
        extents.append(Extent(bucket, offset * bucket.page_records, stop))
    return extents


def _changes(values: Array) -> Array:
    """True where a value differs from the one before it."""
    changed = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=changed[1:])
    return changed


@kernel
def _cut(
    targets: _Targets,
    rooms: Array,
    spans: Array,
    page_records: Array,
    holder: Array,
    costs: Array,
    cuts: Array,
) -> int:
    """Close a plan when the next target would not fit. Writes each one's end and its bytes.

    `holder[page]` is the last plan that took the page. Targets share pages, so their sizes do not
    add up as `in_batches` needs.
    """
    record, candidate = costs[0], costs[1]
    count = low = target = held = largest = 0
    while target < len(targets.ends):
        bound = targets.bounds[target]
        more = bound * record
        for source in range(targets.ends[target - 1] if target else 0, targets.ends[target]):
            for page in range(spans[source, 0], spans[source, 1]):
                more += (holder[page] != count) * page_records[page] * record
                holder[page] = count
        needed = held + more + max(largest, bound) * (candidate - record)
        if target > low and (needed > rooms[low] or targets.cell[target] != targets.cell[low]):
            count, low, held, largest = count + 1, target, 0, 0
        else:
            target, held, largest = target + 1, held + more, max(largest, bound)
            cuts[count, 0], cuts[count, 1] = target, needed
    return count + 1
