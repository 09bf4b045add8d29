"""The buffer manager of the paper's section 3.3.

Invariants:
- M1 holds one T-block. M2 holds C-buckets with their counters, and the kernels' working arrays.
- Neither ever holds more than its capacity: a request that does not fit raises BudgetError.
- Nothing is evicted. A bucket that was kept stays until it is pinned with `keep=False`, which a
  miner does when the bucket's hyperedge is empty. A bucket that finds no room is not kept.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ..errors import BudgetError
from .bucket import Bucket, Chain, Extent
from .store import PageStore


class BufferStats(NamedTuple):
    m1_bytes: int
    m2_bytes: int
    m1_peak: int
    m2_peak: int
    hits: int
    misses: int


class Buffer:
    """M1 or M2: a count of the bytes in use, which may not pass `capacity`."""

    def __init__(self, name: str, capacity: int) -> None:
        self.name = name
        self.capacity = capacity
        self.used = 0
        self.peak = 0

    @property
    def free(self) -> int:
        return self.capacity - self.used

    def take(self, nbytes: int) -> None:
        if nbytes > self.free:
            raise BudgetError(
                f"The memory budget is too small for this data: {nbytes:,} bytes must fit in "
                f"{self.name}, which has {self.free:,} free; raise --memory, or change --m1."
            )
        self.used += nbytes
        self.peak = max(self.peak, self.used)

    def give_back(self, nbytes: int) -> None:
        self.used -= nbytes

    @contextmanager
    def hold(self, nbytes: int) -> Iterator[None]:
        """Charge for memory that the caller allocates within the block."""
        self.take(nbytes)
        try:
            yield
        finally:
            self.give_back(nbytes)

    @contextmanager
    def array(self, shape: tuple[int, ...], dtype: DTypeLike = np.int64) -> Iterator[NDArray[Any]]:
        """An uninitialized array, charged for as long as the block lasts."""
        with self.hold(math.prod(shape) * np.dtype(dtype).itemsize):
            yield np.empty(shape, dtype)


class BufferManager:
    """`headroom` is the part of M2 that kept buckets leave free, for those that stream through."""

    def __init__(self, store: PageStore, m1_bytes: int, m2_bytes: int, headroom: int = 0) -> None:
        self.store = store
        self.m1 = Buffer("M1", m1_bytes)
        self.m2 = Buffer("M2", m2_bytes)
        self.headroom = headroom
        self._kept: dict[Bucket, NDArray[Any]] = {}
        self._hits = 0
        self._misses = 0

    def stats(self) -> BufferStats:
        m1, m2 = self.m1, self.m2
        return BufferStats(m1.capacity, m2.capacity, m1.peak, m2.peak, self._hits, self._misses)

    @contextmanager
    def block(
        self, extents: Sequence[Extent], into: Buffer | None = None
    ) -> Iterator[NDArray[Any]]:
        """Read extents of one record type end to end, into M1 unless `into` names M2."""
        like = extents[0].bucket
        records = sum(extent.records for extent in extents)
        with (into or self.m1).array((records, *like.shape), like.dtype) as out:
            yield self.store.gather(extents, out)

    def scan(self, bucket: Bucket | Chain, into: Buffer | None = None) -> Iterator[NDArray[Any]]:
        """Stream a bucket of any size through what is free of M1, or of `into`."""
        for extent in bucket.pieces((into or self.m1).free):
            with self.block([extent], into) as records:
                yield records

    @contextmanager
    def pinned(self, bucket: Bucket, *, keep: bool = False) -> Iterator[NDArray[Any]]:
        """Hold a bucket in M2 for the block. With `keep`, it stays afterwards if there is room.

        Changes to the records last only while the bucket is kept; `holds` tells whether it is.
        """
        records = self._kept.pop(bucket, None)
        was_kept = records is not None
        if records is None:
            self.m2.take(bucket.nbytes)
        try:
            if records is None:
                records = self.store.read(bucket)
            self._hits += was_kept
            self._misses += not was_kept
            if keep and (was_kept or self._kept_bytes() + bucket.nbytes <= self._keepable()):
                self._kept[bucket] = records
            yield records
        finally:
            if bucket not in self._kept:
                self.m2.give_back(bucket.nbytes)

    def holds(self, bucket: Bucket) -> bool:
        return bucket in self._kept

    def _kept_bytes(self) -> int:
        return sum(records.nbytes for records in self._kept.values())

    def _keepable(self) -> int:
        return self.m2.capacity - self.headroom
