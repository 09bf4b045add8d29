"""A store as one task sees it, which is the same in the driver, in a forked worker and on Dask.

Invariants:
- A task reads the buckets that it was given, and its own. Its directory has only its own.
- No two tasks write under one version, so none can change another's pages or the driver's.
- Whatever would work in the driver and be lost in a worker raises UsageError in both.
"""

import os
from collections import Counter
from collections.abc import Collection
from typing import Any, NoReturn

from ..errors import UsageError
from .bucket import Bucket, BucketId, Extent
from .store import Changes, PageStore
from .writer import BucketWriter


class TaskStore(PageStore):
    """The task writes a bucket under `version`, and `step` higher each time that it replaces it.

    With no `given`, it may read any bucket.
    """

    def __init__(
        self, parent: PageStore, given: Collection[Bucket] | None, version: int, step: int
    ) -> None:
        vars(self).update(vars(parent))
        self._directory, self._committed, self._changed, self._traffic = {}, {}, {}, {}
        self._writer = os.getpid()
        self._parent, self._given = parent, given
        self._first_version, self._step = version, step
        self._writes: Counter[bytes] = Counter()
        self._writers: list[tuple[BucketId, BucketWriter]] = []

    def finish(self) -> list[Bucket]:
        """Hand the task's buckets and I/O counts to the parent, and return the buckets."""
        for name, writer in self._writers:
            if not writer.closed:
                raise UsageError(
                    f"The task did not close its writer of bucket {name!r}, so records would be "
                    "lost; call close()."
                )
        self._parent.apply(Changes(self.io(), dict(self._directory)))
        return self.own()

    def own(self) -> list[Bucket]:
        """The buckets that the task has written."""
        return list(self._directory.values())

    @property
    def catalog(self) -> dict[str, Any]:
        _refuse("use the catalog", "pass values as arguments, and return what is to be kept")

    @catalog.setter
    def catalog(self, _: dict[str, Any]) -> None:
        _refuse("use the catalog", "return what is to be kept")

    def bucket(self, kind: str, level: int, name: BucketId) -> Bucket:
        _refuse("look in the directory", "pass the bucket as an argument")

    def buckets(self, kind: str | None = None, level: int | None = None) -> list[Bucket]:
        _refuse("look in the directory", "pass the buckets as arguments")

    def commit(self) -> None:
        _refuse("commit", "do so after `map`")

    def close(self, *, commit: bool = True) -> None:
        _refuse("close the store", "do so after `map`")

    def writer(
        self, kind: str, level: int, name: BucketId, *rest: Any, **more: Any
    ) -> BucketWriter:
        self._writers.append((name, super().writer(kind, level, name, *rest, **more)))
        return self._writers[-1][1]

    def drop(self, *buckets: Bucket) -> None:
        if not all(map(self._is_own, buckets)):
            _refuse("drop a bucket that it did not write", "do so after `map`")
        super().drop(*buckets)

    def _get(self, extent: Extent, target: memoryview) -> None:
        is_given = self._given is None or extent.bucket in self._given
        if not is_given and not self._is_own(extent.bucket):
            _refuse(f"read bucket {extent.bucket.id!r}", "pass it as an argument")
        super()._get(extent, target)

    def _next_version(self, key: bytes) -> int:
        self._writes[key] += 1
        return self._first_version + self._step * (self._writes[key] - 1)

    def _is_own(self, bucket: Bucket) -> bool:
        own = self._directory.get(bucket.key)
        return own is not None and own.version == bucket.version


def _refuse(what: str, remedy: str) -> NoReturn:
    raise UsageError(f"A task cannot {what}, since it may run in another process; {remedy}.")
