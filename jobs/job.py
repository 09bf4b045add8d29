"""What every search does: load the input, resume or start, and publish the result."""

import hashlib
import os
import time
from abc import ABC, abstractmethod
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

import msgpack

from .. import __version__
from ..errors import TooLargeError, UsageError
from ..ingest.load import LoadedInput
from ..mining import checkpoint
from ..model.raw import ConditionRows, RawTable
from ..model.rows import rows_from_plain, rows_to_plain
from ..model.stored import StoredResult
from ..options.base import flag
from ..options.engine import JobOptions
from ..options.input import Input
from ..progress import Progress
from ..scheduler import WorkerRetention, open_workers, page_bytes_for
from ..storage import PageStore, StoreFolder, temporary_folder


@dataclass(frozen=True)
class Job(ABC):
    source: Any
    input: Input
    progress: Progress
    engine: JobOptions

    def run(self, cleanup: ExitStack, *, fetch: bool = True) -> StoredResult:
        """The finished result, which `cleanup` closes.

        Without `fetch` or a store, it stays on a cluster's workers, and its pool stays open.
        """
        engine, started = self.engine, time.perf_counter()
        folder = engine.store or str(cleanup.enter_context(temporary_folder()))
        if self.source is None and not (engine.store and os.path.isdir(folder)):
            raise UsageError("Give a file to mine, or --store with a store to mine again.")
        keep = WorkerRetention.SCRATCH if fetch or engine.store else WorkerRetention.ALL
        with ExitStack() as stack:
            store_folder = stack.enter_context(StoreFolder(folder))
            page_bytes = getattr(engine, "page_size", None)
            store = store_folder.incoming(page_bytes or page_bytes_for(engine.memory))
            stack.callback(store.close, commit=False)
            cluster = stack.enter_context(ExitStack())
            if engine.cluster is not None:
                cluster.enter_context(open_workers(store, engine, self.progress, keep=keep))
            loaded = self._load(store) if self.source is not None else self._copy(folder, store)
            if engine.store:  # a run that can be resumed has all its buckets in its own store
                cluster.close()
                store, loaded = self._draft(store_folder, store, loaded)
                stack.callback(store.close, commit=False)
            try:
                stored = self._search(store, loaded)
            except TooLargeError:
                # An unfinished run that is refused before it goes on is kept for a higher limit.
                if engine.store and store.io().pages_written:
                    store.close(commit=False)
                    store_folder.discard_draft()
                raise
            stored.stats["seconds"] = round(time.perf_counter() - started, 3)
            if store.remote and keep is WorkerRetention.ALL:
                store.take_changes()  # so that its I/O counts start again, as an opened store's do
                cleanup.push(stack.pop_all())
                return replace(stored, resources=engine.resources)
            cluster.close()
            stored.write_catalog()
            store = cleanup.enter_context(
                store_folder.publish(store, durable=engine.store is not None)
            )
        return StoredResult.read(store, engine.resources)

    @abstractmethod
    def _load(self, store: PageStore) -> LoadedInput: ...

    @abstractmethod
    def _can_reuse(self, stored: StoredResult) -> bool:
        """Whether a result holds its rows in the form that `_load` gives."""

    @abstractmethod
    def _identity(self, loaded: LoadedInput) -> list[Any]:
        """All that must be the same for an unfinished run to be resumed, beside the data."""

    @abstractmethod
    def _search(self, store: PageStore, loaded: LoadedInput) -> StoredResult: ...

    def _copy(self, folder: str, store: PageStore) -> LoadedInput:
        """Take the rows of the finished result."""
        for name in self.input.given():
            raise UsageError(f"{flag(name)} applies as a file is read, so give the file as well.")
        with StoreFolder.read(folder) as finished:
            stored = StoredResult.read(finished, self.engine)
            if not self._can_reuse(stored):
                raise UsageError(
                    "`mine` stores numbers as intervals and `discover` as they are, so neither "
                    "can search the other's table; give the file as well."
                )
            store.copy_from(finished, stored.rows.buckets)
        rows = stored.rows.table if isinstance(stored.rows, ConditionRows) else stored.rows
        return LoadedInput(replace(stored.schema, conditions=()), rows, stored.reading)

    def _draft(
        self, store_folder: StoreFolder, incoming: PageStore, loaded: LoadedInput
    ) -> tuple[PageStore, LoadedInput]:
        """The store to mine into: the unfinished run of this very job, or else the incoming one.

        The same rows can lie in other buckets there, as workers shared out their loading otherwise.
        """
        job = repr([__version__, checkpoint.FORMAT, *self._identity(loaded)])
        incoming.catalog = {"data": _digest(incoming, loaded), "job": job}
        draft = store_folder.draft()
        if draft is not None:
            if all(draft.catalog.get(key) == value for key, value in incoming.catalog.items()):
                incoming.close(commit=False)
                rows = draft.catalog.get("rows")
                return draft, loaded._replace(rows=rows_from_plain(rows)) if rows else loaded
            draft.close(commit=False)
        if not self.engine.overwrite and (previous := store_folder.finished() or draft):
            is_same = self._has_same_data(previous, incoming, loaded)
            previous.close(commit=False)
            if not is_same:
                raise UsageError(
                    f"The store {self.engine.store} holds other data, or the same data read in "
                    "another way; add --overwrite to replace it."
                )
        if not isinstance(loaded.rows, RawTable):
            incoming.catalog["rows"] = rows_to_plain(loaded.rows)
        return store_folder.adopt(incoming), loaded

    def _has_same_data(self, previous: PageStore, incoming: PageStore, loaded: LoadedInput) -> bool:
        """A result of format 1 has another digest, so its items and rows are compared instead."""
        if "stats" not in previous.catalog or "findings" in previous.catalog:
            return bool(previous.catalog.get("data") == incoming.catalog["data"])
        old = StoredResult.read(previous, self.engine)
        alike = LoadedInput(loaded.schema, old.rows, {})
        return old.schema.labels == loaded.schema.labels and (
            _digest(previous, alike) == incoming.catalog["data"]
        )


def _digest(store: PageStore, loaded: LoadedInput) -> str:
    """Identifies the input by what was read from it, so it serves for any kind of source."""
    digest = hashlib.sha256(msgpack.packb(loaded.schema.to_plain()))
    for bucket in loaded.rows.buckets:
        for records in store.scan(bucket):
            digest.update(records.data)
    return digest.hexdigest()
