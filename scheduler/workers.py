"""The pools, partitioning and T-blocking, for other people's miners. docs/workers.md is the guide.

Invariant: a `map` has the same effect on every pool. It adds all its tasks' buckets to the store,
or raises and leaves the store as it was.
"""

import math
import pickle
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from fractions import Fraction
from typing import Any, Self, TypeVar

import numpy as np

from ..errors import UsageError
from ..jit import Array
from ..jit.intrinsics import GOLDEN
from ..options.base import size_text
from ..options.engine import Engine
from ..progress import Progress, silent
from ..storage import Bucket, BufferStats, Changes, Extent, IOCounts, PageStore, in_batches
from .blocking import Schedule, plan_schedules
from .budget import SMALLEST_PAGE, Budget
from .hypergraph import Hypergraph, Vertex
from .partition import Partition, scatter
from .pools import open_workers
from .pools.base import Task

T = TypeVar("T")


class Workers:
    """This process, forked ones or a Dask cluster, sharing one memory budget over one store.

    The options are those of `rulevault.mine`.
    """

    def __init__(
        self,
        store: PageStore,
        *,
        memory: int | str | None = None,
        workers: int | None = None,
        cluster: Any = None,
        m1: float | str = 0.5,
        progress: Progress = silent,
    ) -> None:
        given: dict[str, Any] = {"memory": memory, "workers": workers, "cluster": cluster, "m1": m1}
        engine = Engine(**{name: value for name, value in given.items() if value is not None})
        self._opened = ExitStack()
        self._pool = self._opened.enter_context(open_workers(store, engine, progress))
        self._pool.budget = self._pool.budget.divided(engine.m1 or Fraction(1, 2))
        self.store = store
        self._io_before = store.io()
        self._closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._closed = True
        self._opened.close()

    @property
    def budget(self) -> Budget:
        """The number of workers, and the bytes of each one's M1 and M2."""
        return self._pool.budget

    def map(self, function: Callable[..., T], items: Iterable[Any], *shared: Any) -> list[T]:
        """Each `function(buffers, item, *shared)`, in the order of the items."""
        from .pools.isolation import isolated_tasks

        if self._closed:
            raise UsageError("These workers are closed.")
        tasks = isolated_tasks(self.store, function, list(items), shared)
        before = {bucket.key: bucket for bucket in self.store.buckets()}
        results: dict[int, T] = {}
        written: dict[bytes, Bucket] = {}
        try:
            stage = getattr(function, "__name__", "Mining")
            for index, (result, buckets) in self._pool.as_completed(stage, tasks):
                for bucket in buckets:
                    if bucket.key in before or bucket.key in written:
                        raise _overwritten(bucket, bucket.key in before)
                    written[bucket.key] = bucket
                results[index] = pickle.loads(result)
        except BaseException:
            self._pool.cancel()
            self.store.drop(*{*self.store.buckets(), *written.values()} - {*before.values()})
            self.store.apply(Changes(IOCounts(), dict(before)))
            raise
        return [results[index] for index in range(len(tasks))]

    def partition(self, source: Bucket, key: Callable[[Array], Array]) -> list[Bucket]:
        """Hash records into T-buckets by an integer key, so that equal keys are in one T-bucket.

        They aim at a quarter of M1, which leaves room for uneven keys.
        """
        workers, m1, m2 = self.budget
        wanted = max(math.ceil(4 * source.nbytes / m1), 4 * workers)
        count = min(wanted, max(2, m2 // SMALLEST_PAGE))  # each needs a page in M2

        def label(records: Array) -> Array:
            keys = np.asarray(key(records))
            if keys.shape != (len(records),) or keys.dtype.kind not in "iub":
                raise UsageError("The key must give an array with one integer for each record.")
            mixed = keys.astype(np.uint64) * np.uint64(GOLDEN)
            return np.minimum(mixed * (count / 2.0**64), count - 1).astype(np.int64)

        return list(self._scatter(source, label, count).values())

    def blocks(self, buckets: Iterable[Bucket], max_bytes: int | None = None) -> list[list[Extent]]:
        """Join whole T-buckets into T-blocks that fit M1, with enough of them for every worker."""
        extents = [bucket.whole() for bucket in buckets if bucket.records]
        share = math.ceil(sum(extent.nbytes for extent in extents) / self.budget.workers)
        return list(in_batches(extents, min(max_bytes or self.budget.m1, share)))

    def cells(self, source: Bucket, partition: Partition) -> dict[int, Bucket]:
        """Partition rows of attribute codes as the paper does. A negative code means "any"."""

        def label(rows: Array) -> Array:
            cells = partition.cells(lambda a: np.maximum(rows[:, a], 0), len(rows))
            for attribute in partition.attributes:
                cells = partition.project(cells, np.where(rows[:, attribute] < 0, attribute, -1))
            return cells

        return self._scatter(source, label, math.prod(size + 1 for size in partition.sizes))

    def schedules(
        self,
        partition: Partition,
        t_buckets: Mapping[int, Bucket],
        c_buckets: Mapping[int, Bucket],
        blocking: str = "auto",
    ) -> list[Schedule]:
        """For each worker, the T-blocks that it reads and the C-buckets that each one matches."""
        vertices = [
            Vertex(cell, extent)
            for cell, bucket in t_buckets.items()
            for extent in bucket.pieces(self.budget.m1)
        ]
        weights = {cell: bucket.nbytes for cell, bucket in c_buckets.items()}
        graph, strategy = Hypergraph(partition, vertices, weights), Engine(blocking=blocking)
        return plan_schedules(graph, strategy.blocking, self.budget) if vertices else []

    def io(self) -> IOCounts:
        """Every page that the driver and the workers have moved since these were opened."""
        return self.store.io() - self._io_before

    def buffer_stats(self) -> BufferStats:
        """Sizes and peaks, summed over the workers."""
        return self._pool.buffer_stats()

    def network_stats(self) -> dict[str, Any] | None:
        """On a cluster, the tasks, seconds and bytes in all and for each worker."""
        return self._pool.network_stats()

    def summary(self) -> str:
        """The I/O table and the buffers' peaks, as text."""
        m1, m2, m1_peak, m2_peak = map(size_text, self.buffer_stats()[:4])
        peaks = f"Buffers at their peak: M1 {m1_peak} of {m1}, M2 {m2_peak} of {m2}."
        return f"{self.io().table()}\n{peaks}"

    def _scatter(
        self, source: Bucket, label: Callable[[Array], Array], labels: int
    ) -> dict[int, Bucket]:
        """The version in the ids keeps two partitions of one source apart."""
        version = self.store.reserve_versions(1)[0]
        return self._pool.here(
            Task(scatter, source, label, labels, lambda part: (str(source.id), version, part))
        )


def _overwritten(bucket: Bucket, existed: bool) -> UsageError:
    name = bucket.kind, bucket.level, bucket.id
    if existed:
        return UsageError(
            f"A task wrote the bucket {name}, which the store already has. Tasks only make new "
            "buckets: use another id, or drop that one first."
        )
    return UsageError(
        f"Two tasks wrote the bucket {name}, so one's records would be lost. Give each task ids "
        "of its own, such as its item's number."
    )
