"""One writer at a time. The system drops the lock when its holder dies."""

import fcntl
import os
import weakref
from pathlib import Path

from ..errors import UsageError

# The file also marks its folder as a store, even when the data file is damaged.
MARKER = "rulevault.lock"

_held: "weakref.WeakSet[WriterLock]" = weakref.WeakSet()


class WriterLock:
    def __init__(self, folder: Path) -> None:
        self._file = (folder / MARKER).open("ab", buffering=0)
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._file.close()
            raise UsageError(
                f"Another run is writing to the store {folder}; wait for it or use another store."
            ) from None
        _held.add(self)

    def release(self) -> None:
        self._file.close()


def has_writer(folder: Path) -> bool:
    try:
        WriterLock(folder).release()
    except UsageError:
        return True
    return False


def _release_in_child() -> None:
    """A worker must not keep the lock alive after its driver."""
    for lock in _held:
        lock.release()


os.register_at_fork(after_in_child=_release_in_child)
