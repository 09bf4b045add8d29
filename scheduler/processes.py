"""A pool of forked worker processes, which read and write the driver's store.

Forking starts a worker in milliseconds with the kernels already linked, and needs no `__main__`
guard in the user's script. Each worker has a pipe of its own, so its death cannot block another.
"""

import os
import signal
import threading
import time
import traceback
import warnings
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe, wait
from typing import NamedTuple, NoReturn, TypeVar

from ..errors import RuleVaultError
from ..progress import Progress
from ..storage import PageStore
from .budget import Budget
from .heap import release_freed_memory, reuse_freed_memory
from .pool import ATTEMPTS, Pool, Task, perform

T = TypeVar("T")

_STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM}

# Another thread's worker must not inherit the far end of a pipe, or a death would go unseen.
_starting = threading.Lock()


class _Worker(NamedTuple):
    pid: int
    pipe: Connection


class ProcessPool(Pool):
    tasks_a_worker = 6

    def __init__(self, store: PageStore, budget: Budget, progress: Progress) -> None:
        super().__init__(store, budget, progress)
        self._workers: dict[int, _Worker] = {}  # by seat; forked when first needed

    def close(self) -> None:
        for seat in list(self._workers):
            self._end(seat)

    def _outcomes(self, tasks: Sequence[Task[T]]) -> Iterator[tuple[int, T]]:
        waiting = deque(range(len(tasks)))
        running: dict[int, int] = {}  # seat: task
        deaths: Counter[int] = Counter()
        while waiting or running:
            for seat in range(self.budget.workers):
                if waiting and seat not in running:
                    running[seat] = waiting.popleft()
                    self._send(seat, tasks[running[seat]])
            ready = wait([self._workers[seat].pipe for seat in running])
            for seat in [seat for seat in running if self._workers[seat].pipe in ready]:
                index = running.pop(seat)
                try:
                    outcome = self._workers[seat].pipe.recv()
                except (EOFError, OSError):
                    self._end(seat)
                    self.store.release_dead_readers()
                    deaths[index] += 1
                    if deaths[index] == ATTEMPTS:
                        raise RuleVaultError(
                            f"Workers died {ATTEMPTS} times on the same task; if the system is "
                            "short of memory, lower --memory or --workers."
                        ) from None
                    waiting.appendleft(index)
                    continue
                if isinstance(outcome, Exception):
                    raise outcome
                yield index, self._accept(seat, outcome)

    def _send(self, seat: int, task: Task[T]) -> None:
        if seat not in self._workers:
            with _starting:
                self._start(seat)
        with suppress(OSError):  # a dead worker shows as the end of its pipe
            self._workers[seat].pipe.send(task)

    def _start(self, seat: int) -> None:
        release_freed_memory()
        ours, theirs = Pipe()
        driver = os.getpid()
        # A signal now would unwind the driver's stack in the child, or lose track of the child.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
        try:
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                pid = os.fork()
            if pid == 0:
                ours.close()
                _serve(theirs, self.store, self.budget, driver)
            self._workers[seat] = _Worker(pid, ours)
            theirs.close()
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def _end(self, seat: int) -> None:
        worker = self._workers.pop(seat)
        with suppress(ProcessLookupError, ChildProcessError):
            os.kill(worker.pid, signal.SIGKILL)
            os.waitpid(worker.pid, 0)
        worker.pipe.close()


def _serve(pipe: Connection, store: PageStore, budget: Budget, driver: int) -> NoReturn:
    """A worker's whole life. The driver decides when Ctrl-C ends it."""
    try:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP_SIGNALS)
        threading.Thread(target=_end_with, args=(driver,), daemon=True).start()
        reuse_freed_memory()
        store.take_changes()  # the driver's own, so far
        while True:
            task = pipe.recv()
            try:
                outcome = perform(task, store, budget)
            except Exception as error:
                error.add_note(traceback.format_exc())
                pipe.send(error)
            else:
                pipe.send(outcome)
    finally:
        os._exit(1)


def _end_with(driver: int) -> NoReturn:
    while os.getppid() == driver:
        time.sleep(0.05)
    os._exit(1)
