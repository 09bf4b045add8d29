"""Refuses an export that would not fit, with an estimate and options under which it does.

The estimate is the exact number of rows times the bytes that the real writer takes for a sample.
"""

import dataclasses
import math
import os
import shutil
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np

from ...errors import TooLargeError
from ...jit import Array
from ...mining.found import RuleBatch
from ...mining.layout import NO_ITEM
from ...options.base import size_text
from .. import families
from .listing import Listing
from .source import Part, Source

SizeOf = Callable[[Listing], int]

_SAMPLE = 8192
_MARGIN = 1.25  # for the sample's error, so that a remedy is not refused in its turn
_SURELY_FITS_MEMORY = 1_000_000  # rules
_WIDEST_FAMILY = 900  # optional items; a float cannot weigh many more


def disk_room(listing: Listing, path: str) -> tuple[int, int]:
    """The bytes that an export may take, and the bytes that are free."""
    free = shutil.disk_usage(Path(path).resolve().parent).free
    return min(free, listing.stored.resources.max_size), free


def check_fits_disk(listing: Listing, path: str, size_of: SizeOf, can_compact: bool) -> None:
    room, free = disk_room(listing, path)
    survey = _Survey(listing, size_of)
    if survey.nbytes <= room:
        return
    remedy = survey.remedy(room, can_compact)
    if "compact" not in remedy and survey.nbytes * _MARGIN < free:
        remedy = {"max_size": f"{math.ceil(survey.nbytes * _MARGIN / (1 << 20))}MB"}
    limit = "that is free on its disk" if room == free else "that --max-size allows"
    raise TooLargeError(
        f"{survey.subject} would take about {size_text(survey.nbytes)} in {Path(path).name}, "
        f"more than the {size_text(room)} {limit}; {_advice(remedy)}.",
        remedy,
    )


def check_fits_memory(listing: Listing, size_of: SizeOf) -> None:
    if listing.source.rules <= _SURELY_FITS_MEMORY:
        return
    room = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    survey = _Survey(listing, size_of)
    if survey.nbytes > room:
        remedy = survey.remedy(room, can_compact=True)
        advice = "pass compact=True" if "compact" in remedy else "filter them first"
        raise TooLargeError(
            f"{survey.subject} would take about {size_text(survey.nbytes)}, more than this "
            f"machine's {size_text(room)} of memory; {advice}.",
            remedy,
        )


def _advice(remedy: dict[str, object]) -> str:
    if "compact" in remedy:
        return "write one line a family with --compact"
    if "max_size" in remedy:
        return f"allow it with --max-size {remedy['max_size']}"
    if "max_length" in remedy:
        return f"keep the shorter ones with --max-length {remedy['max_length']}"
    return "make room, or write to another disk"


class _Survey:
    """One pass over the records, with no family expanded."""

    def __init__(self, listing: Listing, size_of: SizeOf) -> None:
        self._listing, self._size_of = listing, size_of
        self._shapes: Counter[tuple[int, int]] = Counter()  # by base length and optional items
        self._sample = self._take_sample()
        self._families = sum(self._shapes.values())
        self._fixed = self._measure([], listing.compact)
        rows = self._families if listing.compact else listing.source.rules
        self.subject = f"The {rows:,} {listing.noun}"
        self.nbytes = self._fixed + min(rows, 2**_WIDEST_FAMILY) * self._row_bytes(listing.compact)

    def remedy(self, room: int, can_compact: bool) -> dict[str, object]:
        room = int((room - self._fixed) / _MARGIN)
        if can_compact and self._families * self._row_bytes(compact=True) <= room:
            return {"compact": True}
        most, length = room / self._row_bytes(self._listing.compact), 0
        longest = max((base + optional for base, optional in self._shapes), default=0)
        while length < longest and self._rules_up_to(length + 1) <= most:
            length += 1
        return {"max_length": length} if length else {}

    def _rules_up_to(self, length: int) -> int:
        return sum(
            records * math.comb(optional, added)
            for (base, optional), records in self._shapes.items()
            for added in range(length - base + 1)
        )

    def _take_sample(self) -> list[Part]:
        """Records at even steps through the rows, so a family is drawn as often as it is large."""
        source, sample, passed = self._listing.source, [], 0.0
        rows = min(source.rules, 2**_WIDEST_FAMILY)
        if self._listing.compact:
            rows = min(rows, sum(each.bucket.records for each in source.stored.rules))
        step = max(1.0, rows / _SAMPLE)
        for part in (source.unsorted or source.parts)():
            if not len(part.batch.records):
                continue
            base, optional = families.lengths(part.batch), families.optional_counts(part.batch)
            width = int(optional.max()) + 1
            shapes = np.bincount(base * width + optional)
            self._shapes.update({divmod(int(n), width): int(shapes[n]) for n in shapes.nonzero()[0]})
            doublings = np.minimum(optional, 0 if self._listing.compact else _WIDEST_FAMILY)
            ends = passed + np.cumsum(np.ldexp(1.0, doublings))
            marks = np.arange(math.ceil(passed / step), math.ceil(ends[-1] / step))[:_SAMPLE] * step
            if len(marks):
                chosen = part.rows(np.searchsorted(ends[:-1], marks, "right"))
                # An unsorted stream need not have the columns, and any number stands in for them.
                stand_ins = (chosen.batch.counts,) * (len(source.columns) - len(chosen.columns))
                sample.append(Part(chosen.batch, chosen.columns + stand_ins))
            passed = ends[-1]
        return sample

    def _row_bytes(self, compact: bool) -> float:
        random = np.random.default_rng(0)
        sample = [part if compact else _one_member(part, random) for part in self._sample]
        rows = sum(len(part.batch.records) for part in sample)
        return max(1.0, (self._measure(sample, compact) - self._fixed) / max(1, rows))

    def _measure(self, parts: list[Part], compact: bool) -> int:
        source, rows = self._listing.source, sum(len(part.batch.records) for part in parts)
        sample = Source(source.stored, lambda: iter(parts), rows, source.columns)
        return self._size_of(dataclasses.replace(self._listing, source=sample, compact=compact))


def _one_member(part: Part, random: np.random.Generator) -> Part:
    """A random rule of each family."""
    batch = part.batch
    if not batch.has_optional:
        return part
    items: Array = batch.layout.unpack(batch.optional)
    added = batch.layout.pack(np.where(random.random(items.shape) < 0.5, items, NO_ITEM))
    records = np.column_stack([batch.keys | added, batch.records[:, -1]])
    return Part(RuleBatch(batch.layout, records), part.columns)
