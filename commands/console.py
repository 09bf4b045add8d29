"""The terminal. Results go to standard output, and progress and notes to standard error."""

import logging
import math
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

from ..progress import Progress
from ..text import printable

if TYPE_CHECKING:
    from rich.console import Console


_PATIENCE = 0.7  # seconds of work before a bar appears
_UNITS = (86400, "days"), (3600, "h"), (60, "min")


def console(*, stderr: bool = False) -> "Console":
    """Prints text as it is, with no markup. Pass users' text through `printable` first."""
    from rich.console import Console

    piped = not (sys.stderr if stderr else sys.stdout).isatty()
    width = 200 if piped else None
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=width)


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
            from rich.progress import BarColumn, TaskProgressColumn
            from rich.progress import Progress as Bar

            columns = "{task.description}", BarColumn(), TaskProgressColumn(), "{task.fields[left]}"
            # It has no refresh thread, because workers are forked while it shows.
            bar = Bar(*columns, console=console(stderr=True), transient=True, auto_refresh=False)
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
