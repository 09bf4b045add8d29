"""A worker's writes, held back while another process is writing.

LMDB has one writer at a time, and no way to ask whether it is free. So workers take a lock of their
own first, and one that finds it taken goes on with its task.
"""

import fcntl
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from .environment import Environment

_TRIES = 8  # on the way to a full backlog


class Backlog:
    """Stands in for an `Environment`. No other process sees what it holds until `flush`."""

    def __init__(self, environment: Environment, max_bytes: int) -> None:
        self._environment, self._max_bytes = environment, max_bytes
        self._lock = os.open(environment.folder, os.O_RDONLY)
        self._pages: dict[bytes, bytes | None] = {}  # None: to be deleted
        self._nbytes = 0
        self._transaction: Any = None

    @contextmanager
    def reading(self) -> Iterator["Backlog"]:
        with self._environment.reading() as self._transaction:
            yield self

    def get(self, key: bytes) -> Any:
        if key not in self._pages:
            return self._transaction.get(key)
        return (page := self._pages[key]) and memoryview(page)

    def write(self, pairs: Iterable[tuple[bytes, bytes]] = (), drop: Iterable[bytes] = ()) -> None:
        self._pages |= dict.fromkeys(drop)
        for key, page in pairs:
            self._pages[key], self._nbytes = page, self._nbytes + len(page)
        if self._nbytes >= self._max_bytes // _TRIES:
            self.flush(wait=self._nbytes >= self._max_bytes)

    def flush(self, *, wait: bool = True) -> None:
        if not self._pages:
            return
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return
        pages, self._pages, self._nbytes = self._pages, {}, 0
        try:
            dropped = [key for key, page in pages.items() if page is None]
            self._environment.write([(key, page) for key, page in pages.items() if page], dropped)
        finally:
            fcntl.flock(self._lock, fcntl.LOCK_UN)
