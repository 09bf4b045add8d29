"""What a run has found so far. Saving it commits the store, and a later run goes on from there."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NoReturn

from ..model.rows import TUPLES
from ..model.rules import RuleBucket, buckets_from_plain, buckets_to_plain
from ..storage import IOCounts, PageStore, Traffic

_KEY = "checkpoint"


@dataclass
class Checkpoint:
    store: PageStore
    max_bytes: int  # of rules and candidates that the store may hold
    refuse: Callable[[], NoReturn]  # raises the error for a store that outgrows them
    durable: bool  # False for a temporary store, which nobody can resume
    rules: list[RuleBucket] = field(default_factory=list)
    itemsets: list[RuleBucket] = field(default_factory=list)
    levels: dict[int, tuple[int, int]] = field(default_factory=dict)  # candidates and rules
    level_io: dict[int, IOCounts] = field(default_factory=dict)  # what finding each length cost
    resume_point: Any = None  # the miner's own note of where to go on; None at the start
    earlier_io: IOCounts = field(default_factory=IOCounts)  # of the runs that this one resumes

    def tally(self, length: int, candidates: int, rules: int) -> None:
        before = self.levels.get(length, (0, 0))
        self.levels[length] = before[0] + candidates, before[1] + rules

    def add(self, buckets: Iterable[RuleBucket]) -> None:
        """Take buckets of plain rules."""
        for found in buckets:
            self.rules.append(found)
            self.tally(found.bucket.level, 0, found.bucket.records)

    def room(self) -> int:
        return self.max_bytes - found_bytes(self.store)

    def guard(self) -> None:
        """Call before a save: a task that ran out of room has left its work unfinished."""
        if self.room() < 0:
            self.refuse()

    @contextmanager
    def charging(self, length: int) -> Iterator[None]:
        """Put the block's I/O down to a length."""
        before = self.store.io()
        yield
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
                "resume_point": resume_point(),
            }
            self.store.commit()

    def restore(self) -> None:
        """Take up the last save, if there is one."""
        saved = self.store.catalog.get(_KEY)
        if saved:
            self.rules = buckets_from_plain(saved["rules"])
            self.itemsets = buckets_from_plain(saved["itemsets"])
            self.levels = {k: (tried, int(found)) for k, tried, found in saved["levels"]}
            self.earlier_io = _io_from_plain(saved["io"])
            self.level_io = {k: _io_from_plain(io) for k, io in saved["level_io"].items()}
            self.resume_point = saved["resume_point"]

    def finish(self) -> None:
        self.store.catalog.pop(_KEY, None)


def found_bytes(store: PageStore) -> int:
    """The size limit is on what a search makes, however large its input is."""
    return sum(bucket.nbytes for bucket in store.buckets() if bucket.kind != TUPLES)


def _io_from_plain(parts: list[Any]) -> IOCounts:
    return IOCounts({(kind, level): Traffic(*counts) for (kind, level), counts in parts})
