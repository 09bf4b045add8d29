"""What miners see of workers: tasks, and a pool that runs each exactly once."""

import enum
import itertools
import traceback
from abc import ABC, abstractmethod
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any, Concatenate, Generic, NamedTuple, ParamSpec, Protocol, Self, TypeVar

from ...errors import RuleVaultError
from ...progress import Progress, silent
from ...storage import Bucket, BufferManager, BufferStats, Changes, PageStore
from ..budget import Budget

P = ParamSpec("P")
T = TypeVar("T")
W = TypeVar("W")  # what identifies a worker


class InBuckets(Protocol):
    """Anything that lies in buckets."""

    @property
    def buckets(self) -> Sequence[Bucket]: ...


S = TypeVar("S", bound=InBuckets)


class WorkerRetention(enum.Enum):
    """Which of their buckets a cluster's workers keep, instead of copying them to the driver."""

    NOTHING = enum.auto()
    SCRATCH = enum.auto()
    ALL = enum.auto()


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


def dump_error(error: Exception) -> bytes:
    """Pickle the error being handled, with its traceback. Its class may be a script's own."""
    import cloudpickle

    error.add_note(traceback.format_exc())
    return bytes(cloudpickle.dumps(error))


class Pool:
    """Runs tasks in this process. A `WorkerPool` runs them elsewhere."""

    # How finely to cut work that can be cut: more tasks balance better, and each has a cost.
    tasks_per_worker = 1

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

    def cancel(self) -> None:
        """See that no task is still running, after an error or a result that was not waited for."""

    def map(self, stage: str | None, tasks: Sequence[Task[T]]) -> list[T]:
        """Each task's result, in order."""
        return [value for _, value in sorted(self.as_completed(stage, tasks), key=lambda r: r[0])]

    def as_completed(self, stage: str | None, tasks: Sequence[Task[T]]) -> Iterator[tuple[int, T]]:
        """Each task's index and result, exactly once. Its buckets are in the store by then.

        The caller may run other tasks meanwhile. With no `stage`, no progress is reported.
        """
        progress = silent if stage is None else self.progress
        progress(stage or "", 0, len(tasks))
        for done, (index, value) in enumerate(self._outcomes(tasks), 1):
            progress(stage or "", done, len(tasks))
            yield index, value

    def each(
        self, stage: str | None, function: Callable[..., T], parts: Sequence[S], *shared: Any
    ) -> list[T]:
        """Each `function(buffers, number, part, *shared)` in order, by one task for each worker."""
        shares = [[(number, parts[number]) for number in some] for some in self.shares(parts)]
        tasks = [Task(_on_each, function, share, shared) for share in shares]
        done = self.map(stage, tasks) if len(tasks) != 1 else [self.alone(tasks[0])]
        return [value for _, value in sorted(itertools.chain(*done), key=lambda pair: pair[0])]

    def shares(self, parts: Sequence[InBuckets], each: int = 1) -> list[list[int]]:
        """The parts' numbers in `each` lists a worker, of about equal bytes. None is empty.

        On a cluster, parts that lie on one worker stay together.
        """
        order = sorted(range(len(parts)), key=lambda number: self._holder(parts[number]))
        sizes = [1 + sum(bucket.nbytes for bucket in parts[number].buckets) for number in order]
        share = sum(sizes) / (self.budget.workers * each)
        shares: dict[int, list[int]] = {}
        for number, size, end in zip(order, sizes, itertools.accumulate(sizes), strict=True):
            shares.setdefault(int((end - size / 2) / share), []).append(number)
        return list(shares.values())

    def alone(self, task: Task[T]) -> T:
        """Run a task that nothing runs beside: here, unless a cluster holds buckets."""
        return self.here(task)

    def here(self, task: Task[T]) -> T:
        """Run a task in this process, within the buffers of a worker, all of which are idle."""
        buffers = self.budget.buffers(self.store)
        value = task(buffers)
        self._record_buffers(0, buffers.stats())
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

    def _holder(self, part: InBuckets) -> str:
        return ""

    def _record_buffers(self, worker: object, stats: BufferStats) -> None:
        m1, m2 = self._peaks.get(worker, (0, 0))
        self._peaks[worker] = max(m1, stats.m1_peak), max(m2, stats.m2_peak)
        self._pins.update(hits=stats.hits, misses=stats.misses)


def _on_each(
    buffers: BufferManager,
    function: Callable[..., T],
    parts: list[tuple[int, Any]],
    shared: tuple[Any, ...],
) -> list[tuple[int, T]]:
    return [(number, function(buffers, number, part, *shared)) for number, part in parts]


class _Batch:
    """The tasks of one call of `as_completed`."""

    def __init__(self, tasks: Sequence[Task[Any]]) -> None:
        self.tasks, self.waiting = tasks, list(range(len(tasks)))
        self.ended: deque[tuple[int, Outcome | Exception]] = deque()
        self.deaths: Counter[int] = Counter()


class WorkerLost(Exception):
    """A worker has died, or cannot be reached."""


class WorkerPool(Pool, ABC, Generic[W]):
    """Keeps each worker busy with one task, and runs a task again if its worker is lost.

    A task's buckets enter the directory only when it has returned, so a lost one leaves no trace.
    """

    attempts = 3
    advice = "if the system is short of memory, lower --memory or --workers"

    def __init__(self, store: PageStore, budget: Budget, progress: Progress) -> None:
        super().__init__(store, budget, progress)
        self._busy: dict[W, tuple[_Batch, int]] = {}  # each one's task

    def cancel(self) -> None:
        for worker in list(self._busy):
            self._abandon(worker)
            del self._busy[worker]

    def _outcomes(self, tasks: Sequence[Task[T]]) -> Iterator[tuple[int, T]]:
        batch = _Batch(tasks)
        for _ in tasks:
            self._hand_out(batch)
            while not batch.ended:
                self._collect()
                if not batch.ended:
                    self._hand_out(batch)
            index, outcome = batch.ended.popleft()
            if isinstance(outcome, Exception):
                raise outcome
            self.store.apply(outcome.changes)
            yield index, outcome.value

    def _hand_out(self, batch: _Batch) -> None:
        for worker in self._available():
            if batch.waiting and worker not in self._busy:
                index = self._choose(worker, batch.tasks, batch.waiting)
                batch.waiting.remove(index)
                self._busy[worker] = batch, index
                self._send(worker, batch.tasks[index])

    def _collect(self) -> None:
        """Give each task that ends back to its own batch, which need not be the one that waits."""
        for worker in self._wait(self._busy):
            batch, index = self._busy.pop(worker)
            try:
                outcome = self._receive(worker)
            except WorkerLost as error:
                batch.deaths[index] += 1
                if batch.deaths[index] >= self.attempts:
                    raise RuleVaultError(
                        f"Workers died {self.attempts} times on the same task ({error}); "
                        f"{self.advice}."
                    ) from error
                batch.waiting.insert(0, index)
            except Exception as error:
                batch.ended.append((index, error))
            else:
                self._record_buffers(worker, outcome.buffers)
                batch.ended.append((index, outcome))

    def _choose(self, worker: W, tasks: Sequence[Task[Any]], waiting: list[int]) -> int:
        """The index of the task that an idle worker runs next."""
        return waiting[0]

    @abstractmethod
    def _available(self) -> Iterable[W]:
        """The workers, busy or not. There is at least one."""

    @abstractmethod
    def _send(self, worker: W, task: Task[Any]) -> None:
        """Start a task, without waiting for it."""

    @abstractmethod
    def _wait(self, busy: Collection[W]) -> list[W]:
        """Those that have finished or are lost, as soon as there is one. It may give up sooner."""

    @abstractmethod
    def _abandon(self, worker: W) -> None:
        """End a worker's task or wait for it, and discard its outcome."""

    @abstractmethod
    def _receive(self, worker: W) -> Outcome:
        """Raises the task's own error, or WorkerLost once the worker has been let go."""
