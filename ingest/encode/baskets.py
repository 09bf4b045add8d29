"""Loads baskets: number the products as they come, then renumber them in their sorted order."""

from collections.abc import Iterator
from shlex import quote

import numpy as np

from ...errors import UsageError
from ...jit import Array
from ...model.layout import NO_ITEM, high_of, pack_pair, pack_tag, row_number_of, weight_of
from ...model.names import find, listing, loosely, matches
from ...model.numbers import NOT_AVAILABLE
from ...model.rows import TUPLES, Baskets, RowBatch
from ...model.schema import Schema
from ...options.input import Input
from ...storage import PageStore
from ..cells import StringSet
from ..inference.profile import sorted_distinct
from ..limits import check_dictionary, check_rows
from ..log import ReadingLog
from ..numbers import ordered
from ..readers.frame import Frame
from ..readers.lists import read_lists
from ..readers.longform import gather
from ..readers.source import markers_of
from ..texts import Dictionary, Texts, starts_of
from .spill import SpillBuffer


def load_baskets(
    frame: Frame,
    options: Input,
    store: PageStore,
    log: ReadingLog,
    memory: int,
    unwanted: list[str],
) -> tuple[Schema, Baskets]:
    """The `unwanted` products are left out, and the baskets that had them stay."""
    _refuse_table_options(options)
    markers, known = markers_of(options), Dictionary()
    missing = StringSet(markers)

    def number_items(values: Texts) -> Array:
        present, codes = ~missing.among(values), np.full(values.size, NO_ITEM, np.int32)
        codes[present] = known.add(values.where(present))
        remedy = "leave out any column of identifiers with --ignore"
        check_dictionary(known.size, known.text_bytes, memory, remedy)
        return codes

    def parts() -> Iterator[tuple[Array, Array, Array]]:
        """Each basket's length, the items, and each basket's tag."""
        if log.layout == "long":
            for owners, items, numbers in gather(frame, options, missing, store, log, number_items):
                yield np.bincount(owners), items, pack_tag(1, numbers)
            return
        for cells, owners, weights, numbers, blank, _ in read_lists(
            frame, options, log.ignored, missing, log
        ):
            kept = ~blank & (weights > 0)
            log.skipped["blank"] += int(blank.sum())
            log.skipped["with no weight"] += int((~blank & ~kept).sum())
            if log.layout == "onehot" or not kept.all():
                cells, owners = cells.where(kept[owners]), owners[kept[owners]]
            lengths = np.bincount(owners, minlength=len(kept))[kept]
            yield (
                lengths,
                number_items(cells.values).take(cells.codes),
                pack_tag(weights, numbers)[kept],
            )

    spill = SpillBuffer(store, "staged baskets")
    for lengths, items, tags in parts():
        log.rows += len(tags)
        log.total += int(weight_of(tags).sum())
        check_rows(log.total)
        spill.add(lengths.astype(np.int32), items.astype(np.int32, copy=False), tags)
    if not known.size:
        raise UsageError(f"There are no items in {log.source}; give baskets that have some.")
    products = ordered(known.values().to_list())
    products = _without(products, unwanted, frame, log)
    log.note_odd_characters("Some items have", products)
    if absent := sorted(set(NOT_AVAILABLE).intersection(products)):
        log.note(
            f"{absent[0]!r} is read as an item; if it is none, give --missing {quote(absent[0])}."
        )
    worded = (product for product in products if not product.isdigit())
    log.note_near_duplicates(
        "Items that differ only in a full stop, letter case or spacing", worded, loosely
    )
    final = np.full(known.size + 1, NO_ITEM)  # its last entry is where NO_ITEM itself leads
    final[known.find(Texts.of(products))] = np.arange(len(products))
    rows = _store(spill, final, len(products), store, log)
    spill.drop()
    return Schema(products=tuple(products), markers=markers), rows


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


def row_batch(owners: Array, items: Array, weights: Array, numbers: Array) -> RowBatch:
    """Each basket's items made distinct and rising, without NO_ITEM."""
    keys = pack_pair(owners, items)
    keys = keys[keys >= 0]
    if not (keys[1:] > keys[:-1]).all():
        keys = sorted_distinct(keys)
    starts = starts_of(np.bincount(high_of(keys), minlength=len(weights)))
    return RowBatch(starts, keys.astype(np.int32), weights, numbers)


def _store(
    spill: SpillBuffer, final: Array, products: int, store: PageStore, log: ReadingLog
) -> Baskets:
    heads = store.writer(TUPLES, 0, "heads", np.empty((0, 2), np.int64))
    contents = store.writer(TUPLES, 0, "contents", np.empty(0, np.int32))
    item_counts = np.zeros(products, np.int64)
    for first in range(0, len(spill), 3):
        log.progress("storing baskets", first, len(spill))
        lengths, items, tags = spill.get(first, 3)
        tags = tags.view(np.int64)
        owners = np.repeat(np.arange(len(tags)), lengths.view(np.int32))
        batch = row_batch(
            owners, final.take(items.view(np.int32)), weight_of(tags), row_number_of(tags)
        )
        sizes = np.diff(batch.starts)
        weights = 1 if log.total == log.rows else np.repeat(batch.weights, sizes)
        np.add.at(item_counts, batch.items, weights)
        heads.append(np.column_stack([sizes, tags]))
        contents.append(batch.items)
    return Baskets(heads.close(), contents.close(), item_counts, log.total)


def _refuse_table_options(options: Input) -> None:
    if options.target is not None:
        raise UsageError("Baskets have no target column; choose what to predict with --consequent.")
    if options.discretize or options.categorical:
        raise UsageError("--discretize and --categorical are for tables; baskets have only items.")
