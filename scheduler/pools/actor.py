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

from distributed import Actor, get_worker

from ...jit import Array
from ...storage import Bucket, Changes, Extent, IOCounts, PageStore, TaskStore
from ..budget import Budget
from .base import Outcome, dump_error
from .malloc_tuning import reuse_freed_memory
from .transfer import pack, unpack


class PeerFetch(NamedTuple):
    """Extents to fetch from another worker's actor."""

    address: str
    key: str
    extents: Sequence[Extent]
    timeout: float  # seconds; Dask does not report every failed call


class Call(NamedTuple):
    """A task with all that settles what it writes, so that a second run writes the same buckets."""

    task: bytes
    budget: Budget
    version: int  # this and the next are `TaskStore`'s
    step: int


class Request(NamedTuple):
    """Its parts are served in this order. If a fetch fails, the rest is not done."""

    drop: Sequence[Bucket] = ()
    arriving: Sequence[Extent] = ()  # describes the payload that comes with the request
    fetches: Sequence[PeerFetch] = ()
    call: Call | None = None


class Reply(NamedTuple):
    outcome: Outcome | None
    failed_peer: str | None
    io: IOCounts  # of the copying
    seconds: float
    cpu_seconds: float


class StoreActor:
    """Holds the buckets that a worker has been sent or has written, and runs tasks on them."""

    def __init__(self, page_bytes: int) -> None:
        reuse_freed_memory()
        folder = tempfile.mkdtemp(prefix="rulevault-", dir=get_worker().local_directory)
        self._store = PageStore.create(folder, page_bytes)
        self._finalize = weakref.finalize(self, _remove, self._store)

    def serve(self, request: bytes, payload: Array) -> bytes:
        """An error comes back as the reply, so that anything Dask raises means a lost worker."""
        try:
            return pickle.dumps(self._serve(pickle.loads(request), payload))
        except Exception as error:
            return dump_error(error)

    async def read(self, extents: bytes) -> Array:
        """A coroutine, so that Dask serves it even while `serve` runs a task."""
        return pack(self._store, pickle.loads(extents))

    def close(self) -> None:
        self._finalize()

    def _serve(self, request: Request, payload: Array) -> Reply:
        store, started, computed = self._store, time.perf_counter(), time.process_time()
        store.drop(*request.drop)
        unpack(store, request.arriving, payload)
        failed = next((each.address for each in request.fetches if not self._fetch(each)), None)
        outcome = self._perform(request.call) if request.call and not failed else None
        seconds = time.perf_counter() - started, time.process_time() - computed
        return Reply(outcome, failed, store.take_changes().io, *seconds)

    def _perform(self, call: Call) -> Outcome:
        store = TaskStore(self._store, None, call.version, call.step)
        buffers = call.budget.buffers(store)
        value = pickle.loads(call.task)(buffers)
        return Outcome(value, Changes(store.io(), {b.key: b for b in store.own()}), buffers.stats())

    def _fetch(self, fetch: PeerFetch) -> bool:
        try:
            peer = Actor(StoreActor, fetch.address, fetch.key)
            payload = peer.read(pickle.dumps(fetch.extents)).result(fetch.timeout)
        except Exception:  # whatever became of the peer, the driver finds another way
            return False
        unpack(self._store, fetch.extents, payload)
        return True


def _remove(store: PageStore) -> None:
    store.close(commit=False)
    shutil.rmtree(store.path, ignore_errors=True)
