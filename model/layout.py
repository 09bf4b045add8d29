"""How items are packed into the bit fields of a record.

Items are numbered from 0. In a table, each column's values take consecutive numbers, and the class
column comes last. A record is a row of int64: its key words, then one word of two counts.
"""

import functools
import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..jit import Array, Records, jitable, kernel

KEY_BITS = 63  # so that key words are never negative
LOW = 0xFFFFFFFF
MAX_ROWS = (1 << 31) - 1  # so that the product of two counts fits a word
NO_ITEM = -1

# The columns of `Layout.fields`.
WORD, SHIFT, MASK, BASE = range(4)


@dataclass(frozen=True)
class Layout:
    """Field 0 holds the consequent (a tuple's class), and the others the antecedent's items.

    A field holds 0 for "no item" (missing in a tuple, any value in a rule), or else a code from 1:
    item `first[field] + code - 1`. Items rise from field 1 onwards. In a table's layout a field is
    a column. In a `positional` layout, field k is the antecedent's k-th item, so a shorter
    positional layout is a prefix of a longer one.
    """

    sizes: tuple[int, ...]  # how many items each field can hold
    first: tuple[int, ...]
    positional: bool = False
    longest: int = 0  # unless 0, a family stands only for its rules of up to this length

    @classmethod
    def of_table(cls, cardinalities: Sequence[int], has_class: bool) -> "Layout":
        """For a table's tuples and its class rules. With no class, field 0 stays empty."""
        sizes = [*cardinalities] if has_class else [*cardinalities, 0]
        first = [0, *itertools.accumulate(sizes[:-1])]
        return cls((sizes[-1], *sizes[:-1]), (first[-1], *first[:-1]))

    @classmethod
    def of_any_consequent(cls, cardinalities: Sequence[int]) -> "Layout":
        """For rules on a table in which every column can stand on either side."""
        first = [0, *itertools.accumulate(cardinalities[:-1])]
        return cls((sum(cardinalities), *cardinalities), (0, *first))

    @classmethod
    def of_baskets(cls, items: int, length: int) -> "Layout":
        """For antecedents of up to `length` items."""
        return cls((items,) * (length + 1), (0,) * (length + 1), positional=True)

    @functools.cached_property
    def fields(self) -> Array:
        """int64[field, WORD | SHIFT | MASK | BASE], where item = BASE + code."""
        rows, word, shift = [], 0, 0
        for size, first in zip(self.sizes, self.first, strict=True):
            bits = size.bit_length()
            if shift + bits > KEY_BITS:
                word, shift = word + 1, 0
            rows.append((word, shift, (1 << bits) - 1, first - 1))
            shift += bits
        return np.array(rows, np.int64)

    @property
    def words(self) -> int:
        return int(self.fields[-1, WORD]) + 1

    def codes(self, keys: Array, field: int) -> Array:
        """One field of each row of `keys`, which may have more columns than key words."""
        word, shift, mask, _ = self.fields[field]
        codes: Array = (keys[:, word] >> shift) & mask
        return codes

    def unpack(self, keys: Array) -> Array:
        """int32[row, field]: the item in each field, or NO_ITEM."""
        items = np.empty((len(keys), len(self.sizes)), np.int32)
        _unpack(np.ascontiguousarray(keys), self.fields, items)
        return items

    def lists(self, keys: Array, *, with_first: bool) -> tuple[Array, Array]:
        """Each row's items in rising order: int64[row + 1] starts, and the int32 items.

        Field 0 has a rule's consequent, or else the highest item, so it is left out or goes last.
        """
        fields = np.roll(self.fields, -1, axis=0)[: None if with_first else -1]
        starts = np.zeros(len(keys) + 1, np.int64)
        items = np.empty(len(keys) * len(fields), np.int32)
        _list_items(np.ascontiguousarray(keys), fields, starts, items)
        return starts, items[: starts[-1]]

    def pack(self, items: Array) -> Array:
        """int64[row, word]: the inverse of `unpack`."""
        keys = np.zeros((len(items), self.words), np.int64)
        for column, (word, shift, _, base) in zip(items.T, self.fields, strict=True):
            keys[:, word] |= np.where(column == NO_ITEM, 0, column - base) << shift
        return keys


def items_in(batches: Iterable[tuple[Layout, Array]], size: int) -> Array:
    """Rising: the items that any of the keys has, of a dictionary of that size."""
    used = np.zeros(size + 1, bool)  # NO_ITEM marks the last
    for layout, keys in batches:
        used[layout.unpack(keys)] = True
        if used[:-1].all():
            break
    return np.flatnonzero(used[:-1])


# Two numbers under 2^31 share a word, so one addition adds both. These take words or arrays.


@jitable
def pack_pair(high: Any, low: Any) -> Any:
    """A word that sorts by `high`, and then by `low`."""
    return high << 32 | low


@jitable
def high_of(pair: Any) -> Any:
    return pair >> 32


@jitable
def low_of(pair: Any) -> Any:
    return pair & LOW


@jitable
def pack_counts(count: Any, antecedent_count: Any) -> Any:
    """The last word of a rule's record."""
    return pack_pair(antecedent_count, count)


@jitable
def pack_tag(weight: Any, number: Any) -> Any:
    """The last word of a row's record: how many rows it stands for, and its place from 1."""
    return pack_pair(number, weight)


count_of, antecedent_count_of = low_of, high_of
weight_of, row_number_of = low_of, high_of


@kernel
def code_at(records: Records, row: int, fields: Array, field: int) -> int:
    code: int = (records[row, fields[field, WORD]] >> fields[field, SHIFT]) & fields[field, MASK]
    return code


@kernel
def _unpack(keys: Array, fields: Array, items: Array) -> None:
    for row in range(len(keys)):
        for field in range(len(fields)):
            code = code_at(keys, row, fields, field)
            items[row, field] = fields[field, BASE] + code if code else NO_ITEM


@kernel
def _list_items(keys: Array, fields: Array, starts: Array, items: Array) -> None:
    used = np.uint64(0)
    for row in range(len(keys)):
        for field in range(len(fields)):
            code = code_at(keys, row, fields, field)
            items[used] = fields[field, BASE] + code
            used += np.uint64(code != 0)
        starts[row + 1] = used
