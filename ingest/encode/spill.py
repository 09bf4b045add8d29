"""Arrays put aside during loading: the first few MB in memory, and the rest in scratch pages."""

import array
from typing import Any, Self

import numpy as np

from ...jit import Array
from ...model.rows import TUPLES
from ...storage import Bucket, Extent, PageStore

HELD_BYTES = 2 << 20


class SpillBuffer:
    """A list of arrays, held as bytes, that spills to pages. Add every array before getting any."""

    def __init__(self, store: PageStore, name: str) -> None:
        self._store = store
        self._name = name
        self._ends = array.array("q", [0])
        self._tail = bytearray()  # what follows the bucket's bytes
        self._bucket: Bucket | None = None

    def __len__(self) -> int:
        return len(self._ends) - 1

    def __getstate__(self) -> dict[str, Any]:
        """It travels between processes without its store, which `attach` then gives."""
        return {name: value for name, value in vars(self).items() if name != "_store"}

    @property
    def buckets(self) -> list[Bucket]:
        return [self._bucket] if self._bucket else []

    def attach(self, store: PageStore) -> Self:
        self._store = store
        return self

    def flush(self) -> None:
        """Move what is held to pages, so that little of it travels."""
        if self._tail:
            self._bucket, self._tail = self._append(self._tail), bytearray()

    def add(self, *arrays: Array) -> None:
        for each in arrays:
            self._tail += each.tobytes()
            self._ends.append(self._ends[-1] + each.nbytes)
        if len(self._tail) > HELD_BYTES:
            if self._bucket is None:
                self._bucket = self._append(b"")
            whole = len(self._tail) - len(self._tail) % self._bucket.page_records
            self._bucket = self._append(memoryview(self._tail)[:whole])
            self._tail = self._tail[whole:]

    def get(self, first: int, count: int) -> list[Array]:
        """The bytes of `count` arrays in a row."""
        ends = self._ends[first : first + count + 1]
        start, stop = ends[0], ends[-1]
        stored = self._bucket.records if self._bucket else 0
        data = np.empty(stop - start, np.uint8)
        if self._bucket and start < stored:
            self._store.read(Extent(self._bucket, start, min(stop, stored)), data)
        if stop > stored:
            held = memoryview(self._tail)[max(0, start - stored) : stop - stored]
            data[max(0, stored - start) :] = held
        # Copies, because a kernel needs each array aligned.
        return [data[ends[k] - start : ends[k + 1] - start].copy() for k in range(count)]

    def drop(self) -> None:
        if self._bucket:
            self._store.drop(self._bucket)
        self._bucket, self._tail = None, bytearray()

    def _append(self, data: Any) -> Bucket:
        return self._store.append(
            TUPLES, 0, self._name, np.frombuffer(data, np.uint8), scratch=True
        )
