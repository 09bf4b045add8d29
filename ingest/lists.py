"""The three basket layouts, each read as lists of items."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..errors import UsageError
from ..jit import Array
from ..options.input import Format
from .account import Account
from .cells import Cells, Words, cells_of, view
from .chunks import batch_weights, spacing_rows, take_numbers, weights_of
from .frame import Frame
from .numbers import NOT_AVAILABLE, number_of, parse
from .texts import Dictionary, Texts

_YES = ("true", "t", "yes", "y", "x")
_NO = ("false", "f", "no", "n", *(word.lower() for word in NOT_AVAILABLE))
_ROWS_TO_TRUST = 20


class Lists(NamedTuple):
    """Some baskets. Items may repeat or be missing, and `owners` rises."""

    cells: Cells
    owners: Array  # int64[cell]: its basket
    weights: Array  # int64[basket]
    numbers: Array  # int64[basket]
    blank: Array  # bool[basket]: a row with nothing on it, which is not an empty basket
    batch: Any


def read_lists(
    frame: Frame, options: Format, ignore: Sequence[str], missing: Words, account: Account
) -> Iterator[Lists]:
    """For the layouts in which a row is a basket."""
    weight = None if options.weight is None else frame.find(options.weight)
    unused = set(map(frame.find, filter(None, [*ignore, options.id_column, options.weight])))
    if options.item_column:
        unused |= set(range(len(frame.names))) - {frame.find(options.item_column)}
    for piece in frame.pieces:
        batch = piece()
        if frame.ragged:
            cells, owners, starts = _flattened(batch.column(0))
            blank = _filled(cells, starts) == 0 if frame.skips_blank else None
            weights = np.ones(batch.num_rows, np.int64)
            if weight is not None:
                weights = weights_of(_at_place(cells, starts, weight), missing, options.decimal)
            if (
                not account.rows_read
                and 0 not in unused
                and _is_counted(cells, starts, frame.named)
            ):
                account.leave_out(frame.names[0], "it counts the items of its row")
                unused.add(0)
            if unused:
                kept = ~np.isin(np.arange(len(owners)) - starts[owners], list(unused))
                cells, owners = cells.where(kept), owners[kept]
        else:
            cells, owners, blank = _of_columns(frame, batch, unused, missing, account.layout)
            weights = batch_weights(batch, weight, missing, options.decimal)
        blank = np.zeros(batch.num_rows, bool) if blank is None else blank
        yield Lists(cells, owners, weights, take_numbers(batch.num_rows, account), blank, batch)


def _of_columns(
    frame: Frame, batch: Any, unused: set[int], missing: Words, layout: str
) -> tuple[Cells, Array, Array | None]:
    """The cells, the row of each, and the blank rows."""
    used = [at for at in range(batch.num_columns) if at not in unused]
    if not used:
        raise UsageError("Every column is ignored; keep the ones that hold items.")
    listed = [at for at in used if _is_list(batch.column(at).type) and layout == "baskets"]
    if len(listed) > 1:
        raise UsageError("Several columns hold lists; choose one with --item-column.")
    if listed:
        return *_flattened(batch.column(listed[0]))[:2], None
    read = {at: cells_of(batch.column(at), frame.names[at]) for at in used}
    columns, names = list(read.values()), [frame.names[at] for at in used]
    cells, owners = _ticked(columns, names, missing) if layout == "onehot" else _joined(columns)
    return cells, owners, spacing_rows(frame, batch, read)


def _is_list(kind: Any) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType | pa.ListViewType)


def _flattened(lists: Any) -> tuple[Cells, Array, Array]:
    """The cells, the row of each, and where each row starts."""
    if isinstance(lists, pa.ListArray) and not lists.null_count:
        offsets = view(lists.offsets, np.int32).astype(np.int64)
        items, starts = lists.values[offsets[0] : offsets[-1]], offsets - offsets[0]
        return cells_of(items), np.repeat(np.arange(len(lists)), np.diff(starts)), starts
    import pyarrow.compute as pc

    lengths = pc.list_value_length(lists).cast(pa.int64()).fill_null(0)
    owners = np.repeat(np.arange(len(lists)), view(lengths, np.int64))
    return cells_of(lists.flatten()), owners, np.searchsorted(owners, np.arange(len(lists) + 1))


def _filled(cells: Cells, starts: Array) -> Array:
    """How many cells of each row are not empty."""
    through = np.zeros(len(cells.codes) + 1, np.int32)
    np.cumsum((np.diff(cells.values.offsets) > 0).take(cells.codes), out=through[1:])
    return np.diff(through[starts])


def _at_place(cells: Cells, starts: Array, place: int) -> Cells:
    """One cell of each row, which is empty if the row is too short."""
    values = Dictionary(cells.values)
    codes = np.repeat(values.add(Texts.of([""])), len(starts) - 1)
    reached = np.diff(starts) > place
    codes[reached] = cells.codes[starts[:-1][reached] + place]
    return Cells(values.values(), codes).where(slice(None))


def _is_counted(cells: Cells, starts: Array, named: bool) -> bool:
    """Whether each of the first rows starts with the number of its items."""
    starts = starts[:1000]
    sizes = _filled(Cells(cells.values, cells.codes[: starts[-1]]), starts)
    firsts, sizes = cells.codes[starts[:-1][sizes > 0]], sizes[sizes > 0] - 1
    if not named and (len(sizes) < _ROWS_TO_TRUST or len(set(sizes.tolist())) < 3):
        return False
    pairs = zip(firsts.tolist(), sizes.tolist(), strict=True)
    return len(sizes) > 0 and all(number_of(cells.values.at(code)) == size for code, size in pairs)


def _joined(columns: list[Cells]) -> tuple[Cells, Array]:
    values = Dictionary()
    codes = np.column_stack([values.add(cells.values)[cells.codes] for cells in columns])
    return Cells(values.values(), codes.ravel()), np.repeat(np.arange(len(codes)), len(columns))


def _ticked(columns: list[Cells], names: list[str], missing: Words) -> tuple[Cells, Array]:
    """A one-hot row's items are the columns that hold a positive number or a word for yes."""
    ticks = []
    for (values, codes), name in zip(columns, names, strict=True):
        numbers = np.where(missing.among(values), 0, parse(values, "."))
        for at in np.flatnonzero(~(numbers >= 0)).tolist():
            word = values.at(at).lower()
            numbers[at] = 1 if word in _YES else 0 if word in _NO else number_of(word, ",")
            if not numbers[at] >= 0:
                raise UsageError(
                    f"The one-hot column {name!r} holds {values.at(at)!r}, not 0 or 1; leave it "
                    "out with --ignore, or give --layout table."
                )
        ticks.append((numbers > 0)[codes])
    owners, places = np.nonzero(np.column_stack(ticks))
    return Cells(Texts.of(names), places), owners
