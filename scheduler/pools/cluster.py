"""The pool on a Dask cluster. Tasks go where their buckets are, and `placement` moves the rest."""

import threading
import time
import weakref
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Any, TypeVar

from ...errors import RuleVaultError
from ...options.engine import JobOptions
from ...progress import Progress
from ...storage import Bucket, PageStore
from ..budget import Budget
from .actor import Call
from .base import InBuckets, Outcome, Task, WorkerLost, WorkerPool, WorkerRetention
from .connection import POLL_SECONDS, Connection, Worker
from .placement import Placement, Submission
from .scaling import Scaling
from .transfer import dump_with_buckets

T = TypeVar("T")

_WORKER_SECONDS = 20  # to wait for a first worker, or for one to replace the last
_STARTING_SECONDS = 1800  # the same, when one may be on its way through a batch queue
_LOOK_SECONDS = 0.5  # between looks for new workers
_LARGEST_PAYLOAD = 8 << 20
_FIGURES = ["tasks", "repeated_tasks", "busy_seconds", "cpu_seconds"]
_FIGURES += ["bytes_sent", "bytes_received", "bytes_borrowed"]
_CLOCKS = "parallel_seconds", "driver_seconds", "critical_seconds"


class ClusterPool(WorkerPool[str]):
    """A worker is known by its address, and has a thread here while it runs a task."""

    tasks_per_worker = 3
    advice = "see their logs, and keep --memory under their memory limit"

    def __init__(
        self, store: PageStore, engine: JobOptions, progress: Progress, keep: WorkerRetention
    ) -> None:
        self._connection = Connection(engine.cluster, store)
        self._workers: dict[str, Worker] = {}
        self._everyone: list[Worker] = []  # lost ones too
        self._running: dict[str, Future[Outcome]] = {}
        self._submissions: weakref.WeakKeyDictionary[Task[Any], Submission] = (
            weakref.WeakKeyDictionary()
        )
        self._stale: dict[str, set[Bucket]] = {}  # by worker
        self._read_kinds: set[str] = set()  # of the lasting buckets that any task has named
        self._used: set[Bucket] = set()  # by earlier tasks
        self._clocks = dict.fromkeys(_CLOCKS, 0.0)
        self._threads = ThreadPoolExecutor(engine.workers or 1024)
        self._turn = threading.RLock()  # of the caller's threads, which may share a result
        self._next_look = 0.0
        try:
            self._scaling = Scaling(engine.cluster, self._connection.client)
            present = len(self._connection.addresses())
            planned, self._shares = self._scaling.plan(present, engine.workers, engine.memory)
            budget = Budget.split(engine.memory, self._shares)._replace(workers=planned)
            super().__init__(store, budget, progress)
            self._scaling.ask_for(self._shares)
            if keep is WorkerRetention.NOTHING:  # otherwise the driver checks the input meanwhile
                self._add_workers()
        except BaseException:
            self._connection.client.close()
            raise
        # The driver holds one payload each way for each worker, and Dask copies them.
        payload_bytes = max(min(budget.m2 // 4, _LARGEST_PAYLOAD), 256 << 10)
        self._placement = Placement(
            self._connection, lambda: list(self._workers.values()), keep, payload_bytes
        )
        store.remote = None if keep is WorkerRetention.NOTHING else self

    def close(self) -> None:
        if self._connection.closing.is_set():
            return
        self._connection.closing.set()
        self._threads.shutdown()
        for worker in self._workers.values():
            with suppress(Exception):  # a busy or lost worker cleans up when the client has gone
                worker.actor.close().result(POLL_SECONDS)
        self._workers.clear()
        self._connection.client.close()
        self.store.remote = None

    def map(self, stage: str | None, tasks: Sequence[Task[T]]) -> list[T]:
        with self._turn:
            return super().map(stage, tasks)

    def fetch(self, bucket: Bucket) -> None:
        """For the driver's own reading. See `Remote`."""
        if bucket not in self._placement.away:
            return
        with self._turn:
            for _ in range(self.attempts):
                if bucket not in self._placement.away or self._placement.bring_home(bucket):
                    return
                self.map(None, [Task(_have, bucket)])
        if not self._placement.bring_home(bucket):
            raise RuleVaultError(f"Workers keep losing their buckets; {self.advice}.")

    def may_drop(self, bucket: Bucket) -> bool:
        return bucket not in self._placement.away and bucket not in self._placement.inputs

    def alone(self, task: Task[T]) -> T:
        return self.map(None, [task])[0] if self._placement.away else self.here(task)

    def network_stats(self) -> dict[str, Any]:
        """docs/mining.md defines them."""
        totals, by_address = Counter[str](), {}
        for worker in self._everyone:
            totals.update(worker.figures)
            by_address[worker.address] = {name: worker.figures[name] for name in _FIGURES}
        figures = {name: totals[name] for name in _FIGURES}
        return figures | self._clocks | {"workers": by_address}

    def _outcomes(self, tasks: Sequence[Task[T]]) -> Iterator[tuple[int, T]]:
        for task, version in zip(tasks, self.store.reserve_versions(len(tasks)), strict=True):
            pickled, named = dump_with_buckets(task)
            self._submissions[task] = Submission(
                Call(pickled, self.budget, version, len(tasks)), named
            )
        if not self._busy:
            self._find_stale({bucket for task in tasks for bucket in self._submissions[task].named})
        before = Counter({each: each.figures["cpu_seconds"] for each in self._everyone})
        started, computed, clocks = time.perf_counter(), time.process_time(), self._clocks
        yield from super()._outcomes(tasks)
        spent = [each.figures["cpu_seconds"] - before[each] for each in self._everyone]
        own = time.process_time() - computed
        step = time.perf_counter() - started, own, max([own, *spent])
        # This step includes any that ran inside it, whose own times are thus left out.
        self._clocks = {name: clocks[name] + more for name, more in zip(_CLOCKS, step, strict=True)}

    def _find_stale(self, wanted: set[Bucket]) -> None:
        """What the driver has dropped, and its own parts of the result that have had their use."""
        self._read_kinds |= {bucket.kind for bucket in wanted if not bucket.scratch}
        needed = {
            bucket
            for bucket in self.store.buckets()
            if bucket.scratch
            or bucket in self._placement.away
            or (bucket.kind in self._read_kinds and bucket not in self._used)
        }
        for address, worker in self._workers.items():  # each drops them with its next task
            stale = worker.holds - needed - wanted
            self._stale.setdefault(address, set()).update(stale)
            worker.holds = worker.holds - stale
        self._used |= wanted

    def _holder(self, part: InBuckets) -> str:
        holders = self._placement.holders(part.buckets[0]) if part.buckets else []
        return holders[0].address if len(holders) == 1 else ""

    def _available(self) -> list[str]:
        has_room = len(self._workers) < self._shares
        if not self._workers or (has_room and time.monotonic() > self._next_look):
            self._add_workers()
        return list(self._workers)

    def _choose(self, worker: str, tasks: Sequence[Task[Any]], waiting: list[int]) -> int:
        holds, first = self._workers[worker].holds, waiting[: 8 * len(self._workers)]
        return max(first, key=lambda index: _locality(holds, self._submissions[tasks[index]].named))

    def _send(self, worker: str, task: Task[Any]) -> None:
        arguments = self._workers[worker], self._submissions[task], self._stale.pop(worker, ())
        self._running[worker] = self._threads.submit(self._placement.run, *arguments)

    def _wait(self, busy: Collection[str]) -> list[str]:
        wait([self._running[worker] for worker in busy], POLL_SECONDS, FIRST_COMPLETED)
        return [worker for worker in busy if self._running[worker].done()]

    def _receive(self, worker: str) -> Outcome:
        try:
            outcome = self._running.pop(worker).result()
        except WorkerLost:
            del self._workers[worker]
            self._stale.pop(worker, None)
            raise
        self._workers[worker].figures["tasks"] += 1
        return outcome

    def _abandon(self, worker: str) -> None:
        wait([self._running[worker]])  # Dask cannot interrupt an actor
        with suppress(Exception):
            self._receive(worker)

    def _await_workers(self) -> list[str]:
        if present := self._connection.addresses():
            return present
        self.progress("Waiting for a worker", 0, None)
        seconds = _STARTING_SECONDS if self._scaling.may_start_workers() else _WORKER_SECONDS
        try:
            self._connection.client.wait_for_workers(1, timeout=seconds)
        except OSError as error:
            raise RuleVaultError(
                f"The cluster has no worker that answers ({error}); start one with `dask worker`."
            ) from error
        return self._connection.addresses()

    def _add_workers(self) -> None:
        """Take on new workers, up to the number that the budget was shared among."""
        deadline = None
        while True:
            present = self._connection.addresses() if self._workers else self._await_workers()
            deadline = deadline or time.monotonic() + _WORKER_SECONDS
            new = [address for address in present if address not in self._workers]
            for worker in self._connection.start(new[: self._shares - len(self._workers)]):
                self._workers[worker.address] = worker
                self._everyone.append(worker)
            if self._workers:
                break
            if time.monotonic() > deadline:
                raise RuleVaultError("No worker of the cluster can be reached from this machine.")
            time.sleep(POLL_SECONDS)
        self.budget = self.budget._replace(workers=max(self.budget.workers, len(self._workers)))
        # One task may be the first to find each dead worker.
        self.attempts = WorkerPool.attempts + self.budget.workers - 1
        self._next_look = time.monotonic() + _LOOK_SECONDS


def _have(buffers: object, bucket: Bucket) -> None:
    """A task whose worker is supplied with the bucket, as with any that a task names."""


def _locality(holds: set[Bucket], named: set[Bucket]) -> tuple[int, int]:
    """Prefer the task for which the least must be sent: first of tuples, then of the rest."""
    lacking = named - holds
    tuples = sum(bucket.nbytes for bucket in lacking if bucket.kind == "tuples")
    return -tuples, sum(bucket.nbytes for bucket in named) - 2 * sum(b.nbytes for b in lacking)
