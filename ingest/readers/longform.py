"""Gathers (id, item) rows into baskets, in any order and beyond memory, by two external sorts.

The first sort is by a 126-bit hash of the id, and gives each row the number of its basket's first
row. The second is by that number, so baskets come out in order of first appearance.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from ...errors import UsageError
from ...jit import Array
from ...model.layout import LOW
from ...model.names import listing
from ...model.rows import TUPLES
from ...options.input import Format
from ...storage import Bucket, PageStore
from ..account import Account
from ..cells import Cells, Words, cells_of
from ..encode.chunks import Chunk, blank_rows, rows_with, take_numbers
from ..inference.profile import sorted_distinct
from ..texts import Texts
from .frame import Frame
from .heading import likely_long_columns

SORT_BYTES = 4 << 20
_MAX_PARTS = 64


def gather(
    frame: Frame,
    options: Format,
    missing: Words,
    store: PageStore,
    account: Account,
    number_items: Callable[[Texts], Array],
) -> Iterator[tuple[Array, Array, Array]]:
    """Yield each item's basket, the items, and each basket's number.

    `number_items` gives each value a code of -1 or more. It has seen them all by the first yield.
    """
    if options.weight:
        raise UsageError("--weight counts rows, which long form does not have; leave it out.")
    columns = _columns(frame, options, account)

    def records() -> Iterator[Array]:
        for piece in frame.pieces:
            batch = piece()
            cells = [cells_of(batch.column(at), frame.names[at]) for at in columns]
            numbers = take_numbers(batch.num_rows, account)
            chunk = Chunk(cells, numbers, numbers).without(blank_rows(cells), "blank", account)
            chunk = chunk.without(rows_with(missing, chunk.columns[0]), "with no id", account)
            chunk = chunk.without(rows_with(missing, chunk.columns[1]), "with no item", account)
            yield _records(chunk.columns[0], chunk.columns[1], chunk.numbers, number_items)

    by_id = _in_order(store, "by id", records())
    held = np.zeros(0, np.int64)  # a basket that the next run may continue
    for run in _in_order(store, "by basket", _with_first_rows(by_id)):
        keys = sorted_distinct(np.concatenate([held, run[:, 0]]))
        last = np.searchsorted(keys, keys[-1] >> 32 << 32)
        held = keys[last:]
        if last:
            yield _baskets(keys[:last])
    if len(held):
        yield _baskets(held)


def _columns(frame: Frame, options: Format, account: Account) -> list[int]:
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
        account.notes.append(
            f"Baskets are named by {frame.names[ids]!r} and hold {frame.names[items]!r}; "
            "--id-column and --item-column choose others."
        )
    account.id_column, account.item_column = frame.names[ids], frame.names[items]
    return [ids, items]


def _records(
    ids: Cells, items: Cells, numbers: Array, number_items: Callable[[Texts], Array]
) -> Array:
    """int64[row, 3]: the id's hash in two words, then `number << 32 | item + 1`."""
    places = numbers << 32 | (number_items(items.values)[items.codes] + 1)
    return np.column_stack([ids.values.fingerprints()[ids.codes], places])


def _with_first_rows(runs: Iterable[Array]) -> Iterator[Array]:
    """int64[row, 1]: `number of the basket's first row << 32 | item + 1`."""
    previous = np.full((1, 3), -1)  # the first row of the last run's last basket
    for run in runs:
        rows = np.concatenate([previous, run[np.lexsort((run[:, 1], run[:, 0]))]])
        starts = np.append(True, (rows[1:, 0] != rows[:-1, 0]) | (rows[1:, 1] != rows[:-1, 1]))
        firsts = rows[starts]
        previous = firsts[-1:]
        yield ((firsts[:, 2] & ~LOW)[np.cumsum(starts) - 1] | rows[:, 2] & LOW)[1:, None]


def _baskets(keys: Array) -> tuple[Array, Array, Array]:
    starts = np.append(True, keys[1:] >> 32 != keys[:-1] >> 32)
    return np.cumsum(starts) - 1, (keys & LOW) - 1, keys[starts] >> 32


def _in_order(store: PageStore, name: str, arrays: Iterable[Array]) -> Iterator[Array]:
    """Runs that fit in memory and rise by first word. Inside a run, records keep their order."""
    arrays = filter(len, arrays)
    held: list[Array] = []
    for records in arrays:
        held.append(records)
        if sum(each.nbytes for each in held) > SORT_BYTES:
            everything = itertools.chain((held.pop(0) for _ in range(len(held))), arrays)
            (part,) = _distribute(store, name, everything, records[:0].copy(), 0, 1 << 63, 1)
            yield from _runs(store, *part)
            return
    if held:
        yield np.concatenate(held)


def _runs(store: PageStore, bucket: Bucket, low: int, high: int) -> Iterator[Array]:
    """`low` and `high` are the bucket's least and greatest first words. Drops the bucket."""
    if bucket.nbytes <= SORT_BYTES or low == high:
        yield from store.scan(bucket, SORT_BYTES)
        store.drop(bucket)
        return
    count = min(_MAX_PARTS, 2 * bucket.nbytes // SORT_BYTES + 1)
    pieces, width = store.scan(bucket, SORT_BYTES), (high - low) // count + 1
    parts = _distribute(store, str(bucket.id), pieces, bucket.empty(0), low, width, count)
    store.drop(bucket)
    for part in parts:
        yield from _runs(store, *part)


def _distribute(
    store: PageStore,
    name: str,
    arrays: Iterable[Array],
    like: Array,
    low: int,
    width: int,
    count: int,
) -> list[tuple[Bucket, int, int]]:
    """Part k takes first words from `low + k * width`, and comes with its least and greatest."""
    writers = [store.writer(TUPLES, 0, f"{name}/{k}", like, scratch=True) for k in range(count)]
    lows, highs = [1 << 63] * count, [0] * count
    for records in arrays:
        parts = ((records[:, 0] - low).astype(np.uint64) // np.uint64(width)).astype(np.uint8)
        ends = np.cumsum(np.bincount(parts, minlength=count))
        for k, part in enumerate(np.split(records[np.argsort(parts, kind="stable")], ends[:-1])):
            if len(part):
                writers[k].append(part)
                lows[k] = min(lows[k], int(part[:, 0].min()))
                highs[k] = max(highs[k], int(part[:, 0].max()))
    return list(zip([writer.close() for writer in writers], lows, highs, strict=True))
