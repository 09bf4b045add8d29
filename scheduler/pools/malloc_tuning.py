"""Tells glibc's allocator when freed memory will be wanted again, and when it will not."""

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


def release_freed_memory() -> None:
    """For a driver that has loaded its input, and will now mostly wait."""
    if malloc_trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        malloc_trim(0)
