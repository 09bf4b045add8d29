"""A table's rows, a batch at a time, and which of them count."""

import itertools
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from ...errors import UsageError
from ...jit import Array
from ...model.layout import MAX_ROWS
from ..cells import Cells, StringSet, cells_of
from ..limits import check_rows
from ..log import ReadingLog
from ..numbers import parse
from ..readers.frame import OWN_WEIGHT, Frame


class Chunk(NamedTuple):
    columns: list[Any]  # each is `Cells`, or in a raw table may be `ParsedCells`
    weights: Array  # int64[row]
    numbers: Array  # int64[row]: its place in the source, from 1

    def without(self, unwanted: Array | None, reason: str, log: ReadingLog) -> "Chunk":
        if unwanted is None or not unwanted.any():
            return self
        log.skipped[reason] += int(unwanted.sum())
        kept = ~unwanted
        columns = [cells.where(kept) for cells in self.columns]
        return Chunk(columns, self.weights[kept], self.numbers[kept])


def next_row_numbers(rows: int, log: ReadingLog) -> Array:
    """Count the source's next rows as read, and give their numbers."""
    log.rows_read += rows
    check_rows(log.rows_read)
    return np.arange(log.rows_read - rows + 1, log.rows_read + 1)


def rows_with(words: StringSet, cells: Cells) -> Array | None:
    """bool[row], or None if no cell is one of the words."""
    found = words.among(cells.values)
    return found[cells.codes] if found.any() else None


def blank_rows(columns: Iterable[Cells]) -> Array | None:
    """bool[row], or None if no row is blank. Most often only one column is looked at."""
    blank = None
    for values, codes in columns:
        empty = np.diff(values.offsets) == 0
        if not empty.any():
            return None
        blank = empty[codes] if blank is None else blank & empty[codes]
        if not blank.any():
            return None
    return blank


def spacing_rows(frame: Frame, batch: Any, read: dict[int, Cells]) -> Array | None:
    """The rows of a file or a sheet with nothing in any column. `read` has some columns already."""
    if not frame.skips_blank:
        return None
    others = (cells_of(batch.column(at)) for at in range(batch.num_columns) if at not in read)
    return blank_rows(itertools.chain(read.values(), others))


def batch_weights(batch: Any, column: int | None, missing: StringSet, mark: str | None) -> Array:
    column = batch.schema.get_field_index(OWN_WEIGHT) if column is None else column
    if column < 0:
        return np.ones(batch.num_rows, np.int64)
    return weights_of(cells_of(batch.column(column), batch.schema.names[column]), missing, mark)


def weights_of(cells: Cells, missing: StringSet, mark: str | None) -> Array:
    """int64[row]. A missing weight is 0."""
    numbers = np.where(missing.among(cells.values), 0, parse(cells.values, mark or "."))
    if mark is None and np.isnan(numbers).any():
        numbers = np.where(np.isnan(numbers), parse(cells.values, ","), numbers)
    wrong = ~((numbers >= 0) & (numbers == np.floor(numbers)))
    if wrong.any():
        raise UsageError(
            "A weight counts rows, so it must be a whole number of 0 or more, not "
            f"{cells.values.at(int(wrong.argmax()))!r}; round them. Only `train --sample-weight` "
            "takes fractions."
        )
    weights: Array = np.minimum(numbers, MAX_ROWS + 1).astype(np.int64)[cells.codes]
    return weights
