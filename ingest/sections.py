"""Cuts large input into sections, which workers read on their own.

The cuts depend only on the files' sizes. A cut inside a quoted cell leaves a quote open in the
section before it, which is an error like any other: the driver then reads the whole input itself.
"""

import math
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from ..errors import RuleVaultError
from ..options.input import Input
from ..scheduler import Pool, Task
from ..storage import BufferManager, PageStore, in_batches
from .files import Files, Span, files_of, suffixes
from .limits import check_rows
from .log import ReadingLog
from .readers.frame import Frame
from .readers.source import opened

T = TypeVar("T")

SMALLEST_BYTES = 4 << 20
_LARGEST_BYTES = 64 << 20
_SECTIONS = 32  # unless they would be too small or too large

Stage = Callable[[Frame, PageStore, ReadingLog, int], T]  # the last is the section's number


class SectionFailed(Exception):
    """The driver must read the input itself, which also words any error as a user needs it."""


@dataclass(frozen=True)
class Sections:
    source: str | Files
    spans: list[list[Span]]  # of each section
    options: Input
    layout: str  # that the input is opened with, before its rows show another

    @classmethod
    def of(cls, source: Any, frame: Frame, options: Input, layout: str) -> "Sections | None":
        """None for small input, and for any but plain files."""
        files = files_of(source)
        if not files and not isinstance(source, str | os.PathLike):
            return None
        paths = files.paths if files else [os.path.expanduser(source)]
        if "-" in paths or not all(map(os.path.isfile, paths)):
            return None
        # Not `abspath`, which takes link/../a.csv for a.csv.
        whole = [Span.whole(str(Path(path).absolute())) for path in paths]
        size = sum(span.size for span in whole) / _SECTIONS
        size = min(max(size, SMALLEST_BYTES), _LARGEST_BYTES)
        spans: list[Span] = []
        for span in whole:
            most = 1 if suffixes(span.path)[1] else frame.most_spans
            count = min(most, max(1, math.ceil(span.size / size - 0.5)))
            spans += [span._replace(number=number, of=count) for number in range(count)]
        # Two spans of one file are together larger than a section.
        sections = list(in_batches(spans, size, lambda span: span.size / span.of))
        named = files and Files(files.name, files.root, [whole[0].path])
        return cls(named or whole[0].path, sections, options, layout) if len(sections) > 1 else None

    def staged(
        self, pool: Pool, frame: Frame, log: ReadingLog, stage: Stage[T]
    ) -> Iterator[tuple[T, int]]:
        """In order, what `stage` gives for each section, and how many rows come before it.

        The log takes the sections' counts once all are read. Raises SectionFailed.
        """
        reading = _Reading(self.source, self.options, self.layout, log.layout, _form(frame), stage)
        tasks = [Task(reading.read, number, spans) for number, spans in enumerate(self.spans)]
        logs: list[ReadingLog] = []
        ended: dict[int, tuple[T, ReadingLog]] = {}
        rows, before = 0, set(pool.store.buckets())
        for number, result in pool.as_completed("reading", tasks):
            if not isinstance(result, tuple):
                pool.cancel()
                pool.store.drop(*set(pool.store.buckets()) - before)
                if result:
                    log.note(result)
                raise SectionFailed
            ended[number] = result
            while len(logs) in ended:
                value, own = ended.pop(len(logs))
                yield value, rows
                logs.append(own)
                rows += own.rows_read
        log.take_counts(logs)
        check_rows(max(log.rows_read, log.total))
        if isinstance(self.source, Files):
            log.source = self.source.name


@dataclass(frozen=True)
class _Reading(Generic[T]):
    """What a worker needs, to read a section as the driver would."""

    source: str | Files
    options: Input
    opening_layout: str
    layout: str
    form: object
    stage: Stage[T]

    def read(
        self, buffers: BufferManager, number: int, spans: list[Span]
    ) -> tuple[T, ReadingLog] | str:
        """On a failure, what the user should be told of it, which may be nothing."""
        if not all(span.is_current() for span in spans):
            return "A worker lacks the input at the same path, so the driver read all of it."
        log = ReadingLog(layout=self.opening_layout)
        memory = buffers.m1.capacity + buffers.m2.capacity
        try:
            with opened(self.source, self.options, log, memory=memory, spans=spans) as frame:
                if _form(frame) != self.form:
                    return ""
                log.layout = self.layout
                return self.stage(frame, buffers.store, log, number), log
        except RuleVaultError:
            return ""


def _form(frame: Frame) -> object:
    """What the first file with any rows settles for the others. A section may lack that file."""
    return (frame.delimiter, frame.named and frame.names) if frame.ragged else frame.names
