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

from ..errors import TooLargeError
from ..jit import Array
from ..model.families import Families, optional_counts
from ..model.itemsets import ItemsetBatch
from ..model.layout import NO_ITEM
from ..model.rules import RuleBatch
from ..options.base import size_text
from ..query.parallel import cluster_of
from ..query.stream import RuleChunk, RuleStream
from .listing import AnyListing, ItemsetListing, Listing
from .shapes import COUNTLESS, FamilyShape, count_rows

SizeOf = Callable[[AnyListing], int]

_SAMPLE = 8192
_MARGIN = 1.25  # for the sample's error, so that a remedy is not refused in its turn
_SURELY_FITS_MEMORY = 1_000_000  # rows


def disk_room(listing: AnyListing, path: str) -> tuple[int, int]:
    """The bytes that an export may take, and the bytes that are free."""
    free = shutil.disk_usage(Path(path).resolve().parent).free
    return min(free, listing.stored.resources.max_size), free


def check_fits_disk(listing: AnyListing, path: str, size_of: SizeOf, can_compact: bool) -> None:
    room, free = disk_room(listing, path)
    if cluster_of(listing.stored) and sum(listing.in_parts(_estimated_bytes, size_of)) <= room:
        return
    estimate = _estimate(listing, size_of)
    if estimate.nbytes <= room:
        return
    remedy = estimate.remedy(room, can_compact)
    if "compact" not in remedy and estimate.nbytes * _MARGIN < free:
        remedy = {"max_size": f"{math.ceil(estimate.nbytes * _MARGIN / (1 << 20))}MB"}
    limit = "that is free on its disk" if room == free else "that --max-size allows"
    raise TooLargeError(
        f"{estimate.subject} would take about {size_text(estimate.nbytes)} in {Path(path).name}, "
        f"more than the {size_text(room)} {limit}; {_advice(remedy)}.",
        remedy,
    )


def check_fits_memory(listing: AnyListing, size_of: SizeOf) -> None:
    if listing.most_rows <= _SURELY_FITS_MEMORY:
        return
    room = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    estimate = _estimate(listing, size_of)
    if estimate.nbytes > room:
        remedy = estimate.remedy(room, can_compact=True)
        advice = "pass compact=True" if "compact" in remedy else "filter them first"
        raise TooLargeError(
            f"{estimate.subject} would take about {size_text(estimate.nbytes)}, more than this "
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


def _estimated_bytes(listing: AnyListing, _: int, size_of: SizeOf) -> float:
    return _estimate(listing, size_of).nbytes


def _estimate(listing: AnyListing, size_of: SizeOf) -> "_Estimate | _ItemsetEstimate":
    if isinstance(listing, ItemsetListing):
        return _ItemsetEstimate(listing, size_of)
    assert isinstance(listing, Listing)
    return _Estimate(listing, size_of)


class _ItemsetEstimate:
    def __init__(self, listing: ItemsetListing, size_of: SizeOf) -> None:
        count, step = listing.most_rows, listing.most_rows // _SAMPLE + 1
        sample, passed = [], 0
        for layout, records in listing.view.batches():
            sample.append(ItemsetBatch(layout, records[-passed % step :: step].copy()))
            passed += len(records)
        self.subject = f"The {count:,} itemsets"
        self.nbytes = step * size_of(dataclasses.replace(listing, sample=sample))

    def remedy(self, room: int, can_compact: bool) -> dict[str, object]:
        return {}


class _Estimate:
    """The size of an export of rules, from one pass over the records with no family expanded."""

    def __init__(self, listing: Listing, size_of: SizeOf) -> None:
        listing = dataclasses.replace(listing, compact=listing.compact and listing.can_shrink)
        self._listing, self._size_of = listing, size_of
        self._shapes: Counter[FamilyShape] = Counter()
        self._sample = self._take_sample()
        self._fixed = self._measure([], listing.compact)
        self.subject = f"The {self._rows(listing.compact):,} {listing.noun}"
        self.nbytes = self._fixed + self._bytes(listing.compact)

    def remedy(self, room: int, can_compact: bool) -> dict[str, object]:
        room = int((room - self._fixed) / _MARGIN)
        if can_compact and self._listing.can_shrink and self._bytes(compact=True) <= room:
            return {"compact": True}
        most, length = room / self._row_bytes(self._listing.compact), 0
        longest = max((shape.base + shape.most for shape in self._shapes), default=0)
        while length < longest and self._rules_up_to(length + 1) <= most:
            length += 1
        return {"max_length": length} if self._rules_up_to(length) else {}

    def _rules_up_to(self, length: int) -> int:
        return sum(records * shape.rules(length) for shape, records in self._shapes.items())

    def _rows(self, compact: bool) -> int:
        return sum(records * shape.rows(compact) for shape, records in self._shapes.items())

    def _bytes(self, compact: bool) -> float:
        return min(self._rows(compact), COUNTLESS) * self._row_bytes(compact)

    def _take_sample(self) -> list[Families]:
        """Records at even steps through the rows, so a family is drawn as often as it is large.

        The step doubles, and every other record drawn so far goes, whenever the sample is full.
        """
        drawn: list[tuple[Array, Families]] = []
        step, passed = 1.0, 0.0
        for some in self._listing.stream.families():
            rows, shapes = count_rows(some, self._listing.compact)
            self._shapes.update(shapes)
            ends = passed + np.cumsum(rows)
            if ends[-1] > step * _SAMPLE:
                step = 2.0 ** math.ceil(math.log2(ends[-1] / _SAMPLE))
                kept = ((marks, each, marks % step == 0) for marks, each in drawn)
                drawn = [(marks[keep], each.rows(keep)) for marks, each, keep in kept if keep.any()]
            marks = np.arange(math.ceil(passed / step), math.ceil(ends[-1] / step)) * step
            if len(marks):
                drawn.append((marks, some.rows(np.searchsorted(ends[:-1], marks, "right"))))
            passed = ends[-1]
        return [some for _, some in drawn]

    def _row_bytes(self, compact: bool) -> float:
        random = np.random.default_rng(0)
        sample = [some.batch if compact else _one_member(some, random) for some in self._sample]
        rows = sum(len(batch.records) for batch in sample)
        return max(1.0, (self._measure(sample, compact) - self._fixed) / max(1, rows))

    def _measure(self, batches: list[RuleBatch], compact: bool) -> int:
        """Numbers of a usual width stand in for the stream's own columns."""
        stream, rows = self._listing.stream, sum(len(batch.records) for batch in batches)
        kinds = stream.columns.values()
        chunks = [
            RuleChunk(batch, tuple(batch.counts / (1 if kind is int else 3) for kind in kinds))
            for batch in batches
        ]
        sample = RuleStream(stream.stored, lambda: iter(chunks), rows, stream.columns)
        return self._size_of(dataclasses.replace(self._listing, stream=sample, compact=compact))


def _one_member(some: Families, random: "np.random.Generator") -> RuleBatch:
    """A random rule of each family."""
    batch = some.batch
    if not batch.has_optional:
        return batch
    items = batch.layout.unpack(batch.optional)
    sizes = np.clip(random.binomial(optional_counts(batch), 0.5), *some.window())
    ranks = (random.random(items.shape) + (items == NO_ITEM)).argsort().argsort()
    added = batch.layout.pack(np.where(ranks < sizes[:, None], items, NO_ITEM))
    return RuleBatch(batch.layout, np.column_stack([batch.keys | added, batch.records[:, -1]]))
