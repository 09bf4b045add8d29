"""Threads that take turns at a file: each formats the next rows while another writes.

Turns are handed out with the rows, which keeps the order.
"""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np

from .lines import Formatter, Program
from .listing import AnyListing

Write = Callable[[memoryview], object]

_MOST_THREADS = 8
_THREAD_BYTES = 64 << 20  # of the budget, for each thread after the second
_ROWS_FOR_A_THREAD = 20_000
_MEMO_BYTES = 256 << 10, 1 << 20  # the least and the most for a thread


def write_lines(
    listing: AnyListing,
    program: Program,
    write: Write,
    advance: Callable[[int], None],
    on_disk: bool,
) -> None:
    """Only a file `on_disk` gets threads: one that is blocked on a pipe cannot be interrupted."""
    resources = listing.stored.resources
    most = min(resources.cores, _MOST_THREADS, 2 + resources.memory // _THREAD_BYTES)
    helpers = min(most - 1, listing.most_rows // _ROWS_FOR_A_THREAD) if on_disk else 0
    writer = _OrderedWriter(listing, program, write)
    with closing(writer.chunks), ThreadPoolExecutor(max(1, helpers)) as pool:
        try:
            # A sort runs before the first rows come, and only this thread can be interrupted.
            writer.take_turn(formatter := writer.formatter())
            advance(0)
            running = [pool.submit(writer.run, writer.formatter()) for _ in range(helpers)]
            writer.run(formatter, advance)
            for helper in running:
                helper.result()
        finally:
            writer.stop()


class _OrderedWriter:
    def __init__(self, listing: AnyListing, program: Program, write: Write) -> None:
        self._listing, self._program, self._write = listing, program, write
        self._memo_bytes = int(np.clip(listing.stored.resources.memory // 32, *_MEMO_BYTES))
        self._rows_at_once = 1024
        self.chunks = listing.rows(lambda: self._rows_at_once)
        self._taking = threading.Lock()
        self._turns = threading.Condition()
        self._taken = self._written = 0  # rows; a turn is named by its first row
        self._stopped = False

    def formatter(self) -> Formatter:
        return Formatter(self._program, self._memo_bytes)

    def run(self, formatter: Formatter, advance: Callable[[int], None] = lambda rows: None) -> None:
        try:
            reported = 0
            while self.take_turn(formatter):
                written = self._written
                advance(written - reported)
                reported = written
        except BaseException:
            self.stop()
            raise

    def stop(self) -> None:
        with self._turns:
            self._stopped = True
            self._turns.notify_all()

    def take_turn(self, formatter: Formatter) -> bool:
        with self._taking:
            chunk = None if self._stopped else next(self.chunks, None)
            if chunk is None:
                return False
            first, last = self._taken, self._taken + len(chunk.records)
            self._taken = last
        columns = chunk.values()
        if self._program.numbered_from:
            columns.append(np.arange(first, last) + self._program.numbered_from)
        for text in formatter.text(chunk.layout, chunk.records, columns):
            with self._turns:
                self._turns.wait_for(lambda: self._written == first or self._stopped)
            if self._stopped:
                return False
            self._write(text)
        with self._turns:
            self._written, self._rows_at_once = last, formatter.rows_per_buffer
            self._turns.notify_all()
        return True
