"""Runs one command as a whole process, and measures its time and memory. Memory needs Linux."""

import os
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

_SAMPLE_SECONDS = 0.02


@dataclass
class Run:
    seconds: float
    status: int | None  # None if it was stopped at the time limit
    out: str
    err: str
    cpu_seconds: float = 0.0  # with those of the children that it waited for
    peak: float = 0.0  # MB of anonymous memory, summed over the processes
    processes: int = 0  # the most that were alive at once
    # What the harness found in its folder afterwards.
    written: float = 0.0  # MB
    stats: dict[str, Any] = field(default_factory=dict)
    digest: tuple[int, int] | None = None

    @property
    def time_text(self) -> str:
        if self.status is None:
            return f"over {self.seconds:.0f}"
        return f"{self.seconds:.2f}" if self.status == 0 else "failed"


def execute(
    command: Sequence[object],
    folder: Path,
    limit: float,
    watch: bool = False,
    env: Mapping[str, str] | None = None,
) -> Run:
    """Run in `folder`. Watching memory costs next to nothing unless the command has children."""
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        started, used = time.perf_counter(), _children_seconds()
        child = subprocess.Popen(
            list(map(str, command)),
            cwd=folder,
            env={**os.environ, "TMPDIR": str(folder), **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=out,
            stderr=err,
            start_new_session=True,
        )
        guard = _Guard(child.pid, started + limit, watch)
        guard.start()
        try:
            status = child.wait()  # with a timeout it would poll, and blur short times
            seconds = time.perf_counter() - started
        finally:
            guard.done.set()
            guard.join()
            if child.returncode is None:
                os.killpg(child.pid, signal.SIGKILL)
        out.seek(0)
        err.seek(0)
        outcome = None if guard.stopped_it else status
        usage = _children_seconds() - used, guard.peak, guard.processes
        return Run(seconds, outcome, out.read(), err.read(), *usage)


def _children_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


class _Guard(threading.Thread):
    """Samples a process tree's memory, and stops it at the deadline."""

    def __init__(self, pid: int, deadline: float, watch: bool) -> None:
        super().__init__()
        self.pid, self.deadline, self.watch = pid, deadline, watch
        self.done = threading.Event()
        self.stopped_it, self.peak, self.processes = False, 0.0, 0

    def run(self) -> None:
        while not self.done.wait(_SAMPLE_SECONDS if self.watch else self._seconds_left()):
            with suppress(OSError):  # a process ended meanwhile
                if self._seconds_left() <= 0:
                    os.killpg(self.pid, signal.SIGKILL)
                    self.stopped_it = True
                    return
                pids = _session(self.pid)
                self.processes = max(self.processes, len(pids))
                self.peak = max(self.peak, _anonymous_megabytes(pids))

    def _seconds_left(self) -> float:
        return self.deadline - time.perf_counter()


def _session(leader: int) -> list[int]:
    """The command and all its descendants."""
    members = []
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        with suppress(ProcessLookupError):
            if os.getsid(pid) == leader:
                members.append(pid)
    return members


def _anonymous_megabytes(pids: Sequence[int]) -> float:
    # A lone process shares no pages, so its RssAnon is its Pss_Anon, without a page-table walk.
    file, key = ("status", "RssAnon:") if len(pids) == 1 else ("smaps_rollup", "Pss_Anon:")
    lines = [line for pid in pids for line in Path(f"/proc/{pid}/{file}").read_text().splitlines()]
    return sum(int(line.split()[1]) for line in lines if line.startswith(key)) / 1024
