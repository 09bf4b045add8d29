"""Copies buckets between two stores that share no file system.

A payload is the bytes of a list of extents, end to end. The list travels beside it.
"""

import io
import pickle
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from ...jit import Array
from ...storage import Bucket, Extent, PageStore, in_batches


def in_payloads(buckets: Iterable[Bucket], max_bytes: int) -> list[list[Extent]]:
    """Divide buckets among payloads of about `max_bytes`."""
    extents = (extent for bucket in buckets for extent in bucket.transfers(max_bytes))
    return list(in_batches(extents, max_bytes))


def pack(store: PageStore, extents: Sequence[Extent]) -> Array:
    payload = np.empty(sum(extent.nbytes for extent in extents), np.uint8)
    for extent, records in _contents(extents, payload):
        store.read(extent, records)
    return payload


def unpack(store: PageStore, extents: Sequence[Extent], payload: Array) -> None:
    for extent, records in _contents(extents, payload):
        store.copy_pages(extent, records)


def dump_with_buckets(value: object, pickler: Any = pickle.Pickler) -> tuple[bytes, set[Bucket]]:
    """Pickle a task, and find every bucket that it names."""
    named: set[Bucket] = set()
    reduce = getattr(pickler, "reducer_override", lambda *_: NotImplemented)

    class Finder(pickler):  # type: ignore[misc]
        def reducer_override(self, part: object) -> Any:
            if isinstance(part, Bucket):
                named.add(part)
            return reduce(self, part)

    file = io.BytesIO()
    Finder(file).dump(value)
    return file.getvalue(), named


def _contents(extents: Sequence[Extent], payload: Array) -> Iterator[tuple[Extent, Array]]:
    at = 0
    for extent in extents:
        raw, at = payload[at : at + extent.nbytes], at + extent.nbytes
        yield extent, raw.view(extent.bucket.dtype).reshape(extent.records, *extent.bucket.shape)
