"""Counts and expands families. Only a table's layout has them: an optional item is a field."""

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..jit import Array, kernel
from .layout import MASK, SHIFT, WORD, Layout
from .rules import RuleBatch

_EXPANDED_BYTES = 512 << 10
_ALL = (1 << 63) - 1


@dataclass(frozen=True, eq=False)
class Families:
    """Of each record, the rules that add from `fewest` to `most` of its optional items.

    That is how a limit on length is kept without expanding. Every record keeps at least one rule.
    Both are None when the families are whole. `Layout.longest` narrows any window that is given.
    """

    batch: RuleBatch
    fewest: Array | None = None
    most: Array | None = None

    def __post_init__(self) -> None:
        """Moving optional items into a base can take it past the length, and then it goes."""
        batch = self.batch
        if batch.layout.longest and batch.has_optional:
            room = batch.layout.longest - lengths(batch)
            if self.most is None and room.min(initial=0) < 0:
                batch, room = batch.rows(room >= 0), room[room >= 0]
                vars(self)["batch"] = batch
            fewest, most = self.window()
            vars(self).update(fewest=fewest, most=np.minimum(most, room))

    def rows(self, chosen: slice | Array) -> "Families":
        """Those of the chosen records that keep a rule."""
        batch = self.batch.rows(chosen)
        if self.fewest is None or self.most is None:
            return Families(batch)
        some = Families(batch, self.fewest[chosen], self.most[chosen])
        fewest, most = some.window()
        return some.rows(fewest <= most) if (fewest > most).any() else some

    def window(self) -> tuple[Array, Array]:
        if self.fewest is None or self.most is None:
            return np.zeros(len(self.batch.records), np.int64), optional_counts(self.batch)
        return self.fewest, self.most

    def count(self) -> int:
        if self.fewest is None or self.most is None:
            return count(self.batch)
        shapes = optional_counts(self.batch) << 40 | self.fewest << 20 | self.most
        return sum(
            int(copies) * _subsets(shape >> 40, shape >> 20 & 0xFFFFF, shape & 0xFFFFF)
            for shape, copies in np.column_stack(np.unique(shapes, return_counts=True)).tolist()
        )

    def members(self, each: int = _ALL, limit: int | None = None) -> Iterator[RuleBatch]:
        """Plain rules, at most `limit` at a time.

        A family's rules come by length and then by items, and only the first `each` of them.
        """
        layout, records = self.batch
        limit = limit or max(1, _EXPANDED_BYTES // (8 * layout.words + 8))
        if not self.batch.has_optional:
            for start in range(0, len(records), limit):
                yield RuleBatch(layout, records[start : start + limit])
            return
        records, window = np.ascontiguousarray(records), np.column_stack(self.window())
        cursor = _Cursor(np.zeros(3, np.int64), *np.zeros((3, len(layout.sizes)), np.int64))
        while cursor.place[_ROW] < len(records):
            rules = np.empty((limit, layout.words + 1), np.int64)
            filled = _expand(records, window, min(each, _ALL), layout.fields, cursor, rules)
            yield RuleBatch(layout, rules[:filled])

    def first_members(self) -> RuleBatch:
        """The first rule of each family."""
        if self.fewest is None or not self.fewest.any():
            return bases(self.batch)
        return next(self.members(1, len(self.fewest)))

    def batches(self) -> Iterator[RuleBatch]:
        """The same rules with no window: families that it cuts through become plain rules."""
        fewest, most = self.fewest, self.most
        if fewest is None or most is None:
            yield self.batch
            return
        cut = (fewest > 0) | (most < optional_counts(self.batch))
        if not cut.all():
            yield self.rows(~cut).batch
        yield from self.rows(cut).members()


def expand(batch: RuleBatch) -> Iterator[RuleBatch]:
    """The batch's rules as plain ones, about half a megabyte at a time."""
    return Families(batch).members()


def count(batch: RuleBatch) -> int:
    """How many rules the batch stands for, if its layout sets no length."""
    if not batch.has_optional:
        return len(batch.records)
    return sum(int(copies) << p for p, copies in enumerate(np.bincount(optional_counts(batch))))


def bases(batch: RuleBatch) -> RuleBatch:
    if not batch.has_optional:
        return batch
    return RuleBatch(batch.layout, batch.records.take([*range(batch.layout.words), -1], axis=1))


def lengths(batch: RuleBatch) -> Array:
    """int64[record]: the number of items in the base's antecedent."""
    return _filled_fields(batch.layout, batch.keys)


def optional_counts(batch: RuleBatch) -> Array:
    if not batch.has_optional:
        return np.zeros(len(batch.records), np.int64)
    return _filled_fields(batch.layout, batch.optional)


def _filled_fields(layout: Layout, keys: Array) -> Array:
    """Adding ones to a field's lower bits carries into its top bit, unless they are all 0."""
    filled = np.zeros(len(keys), np.int64)
    for word, (lower, top) in zip(keys.T, _field_bits(layout), strict=True):
        filled += np.bitwise_count(((word & lower) + lower | word) & top)
    return filled


@functools.lru_cache(maxsize=256)
def _field_bits(layout: Layout) -> list[list[int]]:
    """For each word, the lower bits and the top bits of its antecedent fields."""
    bits = [[0, 0] for _ in range(layout.words)]
    for word, shift, mask, _ in layout.fields[1:].tolist():
        bits[word][0] |= mask >> 1 << shift
        bits[word][1] |= (mask ^ mask >> 1) << shift
    return bits


@functools.lru_cache(maxsize=4096)
def _subsets(items: int, fewest: int, most: int) -> int:
    return sum(math.comb(items, size) for size in range(fewest, most + 1))


_ROW, _SIZE, _GIVEN = range(3)


class _Cursor(NamedTuple):
    """Where an expansion stopped, and room for one family's optional items."""

    place: Array  # the record, how many items its last rule added, how many rules it has given
    picks: Array  # the items that were added, rising
    words: Array  # the word that each optional item is in
    bits: Array  # and its bits there


@kernel
def _expand(
    records: Array, window: Array, each: int, fields: Array, cursor: _Cursor, rules: Array
) -> int:
    """Fill `rules` from the cursor onwards, and return how many there are."""
    width = rules.shape[1] - 1
    place, picks = cursor.place, cursor.picks
    row, size, given = place[_ROW], place[_SIZE], place[_GIVEN]
    filled = 0
    while row < len(records) and filled < len(rules):
        optional = 0
        for field in range(1, len(fields)):
            word = fields[field, WORD]
            bits = records[row, width + word] & (fields[field, MASK] << fields[field, SHIFT])
            cursor.words[optional], cursor.bits[optional] = word, bits
            optional += bits != 0
        while filled < len(rules):
            # The next combination: raise the last pick that can rise, and close up the rest.
            rising = size - 1 if given else -1
            while rising >= 0 and picks[rising] == optional - size + rising:
                rising -= 1
            if rising >= 0:
                picks[rising] += 1
            else:
                size = size + 1 if given else window[row, 0]
                picks[0] = rising = 0
            if size > window[row, 1] or given == each:
                row, given = row + 1, 0
                break
            for pick in range(rising + 1, size):
                picks[pick] = picks[pick - 1] + 1
            for word in range(width):
                rules[filled, word] = records[row, word]
            for pick in range(size):
                rules[filled, cursor.words[picks[pick]]] |= cursor.bits[picks[pick]]
            rules[filled, width] = records[row, 2 * width]
            filled, given = filled + 1, given + 1
    place[_ROW], place[_SIZE], place[_GIVEN] = row, size, given
    return filled
