"""Gathers (id, item) rows into baskets, in any order and beyond memory, by two external sorts.

The first sort is by a 126-bit hash of the id, and gives each row the number of its basket's first
row. The second is by that number, so baskets come out in order of first appearance.
"""

from collections.abc import Callable, Iterable, Iterator
from shlex import quote

import numpy as np

from ...errors import UsageError
from ...jit import Array
from ...jit.intrinsics import GOLDEN
from ...model.layout import high_of, low_of, pack_pair
from ...model.names import listing, matches
from ...model.numbers import NOT_AVAILABLE
from ...options.input import Format
from ...storage import PageStore, sorting
from ..cells import Cells, StringSet, cells_of
from ..encode.chunks import Chunk, blank_rows, next_row_numbers, rows_with
from ..log import ReadingLog
from ..texts import Texts
from .basket_cells import separator_of, split_cells
from .frame import Frame
from .heading import likely_long_columns

SORT_BYTES = 8 << 20


def gather(
    frame: Frame,
    options: Format,
    missing: StringSet,
    store: PageStore,
    log: ReadingLog,
    number_items: Callable[[Texts], Array],
) -> Iterator[tuple[Array, Array, Array]]:
    """Yield each item's basket, the items, and each basket's number.

    `number_items` gives each value a code of -1 or more. It has seen them all by the first yield.
    """
    if options.weight:
        raise UsageError("--weight counts rows, which long form does not have; leave it out.")
    columns = _columns(frame, options, log)

    def records() -> Iterator[Array]:
        """int64[item, 3]: the id's hash, then the pair of the row's number and the item + 1."""
        separator, unavailable, notes = None, StringSet(NOT_AVAILABLE), len(log.notes)
        for piece in frame.pieces:
            batch, is_first = piece(), not log.rows_read
            cells = [cells_of(batch.column(at), frame.names[at]) for at in columns]
            numbers = next_row_numbers(batch.num_rows, log)
            chunk = Chunk(cells, numbers, numbers).without(blank_rows(cells), "blank", log)
            for at in range(len(columns)):
                reason = "with no id" if at < len(columns) - 1 else "with no item"
                chunk = chunk.without(rows_with(missing, chunk.columns[at]), reason, log)
            *ids, items = chunk.columns
            hashes, numbers = _hashes(ids), chunk.numbers
            if len(log.notes) == notes:
                _note_doubtful_ids(ids, unavailable, log)
            if is_first:
                alone = any(each.values.size == len(numbers) > 1 for each in ids)
                separator = separator_of(frame, options, items, alone, log)
            if separator:
                items, rows = split_cells(items, np.arange(len(numbers)), separator)
                hashes, numbers = hashes[rows], numbers[rows]
            places = pack_pair(numbers, number_items(items.values)[items.codes] + 1)
            yield np.column_stack([hashes, places])

    by_id = sorting.sort_in(store, "by id", records(), 3, SORT_BYTES)
    held = np.zeros(0, np.int64)  # a basket that the next block may continue
    for block in sorting.sort_in(store, "by basket", _with_first_rows(by_id), 1, SORT_BYTES):
        keys = np.concatenate([held, block[:, 0]])
        keys = keys[np.append(True, keys[1:] != keys[:-1])]
        last = np.searchsorted(keys, pack_pair(high_of(keys[-1]), 0))
        held = keys[last:]
        if last:
            yield _baskets(keys[:last])
    if len(held):
        yield _baskets(held)


def _columns(frame: Frame, options: Format, log: ReadingLog) -> list[int]:
    """Those that name the basket, and then that of the items."""
    earlier = frame.schema.options.get("id_columns", ()) if frame.schema else ()
    inherits = any(matches(name, frame.names) for name in earlier)
    keys = options.id_column or (earlier if inherits else ())
    likely_id, likely_item = likely_long_columns(frame.names)
    ids: list[int | None] = [*dict.fromkeys(map(frame.find, keys))] if keys else [likely_id]
    chosen = [*ids, frame.find(options.item_column) if options.item_column else likely_item]
    if len(frame.names) == len(chosen):
        spare = (at for at in range(len(chosen)) if at not in chosen)
        chosen = [next(spare) if at is None else at for at in chosen]
    columns = [at for at in dict.fromkeys(chosen) if at is not None]
    if columns != chosen:
        raise UsageError(
            "Long form needs two different columns: name them with --id-column and --item-column, "
            f"from {listing(frame.names)}."
        )
    *names, log.item_column = (frame.names[at] for at in columns)
    if not (options.id_column and options.item_column):
        log.notes.append(
            f"Baskets are named by {listing(names)} and hold {log.item_column!r}; "
            "--id-column and --item-column choose others."
        )
    if len(names) == 1:
        log.id_column = names[0]
    else:
        log.id_columns = names
    return columns


def _note_doubtful_ids(ids: list[Cells], unavailable: StringSet, log: ReadingLog) -> None:
    for values, _ in ids:
        if words := values.where(unavailable.among(values)).to_list():
            log.note(
                f"{words[0]!r} names one basket; if it is none, give --missing {quote(words[0])}."
            )
        if values.data.max(initial=0) > 127:
            log.note_odd_characters("Some ids have", values.to_list())


def _hashes(ids: list[Cells]) -> Array:
    """int64[row, 2], of each row's cells in order."""
    hashes: Array = ids[0].values.fingerprints()[ids[0].codes]
    for values, codes in ids[1:]:
        mixed = (hashes.view(np.uint64) * np.uint64(GOLDEN)).view(np.int64)
        hashes = (mixed + values.fingerprints()[codes]) & np.iinfo(np.int64).max
    return hashes


def _with_first_rows(blocks: Iterable[Array]) -> Iterator[Array]:
    """int64[row, 1]: the pair of the number of the basket's first row, and the item + 1."""
    previous = np.full((1, 3), -1)  # the first row of the last block's last basket
    for block in blocks:
        rows = np.concatenate([previous, block])
        starts = np.append(True, (rows[1:, 0] != rows[:-1, 0]) | (rows[1:, 1] != rows[:-1, 1]))
        firsts = rows[starts]
        previous = firsts[-1:]
        yield pack_pair(high_of(firsts[:, 2])[np.cumsum(starts) - 1], low_of(rows[:, 2]))[1:, None]


def _baskets(keys: Array) -> tuple[Array, Array, Array]:
    numbers = high_of(keys)
    starts = np.append(True, numbers[1:] != numbers[:-1])
    return np.cumsum(starts) - 1, low_of(keys) - 1, numbers[starts]
