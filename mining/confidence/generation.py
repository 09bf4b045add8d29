"""Candidate generation, step 2 (section 3.2): project the rules and intersect, record by record.

The first attribute's projections enter an index. Each other attribute marks those that it has too,
with its own bit in the entry's last word, and the candidates are the entries with every mark.
"""

from collections.abc import Iterator

import numpy as np

from ...jit import Array, Records, kernel
from ...jit.intrinsics import scramble
from ...model.hashing import RUN, HashTable, clear, copy_record, find, find_all, hash_of, new_index
from ...storage import Buffer, BufferManager
from .buckets import LoadedBuckets, key_masks
from .planning import ATTRIBUTE, START, STOP, GenerationPlan, candidate_bytes

_FULL = -1


class BothBuffers(Buffer):
    """What is free of M2 and M1 as one buffer. It charges M2 first, and M1 for the rest."""

    def __init__(self, buffers: BufferManager) -> None:
        super().__init__("M1 and M2", buffers.m1.free + buffers.m2.free)
        self._m1, self._m2, self._in_m1 = buffers.m1, buffers.m2, 0

    def take(self, nbytes: int) -> None:
        super().take(nbytes)
        overflow = max(0, nbytes - self._m2.free)
        self._m2.take(nbytes - overflow)
        self._m1.take(overflow)
        self._in_m1 += overflow

    def give_back(self, nbytes: int) -> None:
        super().give_back(nbytes)
        overflow = min(nbytes, self._in_m1)
        self._m2.give_back(nbytes - overflow)
        self._m1.give_back(overflow)
        self._in_m1 -= overflow


def generate(
    buffers: BufferManager, work: Buffer, plan: GenerationPlan, fields: Array
) -> Iterator[LoadedBuckets]:
    """The plan's candidates, with zeroed counters. Each batch is in `work` until the next."""
    if plan.streamed:
        yield from _in_parts(buffers, work, plan, fields)
        return
    width = plan.extents[0].bucket.shape[0]
    masks, ends = np.empty((2, width - 1), np.int64), np.empty_like(plan.ends)
    with work.array((int(plan.bounds.sum()), width)) as out:
        with (
            buffers.block(plan.extents, work) as rules,
            new_index(work, int(plan.bounds.max()), width) as index,
        ):
            for_buckets = plan.masks, plan.ends, plan.bounds, plan.sources
            _intersect_all(index, rules, *for_buckets, fields, masks, out, ends)
        del rules, index  # no longer charged, and counting needs their room
        if ends[-1]:
            yield LoadedBuckets(plan.masks, ends, out[: ends[-1]])


def _in_parts(
    buffers: BufferManager, work: Buffer, plan: GenerationPlan, fields: Array
) -> Iterator[LoadedBuckets]:
    """Make a bucket that outgrows memory in passes, each for some of the projections' hashes."""
    like, work_bytes = plan.extents[0].bucket, plan.work_bytes
    width, bound = like.shape[0], int(plan.bounds[0])
    piece_bytes = work_bytes // 8
    capacity = max(
        1, min(bound, (work_bytes - piece_bytes) // candidate_bytes(like.record_bytes) - 1)
    )
    masks = np.empty((2, width - 1), np.int64)
    key_masks(int(plan.masks[0]), fields, masks)
    dropped = plan.sources[:, ATTRIBUTE].tolist()
    marks = sum(1 << attribute for attribute in set(dropped[1:]) - {dropped[0]})

    def one_pass(index: HashTable, part: int, parts: int, out: Array) -> int:
        index.slots[:] = filled = 0
        for extent, attribute in zip(plan.extents, dropped, strict=True):
            for piece in extent.pieces(piece_bytes):
                with buffers.block([piece], work) as rules:
                    if attribute == dropped[0]:
                        filled = _project(index, filled, rules, masks[1], part, parts)
                    else:
                        _mark(index, rules, masks[1], attribute)
                if filled == _FULL:
                    return _FULL
        return _survivors(index.entries[1 : filled + 1], marks, out, 0)

    shares = 1 if bound <= capacity else int(1.1 * bound / capacity) + 1
    waiting = [(part, shares) for part in range(shares)]
    with work.array((capacity, width)) as out:
        while waiting:
            part, parts = waiting.pop()
            work.take(piece_bytes)
            with new_index(work, capacity, width) as index:
                work.give_back(piece_bytes)
                made = one_pass(index, part, parts, out)
            del index
            if made == _FULL:
                waiting += [(part, 2 * parts), (part + parts, 2 * parts)]
            elif made:
                yield LoadedBuckets(plan.masks, np.array([made]), out[:made])


@kernel
def _intersect_all(
    index: HashTable,
    rules: Records,
    attributes: Array,
    source_ends: Array,
    bounds: Array,
    sources: Array,
    fields: Array,
    masks: Array,
    out: Records,
    ends: Array,
) -> None:
    """Make every bucket of a plan into `out`, and note where each ends."""
    made = first = 0
    for bucket in range(len(attributes)):
        key_masks(attributes[bucket], fields, masks)
        sized = HashTable(
            index.entries,
            index.slots[: clear(index.slots, bounds[bucket])],
            index.rows,
            index.found,
            index.collided,
        )
        filled = marks = 0
        for source in range(first, source_ends[bucket]):
            attribute = sources[source, ATTRIBUTE]
            some = rules[sources[source, START] : sources[source, STOP]]
            if attribute == sources[first, ATTRIBUTE]:
                filled = _project(sized, filled, some, masks[1], 0, 1)
            else:
                _mark(sized, some, masks[1], attribute)
                marks |= 1 << attribute
        ends[bucket] = made = _survivors(index.entries[1 : filled + 1], marks, out, made)
        first = source_ends[bucket]


@kernel
def _project(
    index: HashTable, filled: int, rules: Records, mask: Array, part: int, parts: int
) -> int:
    """Add the distinct projections of one part. Returns the number of entries, or _FULL."""
    entries, slots = index.entries, index.slots
    last = rules.shape[1] - 1
    for row in range(len(rules)):
        if parts > 1 and (scramble(hash_of(rules, row, mask)) >> 24) % parts != part:
            continue
        slot = find(slots, entries, rules, row, mask)
        if not slots[slot]:
            if filled == len(entries) - 1:
                return _FULL
            slots[slot] = filled = filled + 1
            for word in range(last):
                entries[filled, word] = rules[row, word] & mask[word]
            entries[filled, last] = 0
    return filled


@kernel
def _mark(index: HashTable, rules: Records, mask: Array, attribute: int) -> None:
    for start in range(0, len(rules), RUN):
        run = rules[start : start + RUN]
        for entry in index.found[: find_all(index, run, mask)]:
            index.entries[entry, rules.shape[1] - 1] |= 1 << attribute


@kernel
def _survivors(entries: Records, marks: int, out: Records, made: int) -> int:
    """Append the entries that have every mark. `out` has room for all the entries."""
    last = entries.shape[1] - 1
    for entry in range(len(entries)):
        copy_record(out, made, entries, entry)
        out[made, last] = 0
        made += entries[entry, last] == marks
    return made
