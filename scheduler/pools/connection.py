"""The driver's calls to a Dask cluster: finding its workers, and talking to their actors."""

import pickle
import pkgutil
import threading
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from distributed import Actor, Client

from ... import __version__
from ...errors import DamagedStoreError, RuleVaultError, UsageError
from ...storage import Bucket, Changes, Extent, PageStore
from .actor import Reply, Request, StoreActor
from .base import WorkerLost
from .transfer import pack, unpack

POLL_SECONDS = 0.25
_CONNECT_SECONDS = 5


@dataclass(eq=False)
class Worker:
    address: str
    future: Any  # keeps the actor alive
    actor: Any
    holds: set[Bucket] = field(default_factory=set)  # replaced whole, since threads read it
    figures: Counter[str] = field(default_factory=Counter)


class Connection:
    """A client of our own, which talks to workers directly.

    TLS follows the client that was given, or else Dask's configuration.
    """

    def __init__(self, cluster: Any, store: PageStore) -> None:
        self.closing, self._store = threading.Event(), store
        address = cluster.scheduler.address if isinstance(cluster, Client) else cluster
        try:
            self.client = Client(
                address,
                security=getattr(cluster, "security", None),
                timeout=_CONNECT_SECONDS,
                set_as_default=False,
                direct_to_workers=True,
            )
        except OSError as error:
            raise RuleVaultError(
                f"Cannot reach a Dask scheduler at {address}; check the address and that it is "
                "running."
            ) from error
        except (ValueError, TypeError, RuntimeError) as error:
            raise UsageError(f"Cannot use --cluster {address}: {error}.") from error

    def addresses(self) -> list[str]:
        try:
            return sorted(self.client.nthreads())
        except Exception as error:  # its kind depends on how far the client is with closing
            raise RuleVaultError(
                "The cluster's scheduler has stopped answering, and what its workers held is "
                "lost; start the cluster and mine again."
            ) from error

    def start(self, addresses: Sequence[str]) -> list[Worker]:
        """Give these workers an actor each, and return those that answer."""
        if not addresses:
            return []
        ask, futures, workers = (pkgutil.resolve_name, "rulevault:__version__"), {}, []
        versions = self.client.run(*ask, workers=list(addresses), on_error="return")
        for address, version in versions.items():
            if version == __version__:
                futures[address] = self.client.submit(
                    StoreActor, self._store.page_bytes, workers=[address], actor=True, pure=False
                )
            elif not isinstance(version, OSError):
                has = f"RuleVault {version}" if isinstance(version, str) else "no RuleVault"
                raise RuleVaultError(
                    f"The worker {address} has {has}; install RuleVault {__version__} on every "
                    "worker."
                )
        for address, future in futures.items():
            with suppress(WorkerLost, OSError), self.client.as_current():
                self._result(future, address, future)
                workers.append(Worker(address, future, Actor(StoreActor, address, future.key)))
        return workers

    def exchange(self, worker: Worker, request: Request) -> Reply:
        """Raises a task's own error, or WorkerLost."""
        message, payload = pickle.dumps(request), pack(self._store, request.arriving)
        answer = self._call(worker, "serve", message, payload)
        worker.figures.update(bytes_sent=len(message) + payload.nbytes, bytes_received=len(answer))
        reply: Reply | Exception = pickle.loads(answer)
        if isinstance(reply, DamagedStoreError):  # such as a restarted worker's, which is empty
            raise WorkerLost(f"{worker.address} has lost its pages")
        if isinstance(reply, Exception):
            raise reply
        worker.figures.update(busy_seconds=reply.seconds, cpu_seconds=reply.cpu_seconds)  # type: ignore[call-overload]
        self._store.apply(Changes(reply.io, {}))
        return reply

    def download(self, worker: Worker, extents: Sequence[Extent]) -> None:
        """Copy pages into the driver's store."""
        payload = self._call(worker, "read", message := pickle.dumps(extents))
        worker.figures.update(bytes_sent=len(message), bytes_received=payload.nbytes)
        unpack(self._store, extents, payload)

    def _call(self, worker: Worker, method: str, *arguments: Any) -> Any:
        try:
            future = getattr(worker.actor, method)(*arguments)
            return self._result(future, worker.address, worker.future)
        except Exception as error:
            raise WorkerLost(error) from error

    def _result(self, future: Any, address: str, actor: Any) -> Any:
        """Dask would wait for ever for a worker that has gone."""
        patience = 0
        while True:
            with suppress(TimeoutError):
                return future.result(POLL_SECONDS)
            patience += 1  # asking the scheduler is dear, and seldom tells more than the actor does
            has_left = not patience % 8 and address not in self.addresses()
            if self.closing.is_set() or actor.status == "lost" or has_left:
                raise WorkerLost(f"{address} has left")
