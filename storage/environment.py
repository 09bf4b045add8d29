"""One LMDB file, with LMDB's traps handled."""

import errno
import os
import resource
import shutil
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import lmdb

from ..errors import DamagedStoreError, StoreError

DATA = "data.mdb"
LOCK = "lock.mdb"
MAX_KEY_BYTES = 511
_MAX_READERS = 1024  # at one moment: a reader holds its slot only while it copies pages
_LOCK_BYTES = 64 * (_MAX_READERS + 2)
_LARGEST_MAP = 1 << 42
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO)  # LMDB calls a short write EIO

# LMDB forbids opening one file twice in a process, so handles are shared by inode and counted.
_open: dict[tuple[int, int], "Environment"] = {}
_guard = threading.RLock()  # a finalizer may close one store while another is being opened


class Environment:
    """The keys and values in one folder's data file.

    A folder with no lock file is sealed: nobody writes it again, so it is read without locks, and
    a reader keeps its view when the file is replaced.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.users = 0
        self.sealed = not (folder / LOCK).exists()
        self._handle: Any = None
        self._process = os.getpid()
        with _translated(folder):
            self._connect()
        self.identity = _identity(folder)

    @classmethod
    def create(cls, folder: Path) -> "Environment":
        with _translated(folder):
            folder.mkdir(0o700, parents=True, exist_ok=True)
            # On a full disk, LMDB dies of SIGBUS unless its lock file already has real bytes.
            (folder / LOCK).touch(0o600)
            (folder / LOCK).write_bytes(bytes(_LOCK_BYTES))
        return cls.open(folder)

    @classmethod
    def open(cls, folder: Path) -> "Environment":
        with _guard:
            known = _open.get(_identity(folder)) if (folder / DATA).exists() else None
            environment = known or cls(folder)
            environment.users += 1
            _open[environment.identity] = environment
            return environment

    def close(self) -> None:
        with _guard:
            self.users -= 1
            if not self.users:
                del _open[self.identity]
                self.disconnect()

    def disconnect(self) -> None:
        if self._handle is not None:
            self._handle.close()
            self._handle = None

    @contextmanager
    def reading(self) -> Iterator[Any]:
        """A transaction whose `get` returns views of the map, valid until the block ends."""
        with _translated(self.folder), self._connect().begin(buffers=True) as transaction:
            yield transaction

    def write(self, pairs: Iterable[tuple[bytes, bytes]] = (), drop: Iterable[bytes] = ()) -> None:
        """Delete and put in one transaction, whose dirty pages stay in memory until it ends."""
        with _translated(self.folder), self._connect().begin(write=True) as transaction:
            for key in drop:
                transaction.delete(key)
            for key, value in pairs:
                transaction.put(key, value)

    def scan_keys(self) -> Iterator[bytes]:
        with self.reading() as transaction:
            yield from map(bytes, transaction.cursor().iternext(values=False))

    def sync(self) -> None:
        with _translated(self.folder):
            self._connect().sync(True)

    def release_dead_readers(self) -> None:
        """A killed reader's slot would keep freed pages from being used again."""
        self._connect().reader_check()

    def _connect(self) -> Any:
        if self._process != os.getpid() and not self.sealed:
            self.disconnect()  # a forked child must never read through its parent's handle
        if self._handle is None:
            self._process = os.getpid()
            # writemap stays off: with it, a full disk is a signal instead of an error.
            self._handle = lmdb.open(
                os.fspath(self.folder),
                map_size=4096 if self.sealed else _map_size(self.folder),
                readonly=self.sealed,
                lock=not self.sealed,
                sync=False,
                mode=0o600,
                max_readers=_MAX_READERS,
                max_spare_txns=0,
                lib_version=0,
            )
        return self._handle


def remove_files(folder: Path, *others: str) -> None:
    """Delete LMDB's files and the named `others`, then the folder unless it holds anything else."""
    with suppress(OSError):
        for name in (DATA, LOCK, *others):
            (folder / name).unlink(missing_ok=True)
        folder.rmdir()


def damaged(folder: Path, fault: object) -> DamagedStoreError:
    return DamagedStoreError(
        f"The store {folder} is damaged ({fault}); mine the data again with --overwrite."
    )


def _identity(folder: Path) -> tuple[int, int]:
    status = (folder / DATA).stat()
    return status.st_dev, status.st_ino


def _map_size(folder: Path) -> int:
    """Address space is free, except under `ulimit -v`."""
    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    allowed = _LARGEST_MAP if limit == resource.RLIM_INFINITY else limit // 6
    return min(max(shutil.disk_usage(folder).total, 1 << 30), allowed) >> 16 << 16


@contextmanager
def _translated(folder: Path) -> Iterator[None]:
    try:
        yield
    except (
        lmdb.CorruptedError,
        lmdb.PageNotFoundError,
        lmdb.InvalidError,
        lmdb.VersionMismatchError,
    ) as error:
        raise damaged(folder, error) from error
    except (lmdb.Error, OSError) as error:
        raise StoreError(f"Cannot use the store {folder} ({error}){_remedy(error)}.") from error


def _remedy(error: Exception) -> str:
    code = getattr(error, "errno", None) or getattr(error, "code", None)
    if code in _NO_ROOM:
        return "; if its disk is full, make room and run the same command again"
    if code == errno.ENOMEM:
        return "; the system is out of memory, so lower --memory or raise the process's limit"
    if isinstance(error, lmdb.MapFullError):
        return "; it has outgrown its map, so raise `ulimit -v` or make room on its disk"
    if isinstance(error, lmdb.ReadersFullError):
        return "; too many readers are using it at once, so lower --workers"
    return ""


os.register_at_fork(
    before=_guard.acquire, after_in_parent=_guard.release, after_in_child=_guard.release
)
