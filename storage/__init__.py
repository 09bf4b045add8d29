"""A page store and a buffer manager for out-of-core miners. docs/storage.md is the guide."""

from . import sorting
from .bucket import Bucket, BucketId, Extent, batched, grouped, in_batches
from .buffers import Buffer, BufferManager, BufferStats
from .counts import IOCounts, Traffic
from .scratch import scratch_store
from .store import BucketWriter, Changes, PageStore
from .vault import Vault

__all__ = [
    "Bucket",
    "BucketId",
    "BucketWriter",
    "Buffer",
    "BufferManager",
    "BufferStats",
    "Changes",
    "Extent",
    "IOCounts",
    "PageStore",
    "Traffic",
    "Vault",
    "batched",
    "grouped",
    "in_batches",
    "scratch_store",
    "sorting",
]
