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

from ..jit import Array
from ..storage import Bucket, IOCounts, PageStore
from .budget import Budget
from .heap import reuse_freed_memory
from .parcels import Manifest, manifests, pack, unpack
from .pool import Outcome, perform


class Loan(NamedTuple):
    """A parcel to fetch from another worker's outpost."""

    address: str
    key: str
    manifest: Manifest
    patience: float  # seconds; Dask does not report every failed call


class Request(NamedTuple):
    """Its parts are served in this order. If a loan fails, the task is not run."""

    drop: Sequence[Bucket] = ()
    arriving: Manifest = ()  # describes the parcel that comes with the request
    loans: Sequence[Loan] = ()
    task: bytes | None = None


class Reply(NamedTuple):
    outcome: Outcome | None
    leaving: Manifest  # describes the parcel that goes with the reply
    more: bool  # whether further parcels of the task's buckets wait to be asked for
    io: IOCounts
    seconds: float


class Outpost:
    def __init__(self, page_bytes: int, budget: Budget, parcel_bytes: int) -> None:
        reuse_freed_memory()
        folder = tempfile.mkdtemp(prefix="rulevault-", dir=get_worker().local_directory)
        self._store = PageStore.create(folder, page_bytes)
        self._budget, self._parcel_bytes = budget, parcel_bytes
        self._outbox: list[Manifest] = []
        self._finalize = weakref.finalize(self, _remove, self._store)

    def serve(self, request: bytes, parcel: Array) -> tuple[bytes, Array]:
        """An error comes back as the reply, so that anything Dask raises means a lost worker."""
        try:
            reply, parcel = self._serve(pickle.loads(request), parcel)
        except Exception as error:
            return pickle.dumps(error), np.empty(0, np.uint8)
        return pickle.dumps(reply), parcel

    async def lend(self, manifest: bytes) -> Array:
        """A coroutine, so that Dask serves it even while `serve` runs a task."""
        return pack(self._store, pickle.loads(manifest))

    def close(self) -> None:
        self._finalize()

    def _serve(self, request: Request, parcel: Array) -> tuple[Reply, Array]:
        store, outcome, seconds = self._store, None, 0.0
        store.drop(*request.drop)
        unpack(store, request.arriving, parcel)
        is_supplied = all(map(self._borrow, request.loans))
        io = store.take_changes().io
        if request.task is not None and is_supplied:
            started = time.perf_counter()
            outcome = perform(pickle.loads(request.task), store, self._budget)
            seconds = time.perf_counter() - started
            written = filter(None, outcome.changes.buckets.values())
            self._outbox = manifests(written, self._parcel_bytes)
        leaving = self._outbox.pop(0) if self._outbox else []
        parcel = pack(store, leaving)
        io += store.take_changes().io
        return Reply(outcome, leaving, bool(self._outbox), io, seconds), parcel

    def _borrow(self, loan: Loan) -> bool:
        try:
            lender = Actor(Outpost, loan.address, loan.key)
            parcel = lender.lend(pickle.dumps(loan.manifest)).result(loan.patience)
        except Exception:  # whatever became of the lender, the driver has the buckets too
            return False
        unpack(self._store, loan.manifest, parcel)
        return True


def _remove(store: PageStore) -> None:
    store.close(commit=False)
    shutil.rmtree(store.path, ignore_errors=True)
