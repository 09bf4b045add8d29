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
    Target,
    sort,
)

_LARGEST_OUTPUT = 2 << 20
_BUCKET_BYTES = 1 << 20  # small buckets let a query for the best rules skip more
_USUAL_LENGTHS = 16  # each holds back up to a page
_ONE = np.uint64(1)


class Written(NamedTuple):
    bucket: Bucket  # whose level is the length
    max_count: int


class _Lanes(NamedTuple):
    """The output has a lane for each length. All but the last two are int64[length]."""

    widths: Array  # words in a record
    ends: Array  # words that a lane needs, and then the word at which it goes on
    max_counts: Array
    fields: Array  # of the longest layout
    fields_of: Array  # int32[item]: its field in a table's layout; empty for a positional layout
    members: Array  # int64: one family's items in order, each paired with its bit if it is optional
    key: Array


def output_bytes(m2: Buffer) -> int:
    """Half is for the lanes, and half for the pages that are being filled."""
    return min(m2.free * 5 // 8, 2 * _LARGEST_OUTPUT)


class Expander:
    """A `Sink` that is full once it has written `quota` bytes. `layout` is the longest length's."""

    def __init__(
        self, store: PageStore, number: int, target: Target, layout: Layout, room: int, quota: int
    ) -> None:
        self._store, self._number, self._quota, self._nbytes = store, number, max(quota, 1), 0
        self._out = np.empty(max(min(room // 2, quota) // 8, 1), np.int64)
        self._page_bytes = max(room // 2 // _USUAL_LENGTHS, 256)
        largest = 0 if target.kind >= CLOSED else max(1, len(self._out) // 16)
        self.target = target._replace(largest_family=largest)
        self._lanes = _new_lanes(target, layout)
        self._writers: dict[int, tuple[BucketWriter, int]] = {}  # and the bytes of each
        self._started = 0
        self._written: list[Written] = []

    @property
    def fullness(self) -> float:
        return self._nbytes / self._quota

    def take(self, families: Array) -> None:
        lanes = self._lanes
        while len(families):
            used = _plan(families, self.target, lanes, len(self._out))
            sizes, total = lanes.ends.copy(), int(lanes.ends.sum())
            out = self._out if total <= len(self._out) else np.empty(total, np.int64)
            lanes.ends[:] = np.cumsum(sizes) - sizes
            _expand(families[:used], self.target, lanes, out)
            for length in np.flatnonzero(sizes).tolist():
                lane = out[lanes.ends[length] - sizes[length] : lanes.ends[length]]
                self._append(length, lane.reshape(-1, lanes.widths[length]))
            families, self._nbytes = families[used:], self._nbytes + 8 * total

    def close(self) -> list[Written]:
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
        self._written.append(Written(bucket, int(self._lanes.max_counts[length])))
        self._lanes.max_counts[length] = 0


def _new_lanes(target: Target, layout: Layout) -> _Lanes:
    lengths = np.arange(target.max_length + 1)
    sizes = () if layout.positional else layout.sizes[1:]
    fields_of = np.repeat(np.arange(1, len(sizes) + 1, dtype=np.int32), np.array(sizes, int))
    if len(fields_of):  # a class can be optional, but gives no rule once it is in the antecedent
        fields_of = np.pad(fields_of, (0, len(target.watched) - len(fields_of)))
    last_fields = lengths - (target.kind != RULES) if layout.positional else lengths * 0 - 1
    return _Lanes(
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
def _plan(families: Array, target: Target, lanes: _Lanes, room: int) -> int:
    """Size the lanes for the first families, one at least, and return the cells that those take."""
    lanes.ends[:] = at = 0
    while at < len(families):
        family = families[at:]
        length, optional = family[BASE_ITEMS] + 0, family[OPTIONAL_ITEMS] + 0
        each = family[OTHERS] + 0 if target.kind == RULES else 1
        most = min(optional, target.max_length - length)
        if at and (each + family[SURE] << optional) * lanes.widths[length + most] > room:
            break
        ways = 1
        for added in range(most + 1):
            lacking = ways * (optional - added)  # subsets without a given one, times `optional`
            records = ways * each + (lacking // optional * family[SURE] if lacking else 0)
            lanes.ends[length + added] += records * lanes.widths[length + added]
            room -= records * lanes.widths[length + added]
            ways = lacking // (added + 1) if lacking else 0
        at += family_size(family)
    return at


@kernel
def _expand(families: Array, target: Target, lanes: _Lanes, out: Array) -> None:
    at = 0
    while at < len(families):
        family = families[at:]
        at += family_size(family)
        base, optional = family[BASE_ITEMS] + 0, family[OPTIONAL_ITEMS] + 0
        members, others = lanes.members[: base + optional], family[HEAD + base + optional :]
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
            words, to = lanes.widths[length] - 1, lanes.ends[length]
            _pack(members, subset, length if target.kind != RULES else -1, words, lanes)
            if target.kind != RULES:
                to = _put(out, to, lanes.key, words, 0, count)
            for n in range(family[SURE] + 0):
                if not subset >> n & 1:
                    code = family[HEAD + base + n] - lanes.fields[0, BASE]
                    to = _put(out, to, lanes.key, words, code, pack_counts(count, count))
            for n in range(family[OTHERS] + 0):
                code = others[2 * n] - lanes.fields[0, BASE]
                counts = pack_counts(np.int64(others[2 * n + 1]), count)
                to = _put(out, to, lanes.key, words, code, counts)
            lanes.ends[length] = to
            lanes.max_counts[length] = max(lanes.max_counts[length], most)


@kernel
def _pack(members: Array, subset: int, last: int, words: int, lanes: _Lanes) -> None:
    """Make `key` of the base and a subset of the optional items. Item `last` goes in field 0."""
    fields, place, word, bits = lanes.fields, 0, 0, 0
    lanes.key[:words] = 0
    for member in members:
        if not low_of(member) & ~subset:
            item, place = high_of(member), place + 1
            field = np.uint64(place if place != last else 0)
            if len(lanes.fields_of):
                field = np.uint64(lanes.fields_of[item])
            if fields[field, WORD] != word:
                lanes.key[word] |= bits
                word, bits = fields[field, WORD], 0
            bits |= item - fields[field, BASE] << (fields[field, SHIFT] & 63)
    lanes.key[word] |= bits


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
