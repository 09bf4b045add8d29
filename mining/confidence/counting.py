"""Counting candidates against the tuples in M1 (section 3.3), and keeping the confident ones."""

from typing import NamedTuple

import numpy as np

from ...jit import Array, Records, kernel
from ...model.goal import Thresholds, clears
from ...model.hashing import (
    RUN,
    HashTable,
    clear,
    copy_record,
    find,
    find_all,
    new_index,
    power_of_two,
)
from ...model.layout import MASK, antecedent_count_of, code_at, count_of, pack_counts
from ...storage import Buffer
from .buckets import LoadedBuckets, key_masks

_HAS_SIBLINGS = -(1 << 63)  # the sign bit of an entry's first word, which no key uses


class _Siblings(NamedTuple):
    """The candidates whose antecedent an earlier one has too, with another class."""

    entries: Array  # uint32: their places in the main index
    slots: Array  # uint32: a table of those, by antecedent and class


def count(
    buffer: Buffer, loaded: LoadedBuckets, tuples: Array, ranges: Array, fields: Array
) -> None:
    """Add to the candidates' counters the tuples that lie in `ranges`."""
    largest, width = loaded.largest, loaded.records.shape[1]
    masks = np.empty((2, width - 1), np.int64)
    with (
        buffer.array((largest,), np.uint32) as entries,
        buffer.array((power_of_two(2 * largest),), np.uint32) as slots,
        new_index(buffer, largest, width) as index,
    ):
        _count_all(index, _Siblings(entries, slots), *loaded, tuples, ranges, fields, masks)


def keep_confident(
    loaded: LoadedBuckets, thresholds: Thresholds, wanted: Array, fields: Array
) -> LoadedBuckets:
    """Move the rules to the front of the records. `wanted[code]` says which classes to keep."""
    ends = loaded.ends.copy()
    _keep(loaded.records, ends, thresholds, wanted, int(fields[0, MASK]))
    return LoadedBuckets(loaded.masks, ends, loaded.records[: ends[-1]])


@kernel
def keep_reported(rules: Records, length: int, min_count: int, fields: Array) -> int:
    """Move to the front the rules that are frequent and name no missing cell; return how many."""
    kept = 0
    for row in range(len(rules)):
        items = 0
        for field in range(1, len(fields)):
            items += code_at(rules, row, fields, field) != 0
        copy_record(rules, kept, rules, row)
        kept += (items == length) & (count_of(rules[row, -1]) >= min_count)
    return kept


@kernel
def _keep(
    records: Records, ends: Array, thresholds: Thresholds, wanted: Array, class_mask: int
) -> None:
    kept = start = 0
    for bucket in range(len(ends)):
        some, start = records[start : ends[bucket]], ends[bucket]
        for row in range(len(some)):
            keep = clears(some[row, -1], thresholds) & wanted[some[row, 0] & class_mask]
            copy_record(records, kept, some, row)
            kept += keep
        ends[bucket] = kept


@kernel
def _count_all(
    index: HashTable,
    siblings: _Siblings,
    attributes: Array,
    ends: Array,
    candidates: Records,
    tuples: Records,
    ranges: Array,
    fields: Array,
    masks: Array,
) -> None:
    """For each bucket: index its antecedents, probe with each tuple, and collect the counters."""
    entries, last = index.entries, tuples.shape[1] - 1
    alone, with_class, class_mask = masks[0], masks[1], fields[0, MASK]
    entries[0, 0] = start = 0
    for bucket in range(len(ends)):
        some, start = candidates[start : ends[bucket]], ends[bucket]
        if not len(some):
            continue
        key_masks(attributes[bucket], fields, masks)
        slots = index.slots[: clear(index.slots, len(some))]
        sized = HashTable(entries, slots, index.rows, index.found, index.collided)
        others = siblings.entries[: _enter(sized, some, alone, siblings.entries)]
        other_slots = siblings.slots[: clear(siblings.slots, len(others))]
        for entry in others:
            other_slots[find(other_slots, entries, entries, entry, with_class)] = entry

        by_class = HashTable(entries, other_slots, index.rows, index.found, index.collided)
        for span in range(len(ranges)):
            for first in range(ranges[span, 0], ranges[span, 1], RUN):
                run = tuples[first : min(first + RUN, ranges[span, 1])]
                _add(by_class, run, find_all(sized, run, alone), with_class, class_mask)

        for entry in others:
            first_entry = slots[find(slots, entries, entries, entry, alone)]
            entries[entry, last] += pack_counts(0, antecedent_count_of(entries[first_entry, last]))
        for row in range(len(some)):
            some[row, last] += entries[row + 1, last]


@kernel
def _add(
    by_class: HashTable, tuples: Records, listed: int, with_class: Array, class_mask: int
) -> None:
    """Count each tuple for the entry that was found for it, and for any sibling with its class."""
    entries, slots, rows, found, later = by_class
    last, waiting = tuples.shape[1] - 1, np.uint64(0)
    entries[0, last] = 0
    for n in range(listed):
        row = rows[n]
        first, weight = entries[found[n], 0], tuples[row, last]
        same_class = (first ^ tuples[row, 0]) & class_mask == 0
        entries[found[n], last] += pack_counts(weight * same_class, weight)
        later[waiting] = row
        waiting += np.uint64((first < 0) & ~same_class)
    for row in later[:waiting]:
        entries[slots[find(slots, entries, tuples, row, with_class)], last] += tuples[row, last]


@kernel
def _enter(index: HashTable, candidates: Records, mask: Array, others: Array) -> int:
    """Candidate r becomes entry r + 1. Lists the siblings in `others`, and returns their number."""
    entries, slots = index.entries, index.slots
    count = 0
    for row in range(len(candidates)):
        copy_record(entries, row + 1, candidates, row)
        entries[row + 1, -1] = 0
        slot = find(slots, entries, candidates, row, mask)
        if slots[slot]:
            entries[slots[slot], 0] |= _HAS_SIBLINGS
            others[count] = row + 1
            count += 1
        else:
            slots[slot] = row + 1
    return count
