"""Writes a large new file as fast as this machine can.

Filling the page cache is quickest where the disk is slow. Going around it (O_DIRECT) is several
times quicker where fresh memory is dear, as on many virtual machines. Which holds cannot be asked,
so every block is timed, and goes the way that has lately been cheaper. On one virtual machine,
1.1 GB of rules took 1.3 s against 2.7 s by plain writes at one time, and about as long at another.
"""

import errno
import fcntl
import math
import mmap
import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress

import numpy as np

Write = Callable[[bytes | memoryview], object]

BLOCK_BYTES = 2 << 20  # O_DIRECT wants whole sectors, at aligned addresses and offsets
_BLOCKS = 3
_MOST_RESERVED = 64 << 20  # bytes allocated beyond what has been written
_PATIENCE = 10  # the dearer way is tried again after this many times its own cost
_DIRECT = getattr(os, "O_DIRECT", 0)


@contextmanager
def block_writer(descriptor: int) -> Iterator[Write]:
    """A function that appends to an empty regular file, for one thread at a time."""
    with ThreadPoolExecutor(1) as background:
        blocks = _Blocks(_File(descriptor), background)
        yield blocks.write
        blocks.finish()


class _File:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._flags = fcntl.fcntl(descriptor, fcntl.F_GETFL)
        self._size = self._reserved = 0
        self._cost = {0: 0.0, _DIRECT: 0.0}  # seconds for a block, by the flag that it goes with
        self._since_trial = 0.0

    def append_block(self, block: memoryview) -> None:
        self._reserve(len(block))
        cheaper, dearer = sorted([0, _DIRECT], key=self._cost.__getitem__)
        is_trial = self._since_trial > _PATIENCE * self._cost[dearer]
        flag = dearer if is_trial else cheaper
        start = time.perf_counter()
        try:
            self._append(block, flag)
        except OSError as error:
            if not flag or error.errno != errno.EINVAL:
                raise
            self._cost[flag] = math.inf  # the file system has no direct writes
            self._append(block, 0)
            return
        spent = time.perf_counter() - start
        self._cost[flag] = spent if is_trial else 0.75 * (self._cost[flag] or spent) + 0.25 * spent
        self._since_trial = 0.0 if is_trial else self._since_trial + spent

    def end_with(self, rest: memoryview) -> None:
        self._append(rest, 0)
        os.ftruncate(self._descriptor, self._size)

    def _append(self, data: memoryview, flag: int) -> None:
        fcntl.fcntl(self._descriptor, fcntl.F_SETFL, self._flags | flag)
        done = 0
        while done < len(data):
            done += os.pwrite(self._descriptor, data[done:], self._size + done)
        self._size += done

    def _reserve(self, nbytes: int) -> None:
        """Blocks that are allocated ahead are a third cheaper to write on ext4."""
        end = self._size + nbytes
        if end > self._reserved and hasattr(os, "posix_fallocate"):
            self._reserved = end + min(end, _MOST_RESERVED)
            with suppress(OSError):  # if the disk is really full, the write says so
                os.posix_fallocate(self._descriptor, self._size, self._reserved - self._size)


class _Blocks:
    """A ring of aligned blocks: one is being filled while a thread writes the others."""

    def __init__(self, file: _File, background: ThreadPoolExecutor) -> None:
        self._file, self._background = file, background
        memory = mmap.mmap(-1, _BLOCKS * BLOCK_BYTES, flags=mmap.MAP_PRIVATE)
        with suppress(AttributeError, OSError):
            memory.madvise(mmap.MADV_HUGEPAGE)  # a direct write of a huge page is one request
        self._ring = np.frombuffer(memory, np.uint8)  # NumPy copies without the GIL
        self._writing: list[Future[None]] = []
        self._start = self._filled = 0

    def write(self, data: bytes | memoryview) -> None:
        rest = np.frombuffer(data, np.uint8)
        while len(rest):
            size, at = min(len(rest), BLOCK_BYTES - self._filled), self._start + self._filled
            self._ring[at : at + size] = rest[:size]
            rest, self._filled = rest[size:], self._filled + size
            if self._filled == BLOCK_BYTES:
                self._writing.append(
                    self._background.submit(self._file.append_block, self._current())
                )
                self._start, self._filled = (self._start + BLOCK_BYTES) % len(self._ring), 0
                if len(self._writing) == _BLOCKS:
                    self._writing.pop(0).result()

    def finish(self) -> None:
        for each in self._writing:
            each.result()
        self._file.end_with(self._current())

    def _current(self) -> memoryview:
        return self._ring[self._start : self._start + self._filled].data
