"""Gathers (id, item) rows into baskets, in any order and beyond memory, by two external sorts.

The first sort is by a 126-bit hash of the id, and gives each row the number of its basket's first
row. The second is by that number, so baskets come out in order of first appearance.
"""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from ...errors import UsageError
from ...jit import Array
from ...model.layout import high_of, low_of, pack_pair
from ...model.names import listing
from ...options.input import Format
from ...storage import PageStore, sorting
from ..cells import Cells, StringSet, cells_of
from ..encode.chunks import Chunk, blank_rows, rows_with, take_numbers
from ..log import ReadingLog
from ..texts import Texts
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
        for piece in frame.pieces:
            batch = piece()
            cells = [cells_of(batch.column(at), frame.names[at]) for at in columns]
            numbers = take_numbers(batch.num_rows, log)
            chunk = Chunk(cells, numbers, numbers).without(blank_rows(cells), "blank", log)
            chunk = chunk.without(rows_with(missing, chunk.columns[0]), "with no id", log)
            chunk = chunk.without(rows_with(missing, chunk.columns[1]), "with no item", log)
            yield _records(chunk.columns[0], chunk.columns[1], chunk.numbers, number_items)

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
    given = zip(
        (options.id_column, options.item_column), likely_long_columns(frame.names), strict=True
    )
    chosen = [frame.find(name) if name else likely for name, likely in given]
    if len(frame.names) == 2:
        spare = (at for at in (0, 1) if at not in chosen)
        chosen = [next(spare) if at is None else at for at in chosen]
    ids, items = chosen
    if ids is None or items is None or ids == items:
        raise UsageError(
            "Long form needs two different columns: name them with --id-column and --item-column, "
            f"from {listing(frame.names)}."
        )
    if not (options.id_column and options.item_column):
        log.notes.append(
            f"Baskets are named by {frame.names[ids]!r} and hold {frame.names[items]!r}; "
            "--id-column and --item-column choose others."
        )
    log.id_column, log.item_column = frame.names[ids], frame.names[items]
    return [ids, items]


def _records(
    ids: Cells, items: Cells, numbers: Array, number_items: Callable[[Texts], Array]
) -> Array:
    """int64[row, 3]: the id's hash in two words, then the pair of its number and its item + 1."""
    places = pack_pair(numbers, number_items(items.values)[items.codes] + 1)
    return np.column_stack([ids.values.fingerprints()[ids.codes], places])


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
