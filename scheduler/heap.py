"""Keeps a worker from handing its buffers back to the system between uses."""

import ctypes

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # glibc's names for them start with M_
_REUSED_BYTES = 32 << 20


def reuse_freed_memory() -> None:
    """Otherwise glibc unmaps each large array when it is freed, and the next is faulted in anew.

    Dask starts its workers with the setting that does this most eagerly.
    """
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_MMAP_THRESHOLD, _REUSED_BYTES)
        mallopt(_TRIM_THRESHOLD, 2 * _REUSED_BYTES)
