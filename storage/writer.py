"""Writing a bucket in many steps."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import UsageError
from .bucket import Bucket


class BucketWriter:
    """Fills a bucket in whole pages, holding back less than one page until `close`.

    `put` writes records at a bucket's end, and returns the longer bucket.
    """

    def __init__(self, bucket: Bucket, put: Callable[[Bucket, NDArray[Any]], Bucket]) -> None:
        self._bucket, self._put = bucket, put
        self._tail = bucket.empty(0)
        self.closed = False

    def append(self, records: NDArray[Any]) -> None:
        check_type(self._bucket, records)
        if self.closed:
            raise UsageError(f"The writer of bucket {self._bucket.id!r} is closed.")
        page = self._bucket.page_records
        if len(self._tail):
            room = page - len(self._tail)
            self._tail = np.concatenate([self._tail, records[:room]], dtype=records.dtype)
            records = records[room:]
            if len(self._tail) < page:
                return
            self._bucket = self._put(self._bucket, self._tail)
        whole = len(records) - len(records) % page
        if whole:
            self._bucket = self._put(self._bucket, records[:whole])
        self._tail = records[whole:].copy()

    def close(self) -> Bucket:
        if not self.closed:
            self._bucket, self.closed = self._put(self._bucket, self._tail), True
        return self._bucket


def check_type(bucket: Bucket, records: NDArray[Any]) -> None:
    if not records.ndim or (records.dtype, records.shape[1:]) != (bucket.dtype, bucket.shape):
        raise UsageError(
            f"Bucket {bucket.id!r} holds records of {bucket.dtype}{list(bucket.shape)}."
        )
