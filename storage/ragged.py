"""Records of varying length, such as itemsets and row lists, in memory and in a store.

They are stored as two ordinary buckets: every value end to end, and where each record ends. So
pages, checksums, I/O counts and pools treat them like any others.
"""

import itertools
import operator
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ..errors import UsageError
from .bucket import Bucket, BucketId, Extent
from .buffers import Buffer, BufferManager
from .store import PageStore

_ENDS = ".ends"  # added to the kind
_END_BYTES = 8


class Ragged:
    """Record i is `values[offsets[i] : offsets[i + 1]]`, as in an Arrow list or a CSR matrix."""

    def __init__(self, values: ArrayLike, offsets: ArrayLike) -> None:
        self.values, bounds = np.asarray(values), np.asarray(offsets)
        if not (
            self.values.ndim
            and bounds.ndim == 1
            and bounds.size
            and bounds.dtype.kind in "iu"
            and (bounds[0], bounds[-1]) == (0, len(self.values))
            and (bounds[:-1] <= bounds[1:]).all()
        ):
            raise UsageError("Offsets must be integers that rise from 0 to the number of values.")
        self.offsets = bounds.astype(np.int64, copy=False)

    @classmethod
    def of(cls, records: Iterable[Any], dtype: DTypeLike) -> Self:
        """From arrays, lists or tuples of values."""
        arrays = [np.asarray(record, dtype) for record in records]
        values = np.concatenate(arrays, dtype=dtype) if arrays else np.empty(0, dtype)
        return cls(values, np.cumsum([0, *map(len, arrays)]))

    @property
    def lengths(self) -> NDArray[np.int64]:
        return np.diff(self.offsets)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: int) -> NDArray[Any]:
        index = range(len(self))[operator.index(index)]
        return self.values[self.offsets[index] : self.offsets[index + 1]]

    def __iter__(self) -> Iterator[NDArray[Any]]:
        return (self.values[start:stop] for start, stop in itertools.pairwise(self.offsets))

    def take(self, chosen: ArrayLike) -> "Ragged":
        """The records that an array of indices or a mask selects."""
        which = np.asarray(chosen) if np.size(chosen) else np.empty(0, np.int64)
        starts, lengths = self.offsets[:-1][which], self.lengths[which]
        offsets = np.concatenate([[0], np.cumsum(lengths)])
        places = np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])
        return Ragged(self.values[places], offsets)

    def tolist(self) -> list[list[Any]]:
        return [record.tolist() for record in self]


class RaggedBucket(NamedTuple):
    """A stored run of such records, or a part of one. `ends` count from the run's start."""

    values: Extent
    ends: Extent

    @classmethod
    def write(
        cls,
        store: PageStore,
        kind: str,
        level: int,
        name: BucketId,
        records: Ragged,
        *,
        scratch: bool = False,
    ) -> Self:
        """Store records in place of any of that name."""
        values = store.write(kind, level, name, records.values, scratch=scratch)
        ends = store.write(kind + _ENDS, level, name, records.offsets[1:], scratch=scratch)
        return cls(values.whole(), ends.whole())

    @classmethod
    def append(
        cls,
        store: PageStore,
        kind: str,
        level: int,
        name: BucketId,
        records: Ragged,
        *,
        scratch: bool = False,
    ) -> Self:
        """Add records to a bucket, new or not, and return the whole of it."""
        values = store.append(kind, level, name, records.values, scratch=scratch)
        added = records.offsets[1:] + (values.records - len(records.values))
        ends = store.append(kind + _ENDS, level, name, added, scratch=scratch)
        return cls(values.whole(), ends.whole())

    @classmethod
    def find(cls, store: PageStore, kind: str, level: int, name: BucketId) -> Self:
        """The bucket with this id. Raises KeyError if there is none."""
        ends = store.bucket(kind + _ENDS, level, name)
        return cls(store.bucket(kind, level, name).whole(), ends.whole())

    @classmethod
    def find_all(cls, store: PageStore, kind: str, level: int | None = None) -> list[Self]:
        return [cls.find(store, kind, b.level, b.id) for b in store.buckets(kind + _ENDS, level)]

    @property
    def id(self) -> BucketId:
        return self.values.bucket.id

    @property
    def buckets(self) -> tuple[Bucket, Bucket]:
        """The two that hold it, for `PageStore.drop`."""
        return self.values.bucket, self.ends.bucket

    @property
    def records(self) -> int:
        return self.ends.records

    @property
    def nbytes(self) -> int:
        """In memory, where there is one more offset than records."""
        return self.values.nbytes + self.ends.nbytes + _END_BYTES

    def read(self, store: PageStore) -> Ragged:
        offsets = np.zeros(self.records + 1, np.int64)
        store.read(self.ends, offsets[1:])
        offsets[1:] -= self.values.start
        return Ragged(store.read(self.values), offsets)

    def part(self, store: PageStore, start: int, stop: int) -> "RaggedBucket":
        """The records of a slice. This reads at most two pages."""
        chosen = range(self.ends.start, self.ends.stop)[start:stop]
        start, stop = chosen.start, chosen.start + len(chosen)
        first, last = (
            int(store.read(Extent(self.ends.bucket, at - 1, at))[0]) if at else 0
            for at in (start, stop)
        )
        return self._between(first, last, start, stop)

    def pieces(self, store: PageStore, max_bytes: int) -> list["RaggedBucket"]:
        """Cover it with runs of whole records within `max_bytes`. A larger one stands alone."""
        if self.nbytes <= max_bytes:
            return [self] if self.records else []
        width, pieces = self.values.bucket.record_bytes, []
        first, start, last = self.values.start, self.ends.start, self.values.start
        for page in self.ends.pieces(self.ends.bucket.page_records * _END_BYTES):
            # Entry n is about the place before the page's record n.
            offsets = np.concatenate([[last], store.read(page)])
            before = offsets * width + np.arange(page.start, page.stop + 1) * _END_BYTES
            while start < page.stop:
                limit = first * width + (start - 1) * _END_BYTES + max_bytes
                stop = page.start + int(np.searchsorted(before, limit, "right")) - 1
                if stop == page.stop:
                    break  # the next page's records may fit too
                stop = max(stop, page.start, start + 1)
                pieces.append(self._between(first, int(offsets[stop - page.start]), start, stop))
                first, start = pieces[-1].values.stop, stop
            last = int(offsets[-1])
        rest = self._between(first, self.values.stop, start, self.ends.stop)
        return [*pieces, rest] if rest.records else pieces

    @contextmanager
    def held(self, buffers: BufferManager, into: Buffer | None = None) -> Iterator[Ragged]:
        """Hold the records in M1 for the block, unless `into` names M2."""
        with (into or buffers.m1).hold(self.nbytes):
            yield self.read(buffers.store)

    def scan(self, buffers: BufferManager, into: Buffer | None = None) -> Iterator[Ragged]:
        """Stream any number of records through what is free of M1, or of `into`."""
        for piece in self.pieces(buffers.store, (into or buffers.m1).free):
            with piece.held(buffers, into) as records:
                yield records

    def _between(self, first: int, last: int, start: int, stop: int) -> "RaggedBucket":
        values, ends = self.buckets
        return RaggedBucket(Extent(values, first, last), Extent(ends, start, stop))
