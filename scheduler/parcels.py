"""Buckets on their way between two stores that share no file system."""

import io
import pickle
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from ..jit import Array
from ..storage import Bucket, Extent, PageStore, batched

Manifest = Sequence[Extent]  # what a parcel's bytes are, in order


def manifests(buckets: Iterable[Bucket], max_bytes: int) -> list[Manifest]:
    """Divide buckets among parcels of about `max_bytes`. There is at least one, perhaps empty."""
    extents = (extent for bucket in buckets for extent in bucket.transfers(max_bytes))
    return [*batched(extents, max_bytes)] or [[]]


def pack(store: PageStore, manifest: Manifest) -> Array:
    parcel = np.empty(sum(extent.nbytes for extent in manifest), np.uint8)
    for extent, records in _contents(manifest, parcel):
        store.read(extent, records)
    return parcel


def unpack(store: PageStore, manifest: Manifest, parcel: Array) -> None:
    for extent, records in _contents(manifest, parcel):
        store.place(extent, records)


def dump_with_buckets(value: object) -> tuple[bytes, set[Bucket]]:
    """Pickle a task, and find every bucket that it names."""
    named: set[Bucket] = set()

    class Finder(pickle.Pickler):
        def reducer_override(self, part: object) -> Any:
            if isinstance(part, Bucket):
                named.add(part)
            return NotImplemented

    file = io.BytesIO()
    Finder(file).dump(value)
    return file.getvalue(), named


def _contents(manifest: Manifest, parcel: Array) -> Iterator[tuple[Extent, Array]]:
    at = 0
    for extent in manifest:
        raw, at = parcel[at : at + extent.nbytes], at + extent.nbytes
        yield extent, raw.view(extent.bucket.dtype).reshape(extent.records, *extent.bucket.shape)
