"""The seam between miners and workers, and the pool that has no workers but its own process."""

import importlib.util
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Concatenate, Generic, NamedTuple, ParamSpec, Self, TypeVar

from ..errors import UsageError
from ..progress import Progress, silent
from ..storage import BufferManager, BufferStats, Changes, PageStore
from .budget import Budget

P = ParamSpec("P")
T = TypeVar("T")

ATTEMPTS = 3  # for a task whose worker dies


class Task(Generic[T]):
    """A call of `function(buffers, *args)` that any worker can make.

    A task reads only the buckets that its arguments name, and writes only buckets whose ids follow
    from its arguments. So it can run again, elsewhere, after its worker dies.
    """

    def __init__(
        self,
        function: Callable[Concatenate[BufferManager, P], T],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> None:
        self._function: Callable[..., T] = function
        self._args, self._kwargs = args, kwargs

    def __call__(self, buffers: BufferManager) -> T:
        return self._function(buffers, *self._args, **self._kwargs)


class Outcome(NamedTuple):
    value: Any
    changes: Changes
    buffers: BufferStats


def perform(task: Task[Any], store: PageStore, budget: Budget) -> Outcome:
    """Run a task on a worker's store."""
    buffers = budget.buffers(store)
    return Outcome(task(buffers), store.take_changes(), buffers.stats())


class Pool:
    """Runs tasks in this process. Subclasses replace `_outcomes` to run them elsewhere."""

    # How finely to cut work that can be cut: more tasks balance better, and each has a cost.
    tasks_a_worker = 1

    def __init__(self, store: PageStore, budget: Budget, progress: Progress = silent) -> None:
        self.store = store
        self.budget = budget
        self.progress = progress
        self._peaks: dict[object, tuple[int, int]] = {}
        self._pins: Counter[str] = Counter()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """End the workers, at once."""

    def map(self, stage: str, tasks: Sequence[Task[T]]) -> list[T]:
        """Each task's result, in order."""
        return [value for _, value in sorted(self.as_completed(stage, tasks), key=lambda r: r[0])]

    def as_completed(self, stage: str, tasks: Sequence[Task[T]]) -> Iterator[tuple[int, T]]:
        """Each task's index and result, exactly once. Its buckets are in the store by then."""
        self.progress(stage, 0, len(tasks))
        for done, (index, value) in enumerate(self._outcomes(tasks), 1):
            self.progress(stage, done, len(tasks))
            yield index, value

    def here(self, task: Task[T]) -> T:
        """Run a task in this process, within the buffers of a worker, all of which are idle."""
        buffers = self.budget.buffers(self.store)
        value = task(buffers)
        self._note(0, buffers.stats())
        return value

    def buffer_stats(self) -> BufferStats:
        """Sizes and peaks summed over the workers."""
        workers, m1, m2 = self.budget
        first, second = (sum(sorted(p[n] for p in self._peaks.values())[-workers:]) for n in (0, 1))
        hits, misses = self._pins["hits"], self._pins["misses"]
        return BufferStats(m1 * workers, m2 * workers, first, second, hits, misses)

    def network_stats(self) -> dict[str, Any] | None:
        return None

    def _outcomes(self, tasks: Sequence[Task[T]]) -> Iterator[tuple[int, T]]:
        return enumerate(map(self.here, tasks))

    def _accept(self, worker: object, outcome: Outcome) -> Any:
        self.store.apply(outcome.changes)
        self._note(worker, outcome.buffers)
        return outcome.value

    def _note(self, worker: object, stats: BufferStats) -> None:
        m1, m2 = self._peaks.get(worker, (0, 0))
        self._peaks[worker] = max(m1, stats.m1_peak), max(m2, stats.m2_peak)
        self._pins.update(hits=stats.hits, misses=stats.misses)


def open_pool(store: PageStore, budget: Budget, progress: Progress = silent) -> Pool:
    """The pool for this machine."""
    if budget.workers == 1:
        return Pool(store, budget, progress)
    from .processes import ProcessPool

    return ProcessPool(store, budget, progress)


def open_cluster(
    cluster: Any,
    store: PageStore,
    budget: Callable[[int], Budget],
    most: int | None,
    progress: Progress,
) -> Pool:
    """The pool of a Dask client or a scheduler's address, using at `most` that many workers.

    `budget` is called with the number of workers.
    """
    if importlib.util.find_spec("distributed") is None:
        raise UsageError("--cluster needs the dask extra: pip install 'rulevault[dask]'.")
    from .cluster import ClusterPool

    return ClusterPool(cluster, store, budget, most, progress)
