"""Arrays that are made once and read many times."""

import weakref
from collections.abc import Iterator, Sequence

from ..jit import Array
from ..storage import Bucket, PageStore, scratch_store


class Spool:
    """Groups of arrays, in order: the first `room` bytes in memory, the rest in a scratch store."""

    def __init__(self, room: int) -> None:
        self._room = room
        self.held: list[Sequence[Array]] = []
        self._spilled: list[list[Bucket]] = []
        self._store: PageStore | None = None

    def append(self, arrays: Sequence[Array]) -> None:
        self._room -= sum(array.nbytes for array in arrays)
        if self._room >= 0:
            self.held.append(arrays)
            return
        if self._store is None:
            self._store = scratch_store()
            weakref.finalize(self, self._store.close, commit=False)
        store, number = self._store, len(self._spilled)
        self._spilled.append(
            [store.write("spool", 0, (number, n), array) for n, array in enumerate(arrays)]
        )

    def __iter__(self) -> Iterator[Sequence[Array]]:
        yield from self.held
        yield from self.spilled()

    def spilled(self) -> Iterator[Sequence[Array]]:
        """Fresh copies, so a change to one is not kept."""
        for buckets in self._spilled:
            assert self._store
            yield [*map(self._store.read, buckets)]
