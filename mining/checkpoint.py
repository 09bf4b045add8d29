"""The state of a running search: what it has found, the room it has left, and how far it is.

Saving it commits the store, and a later run goes on from there.
"""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NoReturn, Protocol

from ..jit import Array
from ..model.itemsets import ItemsetBucket
from ..model.rows import TUPLES
from ..model.rules import RuleBucket, buckets_from_plain, buckets_to_plain
from ..progress import Progress
from ..storage import IOCounts, PageStore, Traffic

SEARCHING = "Searching"  # the stage whose progress is that of the whole search
UNREPORTED = ""  # the stage of tasks whose number says nothing of the work, so the miner reports it

FORMAT = 2  # of what miners save; raise it when that changes, so that older runs start again

_KEY = "checkpoint"
_LONG_SEARCH = 10  # seconds on one core
_WORK_A_SAVE = 20  # times as long as the last save took


class SearchLimits(Protocol):
    """What a running search may ask of `planner.Limits`."""

    max_seconds: float
    seconds: Array | None

    @property
    def max_bytes(self) -> int: ...

    def review(self, *, closely: bool = False) -> None: ...

    def refuse_if_hopeless(self) -> None: ...

    def refuse(self) -> NoReturn: ...

    def stop(self) -> NoReturn: ...


@dataclass
class Checkpoint:
    store: PageStore
    limits: SearchLimits
    progress: Progress
    durable: bool  # False for a temporary store, which nobody can resume
    rules: list[RuleBucket] = field(default_factory=list)
    itemsets: list[ItemsetBucket] = field(default_factory=list)
    levels: dict[int, tuple[int, int]] = field(default_factory=dict)  # candidates and rules
    level_io: dict[int, IOCounts] = field(default_factory=dict)  # what finding each length cost
    search: int = 0  # which of the goal's searches is running
    resume_point: Any = None  # the miner's own record of where to go on; None at the start
    earlier_io: IOCounts = field(default_factory=IOCounts)  # of the runs that this one resumes
    _length: int | None = None  # the one that is being found
    _done: float = 0  # the share of the search that was last reported
    _most_scratch: int = 0
    _measure_at: int = 0  # bytes written, up to which the store cannot have passed its limit
    _save_at: float = 0

    @property
    def is_first_search(self) -> bool:
        """Only its candidates are counted in the levels."""
        return not self.search

    def tally(self, length: int, candidates: int, rules: int) -> None:
        before = self.levels.get(length, (0, 0))
        self.levels[length] = before[0] + candidates, before[1] + rules

    def add(self, buckets: Iterable[RuleBucket]) -> None:
        """Take buckets of plain rules."""
        for found in buckets:
            self.rules.append(found)
            self.tally(found.bucket.level, 0, found.bucket.records)

    def quota(self, workers: int) -> int:
        """The bytes after which a task must return, so that `guard` sees them in time.

        It may pass this by as much again, so all the running tasks add at most half the limit.
        """
        return self.limits.max_bytes // (4 * workers)

    def guard(self) -> None:
        """Refuse the search if it has outgrown its limit. A freed scratch page stays on disk."""
        written = self.store.io().total().bytes_written
        if written >= self._measure_at:
            kept, scratch = search_bytes(self.store)
            self._most_scratch = max(self._most_scratch, scratch)
            room = self.limits.max_bytes - kept - self._most_scratch
            if room < 0:
                self.limits.refuse()
            self._measure_at = written + min(room, self.limits.max_bytes // 16)

    def tasks_done(self, stage: str, done: float, total: float | None) -> None:
        """The pool's progress function, which it calls as each task ends."""
        self.guard()
        if stage != UNREPORTED:
            self.report(stage, done, total)

    def report(self, stage: str, done: float, total: float | None) -> None:
        """Tell the caller of a stage's progress, or in a long search by levels, of the whole's."""
        seconds = self.limits.seconds
        if stage == SEARCHING or seconds is None or seconds.sum() < _LONG_SEARCH:
            self.progress(stage, done, total)
            return
        shares = dict.fromkeys(self.level_io, 1.0)
        if self._length is not None:
            shares[self._length] = done / (total or 1)
        work = sum(share * seconds[k] for k, share in shares.items() if k < len(seconds))
        self._done = max(self._done, min(1.0, float(work / seconds.sum())))
        self.progress(SEARCHING, self._done, 1)

    @contextmanager
    def charging(self, length: int) -> Iterator[None]:
        """Put the block's I/O and progress down to a length."""
        before, self._length = self.store.io(), length
        yield
        self._length = None
        self.level_io[length] = self.level_io.get(length, IOCounts()) + self.store.io() - before

    def io(self) -> IOCounts:
        return self.earlier_io + self.store.io()

    def save(self, resume_point: Callable[[], Any]) -> None:
        """Commit. `resume_point` makes plain values, and every bucket that they name exists."""
        if self.durable:
            self.store.catalog[_KEY] = {
                "rules": buckets_to_plain(self.rules),
                "itemsets": buckets_to_plain(self.itemsets),
                # A count of rules can pass 64 bits.
                "levels": [(k, tried, str(found)) for k, (tried, found) in self.levels.items()],
                "io": list(self.io().parts.items()),
                "level_io": {k: list(io.parts.items()) for k, io in self.level_io.items()},
                "search": self.search,
                "resume_point": resume_point(),
            }
            self.store.commit()

    def save_if_due(self, resume_point: Callable[[], Any]) -> None:
        """Save after a small step, unless saving would take a real share of the time."""
        if (start := time.monotonic()) >= self._save_at:
            self.save(resume_point)
            self._save_at = start + _WORK_A_SAVE * (time.monotonic() - start)

    def restore(self) -> None:
        """Take up the last save, if there is one."""
        saved = self.store.catalog.get(_KEY)
        if saved:
            self.rules = buckets_from_plain(saved["rules"], RuleBucket)
            self.itemsets = buckets_from_plain(saved["itemsets"], ItemsetBucket)
            self.levels = {k: (tried, int(found)) for k, tried, found in saved["levels"]}
            self.earlier_io = _io_from_plain(saved["io"])
            self.level_io = {k: _io_from_plain(io) for k, io in saved["level_io"].items()}
            self.search, self.resume_point = saved["search"], saved["resume_point"]

    def finish(self) -> None:
        self.store.catalog.pop(_KEY, None)


def search_bytes(store: PageStore) -> tuple[int, int]:
    """The bytes of the lasting and of the scratch buckets that a search made, without its input."""
    made = [bucket for bucket in store.buckets() if bucket.kind != TUPLES]
    return sum(b.nbytes for b in made if not b.scratch), sum(b.nbytes for b in made if b.scratch)


def _io_from_plain(parts: list[Any]) -> IOCounts:
    return IOCounts({(kind, level): Traffic(*counts) for (kind, level), counts in parts})
