"""A pool of forked worker processes, which read and write the driver's store.

Forking starts a worker in milliseconds with the kernels already linked, and needs no `__main__`
guard in the user's script. Each worker has a pipe of its own, so its death cannot block another.
"""

import gc
import os
import signal
import threading
import time
import warnings
from collections.abc import Collection
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe, wait
from typing import Any, NamedTuple, NoReturn

from ...progress import Progress
from ...storage import PageStore
from ..budget import Budget
from .base import Outcome, Task, WorkerLost, WorkerPool, dump_error
from .malloc_tuning import release_freed_memory, reuse_freed_memory

_LARGEST_BACKLOG = 8 << 20
_STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM}

# Another thread's worker must not inherit the far end of a pipe, or a death would go unseen.
_starting = threading.Lock()


class _Process(NamedTuple):
    pid: int
    pipe: Connection


class ProcessPool(WorkerPool[int]):
    tasks_per_worker = 6

    def __init__(self, store: PageStore, budget: Budget, progress: Progress) -> None:
        super().__init__(store, budget, progress)
        self._processes: dict[int, _Process] = {}  # forked when first needed

    def close(self) -> None:
        self._end(*self._processes)

    def _available(self) -> range:
        return range(self.budget.workers)

    def _send(self, worker: int, task: Task[Any]) -> None:
        if worker not in self._processes:
            with _starting:
                self._start(worker)
        with suppress(OSError):  # a dead worker shows as the end of its pipe
            self._processes[worker].pipe.send((task, self.budget))

    def _wait(self, busy: Collection[int]) -> list[int]:
        ready = wait([self._processes[worker].pipe for worker in busy])
        return [worker for worker in busy if self._processes[worker].pipe in ready]

    def _receive(self, worker: int) -> Outcome:
        try:
            outcome: Outcome | Exception = self._processes[worker].pipe.recv()
        except (EOFError, OSError):
            self._end(worker)
            self.store.release_dead_readers()
            raise WorkerLost("the process ended") from None
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def _abandon(self, worker: int) -> None:
        if worker in self._processes:
            self._end(worker)
            self.store.release_dead_readers()

    def _start(self, worker: int) -> None:
        release_freed_memory()
        ours, theirs = Pipe()
        driver = os.getpid()
        # A signal now would unwind the driver's stack in the child, or lose track of the child.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
        try:
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                pid = os.fork()
            if pid == 0:
                gc.freeze()  # a collection would touch, and so copy, the objects of the driver
                ours.close()
                _serve(theirs, self.store, self.budget, driver)
            self._processes[worker] = _Process(pid, ours)
            theirs.close()
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def _end(self, *workers: int) -> None:
        """All are killed before any is awaited, so the system frees their memory side by side."""
        ended = [self._processes.pop(worker) for worker in workers]
        for pid, _ in ended:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        for pid, pipe in ended:
            with suppress(ChildProcessError):
                os.waitpid(pid, 0)
            pipe.close()


def _serve(pipe: Connection, store: PageStore, budget: Budget, driver: int) -> NoReturn:
    """A worker's whole life. The driver decides when Ctrl-C ends it."""
    try:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP_SIGNALS)
        threading.Thread(target=_end_with, args=(driver,), daemon=True).start()
        reuse_freed_memory()
        store.become_worker(min(budget.memory // 16, _LARGEST_BACKLOG))
        while True:
            task, budget = pipe.recv()
            try:
                buffers = budget.buffers(store)
                outcome = Outcome(task(buffers), store.take_changes(), buffers.stats())
            except Exception as error:
                pipe.send_bytes(dump_error(error))
            else:
                pipe.send(outcome)
    finally:
        os._exit(1)


def _end_with(driver: int) -> NoReturn:
    while os.getppid() == driver:
        time.sleep(0.05)
    os._exit(1)
