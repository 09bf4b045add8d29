"""What the tasks of one iteration are told, and how they write what they find."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from ...jit import Array
from ...model.goal import Thresholds
from ...model.layout import Layout
from ...model.rules import CANDIDATES, RULES, RuleBatch, RuleBucket
from ...storage import Bucket, BufferManager, PageStore
from .buckets import LoadedBuckets, StoredBuckets
from .counting import keep_confident, keep_reported

Name = tuple[int, ...]


class Iteration(NamedTuple):
    """What every task knows of the iteration that finds the rules of one length."""

    length: int
    layout: Layout
    thresholds: Thresholds  # with no minimum count, since a rare rule can lead to a frequent one
    wanted: Array  # bool[class code]
    work_bytes: int  # of M2, for the stored C-buckets that are being counted
    min_count: int
    reports_any: bool  # whether confident rules of this length can belong in the result
    reports_all: bool  # if not, the next iteration reads a scratch copy that has them all


@dataclass
class IterationResult:
    """What a task made, or the sum of what several did."""

    generated: int = 0
    candidates: list[StoredBuckets] = field(default_factory=list)  # yet to be counted, or merged
    rules: list[StoredBuckets] = field(default_factory=list)  # the paper's Rule_k
    reported: list[RuleBucket] = field(default_factory=list)  # the part of it for the result

    def add(self, other: "IterationResult") -> None:
        self.generated += other.generated
        self.candidates += other.candidates
        self.rules += other.rules
        self.reported += other.reported


class _OverQuota(Exception):
    """The next write would pass the task's quota."""


class ResultWriter:
    """Writes a task's buckets, which never hold more than `quota` bytes between them."""

    def __init__(self, store: PageStore, iteration: Iteration, quota: int) -> None:
        self.iteration, self.result = iteration, IterationResult()
        self.written: dict[tuple[str, tuple[str | int, ...]], Bucket] = {}
        self._store, self._quota = store, quota

    def candidates(self, name: Name, records: Array) -> Bucket:
        """Write C-buckets, in place of any that this task wrote under the same name."""
        return self._scratch(CANDIDATES, name, records)

    def confident(self, name: Name, counted: LoadedBuckets) -> None:
        """Write the rules among fully counted candidates. This overwrites the records."""
        iteration, cell = self.iteration, name[0]
        length, layout = iteration.length, iteration.layout
        rules = keep_confident(counted, iteration.thresholds, iteration.wanted, layout.fields)
        records = rules.records
        if len(records) and not iteration.reports_all:
            pages = self._scratch(RULES, ("all", *name), records)
            self.result.rules.append(rules.stored_as(cell, pages))
            limits = length, iteration.min_count, layout.fields
            records = records[: iteration.reports_any and keep_reported(records, *limits)]
        if len(records):
            self._charge(records.nbytes)
            reported = RuleBucket.write(self._store, length, name, RuleBatch(layout, records))
            self.written[RULES, name] = reported.bucket
            self.result.reported.append(reported)
            if iteration.reports_all:
                self.result.rules.append(rules.stored_as(cell, reported.bucket))

    def _scratch(self, kind: str, name: tuple[str | int, ...], records: Array) -> Bucket:
        if (kind, name) not in self.written:
            self._charge(records.nbytes)
        pages = self._store.write(kind, self.iteration.length, name, records, scratch=True)
        self.written[kind, name] = pages
        return pages

    def _charge(self, nbytes: int) -> None:
        self._quota -= nbytes
        if self._quota < 0:
            raise _OverQuota


Work = Callable[[BufferManager, ResultWriter], None]


def run_within_quota(
    buffers: BufferManager, iteration: Iteration, work: Work, quota: int
) -> IterationResult | None:
    """Do some work as a task. If it needs more than `quota` bytes, undo it and return None."""
    writer = ResultWriter(buffers.store, iteration, quota)
    try:
        work(buffers, writer)
    except _OverQuota:
        buffers.store.drop(*writer.written.values())
        return None
    return writer.result
