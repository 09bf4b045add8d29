"""How C-buckets and R-buckets lie in pages.

The paper has one bucket for each cell and set of attributes. Most of those are far smaller than a
page, so the buckets of a cell are stored end to end, and share pages. A set of attributes is a bit
mask in which bit a stands for field a + 1.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ...jit import Array, kernel
from ...model.layout import MASK, SHIFT, WORD
from ...storage import Bucket

MAX_ATTRIBUTES = 62


class StoredBuckets(NamedTuple):
    """Some buckets of one cell, end to end in `pages`."""

    cell: int
    masks: Array  # int64[bucket]: its attributes
    ends: Array  # int64[bucket]: where its records end; none is empty
    pages: Bucket

    def to_plain(self) -> list[Any]:
        return [self.cell, self.masks.tobytes(), self.ends.tobytes(), self.pages.to_plain()]

    @classmethod
    def from_plain(cls, plain: list[Any]) -> "StoredBuckets":
        masks, ends = (np.frombuffer(raw, np.int64) for raw in plain[1:3])
        return cls(plain[0], masks, ends, Bucket.from_plain(plain[3]))


class LoadedBuckets(NamedTuple):
    """The same with their records in memory, where a bucket may be empty."""

    masks: Array
    ends: Array
    records: Array

    @property
    def largest(self) -> int:
        return int(lengths(self.ends).max())

    def pieces(self, records: int) -> Iterator["LoadedBuckets"]:
        """The same in runs of that many records. Part of a C-bucket is counted like a whole one."""
        for start in range(0, len(self.records), records):
            some = self.records[start : start + records]
            yield LoadedBuckets(self.masks, np.clip(self.ends - start, 0, len(some)), some)

    def stored_as(self, cell: int, pages: Bucket) -> StoredBuckets:
        filled = lengths(self.ends) > 0
        return StoredBuckets(cell, self.masks[filled], self.ends[filled], pages)


def lengths(ends: Array) -> Array:
    sizes = ends.copy()
    sizes[1:] -= ends[:-1]
    return sizes


@kernel
def key_masks(attributes: int, fields: Array, out: Array) -> None:
    """Fill int64[2, words] with the key bits of the attributes: alone, and with the class."""
    out[:] = 0
    for field in range(1, len(fields)):
        if attributes >> (field - 1) & 1:
            out[0, fields[field, WORD]] |= fields[field, MASK] << fields[field, SHIFT]
    for word in range(out.shape[1]):
        out[1, word] = out[0, word]
    out[1, 0] |= fields[0, MASK]
