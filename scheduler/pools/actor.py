"""What lives on a Dask worker during one job: a store of its own, served by an actor.

Dask releases the actor when the driver lets go of it or disconnects, and its files go with it.
"""

import pickle
import shutil
import tempfile
import time
import weakref
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from distributed import Actor, get_worker

from ...jit import Array
from ...storage import Bucket, Extent, IOCounts, PageStore
from ..budget import Budget
from .base import Outcome, dump_error, perform
from .malloc_tuning import reuse_freed_memory
from .transfer import in_payloads, pack, unpack


class PeerFetch(NamedTuple):
    """Extents to fetch from another worker's actor."""

    address: str
    key: str
    extents: Sequence[Extent]
    timeout: float  # seconds; Dask does not report every failed call


class Request(NamedTuple):
    """Its parts are served in this order. If a fetch fails, the task is not run."""

    drop: Sequence[Bucket] = ()
    arriving: Sequence[Extent] = ()  # describes the payload that comes with the request
    fetches: Sequence[PeerFetch] = ()
    task: bytes | None = None


class Reply(NamedTuple):
    outcome: Outcome | None
    leaving: Sequence[Extent]  # describes the payload that goes with the reply
    more: bool  # whether further payloads of the task's buckets wait to be asked for
    io: IOCounts
    seconds: float


class StoreActor:
    """Holds the buckets that a worker has been sent or has written, and runs tasks on them."""

    def __init__(self, page_bytes: int, budget: Budget, payload_bytes: int) -> None:
        reuse_freed_memory()
        folder = tempfile.mkdtemp(prefix="rulevault-", dir=get_worker().local_directory)
        self._store = PageStore.create(folder, page_bytes)
        self._budget, self._payload_bytes = budget, payload_bytes
        self._outbox: list[list[Extent]] = []
        self._finalize = weakref.finalize(self, _remove, self._store)

    def serve(self, request: bytes, payload: Array) -> tuple[bytes, Array]:
        """An error comes back as the reply, so that anything Dask raises means a lost worker."""
        try:
            reply, payload = self._serve(pickle.loads(request), payload)
        except Exception as error:
            return dump_error(error), np.empty(0, np.uint8)
        return pickle.dumps(reply), payload

    async def read(self, extents: bytes) -> Array:
        """A coroutine, so that Dask serves it even while `serve` runs a task."""
        return pack(self._store, pickle.loads(extents))

    def close(self) -> None:
        self._finalize()

    def _serve(self, request: Request, payload: Array) -> tuple[Reply, Array]:
        store, outcome, seconds = self._store, None, 0.0
        store.drop(*request.drop)
        unpack(store, request.arriving, payload)
        is_supplied = all(map(self._fetch, request.fetches))
        io = store.take_changes().io
        if request.task is not None and is_supplied:
            started = time.perf_counter()
            outcome = perform(pickle.loads(request.task), store, self._budget)
            seconds = time.perf_counter() - started
            written = filter(None, outcome.changes.buckets.values())
            self._outbox = in_payloads(written, self._payload_bytes)
        leaving = self._outbox.pop(0) if self._outbox else []
        payload = pack(store, leaving)
        io += store.take_changes().io
        return Reply(outcome, leaving, bool(self._outbox), io, seconds), payload

    def _fetch(self, fetch: PeerFetch) -> bool:
        try:
            peer = Actor(StoreActor, fetch.address, fetch.key)
            payload = peer.read(pickle.dumps(fetch.extents)).result(fetch.timeout)
        except Exception:  # whatever became of the peer, the driver has the buckets too
            return False
        unpack(self._store, fetch.extents, payload)
        return True


def _remove(store: PageStore) -> None:
    store.close(commit=False)
    shutil.rmtree(store.path, ignore_errors=True)
