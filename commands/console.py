"""The terminal. Results go to standard output, and progress and notes to standard error."""

import logging
import math
import os
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple, TextIO

from ..progress import Progress
from ..text import printable

_PATIENCE = 0.7  # seconds of work before a bar appears
_UNITS = (86400, "days"), (3600, "h"), (60, "min")


class Console(NamedTuple):
    """Prints text as it is, so pass users' text through `printable` first.

    Rich's console would do, but importing it takes a tenth of a small job's time.
    """

    file: TextIO
    width: int | None  # of the terminal; None for a file or a pipe

    def print(self, text: str = "", *, bold: bool = False) -> None:
        is_styled = bold and self.width and os.environ.get("TERM") != "dumb"
        print(f"\x1b[1m{text}\x1b[0m" if is_styled else text, file=self.file)

    def paragraph(self, text: str, *, bold: bool = False) -> None:
        """On a terminal, lines break between words."""
        if width := self.width:
            from textwrap import fill

            text = "\n".join(fill(line, width, break_on_hyphens=False) for line in text.split("\n"))
        self.print(text, bold=bold)


def console(*, stderr: bool = False) -> Console:
    file = sys.stderr if stderr else sys.stdout
    return Console(file, shutil.get_terminal_size().columns if file.isatty() else None)


def note(text: str) -> None:
    print(printable(text), file=sys.stderr)


class _Notes(logging.Handler):
    """Prints each of the library's log messages once."""

    def __init__(self) -> None:
        super().__init__()
        self._seen: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if record.getMessage() not in self._seen:
            self._seen.add(record.getMessage())
            note(record.getMessage())


def _time_left(seconds: float, done: float, remaining: float) -> str:
    """At the pace of the whole stage so far, so work that arrives in bursts keeps an estimate."""
    if done <= 0 or remaining <= 0:
        return ""
    left = seconds * remaining / done
    size, unit = next((each for each in _UNITS if left >= 2 * each[0]), (1, "s"))
    return f"about {math.ceil(left / size):,} {unit} left"


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Show the library's notes, and on a terminal a bar once the work has lasted a moment."""
    logger, notes = logging.getLogger("rulevault"), _Notes()
    logger.setLevel(logging.INFO)
    logger.addHandler(notes)
    due = time.monotonic() + _PATIENCE
    bars: list[Any] = []
    starts: dict[str, tuple[float, float]] = {}  # the current stage's first time and work done

    def update(stage: str, done: float, total: float | None) -> None:
        nonlocal due, starts
        now = time.monotonic()
        if stage not in starts or done < starts[stage][1]:
            starts = {stage: (now, done)}
        if now < due or not sys.stderr.isatty():
            return
        due = now + 0.1
        if not bars:
            from rich.console import Console as Screen
            from rich.progress import BarColumn, TaskProgressColumn
            from rich.progress import Progress as Bar

            columns = "{task.description}", BarColumn(), TaskProgressColumn(), "{task.fields[left]}"
            # It has no refresh thread, because workers are forked while it shows.
            bar = Bar(*columns, console=Screen(stderr=True), transient=True, auto_refresh=False)
            bars.append(stack.enter_context(bar))
        for task in bars[0].tasks:
            if task.description != stage:
                bars[0].remove_task(task.id)
        since, first = starts[stage]
        left = _time_left(now - since, done - first, total - done) if total else ""
        ids = bars[0].task_ids or [bars[0].add_task(stage, total=total, left=left)]
        bars[0].update(ids[0], completed=done, total=total, left=left, refresh=True)

    with ExitStack() as stack:
        stack.callback(logger.removeHandler, notes)
        yield update
