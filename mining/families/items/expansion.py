"""Stores the families of the search by items as plain rules or itemsets, a bucket to a length."""

from typing import NamedTuple

import numpy as np

from ....jit import Array, kernel
from ....jit.intrinsics import popcount
from ....model.itemsets import ITEMSETS
from ....model.layout import BASE, SHIFT, WORD, Layout, high_of, low_of, pack_counts, pack_pair
from ....model.rules import RULES as RULE_PAGES
from ....storage import Bucket, BucketWriter, Buffer, PageStore
from .nodes import (
    BASE_ITEMS,
    CLOSED,
    COUNT,
    HEAD,
    OPTIONAL_ITEMS,
    OTHERS,
    RULES,
    SURE,
    ItemGoal,
    sort,
)

_LARGEST_OUTPUT = 2 << 20
_BUCKET_BYTES = 1 << 20  # small buckets let a query for the best rules skip more
_USUAL_LENGTHS = 16  # each holds back up to a page
_ONE = np.uint64(1)


class WrittenBucket(NamedTuple):
    bucket: Bucket  # whose level is the length
    max_count: int


class _LengthRegions(NamedTuple):
    """Divides the output array into a region for each length.

    `widths`, `ends` and `max_counts` are int64[length].
    """

    widths: Array  # words in a record
    ends: Array  # first the words that a region needs, then the next word to write in it
    max_counts: Array
    fields: Array  # of the longest layout
    fields_of: Array  # int32[item]: its field in a table's layout; empty for a positional layout
    members: Array  # int64: one family's items in order, each paired with its bit if it is optional
    key: Array


def output_bytes(m2: Buffer) -> int:
    """Half is for the output array, and half for the pages that are being filled."""
    return min(m2.free * 5 // 8, 2 * _LARGEST_OUTPUT)


class Expander:
    """A `Sink` that is full once it has written `quota` bytes. `layout` is the longest length's."""

    def __init__(
        self, store: PageStore, number: int, target: ItemGoal, layout: Layout, room: int, quota: int
    ) -> None:
        self._store, self._number, self._quota, self._nbytes = store, number, max(quota, 1), 0
        self._out = np.empty(max(min(room // 2, quota) // 8, 1), np.int64)
        self._page_bytes = max(room // 2 // _USUAL_LENGTHS, 256)
        largest = 0 if target.kind >= CLOSED else max(1, len(self._out) // 16)
        self.target = target._replace(largest_family=largest)
        self._regions = _new_regions(target, layout)
        self._writers: dict[int, tuple[BucketWriter, int]] = {}  # and the bytes of each
        self._started = 0
        self._written: list[WrittenBucket] = []

    @property
    def fullness(self) -> float:
        return self._nbytes / self._quota

    def take(self, families: Array) -> None:
        regions = self._regions
        while len(families):
            used = _plan(families, self.target, regions, len(self._out))
            sizes, total = regions.ends.copy(), int(regions.ends.sum())
            out = self._out if total <= len(self._out) else np.empty(total, np.int64)
            regions.ends[:] = np.cumsum(sizes) - sizes
            _expand(families[:used], self.target, regions, out)
            for length in np.flatnonzero(sizes).tolist():
                region = out[regions.ends[length] - sizes[length] : regions.ends[length]]
                self._append(length, region.reshape(-1, regions.widths[length]))
            families, self._nbytes = families[used:], self._nbytes + 8 * total

    def close(self) -> list[WrittenBucket]:
        for length in list(self._writers):
            self._close(length)
        return self._written

    def _append(self, length: int, records: Array) -> None:
        if length not in self._writers:
            kind = RULE_PAGES if self.target.kind == RULES else ITEMSETS
            name, self._started = (self._number, self._started), self._started + 1
            writer = self._store.writer(kind, length, name, records, page_bytes=self._page_bytes)
            self._writers[length] = writer, 0
        writer, nbytes = self._writers[length]
        writer.append(records)
        self._writers[length] = writer, nbytes + records.nbytes
        if nbytes + records.nbytes >= _BUCKET_BYTES:
            self._close(length)

    def _close(self, length: int) -> None:
        bucket = self._writers.pop(length)[0].close()
        self._written.append(WrittenBucket(bucket, int(self._regions.max_counts[length])))
        self._regions.max_counts[length] = 0


def _new_regions(target: ItemGoal, layout: Layout) -> _LengthRegions:
    lengths = np.arange(target.max_length + 1)
    sizes = () if layout.positional else layout.sizes[1:]
    fields_of = np.repeat(np.arange(1, len(sizes) + 1, dtype=np.int32), np.array(sizes, int))
    if len(fields_of):  # a class can be optional, but gives no rule once it is in the antecedent
        fields_of = np.pad(fields_of, (0, len(target.watched) - len(fields_of)))
    last_fields = lengths - (target.kind != RULES) if layout.positional else lengths * 0 - 1
    return _LengthRegions(
        layout.fields[last_fields, WORD] + 2,
        np.zeros_like(lengths),
        np.zeros_like(lengths),
        layout.fields,
        fields_of,
        np.zeros(target.longest_row, np.int64),
        np.zeros(layout.words, np.int64),
    )


@kernel
def family_size(family: Array) -> int:
    """In cells."""
    return int(HEAD + family[BASE_ITEMS] + family[OPTIONAL_ITEMS] + 2 * family[OTHERS])


@kernel
def _plan(families: Array, target: ItemGoal, regions: _LengthRegions, room: int) -> int:
    """Size the regions for the first families, one at least, and return the cells they take."""
    regions.ends[:] = at = 0
    while at < len(families):
        family = families[at:]
        length, optional = family[BASE_ITEMS] + 0, family[OPTIONAL_ITEMS] + 0
        each = family[OTHERS] + 0 if target.kind == RULES else 1
        most = min(optional, target.max_length - length)
        if at and (each + family[SURE] << optional) * regions.widths[length + most] > room:
            break
        ways = 1
        for added in range(most + 1):
            lacking = ways * (optional - added)  # subsets without a given one, times `optional`
            records = ways * each + (lacking // optional * family[SURE] if lacking else 0)
            regions.ends[length + added] += records * regions.widths[length + added]
            room -= records * regions.widths[length + added]
            ways = lacking // (added + 1) if lacking else 0
        at += family_size(family)
    return at


@kernel
def _expand(families: Array, target: ItemGoal, regions: _LengthRegions, out: Array) -> None:
    at = 0
    while at < len(families):
        family = families[at:]
        at += family_size(family)
        base, optional = family[BASE_ITEMS] + 0, family[OPTIONAL_ITEMS] + 0
        members, others = regions.members[: base + optional], family[HEAD + base + optional :]
        for n in range(len(members)):
            bit = 1 << n - base if n >= base else 0
            members[n] = pack_pair(np.int64(family[HEAD + n]), bit)
        sort(members)
        count = family[COUNT] + 0
        most = count if family[SURE] or target.kind != RULES else 0
        for n in range(family[OTHERS] + 0):
            most = max(most, others[2 * n + 1] + 0)
        for subset in range(1 << optional):
            length = base + popcount(subset)
            if length > target.max_length:
                continue
            words, to = regions.widths[length] - 1, regions.ends[length]
            _pack(members, subset, length if target.kind != RULES else -1, words, regions)
            if target.kind != RULES:
                to = _put(out, to, regions.key, words, 0, count)
            for n in range(family[SURE] + 0):
                if not subset >> n & 1:
                    code = family[HEAD + base + n] - regions.fields[0, BASE]
                    to = _put(out, to, regions.key, words, code, pack_counts(count, count))
            for n in range(family[OTHERS] + 0):
                code = others[2 * n] - regions.fields[0, BASE]
                counts = pack_counts(np.int64(others[2 * n + 1]), count)
                to = _put(out, to, regions.key, words, code, counts)
            regions.ends[length] = to
            regions.max_counts[length] = max(regions.max_counts[length], most)


@kernel
def _pack(members: Array, subset: int, last: int, words: int, regions: _LengthRegions) -> None:
    """Make `key` of the base and a subset of the optional items. Item `last` goes in field 0."""
    fields, place, word, bits = regions.fields, 0, 0, 0
    regions.key[:words] = 0
    for member in members:
        if not low_of(member) & ~subset:
            item, place = high_of(member), place + 1
            field = np.uint64(place if place != last else 0)
            if len(regions.fields_of):
                field = np.uint64(regions.fields_of[item])
            if fields[field, WORD] != word:
                regions.key[word] |= bits
                word, bits = fields[field, WORD], 0
            bits |= item - fields[field, BASE] << (fields[field, SHIFT] & 63)
    regions.key[word] |= bits


@kernel
def _put(out: Array, to: int, key: Array, words: int, code: int, counts: int) -> int:
    """The usual few words are copied without a loop, whose start would cost more than they do."""
    at = np.uint64(to)
    out[at] = key[0] | code
    if words > 1:
        out[at + _ONE] = key[1]
        if words > 2:
            out[at + np.uint64(2)] = key[2]
            for word in range(3, words):
                out[np.uint64(to + word)] = key[word]
    out[np.uint64(to + words)] = counts
    return to + words + 1
