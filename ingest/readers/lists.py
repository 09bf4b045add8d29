"""The three basket layouts, each read as lists of items."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ...errors import UsageError
from ...jit import Array
from ...model.numbers import NOT_AVAILABLE, number_of
from ...options.input import Format
from ..cells import Cells, StringSet, cells_of, view
from ..encode.chunks import batch_weights, blank_rows, take_numbers, weights_of
from ..inference.field import NEARLY_ALL, is_id_name
from ..log import ReadingLog
from ..numbers import parse
from ..texts import Dictionary, Texts
from .frame import Frame
from .heading import likely_long_columns

_YES = ("true", "t", "yes", "y", "x")
_NO = ("false", "f", "no", "n", *(word.lower() for word in NOT_AVAILABLE))
_ROWS_TO_TRUST = 20
_CODED_ALONE = (pa.DictionaryArray, pa.ExtensionArray)


class BasketBatch(NamedTuple):
    """Some baskets. Items may repeat or be missing, and `owners` rises."""

    cells: Cells
    owners: Array  # int64[cell]: its basket
    weights: Array  # int64[basket]
    numbers: Array  # int64[basket]
    blank: Array  # bool[basket]: a row with nothing on it, which is not an empty basket
    batch: Any


def read_lists(
    frame: Frame, options: Format, ignore: Sequence[str], missing: StringSet, log: ReadingLog
) -> Iterator[BasketBatch]:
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
            if not log.rows_read and 0 not in unused and _is_counted(cells, starts, frame.named):
                log.leave_out(frame.names[0], "it counts the items of its row")
                unused.add(0)
            if unused:
                kept = ~np.isin(np.arange(len(owners)) - starts[owners], list(unused))
                cells, owners = cells.where(kept), owners[kept]
        else:
            if log.layout == "onehot" and not log.rows_read:
                for at in list(_numbering_columns(frame, batch, unused)):
                    log.leave_out(frame.names[at], "it names its row")
                    unused.add(at)
            cells, owners, blank = _of_columns(frame, batch, unused, missing, log.layout)
            weights = batch_weights(batch, weight, missing, options.decimal)
        blank = np.zeros(batch.num_rows, bool) if blank is None else blank
        yield BasketBatch(cells, owners, weights, take_numbers(batch.num_rows, log), blank, batch)


def _of_columns(
    frame: Frame, batch: Any, unused: set[int], missing: StringSet, layout: str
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
    grid = _grid(batch, used, frame.names)
    blank = None
    if frame.skips_blank:
        blank = (np.diff(grid.values.offsets) == 0).take(grid.codes).all(axis=0)
        if blank.any() and unused:
            others = blank_rows(cells_of(batch.column(at)) for at in unused)
            blank = None if others is None else blank & others
    if layout == "onehot":
        return *_ticked(grid, [frame.names[at] for at in used], missing), blank
    owners = np.repeat(np.arange(batch.num_rows), len(used))
    return Cells(grid.values, grid.codes.T.ravel()), owners, blank


def _grid(batch: Any, used: list[int], names: list[str]) -> Cells:
    """With codes[column, row]. Columns of one type are coded at once, as there may be thousands."""
    columns, by_type = batch.select(used).columns, defaultdict(list)
    for index, column in enumerate(columns):
        by_type[index if isinstance(column, _CODED_ALONE) else column.type].append(index)
    values, codes = Dictionary(), np.empty((len(used), batch.num_rows), np.int32)
    for group in by_type.values():
        cells = cells_of(pa.concat_arrays([columns[k] for k in group]), names[used[group[0]]])
        codes[group] = values.add(cells.values).take(cells.codes).reshape(len(group), -1)
    return Cells(values.values(), codes)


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


def _numbering_columns(frame: Frame, batch: Any, unused: set[int]) -> Iterator[int]:
    """Numbers that name one-hot rows are positive, so they would pass for an item in every one."""
    basket, _ = likely_long_columns(frame.names)
    for at, name in enumerate(frame.names):
        if at not in unused and frame.named and (is_id_name(name) or at == basket):
            values = cells_of(batch.column(at), name).values
            if values.size >= max(3, NEARLY_ALL * batch.num_rows):
                yield at


def _ticked(grid: Cells, names: list[str], missing: StringSet) -> tuple[Cells, Array]:
    """A one-hot row's items are the columns that hold a positive number or a word for yes."""
    values, codes = grid
    numbers = np.where(missing.among(values), 0, parse(values, "."))
    for at in np.flatnonzero(~(numbers >= 0)).tolist():
        word = values.at(at).lower()
        numbers[at] = 1 if word in _YES else 0 if word in _NO else number_of(word, ",")
        if not numbers[at] >= 0:
            name = names[(codes == at).any(axis=1).argmax()]
            raise UsageError(
                f"The one-hot column {name!r} holds {values.at(at)!r}, not 0 or 1; leave it "
                "out with --ignore, or give --layout table."
            )
    ticks = np.flatnonzero((numbers > 0).take(codes).T)
    owners, places = np.divmod(ticks, len(names))
    return Cells(Texts.of(names), places), owners
