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
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

from distributed import Actor, Client

from .. import __version__
from ..errors import DamagedStoreError, RuleVaultError, UsageError
from ..progress import Progress
from ..storage import Bucket, Changes, PageStore
from .budget import Budget
from .outpost import Loan, Outpost, Reply, Request
from .parcels import dump_with_buckets, manifests, pack, unpack
from .pool import ATTEMPTS, Outcome, Pool, Task

T = TypeVar("T")

_CONNECT_SECONDS = 5
_WORKER_SECONDS = 20  # to wait for a first worker, or for one to replace the last
_LOAN_SECONDS = 10
_POLL_SECONDS = 0.25
_LARGEST_PARCEL = 8 << 20
_FIGURES = ("tasks", "busy_seconds", "bytes_sent", "bytes_received", "bytes_borrowed")


class _Lost(Exception):
    """The worker has died, or cannot be reached."""


@dataclass(eq=False)
class _Seat:
    address: str
    future: Any  # keeps the actor alive
    outpost: Any
    holds: set[Bucket] = field(default_factory=set)


class ClusterPool(Pool):
    tasks_a_worker = 3

    def __init__(
        self,
        cluster: Any,
        store: PageStore,
        budget: Callable[[int], Budget],
        most: int | None,
        progress: Progress,
    ) -> None:
        self._client = _connect(cluster)
        self._seats: list[_Seat] = []
        self._refusing: set[str] = set()  # workers that a loan has failed with
        self._chance = random.Random(0)
        self._closing = threading.Event()
        self._figures: dict[str, dict[str, Any]] = {}
        self._wanted: set[Bucket] = set()  # by the tasks now being run
        self._read_kinds: set[str] = set()  # of the lasting buckets that any task has named
        self._spent: set[Bucket] = set()  # lasting buckets that earlier tasks named
        self._clocks = {"parallel_seconds": 0.0, "driver_seconds": 0.0}
        self._threads = ThreadPoolExecutor(most or 1024)
        try:
            workers = len(self._await_workers()[:most])
            super().__init__(store, budget(workers), progress)
            # The driver holds one parcel each way for each worker, and Dask copies them.
            self._parcel_bytes = max(min(self.budget.m2 // 4, _LARGEST_PARCEL), 256 << 10)
            self._fill_seats()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._closing.set()
        self._threads.shutdown()
        for seat in self._seats:
            with suppress(Exception):  # a busy or lost worker cleans up when the client has gone
                seat.outpost.close().result(_POLL_SECONDS)
        self._seats.clear()
        self._client.close()

    def network_stats(self) -> dict[str, Any]:
        totals = {name: sum(each[name] for each in self._figures.values()) for name in _FIGURES}
        return {**totals, **self._clocks, "workers": self._figures}

    def _outcomes(self, tasks: Sequence[Task[T]]) -> Iterator[tuple[int, T]]:
        started, computed = time.perf_counter(), time.process_time()
        dumped = [dump_with_buckets(task) for task in tasks]
        self._spent |= self._wanted
        self._wanted = {bucket for _, named in dumped for bucket in named}
        self._read_kinds |= {bucket.kind for bucket in self._wanted if not bucket.scratch}
        yield from self._dispatch(dumped)
        self._clocks["parallel_seconds"] += time.perf_counter() - started
        self._clocks["driver_seconds"] += time.process_time() - computed

    def _dispatch(self, dumped: Sequence[tuple[bytes, set[Bucket]]]) -> Iterator[tuple[int, Any]]:
        waiting = list(range(len(dumped)))
        running: dict[Future[Outcome], tuple[_Seat, int]] = {}
        deaths: Counter[int] = Counter()
        while waiting or running:
            if len(self._seats) < self.budget.workers:
                self._fill_seats()
            busy = [seat for seat, _ in running.values()]
            for seat in [seat for seat in self._seats if seat not in busy][: len(waiting)]:
                nearness = [_nearness(seat, dumped[index][1]) for index in waiting]
                index = waiting.pop(nearness.index(max(nearness)))
                running[self._threads.submit(self._perform, seat, *dumped[index])] = seat, index
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                seat, index = running.pop(future)
                try:
                    outcome = future.result()
                except _Lost as error:
                    self._seats.remove(seat)
                    deaths[index] += 1
                    if deaths[index] == ATTEMPTS + self.budget.workers - 1:
                        raise RuleVaultError(
                            f"The cluster keeps losing workers ({error}); see their logs, and keep "
                            "--memory under their memory limit."
                        ) from error
                    waiting.append(index)
                else:
                    yield index, self._accept(seat.address, outcome)

    def _perform(self, seat: _Seat, task: bytes, named: set[Bucket]) -> Outcome:
        """Supply what the task needs, run it, and copy its buckets home. Runs in a thread."""
        stale = self._stale(seat)
        seat.holds = seat.holds - stale
        lacking = named - seat.holds
        loans = self._loans(lacking)
        borrowed = {extent.bucket for loan in loans for extent in loan.manifest}
        reply = self._send(seat, lacking - borrowed, Request(list(stale), loans=loans, task=task))
        if reply.outcome is None:
            self._refusing.update(loan.address for loan in loans)
            reply = self._send(seat, borrowed, Request(task=task))
        else:
            self._figures[seat.address]["bytes_borrowed"] += sum(b.nbytes for b in borrowed)
        outcome = reply.outcome
        assert outcome is not None
        while reply.more:
            reply = self._exchange(seat, Request())
        seat.holds = seat.holds.union(named, filter(None, outcome.changes.buckets.values()))
        self._figures[seat.address]["tasks"] += 1
        return outcome

    def _stale(self, seat: _Seat) -> set[Bucket]:
        """What the driver has dropped, and the parts of the result that are unlikely to be read."""
        unread = {
            bucket
            for bucket in seat.holds - self._wanted
            if not bucket.scratch and (bucket in self._spent or bucket.kind not in self._read_kinds)
        }
        return unread | seat.holds.difference(self.store.buckets())

    def _loans(self, lacking: set[Bucket]) -> list[Loan]:
        """Lenders are drawn at random, so that a popular bucket does not all come from one."""
        seats = [seat for seat in list(self._seats) if seat.address not in self._refusing]
        asked: dict[_Seat, list[Bucket]] = {}
        for bucket in lacking:
            if lenders := [seat for seat in seats if bucket in seat.holds]:
                asked.setdefault(self._chance.choice(lenders), []).append(bucket)
        return [
            Loan(lender.address, lender.future.key, manifest, _LOAN_SECONDS)
            for lender, buckets in asked.items()
            for manifest in manifests(buckets, self._parcel_bytes)
        ]

    def _send(self, seat: _Seat, buckets: set[Bucket], request: Request) -> Reply:
        """The request goes with the buckets' last parcel."""
        *early, last = manifests(buckets, self._parcel_bytes)
        for manifest in early:
            self._exchange(seat, Request(arriving=manifest))
        return self._exchange(seat, request._replace(arriving=last))

    def _exchange(self, seat: _Seat, request: Request) -> Reply:
        message, parcel = pickle.dumps(request), pack(self.store, request.arriving)
        figures = self._figures[seat.address]
        figures["bytes_sent"] += len(message) + parcel.nbytes
        try:
            message, parcel = self._result(
                seat.outpost.serve(message, parcel), seat.address, seat.future
            )
        except Exception as error:
            raise _Lost(error) from error
        reply: Reply | Exception = pickle.loads(message)
        if isinstance(reply, DamagedStoreError):  # such as a restarted worker's, which is empty
            raise _Lost(f"{seat.address} has lost its pages")
        if isinstance(reply, Exception):
            raise reply
        figures["bytes_received"] += len(message) + parcel.nbytes
        figures["busy_seconds"] += reply.seconds
        unpack(self.store, reply.leaving, parcel)
        self.store.apply(Changes(reply.io, {}))
        return reply

    def _result(self, future: Any, address: str, actor: Any) -> Any:
        """Dask would wait for ever for a worker that has gone."""
        while True:
            with suppress(TimeoutError):
                return future.result(_POLL_SECONDS)
            if self._closing.is_set() or actor.status == "lost" or address not in self._workers():
                raise _Lost(f"{address} has left")

    def _workers(self) -> list[str]:
        return sorted(self._client.nthreads())

    def _await_workers(self) -> list[str]:
        try:
            self._client.wait_for_workers(1, timeout=_WORKER_SECONDS)
        except OSError as error:
            raise RuleVaultError(
                f"The cluster has no worker that answers ({error}); start one with `dask worker`."
            ) from error
        return self._workers()

    def _fill_seats(self) -> None:
        """Take on new workers, up to the number that the budget was shared among."""
        deadline = time.monotonic() + _WORKER_SECONDS
        while True:
            seated = {seat.address for seat in self._seats}
            present = self._workers() if seated else self._await_workers()
            new = [address for address in present if address not in seated]
            for address in new[: self.budget.workers - len(seated)]:
                with suppress(_Lost, OSError):
                    self._seats.append(self._seat(address))
            if self._seats:
                return
            if time.monotonic() > deadline:
                raise RuleVaultError("No worker of the cluster can be reached from this machine.")
            time.sleep(_POLL_SECONDS)

    def _seat(self, address: str) -> _Seat:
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
        settings = self.store.page_bytes, self.budget, self._parcel_bytes
        future = client.submit(Outpost, *settings, workers=[address], actor=True, pure=False)
        self._result(future, address, future)
        self._figures.setdefault(address, dict.fromkeys(_FIGURES, 0))
        with client.as_current():
            return _Seat(address, future, Actor(Outpost, address, future.key))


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


def _nearness(seat: _Seat, named: set[Bucket]) -> tuple[int, int]:
    """Prefer the task for which the least must be sent: first of tuples, then of the rest."""
    lacking = named - seat.holds
    tuples = sum(bucket.nbytes for bucket in lacking if bucket.kind == "tuples")
    return -tuples, sum(bucket.nbytes for bucket in named) - 2 * sum(b.nbytes for b in lacking)
