"""A page store and a buffer manager for out-of-core miners. docs/storage.md is the guide."""

from ..errors import BudgetError
from . import sorting
from .bucket import Bucket, BucketId, Chain, Extent, batched, grouped, in_batches
from .buffers import Buffer, BufferManager, BufferStats
from .counts import IOCounts, Traffic
from .ragged import Ragged, RaggedBucket
from .scratch import scratch_store, temporary_folder
from .store import Changes, PageStore
from .store_folder import StoreFolder
from .task import TaskStore
from .writer import BucketWriter

__all__ = [
    "Bucket",
    "BucketId",
    "BucketWriter",
    "BudgetError",
    "Buffer",
    "BufferManager",
    "BufferStats",
    "Chain",
    "Changes",
    "Extent",
    "IOCounts",
    "PageStore",
    "Ragged",
    "RaggedBucket",
    "StoreFolder",
    "TaskStore",
    "Traffic",
    "batched",
    "grouped",
    "in_batches",
    "scratch_store",
    "sorting",
    "temporary_folder",
]
