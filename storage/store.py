"""The page store: buckets of fixed-width records in LMDB, with every page checked and counted.

Invariants:
- A page's key is (kind, level, bucket id, version, page number). No page is handed out unchecked.
- Pages move only in `_get` and `_write_pages`, and only those two count.
- A bucket exists once the directory has it. `commit` saves the directory and the catalog in one
  transaction, and until the next commit no record that they name is changed or deleted.
- Only the process that opened the store commits. A forked one writes only as its worker.
- Scratch buckets live in a second file, which `seal` removes: LMDB files never shrink.
"""

import os
import threading
import weakref
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, NoReturn, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from ..errors import UsageError
from .backlog import Backlog
from .bucket import (
    NUMBER,
    PAGE_OVERHEAD,
    Bucket,
    BucketId,
    Chain,
    Extent,
    add_checksum,
    checked_name,
    is_storable,
    key_of,
    verified,
)
from .catalog import CATALOG_KEY, Commit
from .counts import IOCounts, Traffic
from .environment import DATA, LOCK, Environment, damaged, remove_files
from .lock import MARKER, WriterLock, has_writer
from .writer import BucketWriter, check_type

SCRATCH = "scratch"
DISPOSABLE = "rulevault.disposable"  # marks a folder that RuleVault made, and may delete
_TRANSACTION_BYTES = 2 << 20


class Changes(NamedTuple):
    """What one process did to a store: a worker returns this, and its driver applies it."""

    io: IOCounts
    buckets: dict[bytes, Bucket | None]  # None: dropped


class Remote(Protocol):
    """Other stores, which hold the pages of some of this one's buckets."""

    def fetch(self, bucket: Bucket) -> None:
        """Have the bucket's pages copied in, unless they are here."""

    def may_drop(self, bucket: Bucket) -> bool:
        """Whether it has pages here that no other store will need."""


class PageStore:
    """Use `create` or `open`. `catalog` is a dictionary of the caller's, saved by `commit`."""

    def __init__(self, path: Path, environment: Environment, lock: WriterLock | None) -> None:
        self.path = path
        self.page_bytes = 0
        self.catalog: dict[str, Any] = {}
        self.remote: Remote | None = None
        self.dependents = weakref.WeakSet[PageStore]()  # stores that are closed with this one
        self._lock = lock
        self._owner = self._writer = os.getpid()
        self._environments = {False: environment}
        self._backlogs: dict[bool, Backlog] = {}  # a worker's, in front of those
        self._directory: dict[bytes, Bucket] = {}
        self._committed: dict[bytes, Bucket] = {}  # by prefix
        self._version = 0
        self._changed: dict[bytes, Bucket | None] = {}
        self._traffic: dict[tuple[str, int], Traffic] = {}
        self._counting = threading.Lock()

    @classmethod
    def create(cls, path: str | os.PathLike[str], page_bytes: int = 65536) -> Self:
        """Make an empty store in a new or empty folder. Only its owner can read it."""
        folder = Path(path).absolute()
        if folder.exists() and (not folder.is_dir() or set(os.listdir(folder)) - {DISPOSABLE}):
            raise UsageError(f"{folder} is not an empty folder, so no store is created there.")
        environment = Environment.create(folder)
        store = cls(folder, environment, WriterLock(folder))
        store.page_bytes = page_bytes
        try:
            store._environments[True] = Environment.create(folder / SCRATCH)
            store.commit()
        except BaseException:
            store.close(commit=False)
            raise
        return store

    @classmethod
    def open(
        cls, path: str | os.PathLike[str], *, writable: bool = False, trusted: bool = False
    ) -> Self:
        """Open a store as of its last commit. `trusted` skips the check of LMDB's own structure."""
        folder = Path(path).absolute()
        if not (folder / DATA).is_file():
            raise UsageError(f"There is no store at {folder}; mine with --store to make one.")
        sealed = not (folder / LOCK).exists()
        if writable and sealed:
            raise UsageError(f"The store {folder} is a finished result, which is read-only.")
        folders = [folder] if sealed else [folder, folder / SCRATCH]
        for each in [] if trusted else folders:
            from .btree_check import structural_fault

            fault = structural_fault(each / DATA, only_to_read=sealed)
            if fault and (sealed or not has_writer(folder)):
                raise damaged(folder, fault)
        lock = WriterLock(folder) if writable else None
        store = cls(folder, Environment.open(folder), lock)
        try:
            store._load_catalog()
            if not sealed:
                store._environments[True] = Environment.open(folder / SCRATCH)
            if writable:
                store._delete_stray_pages()
        except BaseException:
            store.close(commit=False)
            raise
        return store

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        self.close(commit=error_type is None)

    def __reduce__(self) -> NoReturn:
        raise UsageError(
            "A store cannot be sent to a task or to another process. Run tasks with "
            "rulevault.scheduler.Workers, and use `buffers.store` inside them."
        )

    def close(self, *, commit: bool = True) -> None:
        try:
            if commit and self._lock and self._environments and self._owner == os.getpid():
                self.commit()
        finally:
            for each in self.dependents:
                each.close(commit=False)
            while self._environments:
                self._environments.popitem()[1].close()
            if self._lock:
                self._lock.release()

    def commit(self) -> None:
        """Save the directory and the catalog, atomically."""
        self._writable(False)
        if self._owner != os.getpid():
            raise UsageError(f"Only the process that opened the store {self.path} can commit.")
        commit = Commit(self.page_bytes, self._version, self.buckets(), self.catalog)
        commit.write(self._environments[False])
        before = self._committed.values()
        self._committed = {bucket.prefix: bucket for bucket in self._directory.values()}
        self._delete_uncommitted(before)

    def seal(self, *, durable: bool = True) -> None:
        """Commit and close for good, leaving one read-only file without the scratch buckets."""
        self._directory = {key: b for key, b in self._directory.items() if not b.scratch}
        self._committed = {key: b for key, b in self._committed.items() if not b.scratch}
        # With a damaged header, LMDB can fall back to the transaction before, so both must agree.
        self.commit()
        self.commit()
        if durable:
            self._environments[False].sync()
        self.close(commit=False)
        (self.path / LOCK).unlink()
        (self.path / MARKER).unlink()
        remove_files(self.path / SCRATCH)

    def bucket(self, kind: str, level: int, name: BucketId) -> Bucket:
        """The bucket with this id. Raises KeyError if there is none."""
        return self._directory[key_of(kind, level, name)]

    def buckets(self, kind: str | None = None, level: int | None = None) -> list[Bucket]:
        return [
            bucket
            for bucket in list(self._directory.values())  # another thread may be adding to it
            if kind in (None, bucket.kind) and level in (None, bucket.level)
        ]

    def page_count(self, bucket: Bucket) -> int:
        return bucket.pages

    def io(self) -> IOCounts:
        """Every page moved through this object so far, and through its workers."""
        return IOCounts(dict(self._traffic))

    def read(self, source: Bucket | Extent, out: NDArray[Any] | None = None) -> NDArray[Any]:
        """Copy the records out of their pages, into `out` if it is given."""
        extent = source.whole() if isinstance(source, Bucket) else source
        return self.gather([extent], extent.bucket.empty(extent.records) if out is None else out)

    def gather(self, extents: Sequence[Extent], out: NDArray[Any]) -> NDArray[Any]:
        """Read the extents one after another into `out`, and return the part that they fill."""
        filled = 0
        for extent in extents:
            if extent.records:
                self._get(extent, _bytes_of(out[filled : filled + extent.records]))
                filled += extent.records
        return out[:filled]

    def scan(self, bucket: Bucket | Chain, max_bytes: int = 1 << 20) -> Iterator[NDArray[Any]]:
        """The bucket's records in order, at most `max_bytes` at a time."""
        return map(self.read, bucket.pieces(max_bytes))

    def write(
        self, kind: str, level: int, name: BucketId, records: NDArray[Any], *, scratch: bool = False
    ) -> Bucket:
        """Store an array's rows as a bucket, in place of any bucket with that id."""
        bucket = self._new_bucket(kind, level, name, records, scratch, self.page_bytes)
        return self._put(bucket, records)

    def append(
        self, kind: str, level: int, name: BucketId, records: NDArray[Any], *, scratch: bool = False
    ) -> Bucket:
        """Add records to a bucket, new or not. A partly filled last page is rewritten."""
        bucket = self._directory.get(key_of(*checked_name(kind, level, name)))
        if bucket is None:
            return self.write(kind, level, name, records, scratch=scratch)
        check_type(bucket, records)
        whole = bucket.records - bucket.records % bucket.page_records
        tail = self.read(Extent(bucket, whole, bucket.records))
        records = np.concatenate([tail, records], dtype=bucket.dtype) if len(tail) else records
        return self._put(bucket._replace(records=whole), records)

    def writer(
        self,
        kind: str,
        level: int,
        name: BucketId,
        like: NDArray[Any],
        *,
        scratch: bool = False,
        page_bytes: int | None = None,
    ) -> BucketWriter:
        """Start a new bucket for records like the rows of `like`, to be filled in many steps."""
        page_bytes = min(page_bytes or self.page_bytes, self.page_bytes)
        return BucketWriter(
            self._new_bucket(kind, level, name, like, scratch, page_bytes), self._put
        )

    def drop(self, *buckets: Bucket) -> None:
        """Free the buckets' pages: at once, or at the next commit if the last one has them."""
        self._writable(False)
        self._delete_uncommitted(buckets)
        self.apply(Changes(IOCounts(), {bucket.key: None for bucket in buckets}))

    def copy_from(self, other: "PageStore", buckets: Iterable[Bucket]) -> None:
        """Copy in whole buckets, whose descriptions then serve for both stores."""
        for extent in (extent for bucket in buckets for extent in bucket.transfers(1 << 20)):
            self._put(extent.bucket._replace(records=extent.start), other.read(extent))

    def copy_pages(self, extent: Extent, records: NDArray[Any]) -> None:
        """Copy in another store's `transfers`, in order. The directory stays as it is."""
        self._write_pages(extent.bucket._replace(records=extent.start), records)

    def check(self) -> int:
        """Read every page, and return how many there are. Raises DamagedStoreError."""
        for bucket in self.buckets():
            for _ in self.scan(bucket):
                pass
        return sum(bucket.pages for bucket in self.buckets())

    def become_worker(self, backlog_bytes: int = 0) -> None:
        """Let a pool's forked process write. The pool must `apply` its changes in the driver."""
        self._writer = os.getpid()
        self.take_changes()  # the driver's own, so far
        for scratch, environment in self._environments.items() if self._lock else ():
            self._backlogs[scratch] = Backlog(environment, backlog_bytes)

    def reserve_versions(self, count: int) -> range:
        """Versions that no bucket has had, for tasks to write under."""
        self._writable(False)
        self._version += count
        return range(self._version - count + 1, self._version + 1)

    def take_changes(self) -> Changes:
        """Hand over the I/O counts and directory changes since the last call, and forget them."""
        for backlog in self._backlogs.values():
            backlog.flush()
        with self._counting:
            changes = Changes(self.io(), self._changed)
            self._traffic, self._changed = {}, {}
        return changes

    def apply(self, changes: Changes) -> None:
        for key, bucket in changes.buckets.items():
            self._changed[key] = bucket
            if bucket is None:
                self._directory.pop(key, None)
            else:
                self._directory[key] = bucket
                self._version = max(self._version, bucket.version)
        for (kind, level), traffic in changes.io.parts.items():
            self._count(kind, level, traffic)

    def release_dead_readers(self) -> None:
        """Call after a process that was reading the store has been killed."""
        for environment in self._environments.values():
            environment.release_dead_readers()

    def _get(self, extent: Extent, target: memoryview) -> None:
        bucket, start, stop = extent
        if self.remote:
            self.remote.fetch(bucket)
        prefix, page_size = bucket.prefix, bucket.page_records * bucket.record_bytes
        first, last = start // bucket.page_records, (stop - 1) // bucket.page_records
        skip = start % bucket.page_records * bucket.record_bytes
        at = 0
        with self._environment(bucket.scratch).reading() as transaction:
            for page in range(first, last + 1):
                key = prefix + NUMBER.pack(page)
                size = min(page_size - skip, len(target) - at)
                payload = verified(key, transaction.get(key))
                if payload is None or len(payload) < skip + size:
                    where = f"page {page} of {bucket.kind} bucket {bucket.id}"
                    raise damaged(self.path, f"{where} is missing or fails its checksum")
                target[at : at + size] = payload[skip : skip + size]
                at, skip = at + size, 0
        moved = min((last + 1) * bucket.page_records, bucket.records) - first * bucket.page_records
        traffic = Traffic(last + 1 - first, 0, moved, 0, moved * bucket.record_bytes, 0)
        self._count(bucket.kind, bucket.level, traffic)

    def _put(self, bucket: Bucket, records: NDArray[Any]) -> Bucket:
        """Write records as new pages at the bucket's end. Its last page so far must be full."""
        self._write_pages(bucket, records)
        bucket = bucket._replace(records=bucket.records + len(records))
        self._directory[bucket.key] = self._changed[bucket.key] = bucket
        self._version = max(self._version, bucket.version)
        return bucket

    def _write_pages(self, bucket: Bucket, records: NDArray[Any]) -> None:
        environment = self._writable(bucket.scratch)
        source = _bytes_of(np.ascontiguousarray(records))
        prefix, page_size = bucket.prefix, bucket.page_records * bucket.record_bytes
        starts = range(0, len(source), page_size)
        keys = [prefix + NUMBER.pack(bucket.pages + n) for n in range(len(starts))]
        step = max(1, _TRANSACTION_BYTES // page_size)
        for first in range(0, len(keys), step):
            batch = zip(keys[first : first + step], starts[first : first + step], strict=True)
            pages = [(key, add_checksum(key, source[at : at + page_size])) for key, at in batch]
            environment.write(pages)
        self._count(
            bucket.kind, bucket.level, Traffic(0, len(keys), 0, len(records), 0, len(source))
        )

    def _count(self, kind: str, level: int, traffic: Traffic) -> None:
        with self._counting:
            self._traffic[kind, level] = self._traffic.get((kind, level), Traffic()).plus(traffic)

    def _new_bucket(
        self, kind: str, level: int, name: BucketId, like: NDArray[Any], scratch: bool, size: int
    ) -> Bucket:
        checked = checked_name(kind, level, name)
        version = self._next_version(key_of(*checked))
        bucket = Bucket(*checked, like.dtype, like.shape[1:], 0, 1, bool(scratch), version)
        if not (like.ndim and bucket.record_bytes and is_storable(like.dtype)):
            raise UsageError(
                "Records must be an array's rows, with a fixed width: use a numeric or a plain "
                "structured dtype."
            )
        if bucket.key in self._directory:
            self.drop(self._directory[bucket.key])
        return bucket._replace(page_records=max(1, (size - PAGE_OVERHEAD) // bucket.record_bytes))

    def _next_version(self, key: bytes) -> int:
        self._version += 1
        return self._version

    def _environment(self, scratch: bool) -> Environment | Backlog:
        if not self._environments:
            raise UsageError(f"The store {self.path} is closed.")
        return self._backlogs.get(scratch) or self._environments[scratch]

    def _writable(self, scratch: bool) -> Environment | Backlog:
        if self._lock is None:
            raise UsageError(f"The store {self.path} is open for reading only.")
        if self._writer != os.getpid():
            raise UsageError(
                f"A forked process cannot write to its parent's store {self.path}; "
                "run the work with rulevault.scheduler.Workers."
            )
        return self._environment(scratch)

    def _load_catalog(self) -> None:
        commit = Commit.read(self._environments[False])
        self.page_bytes, self._version, directory, self.catalog = commit
        self._directory = {bucket.key: bucket for bucket in directory}
        self._committed = {bucket.prefix: bucket for bucket in directory}

    def _delete_uncommitted(self, buckets: Iterable[Bucket]) -> None:
        unneeded = [bucket for bucket in buckets if bucket.prefix not in self._committed]
        unneeded = list(filter(self.remote.may_drop, unneeded)) if self.remote else unneeded
        for scratch in {bucket.scratch for bucket in unneeded}:
            chosen = (bucket for bucket in unneeded if bucket.scratch == scratch)
            self._writable(scratch).write(drop=(key for b in chosen for key in _page_keys(b)))

    def _delete_stray_pages(self) -> None:
        """Delete the pages that a writer wrote but died before committing."""

        def is_stray(key: bytes) -> bool:
            bucket = self._committed.get(key[: -NUMBER.size])
            return bucket is None or NUMBER.unpack(key[-NUMBER.size :])[0] >= bucket.pages

        for environment in self._environments.values():
            environment.release_dead_readers()
            environment.write(
                drop=[k for k in environment.scan_keys() if k != CATALOG_KEY and is_stray(k)]
            )


def _bytes_of(records: NDArray[Any]) -> memoryview:
    return records.reshape(-1).view(np.uint8).data


def _page_keys(bucket: Bucket) -> Iterator[bytes]:
    return (bucket.prefix + NUMBER.pack(page) for page in range(bucket.pages))
