"""A bucket's description, and the bytes of its keys and pages."""

import functools
import itertools
import math
import operator
import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import msgpack
import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr
from numpy.typing import NDArray
from zlib_ng.zlib_ng import crc32

from ..errors import UsageError
from .environment import MAX_KEY_BYTES

BucketId = int | str | tuple[int | str, ...]
T = TypeVar("T")

CRC = struct.Struct("<I")
NUMBER = struct.Struct(">I")

# LMDB's own header and our CRC, so that a page fills a whole number of LMDB's.
PAGE_OVERHEAD = 24


class Bucket(NamedTuple):
    """A run of fixed-width records. Every page but the last holds `page_records` of them."""

    kind: str
    level: int
    id: BucketId
    dtype: np.dtype[Any]
    shape: tuple[int, ...]  # of one record
    records: int
    page_records: int
    scratch: bool
    version: int  # tells its pages from those of a bucket that it replaces

    @property
    def key(self) -> bytes:
        """Its name in the directory."""
        return key_of(self.kind, self.level, self.id)

    @property
    def prefix(self) -> bytes:
        """What the keys of its pages start with."""
        return self.key + NUMBER.pack(self.version)

    @property
    def record_bytes(self) -> int:
        return self.dtype.itemsize * math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.records * self.record_bytes

    @property
    def pages(self) -> int:
        return -(-self.records // self.page_records)

    def empty(self, records: int) -> NDArray[Any]:
        return np.empty((records, *self.shape), self.dtype)

    def whole(self) -> "Extent":
        return Extent(self, 0, self.records)

    def pieces(self, max_bytes: int) -> list["Extent"]:
        return self.whole().pieces(max_bytes)

    def transfers(self, max_bytes: int) -> list["Extent"]:
        """Pieces to copy to another store: at least one, and in whole pages."""
        page_bytes = self.page_records * self.record_bytes
        return self.pieces(max(max_bytes, page_bytes)) or [self.whole()]

    def to_plain(self) -> list[Any]:
        """The description as values that msgpack can hold."""
        return [*self[:3], dtype_to_descr(self.dtype), *self[4:]]

    @classmethod
    def from_plain(cls, plain: Sequence[Any]) -> "Bucket":
        kind, level, name, dtype, shape, *rest = plain
        return cls(kind, level, hashable(name), descr_to_dtype(dtype), tuple(shape), *rest)


class Extent(NamedTuple):
    """The records of a bucket from `start` up to `stop`."""

    bucket: Bucket
    start: int
    stop: int

    @property
    def records(self) -> int:
        return self.stop - self.start

    @property
    def nbytes(self) -> int:
        return self.records * self.bucket.record_bytes

    def pieces(self, max_bytes: int) -> list["Extent"]:
        """Cover the extent with ones of at most `max_bytes`, cut between pages where pages fit."""
        bucket, start, stop = self
        step = max(1, max_bytes // bucket.record_bytes)
        if self.records <= step:
            return [self] if self.records else []
        page = bucket.page_records if bucket.page_records <= step else 1
        step -= step % page
        cuts = [start, *range(start - start % page + step, stop, step), stop]
        return [Extent(bucket, *limits) for limits in itertools.pairwise(cuts)]


class Chain(NamedTuple):
    """Buckets of one record type, read end to end as one. So several tasks can write it at once."""

    buckets: tuple[Bucket, ...]

    @property
    def records(self) -> int:
        return sum(bucket.records for bucket in self.buckets)

    @property
    def record_bytes(self) -> int:
        return self.buckets[0].record_bytes

    @property
    def nbytes(self) -> int:
        return self.records * self.record_bytes

    @property
    def parts(self) -> list["Chain"]:
        """A chain for each bucket."""
        return [Chain((bucket,)) for bucket in self.buckets]

    def empty(self, records: int) -> NDArray[Any]:
        return self.buckets[0].empty(records)

    def pieces(self, max_bytes: int) -> list[Extent]:
        return [extent for bucket in self.buckets for extent in bucket.pieces(max_bytes)]

    def to_plain(self) -> list[Any]:
        return [bucket.to_plain() for bucket in self.buckets]

    @classmethod
    def from_plain(cls, plain: Sequence[Any]) -> "Chain":
        return cls(tuple(map(Bucket.from_plain, plain)))


def hashable(plain: Any) -> Any:
    """msgpack gives a tuple back as a list. This makes it a tuple again."""
    return tuple(map(hashable, plain)) if isinstance(plain, list) else plain


def checked_name(kind: str, level: int, name: BucketId) -> tuple[str, int, BucketId]:
    """A new bucket's name in Python's own types, or UsageError if it cannot be a key."""
    try:
        checked = str.__str__(kind), operator.index(level), _checked_id(name)
        if len(key_of(*checked)) + 2 * NUMBER.size <= MAX_KEY_BYTES:
            return checked
    except (TypeError, ValueError, OverflowError):
        pass
    raise UsageError(
        "A bucket needs a text as its kind, an integer as its level, and a 64-bit integer, a text "
        f"or a tuple of them as its id, in about 500 bytes; not {(kind, level, name)!r:.100}."
    )


def _checked_id(name: Any) -> Any:
    if isinstance(name, tuple):
        return tuple(map(_checked_id, name))
    return str.__str__(name) if isinstance(name, str) else operator.index(name)


@functools.cache
def is_storable(dtype: np.dtype[Any]) -> bool:
    """Whether records of this type have a fixed width, and reopen as the same type."""
    try:
        reopened = descr_to_dtype(msgpack.unpackb(msgpack.packb(dtype_to_descr(dtype))))
    except (TypeError, ValueError):
        return False
    return not dtype.hasobject and reopened == dtype


@functools.lru_cache(maxsize=4096)
def key_of(kind: str, level: int, name: BucketId) -> bytes:
    """msgpack is prefix-free, so no bucket's key starts another's."""
    return bytes(msgpack.packb((kind, level, name), default=operator.index))


def add_checksum(key: bytes, payload: bytes | memoryview) -> bytes:
    """A page: the payload, then a CRC that covers the key too, so that swapped pages fail."""
    return b"".join((payload, CRC.pack(crc32(payload, crc32(key)))))


def verified(key: bytes, page: memoryview | None) -> memoryview | None:
    """The page's payload, or None if the page is missing or fails its check."""
    if page is None or len(page) < CRC.size:
        return None
    payload = page[: -CRC.size]
    return payload if crc32(payload, crc32(key)) == CRC.unpack(page[-CRC.size :])[0] else None


def grouped(buckets: Iterable[Bucket], max_bytes: int) -> list[list[Extent]]:
    """Cover buckets, in order, with lists of extents of at most `max_bytes` each."""
    return batched((extent for bucket in buckets for extent in bucket.pieces(max_bytes)), max_bytes)


def batched(extents: Iterable[Extent], max_bytes: int) -> list[list[Extent]]:
    """Join neighbouring extents into lists while they fit `max_bytes`."""
    return list(in_batches(extents, max_bytes))


def in_batches(
    things: Iterable[T], limit: float, size: Callable[[T], float] = operator.attrgetter("nbytes")
) -> Iterator[list[T]]:
    """Join neighbours into lists while their sizes fit `limit`. One too large stands alone."""
    batch: list[T] = []
    used = 0.0
    for thing in things:
        if batch and used + size(thing) > limit:
            yield batch
            batch, used = [], 0.0
        batch.append(thing)
        used += size(thing)
    if batch:
        yield batch
