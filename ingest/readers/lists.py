"""The three basket layouts, each read as lists of items."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ...errors import UsageError
from ...jit import Array
from ...model import names as naming
from ...model.numbers import NOT_AVAILABLE, number_of
from ...options.input import Format
from ..cells import Cells, StringSet, cells_of, tidied, view
from ..encode.chunks import batch_weights, blank_rows, next_row_numbers, weights_of
from ..log import ReadingLog
from ..numbers import parse
from ..texts import Dictionary, Texts
from .basket_cells import separator_of, split_cells
from .frame import Frame
from .heading import SAMPLE_ROWS
from .id_columns import first_place, numbering_columns

_YES = ("true", "t", "yes", "y", "x")
_NO = ("false", "f", "no", "n", *(word.lower() for word in NOT_AVAILABLE))
_SAMPLE = 10_000  # cells
_CODED_ALONE = (pa.DictionaryArray, pa.ExtensionArray)


class BasketBatch(NamedTuple):
    """Some baskets. Items may repeat or be missing, and `owners` rises."""

    cells: Cells
    owners: Array  # int64[cell]: its basket
    weights: Array  # int64[basket]
    numbers: Array  # int64[basket]
    blank: Array  # bool[basket]: a row with nothing on it, which is not an empty basket
    batch: Any


class ListReader:
    """For the layouts in which a row is a basket. The first rows settle how all are read."""

    def __init__(
        self,
        frame: Frame,
        options: Format,
        ignore: Sequence[str],
        missing: StringSet,
        log: ReadingLog,
    ) -> None:
        self._options, self._missing = options, missing
        self._weight = None if options.weight is None else frame.find(options.weight)
        names = filter(None, [*ignore, *options.id_column, options.weight])
        self._unused = set(map(frame.find, names))
        self._item_column = options.item_column or _earlier_item_column(frame)
        if self._item_column:
            log.item_column = frame.names[frame.find(self._item_column)]
            self._unused |= set(range(len(frame.names))) - {frame.find(self._item_column)}
        self._separator: str | None = None
        self._is_settled = False

    def batches(self, frame: Frame, log: ReadingLog) -> Iterator[BasketBatch]:
        for piece in frame.pieces:
            cells, owners, weights, blank = self.read(frame, batch := piece(), log)
            yield BasketBatch(
                cells, owners, weights, next_row_numbers(len(weights), log), blank, batch
            )

    def read(self, frame: Frame, batch: Any, log: ReadingLog) -> tuple[Cells, Array, Array, Array]:
        """The `cells`, `owners`, `weights` and `blank` of a `BasketBatch`."""
        options, missing, weight, unused = self._options, self._missing, self._weight, self._unused
        is_first = not self._is_settled
        self._is_settled |= bool(batch.num_rows)
        if frame.ragged:
            cells, owners, starts = _flattened(batch.column(0))
            blank = _blank(cells, starts) if frame.skips_blank else None
            weights = np.ones(batch.num_rows, np.int64)
            if weight is not None:
                weights = weights_of(_at_place(cells, starts, weight), missing, options.decimal)
            if frame.item_name:
                names = tidied(Texts.of(map(frame.item_name, cells.values.to_list())))
                cells = Cells(names.values, names.codes[cells.codes])
            may_number = is_first and 0 not in unused and not self._item_column
            if may_number and (reason := first_place(frame, cells, starts)):
                log.leave_out(frame.names[0], reason)
                unused.add(0)
            if unused:
                kept = ~np.isin(np.arange(len(owners)) - starts[owners], list(unused))
                cells, owners = cells.where(kept), owners[kept]
            may_be_packed = frame.skips_blank
        else:
            may_be_packed = not any(map(_is_list, batch.schema.types))
            if is_first and may_be_packed and not self._item_column:
                for at in list(numbering_columns(frame, batch, unused)):
                    log.leave_out(frame.names[at], "it names its row")
                    unused.add(at)
            cells, owners, blank = _of_columns(frame, batch, unused, missing, log.layout)
            weights = batch_weights(batch, weight, missing, options.decimal)
        if is_first and log.layout == "baskets":
            alone = may_be_packed and _has_one_cell_each(cells, owners)
            self._separator = separator_of(frame, options, cells, alone, log)
        if self._separator:
            cells, owners = split_cells(cells, owners, self._separator)
        return cells, owners, weights, np.zeros(batch.num_rows, bool) if blank is None else blank


def ignored_products(frame: Frame, ignore: Sequence[str], layout: str) -> list[str]:
    """The names that are no column's. Among baskets of numbers, a number is a product, unless it
    is 1 and the rows' first cells all differ."""

    def is_column(name: str) -> bool:
        if frame.ragged and name.isdecimal() and (batch := frame.peek()) is not None:
            (values, codes), _, starts = _flattened(batch.column(0)[:SAMPLE_ROWS])
            firsts = codes[starts[:-1][np.diff(starts) > 0]].tolist()
            others = np.delete(codes, starts[:-1][np.diff(starts) > 0])
            is_id = name == "1" and len(set(firsts)) == len(firsts)
            if not is_id and all(values.at(code).isdecimal() for code in set(others.tolist())):
                return False
        try:
            frame.find(name)
        except UsageError:
            return False
        return True

    return [name for name in ignore if layout in ("baskets", "long") and not is_column(name)]


def _earlier_item_column(frame: Frame) -> str | None:
    earlier = frame.schema.options if frame.schema else {}
    name = earlier.get("item_column") if earlier.get("layout") == "baskets" else None
    return name if name and frame.named and naming.matches(name, frame.names) else None


def _has_one_cell_each(cells: Cells, owners: Array) -> bool:
    owners = owners[:_SAMPLE][np.diff(cells.values.offsets)[cells.codes[:_SAMPLE]] > 0]
    return bool((np.diff(owners) > 0).all())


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


def _blank(cells: Cells, starts: Array) -> Array | None:
    """The rows in which every cell is empty."""
    filled = np.diff(cells.values.offsets) > 0
    if filled.all():
        return None
    through = np.zeros(len(cells.codes) + 1, np.int32)
    np.cumsum(filled.take(cells.codes), out=through[1:])
    blank: Array = np.diff(through[starts]) == 0
    return blank


def _at_place(cells: Cells, starts: Array, place: int) -> Cells:
    """One cell of each row, which is empty if the row is too short."""
    values = Dictionary(cells.values)
    codes = np.repeat(values.add(Texts.of([""])), len(starts) - 1)
    reached = np.diff(starts) > place
    codes[reached] = cells.codes[starts[:-1][reached] + place]
    return Cells(values.values(), codes).where(slice(None))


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
