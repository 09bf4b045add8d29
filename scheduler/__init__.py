"""Partitioning, the hypergraph, T-blocking, replacement and pools. Knows buckets, not rules.

`Workers` is the way in for other miners, and docs/workers.md is the guide.
"""

from .blocking import Block, Schedule, plan_schedules
from .budget import Budget, page_bytes_for
from .hypergraph import Hypergraph, Vertex
from .partition import Partition, balanced_hash, plan_partition, scatter
from .pools import open_pool, open_workers
from .pools.base import Pool, Task, WorkerRetention
from .replacement import Match, replace_when_hyperedge_is_empty
from .workers import Workers

__all__ = [
    "Block",
    "Budget",
    "Hypergraph",
    "Match",
    "Partition",
    "Pool",
    "Schedule",
    "Task",
    "Vertex",
    "WorkerRetention",
    "Workers",
    "balanced_hash",
    "open_pool",
    "open_workers",
    "page_bytes_for",
    "plan_partition",
    "plan_schedules",
    "replace_when_hyperedge_is_empty",
    "scatter",
]
