"""The pool on a Dask cluster.

A worker gets each bucket that a task names, unless it has it already: from another worker if one
has it, or else from the driver. Whatever a task writes is copied to the driver's store before the
task counts as done, so losing a worker loses only the task that it was running.
"""

import pickle
import pkgutil
import random
import threading
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

from distributed import Actor, Client

from ... import __version__
from ...errors import DamagedStoreError, RuleVaultError, UsageError
from ...progress import Progress
from ...storage import Bucket, Changes, PageStore
from ..budget import Budget
from .actor import PeerFetch, Reply, Request, StoreActor
from .base import Outcome, Task, WorkerLost, WorkerPool
from .scaling import Scaling
from .transfer import dump_with_buckets, in_payloads, pack, unpack

T = TypeVar("T")

_CONNECT_SECONDS = 5
_WORKER_SECONDS = 20  # to wait for a first worker, or for one to replace the last
_STARTING_SECONDS = 1800  # the same, when one may be on its way through a batch queue
_FETCH_SECONDS = 10
_POLL_SECONDS = 0.25
_LARGEST_PAYLOAD = 8 << 20
_FIGURES = ("tasks", "busy_seconds", "bytes_sent", "bytes_received", "bytes_borrowed")


@dataclass(eq=False)
class _Worker:
    address: str
    future: Any  # keeps the actor alive
    actor: Any
    holds: set[Bucket] = field(default_factory=set)


class ClusterPool(WorkerPool[str]):
    """A worker is known by its address, and has a thread here while it runs a task."""

    tasks_per_worker = 3
    advice = "see their logs, and keep --memory under their memory limit"

    def __init__(
        self,
        cluster: Any,
        store: PageStore,
        budget: Callable[[int], Budget],
        most: int | None,
        progress: Progress,
    ) -> None:
        self._client = _connect(cluster)
        self._workers: dict[str, _Worker] = {}
        self._running: dict[str, Future[Outcome]] = {}
        self._pickled: dict[Task[Any], tuple[bytes, set[Bucket]]] = {}  # with what each names
        self._failed_peers: set[str] = set()  # workers that a fetch has failed with
        self._random = random.Random(0)
        self._closing = threading.Event()
        self._figures: dict[str, dict[str, Any]] = {}
        self._wanted: set[Bucket] = set()  # by the tasks now being run
        self._read_kinds: set[str] = set()  # of the lasting buckets that any task has named
        self._used: set[Bucket] = set()  # lasting buckets that earlier tasks named
        self._clocks = {"parallel_seconds": 0.0, "driver_seconds": 0.0}
        self._threads = ThreadPoolExecutor(most or 1024)
        self._next_look = 0.0  # for new workers
        try:
            self._scaling = Scaling(cluster, self._client)
            _, m1, m2 = budget(1)
            planned, self._shares = self._scaling.plan(len(self._addresses()), most, m1 + m2)
            super().__init__(store, budget(self._shares)._replace(workers=planned), progress)
            self._scaling.ask_for(self._shares)
            # The driver holds one payload each way for each worker, and Dask copies them.
            self._payload_bytes = max(min(self.budget.m2 // 4, _LARGEST_PAYLOAD), 256 << 10)
            self._add_workers()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._closing.set()
        self._threads.shutdown()
        for worker in self._workers.values():
            with suppress(Exception):  # a busy or lost worker cleans up when the client has gone
                worker.actor.close().result(_POLL_SECONDS)
        self._workers.clear()
        self._client.close()

    def network_stats(self) -> dict[str, Any]:
        totals = {name: sum(each[name] for each in self._figures.values()) for name in _FIGURES}
        return {**totals, **self._clocks, "workers": self._figures}

    def _outcomes(self, tasks: Sequence[Task[T]]) -> Iterator[tuple[int, T]]:
        self.cancel()  # its threads read what is set here
        started, computed = time.perf_counter(), time.process_time()
        self._pickled = {task: dump_with_buckets(task) for task in tasks}
        self._used |= self._wanted
        self._wanted = {bucket for _, named in self._pickled.values() for bucket in named}
        self._read_kinds |= {bucket.kind for bucket in self._wanted if not bucket.scratch}
        yield from super()._outcomes(tasks)
        self._clocks["parallel_seconds"] += time.perf_counter() - started
        self._clocks["driver_seconds"] += time.process_time() - computed

    def _available(self) -> list[str]:
        has_room = len(self._workers) < self._shares
        if not self._workers or (has_room and time.monotonic() > self._next_look):
            self._add_workers()
        return list(self._workers)

    def _choose(self, worker: str, tasks: Sequence[Task[Any]], waiting: list[int]) -> int:
        holds = self._workers[worker].holds
        return max(waiting, key=lambda index: _locality(holds, self._pickled[tasks[index]][1]))

    def _send(self, worker: str, task: Task[Any]) -> None:
        arguments = self._workers[worker], *self._pickled[task]
        self._running[worker] = self._threads.submit(self._perform, *arguments)

    def _wait(self, busy: Collection[str]) -> list[str]:
        wait([self._running[worker] for worker in busy], _POLL_SECONDS, FIRST_COMPLETED)
        return [worker for worker in busy if self._running[worker].done()]

    def _receive(self, worker: str) -> Outcome:
        try:
            return self._running.pop(worker).result()
        except WorkerLost:
            del self._workers[worker]
            raise

    def _abandon(self, worker: str) -> None:
        wait([self._running[worker]])  # Dask cannot interrupt an actor
        with suppress(Exception):
            self._receive(worker)

    def _perform(self, worker: _Worker, task: bytes, named: set[Bucket]) -> Outcome:
        """In a thread: supply what the task needs, run it, and copy its buckets back."""
        stale = self._stale(worker)
        worker.holds = worker.holds - stale
        lacking = named - worker.holds
        fetches = self._fetches(lacking)
        fetched = {extent.bucket for fetch in fetches for extent in fetch.extents}
        reply = self._supply(
            worker, lacking - fetched, Request(list(stale), fetches=fetches, task=task)
        )
        if reply.outcome is None:
            self._failed_peers.update(fetch.address for fetch in fetches)
            reply = self._supply(worker, fetched, Request(task=task))
        else:
            self._figures[worker.address]["bytes_borrowed"] += sum(b.nbytes for b in fetched)
        outcome = reply.outcome
        assert outcome is not None
        while reply.more:
            reply = self._exchange(worker, Request())
        worker.holds = worker.holds.union(named, filter(None, outcome.changes.buckets.values()))
        self._figures[worker.address]["tasks"] += 1
        return outcome

    def _stale(self, worker: _Worker) -> set[Bucket]:
        """What the driver has dropped, and the parts of the result that are unlikely to be read."""
        unread = {
            bucket
            for bucket in worker.holds - self._wanted
            if not bucket.scratch and (bucket in self._used or bucket.kind not in self._read_kinds)
        }
        return unread | worker.holds.difference(self.store.buckets())

    def _fetches(self, lacking: set[Bucket]) -> list[PeerFetch]:
        """Peers are drawn at random, so that a popular bucket does not all come from one."""
        peers = [
            worker
            for worker in list(self._workers.values())
            if worker.address not in self._failed_peers
        ]
        asked: dict[_Worker, list[Bucket]] = {}
        for bucket in lacking:
            if holders := [worker for worker in peers if bucket in worker.holds]:
                asked.setdefault(self._random.choice(holders), []).append(bucket)
        return [
            PeerFetch(holder.address, holder.future.key, extents, _FETCH_SECONDS)
            for holder, buckets in asked.items()
            for extents in in_payloads(buckets, self._payload_bytes)
        ]

    def _supply(self, worker: _Worker, buckets: set[Bucket], request: Request) -> Reply:
        """The request goes with the buckets' last payload."""
        *early, last = in_payloads(buckets, self._payload_bytes)
        for extents in early:
            self._exchange(worker, Request(arriving=extents))
        return self._exchange(worker, request._replace(arriving=last))

    def _exchange(self, worker: _Worker, request: Request) -> Reply:
        message, payload = pickle.dumps(request), pack(self.store, request.arriving)
        figures = self._figures[worker.address]
        figures["bytes_sent"] += len(message) + payload.nbytes
        try:
            message, payload = self._result(
                worker.actor.serve(message, payload), worker.address, worker.future
            )
        except Exception as error:
            raise WorkerLost(error) from error
        reply: Reply | Exception = pickle.loads(message)
        if isinstance(reply, DamagedStoreError):  # such as a restarted worker's, which is empty
            raise WorkerLost(f"{worker.address} has lost its pages")
        if isinstance(reply, Exception):
            raise reply
        figures["bytes_received"] += len(message) + payload.nbytes
        figures["busy_seconds"] += reply.seconds
        unpack(self.store, reply.leaving, payload)
        self.store.apply(Changes(reply.io, {}))
        return reply

    def _result(self, future: Any, address: str, actor: Any) -> Any:
        """Dask would wait for ever for a worker that has gone."""
        while True:
            with suppress(TimeoutError):
                return future.result(_POLL_SECONDS)
            if self._closing.is_set() or actor.status == "lost" or address not in self._addresses():
                raise WorkerLost(f"{address} has left")

    def _addresses(self) -> list[str]:
        return sorted(self._client.nthreads())

    def _await_workers(self) -> list[str]:
        if present := self._addresses():
            return present
        self.progress("Waiting for a worker", 0, None)
        seconds = _STARTING_SECONDS if self._scaling.may_start_workers() else _WORKER_SECONDS
        try:
            self._client.wait_for_workers(1, timeout=seconds)
        except OSError as error:
            raise RuleVaultError(
                f"The cluster has no worker that answers ({error}); start one with `dask worker`."
            ) from error
        return self._addresses()

    def _add_workers(self) -> None:
        """Take on new workers, up to the number that the budget was shared among."""
        deadline = None
        while True:
            present = self._addresses() if self._workers else self._await_workers()
            deadline = deadline or time.monotonic() + _WORKER_SECONDS
            new = [address for address in present if address not in self._workers]
            for address in new[: self._shares - len(self._workers)]:
                with suppress(WorkerLost, OSError):
                    self._workers[address] = self._start_actor(address)
            if self._workers:
                break
            if time.monotonic() > deadline:
                raise RuleVaultError("No worker of the cluster can be reached from this machine.")
            time.sleep(_POLL_SECONDS)
        self.budget = self.budget._replace(workers=max(self.budget.workers, len(self._workers)))
        # One task may be the first to find each dead worker.
        self.attempts = WorkerPool.attempts + self.budget.workers - 1
        self._next_look = time.monotonic() + _POLL_SECONDS

    def _start_actor(self, address: str) -> _Worker:
        client = self._client
        ask = pkgutil.resolve_name, "rulevault:__version__"
        version = client.run(*ask, workers=[address], on_error="return")[address]
        if isinstance(version, OSError):
            raise version
        if version != __version__:
            has = f"RuleVault {version}" if isinstance(version, str) else "no RuleVault"
            raise RuleVaultError(
                f"The worker {address} has {has}; install RuleVault {__version__} on every worker."
            )
        settings = self.store.page_bytes, self.budget, self._payload_bytes
        future = client.submit(StoreActor, *settings, workers=[address], actor=True, pure=False)
        self._result(future, address, future)
        self._figures.setdefault(address, dict.fromkeys(_FIGURES, 0))
        with client.as_current():
            return _Worker(address, future, Actor(StoreActor, address, future.key))


def _connect(cluster: Any) -> Any:
    """A client of our own, which talks to workers directly. TLS follows the given one, or Dask's
    configuration."""
    address, security = cluster, getattr(cluster, "security", None)
    if isinstance(cluster, Client):
        address = cluster.scheduler.address
    try:
        return Client(
            address,
            security=security,
            timeout=_CONNECT_SECONDS,
            set_as_default=False,
            direct_to_workers=True,
        )
    except OSError as error:
        raise RuleVaultError(
            f"Cannot reach a Dask scheduler at {address}; check the address and that it is running."
        ) from error
    except (ValueError, TypeError, RuntimeError) as error:
        raise UsageError(f"Cannot use --cluster {address}: {error}.") from error


def _locality(holds: set[Bucket], named: set[Bucket]) -> tuple[int, int]:
    """Prefer the task for which the least must be sent: first of tuples, then of the rest."""
    lacking = named - holds
    tuples = sum(bucket.nbytes for bucket in lacking if bucket.kind == "tuples")
    return -tuples, sum(bucket.nbytes for bucket in named) - 2 * sum(b.nbytes for b in lacking)
