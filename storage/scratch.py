"""Temporary space that does not outlast its use, even after kill -9."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .store import PageStore

_PREFIX = "rulevault-"
_CONTENTS = "store"


def scratch_store() -> PageStore:
    """A page store for what does not fit in memory. Its files have no names, so they go with it."""
    with temporary_folder() as folder:
        return PageStore.create(folder)


@contextmanager
def temporary_folder() -> Iterator[Path]:
    """An empty private folder, removed when the block ends or else by the next call of any process.

    Its owner locks a file beside it. The system drops that lock when the owner dies.
    """
    _remove_abandoned()
    folder, owner = Path(tempfile.mkdtemp(prefix=_PREFIX)), os.getpid()
    try:
        with (folder / "new.lock").open("wb") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            os.rename(lock.name, _lock_of(folder))  # so that it is never seen unlocked
            (folder / _CONTENTS).mkdir(0o700)
            yield folder / _CONTENTS
    finally:
        if os.getpid() == owner:
            _remove(folder)


def _remove_abandoned() -> None:
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError):
            if folder.lstat().st_uid == os.geteuid() and not folder.is_symlink():
                with _lock_of(folder).open("r+b") as lock:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    _remove(folder)


def _lock_of(folder: Path) -> Path:
    """Named after the folder, so that a copy which the user keeps is not taken for abandoned."""
    return folder / f"{folder.name}.lock"


def _remove(folder: Path) -> None:
    """The lock goes last, so that a removal which is cut short is finished later."""
    shutil.rmtree(folder / _CONTENTS, ignore_errors=True)
    shutil.rmtree(folder, ignore_errors=True)
