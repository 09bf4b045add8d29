"""Loads baskets: number the products as they come, then renumber them in their sorted order."""

import functools
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from shlex import quote
from typing import NamedTuple

import numpy as np

from ...errors import UsageError
from ...jit import Array, kernel
from ...model.layout import NO_ITEM, pack_tag, row_number_of, weight_of
from ...model.names import find, listing, matches, typo_key
from ...model.numbers import NOT_AVAILABLE
from ...model.rows import TUPLES, Baskets, RowBatch, starts_of
from ...model.schema import Schema
from ...options.input import Input
from ...scheduler import Pool
from ...storage import Bucket, BufferManager, Chain, PageStore
from ..cells import StringSet
from ..limits import check_dictionary, check_rows
from ..log import ReadingLog
from ..numbers import sort_values
from ..readers.frame import Frame
from ..readers.lists import ListReader
from ..readers.longform import gather
from ..readers.source import markers_of
from ..sections import SectionFailed, Sections
from ..texts import Dictionary, Texts
from .spill import SpillBuffer

_SHORT_BASKET = 64  # items, beyond which an insertion sort is slow


def load_baskets(
    frame: Frame,
    options: Input,
    pool: Pool,
    log: ReadingLog,
    memory: int,
    unwanted: list[str],
    sections: Sections | None,
) -> tuple[Schema, Baskets]:
    """The `unwanted` products are left out, and the baskets that had them stay."""
    _refuse_table_options(options)
    markers, reader = markers_of(options), None
    if log.layout != "long":
        reader = ListReader(frame, options, log.ignored, StringSet(markers), log)
    stager = _Stager(options, reader, memory)
    known, parts = stager.stage_all(frame, pool, log, sections)
    if not known.size:
        raise UsageError(f"There are no items in {log.source}; give baskets that have some.")
    products = sort_values(known.values().to_list())
    products = _without(products, unwanted, frame, log)
    log.note_odd_characters("Some items have", products)
    if absent := sorted(set(NOT_AVAILABLE).intersection(products)):
        log.note(
            f"{absent[0]!r} is read as an item; if it is none, give --missing {quote(absent[0])}."
        )
    worded = (product for product in products if not product.isdigit())
    log.note_near_duplicates(
        "Items that differ only in a full stop, letter case or spacing", worded, typo_key
    )
    coder = _Coder(Texts.of(products))
    heads, contents, counts, longest = zip(
        *pool.each("storing baskets", coder.store, parts), strict=True
    )
    for part in parts:
        part.spill.drop()
    rows = Baskets(Chain(heads), Chain(contents), np.sum(counts, axis=0), log.total, max(longest))
    return Schema(products=tuple(products), markers=markers), rows


class _StagedBaskets(NamedTuple):
    """For each batch its baskets' lengths, their items and their tags; last, the items' `Texts`."""

    spill: SpillBuffer
    rows_before: int = 0

    @property
    def buckets(self) -> list[Bucket]:
        return self.spill.buckets


@dataclass
class _Stager:
    options: Input
    reader: ListReader | None  # None for the long layout
    memory: int

    def stage_all(
        self, frame: Frame, pool: Pool, log: ReadingLog, sections: Sections | None
    ) -> tuple[Dictionary, list[_StagedBaskets]]:
        if sections and self.reader and (batch := frame.peek()) and batch.num_rows:
            self.reader.read(frame, batch, log)
            with suppress(SectionFailed):
                known, parts = Dictionary(), []
                for (spill, values), before in sections.staged(pool, frame, log, self.section):
                    self._add(known, values)
                    parts.append(_StagedBaskets(spill.attach(pool.store), before))
                return known, parts
        known, spill = self._stage(frame, pool.store, log, "staged baskets")
        return known, [_StagedBaskets(spill)]

    def section(
        self, frame: Frame, store: PageStore, log: ReadingLog, number: int
    ) -> tuple[SpillBuffer, Texts]:
        known, spill = self._stage(frame, store, log, f"section {number}")
        spill.flush()
        return spill, known.values()

    def _add(self, known: Dictionary, values: Texts) -> Array:
        codes = known.add(values)
        remedy = "leave out any column of identifiers with --ignore"
        check_dictionary(known.size, known.text_bytes, self.memory, remedy)
        return codes

    def _stage(
        self, frame: Frame, store: PageStore, log: ReadingLog, name: str
    ) -> tuple[Dictionary, SpillBuffer]:
        known, missing = Dictionary(), StringSet(markers_of(self.options))

        def number_items(values: Texts) -> Array:
            present, codes = ~missing.among(values), np.full(values.size, NO_ITEM, np.int32)
            codes[present] = self._add(known, values.where(present))
            return codes

        def batches() -> Iterator[tuple[Array, Array, Array]]:
            if self.reader is None:
                gathered = gather(frame, self.options, missing, store, log, number_items)
                for owners, items, numbers in gathered:
                    yield np.bincount(owners), items, pack_tag(1, numbers)
                return
            for cells, owners, weights, numbers, blank, _ in self.reader.batches(frame, log):
                kept = ~blank & (weights > 0)
                log.skipped["blank"] += int(blank.sum())
                log.skipped["with no weight"] += int((~blank & ~kept).sum())
                if log.layout == "onehot" or not kept.all():
                    cells, owners = cells.where(kept[owners]), owners[kept[owners]]
                lengths = np.bincount(owners, minlength=len(kept))[kept]
                items = number_items(cells.values).take(cells.codes)
                yield lengths, items, pack_tag(weights, numbers)[kept]

        spill = SpillBuffer(store, name)
        for lengths, items, tags in batches():
            log.rows += len(tags)
            log.total += int(weight_of(tags).sum())
            check_rows(log.total)
            spill.add(lengths.astype(np.int32), items.astype(np.int32, copy=False), tags)
        spill.add(*known.values())
        return known, spill


@dataclass
class _Coder:
    products: Texts

    @functools.cached_property
    def _dictionary(self) -> Dictionary:
        """Made once on each worker."""
        return Dictionary(self.products)

    def store(
        self, buffers: BufferManager, number: int, part: _StagedBaskets
    ) -> tuple[Bucket, Bucket, Array, int]:
        """The heads, the contents, the weight of each item, and the most items in a basket."""
        store, spill = buffers.store, part.spill.attach(buffers.store)
        offsets, data = spill.get(len(spill) - 2, 2)
        # The last entry is where NO_ITEM itself leads.
        final = np.append(self._dictionary.find(Texts(offsets.view(np.int32), data)), NO_ITEM)
        heads = store.writer(TUPLES, 0, ("heads", number), np.empty((0, 2), np.int64))
        contents = store.writer(TUPLES, 0, ("contents", number), np.empty(0, np.int32))
        item_counts, longest = np.zeros(self.products.size, np.int64), 0
        for first in range(0, len(spill) - 2, 3):
            lengths, items, tags = spill.get(first, 3)
            tags = tags.view(np.int64) + pack_tag(0, part.rows_before)
            codes, weights = final.take(items.view(np.int32)), weight_of(tags)
            batch = row_batch(
                starts_of(lengths.view(np.int32)), codes, weights, row_number_of(tags)
            )
            sizes = np.diff(batch.starts)
            _add_weights(batch.starts, batch.items, weights, item_counts)
            longest = max(longest, int(sizes.max(initial=0)))
            heads.append(np.column_stack([sizes, tags]))
            contents.append(batch.items)
        return heads.close(), contents.close(), item_counts, longest


def _without(products: list[str], unwanted: list[str], frame: Frame, log: ReadingLog) -> list[str]:
    if not unwanted:
        return products
    choices = [*products, *(frame.names if frame.named else ())]
    places = (
        matches(name, products) or [find(name, choices, "item or column")] for name in unwanted
    )
    dropped = {choices[at] for found in places for at in found}
    log.note(f"Left out the item{'s' * (len(dropped) > 1)} {listing(sorted(dropped))}.")
    if dropped.issuperset(products):
        raise UsageError("Every item is ignored; keep some.")
    return [product for product in products if product not in dropped]


def row_batch(starts: Array, items: Array, weights: Array, numbers: Array) -> RowBatch:
    """Each basket's items made distinct and rising, without NO_ITEM."""
    starts, items = starts.astype(np.int64), items.astype(np.int32)
    for basket in np.flatnonzero(np.diff(starts) > _SHORT_BASKET).tolist():
        items[starts[basket] : starts[basket + 1]].sort()
    _sort_baskets(starts, items)
    return RowBatch(starts, items[: starts[-1]], weights, numbers)


@kernel
def _sort_baskets(starts: Array, items: Array) -> None:
    """An insertion sort, in place, that also closes the gaps."""
    start = used = 0
    for basket in range(len(starts) - 1):
        first, stop = used, starts[basket + 1]
        for at in range(start, stop):
            item, place = items[at], used
            while place > first and items[place - 1] > item:
                place -= 1
            if item != NO_ITEM and (place == first or items[place - 1] != item):
                for later in range(used, place, -1):
                    items[later] = items[later - 1]
                items[place], used = item, used + 1
        start, starts[basket + 1] = stop, used


@kernel
def _add_weights(starts: Array, items: Array, weights: Array, item_counts: Array) -> None:
    for basket in range(len(weights)):
        for item in items[starts[basket] : starts[basket + 1]]:
            item_counts[item] += weights[basket]


def _refuse_table_options(options: Input) -> None:
    if options.target is not None:
        raise UsageError("Baskets have no target column; choose what to predict with --consequent.")
    if options.discretize or options.categorical:
        raise UsageError("--discretize and --categorical are for tables; baskets have only items.")
