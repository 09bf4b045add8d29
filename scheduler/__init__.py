"""Partitioning, the hypergraph, T-blocking and worker pools. Knows buckets, not rules."""

from .blocking import Block, Lane, plan_lanes
from .budget import Budget, page_bytes_for
from .hypergraph import Hypergraph, Vertex
from .partition import Partition, balanced_hash, plan_partition, scatter
from .pool import Pool, Task, open_cluster, open_pool

__all__ = [
    "Block",
    "Budget",
    "Hypergraph",
    "Lane",
    "Partition",
    "Pool",
    "Task",
    "Vertex",
    "balanced_hash",
    "open_cluster",
    "open_pool",
    "page_bytes_for",
    "plan_lanes",
    "plan_partition",
    "scatter",
]
