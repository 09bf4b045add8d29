"""One call of `mine`: load the input, resume or start the search, and publish the result."""

import hashlib
import math
import os
import time
from contextlib import ExitStack
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import msgpack
import numpy as np

from . import __version__
from .errors import TooLargeError, UsageError
from .ingest.load import Loaded, load
from .mining.run import Mined, run
from .model.goal import Goal
from .model.rows import Baskets, Table
from .model.stored import Stored
from .options.base import flag
from .options.engine import Engine
from .options.input import Input
from .options.search import Search
from .progress import Progress
from .scheduler import page_bytes_for
from .storage import PageStore, Vault

BASKET_SUPPORT = Fraction(1, 1000)  # when nothing else limits a search of baskets


@dataclass(frozen=True)
class Job:
    source: Any
    input: Input
    search: Search
    engine: Engine
    progress: Progress

    def run(self, folder: str) -> PageStore:
        """Mine into a store folder, and open the finished result."""
        if self.source is None and not (self.engine.store and os.path.isdir(folder)):
            raise UsageError("Give a file to mine, or --store with a store to mine again.")
        started = time.perf_counter()
        with Vault(folder) as vault, ExitStack() as stack:
            store = vault.incoming(page_bytes_for(self.engine.memory))
            stack.callback(store.close, commit=False)
            loaded = self._load(store) if self.source is not None else self._copy(folder, store)
            goal = self._goal(loaded)
            if self.engine.store:
                store = self._draft(vault, store, loaded, goal)
                stack.callback(store.close, commit=False)
            try:
                mined = self._mine(store, loaded, goal)
            except TooLargeError as error:
                # An unfinished run that is refused before it goes on is kept for a higher limit.
                if self.engine.store and store.io().pages_written:
                    store.close(commit=False)
                    vault.discard_draft()
                if error.remedy and self._has_default_support(loaded):  # or a length would lift it
                    error.remedy["min_count"] = goal.min_count
                raise
            stats = mined.stats | {
                "default_support": self._has_default_support(loaded),
                "seconds": round(time.perf_counter() - started, 3),
            }
            schema, rows, reading = loaded
            found = mined.rules, mined.itemsets
            Stored(store, schema, rows, goal, *found, reading, stats, self.engine).write_catalog()
            return vault.publish(store, durable=self.engine.store is not None)

    def _load(self, store: PageStore) -> Loaded:
        return load(
            self.source,
            self.input,
            store,
            memory=self.engine.memory,
            want_class=not self.search.any_consequent,
            min_support=self.search.min_support,
            min_count=self.search.min_count,
            progress=self.progress,
            cores=self.engine.cores,
        )

    def _copy(self, folder: str, store: PageStore) -> Loaded:
        """Take the rows of the finished result."""
        for name in self.input.given():
            raise UsageError(f"{flag(name)} applies as a file is read, so give the file as well.")
        with Vault.read(folder) as finished:
            stored = Stored.read(finished, self.engine)
            for bucket in stored.rows.buckets:
                for extent in bucket.transfers(1 << 20):
                    store.place(extent, finished.read(extent))
        return Loaded(stored.schema, stored.rows, stored.reading)

    def _draft(self, vault: Vault, incoming: PageStore, loaded: Loaded, goal: Goal) -> PageStore:
        """The store to mine into: the unfinished run of this very job, or else the incoming one."""
        plan = self.engine.given().keys() & {"algorithm", "memory", "m1", "partition", "blocking"}
        options = [(name, getattr(self.engine, name)) for name in sorted(plan)]
        job = repr([__version__, goal, *options])
        incoming.catalog = {"data": _digest(incoming, loaded), "job": job}
        draft = vault.draft()
        if draft is not None:
            if all(draft.catalog.get(key) == value for key, value in incoming.catalog.items()):
                incoming.close(commit=False)
                return draft
            draft.close(commit=False)
        if not self.engine.overwrite and (previous := vault.finished() or draft):
            previous.close(commit=False)
            if previous.catalog.get("data") != incoming.catalog["data"]:
                raise UsageError(
                    f"The store {self.engine.store} holds other data, or the same data read in "
                    "another way; add --overwrite to replace it."
                )
        return vault.adopt(incoming)

    def _mine(self, store: PageStore, loaded: Loaded, goal: Goal) -> Mined:
        def item_bytes() -> float:
            """Rules are made of common items, or else of any."""
            lengths = [len(label.encode()) for label in loaded.schema.labels]
            return float(
                max(np.mean(lengths), np.average(lengths, weights=loaded.rows.item_counts))
            )

        search = store, loaded.rows, goal, self.engine, self._partition(loaded), self.progress
        return run(*search, max_seconds=self.search.max_time, item_bytes=item_bytes)

    def _goal(self, loaded: Loaded) -> Goal:
        search, (schema, rows, _) = self.search, loaded
        min_count = search.min_count or math.ceil((search.min_support or 0) * rows.total)
        if self._has_default_support(loaded):
            min_count = max(2, math.ceil(BASKET_SUPPORT * rows.total))
        consequents = sorted(set(map(schema.find_item, search.consequent)))
        if not consequents and isinstance(rows, Table) and not search.any_consequent:
            consequents = list(rows.classes)
        max_length = search.max_length and min(search.max_length, len(rows.item_counts))
        if isinstance(rows, Table) and max_length:  # a limit that no rule can pass is none
            max_length = (
                max_length if max_length < np.count_nonzero(rows.cardinalities) - 1 else None
            )
        return Goal(
            search.min_confidence,
            min(max(min_count, 1), rows.total + 1),
            max_length,
            tuple(consequents) or None,
            search.general,
            search.min_improvement,
            itemsets=search.itemsets is not None,
        )

    def _has_default_support(self, loaded: Loaded) -> bool:
        limits = {"min_support", "min_count", "max_length", "general", "min_improvement"}
        return isinstance(loaded.rows, Baskets) and limits.isdisjoint(self.search.given())

    def _partition(self, loaded: Loaded) -> dict[int, int] | None:
        if self.engine.partition is None:
            return None
        schema = loaded.schema
        sizes = {schema.find_column(name): size for name, size in self.engine.partition}
        if schema.has_class and len(schema.columns) - 1 in sizes:
            raise UsageError("--partition cannot use the target column; name other columns.")
        return sizes


def _digest(store: PageStore, loaded: Loaded) -> str:
    """Identifies the input by what was read from it, so it serves for any kind of source."""
    digest = hashlib.sha256(msgpack.packb(loaded.schema.to_plain()))
    for bucket in loaded.rows.buckets:
        for records in store.scan(bucket):
            digest.update(records.data)
    return digest.hexdigest()
