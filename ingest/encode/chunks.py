"""A table's rows, a batch at a time: which of them count, and where they wait to be coded."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ...errors import UsageError
from ...jit import Array
from ...model.column import DATES, FLOATS
from ...model.layout import MAX_ROWS, pack_tag, weight_of
from ...storage import PageStore
from ..cells import Cells, StringSet, cells_of
from ..direct_parsing import NO_TEXTS, Parsed, as_cells
from ..limits import check_rows
from ..log import ReadingLog
from ..numbers import parse
from ..readers.frame import OWN_WEIGHT, Frame
from ..texts import Dictionary, Texts
from .spill import SpillBuffer

GROUP_VALUES = 1 << 11
_GROUP_BYTES = 1 << 20
_FORMS = ("", FLOATS, DATES)  # of a staged column: `Cells`, or the type of what was parsed


class Chunk(NamedTuple):
    columns: list[Any]  # each is `Cells`, or in a raw table may be `Parsed`
    weights: Array  # int64[row]
    numbers: Array  # int64[row]: its place in the source, from 1

    def without(self, unwanted: Array | None, reason: str, log: ReadingLog) -> "Chunk":
        if unwanted is None or not unwanted.any():
            return self
        log.skipped[reason] += int(unwanted.sum())
        kept = ~unwanted
        columns = [cells.where(kept) for cells in self.columns]
        return Chunk(columns, self.weights[kept], self.numbers[kept])


def take_numbers(rows: int, log: ReadingLog) -> Array:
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


class StagingTable:
    """Holds every chunk, so that a column can be profiled alone before the rows are coded."""

    def __init__(self, store: PageStore, name: str, chunks: Iterable[Chunk]) -> None:
        self.rows = self.total = self.chunks = self._width = 0
        self._values = SpillBuffer(store, f"{name} values")  # three arrays a column
        self._codes = SpillBuffer(store, f"{name} codes")  # the tags, then one array a column
        self._texts = SpillBuffer(
            store, f"{name} texts"
        )  # two arrays for each column that was parsed
        self._forms: list[bytes] = []  # [chunk][column]: a place in _FORMS
        self._first_texts: list[int] = []  # [chunk]
        for chunk in chunks:
            if len(chunk.weights):
                self._add(chunk)

    def _add(self, chunk: Chunk) -> None:
        columns, weights, numbers = chunk
        rows, total = len(weights), int(weights.sum())
        self.rows, self.total = self.rows + rows, self.total + total
        self.chunks, self._width = self.chunks + 1, len(columns)
        check_rows(self.total)
        plain = total == rows and numbers[-1] - numbers[0] == rows - 1
        tags = pack_tag(weights[:1], numbers[:1]) if plain else pack_tag(weights, numbers)
        self._codes.add(np.append(rows, tags))
        forms = (
            _FORMS.index(c.numbers.dtype.name) if isinstance(c, Parsed) else 0 for c in columns
        )
        self._forms.append(bytes(forms))
        self._first_texts.append(len(self._texts))
        for column in columns:
            if isinstance(column, Parsed):
                self._values.add(*NO_TEXTS, weights[:0])
                self._codes.add(column.numbers)
                self._texts.add(*column.texts)
                continue
            values, codes = column
            counts = np.bincount(codes, None if total == rows else weights, values.size)
            self._values.add(*values, counts.astype(np.int32))
            self._codes.add(codes.astype(_code_type(values)))

    def counted(self, chunk: int, column: int) -> tuple[Texts, Array]:
        """The column's values in one chunk, and the weight of each."""
        if self._forms[chunk][column]:
            values, codes = self.cells(chunk, column)
            return values, np.bincount(codes, weight_of(self.tags(chunk)), values.size).astype(
                np.int32
            )
        offsets, data, counts = self._values.get(3 * (chunk * self._width + column), 3)
        return Texts(offsets.view(np.int32), data), counts.view(np.int32)

    def groups(self, column: int) -> Iterator[tuple[Texts, Array]]:
        """As `counted`, with the chunks that have few values merged. A value may recur."""
        merged, weights = Dictionary(), np.zeros(0, np.int64)
        for chunk in range(self.chunks):
            values, counts = self.counted(chunk, column)
            if self.chunks == 1 or values.size > GROUP_VALUES:
                yield values, counts
                continue
            codes = merged.add(values)
            if merged.size > len(weights):
                weights = np.append(weights, np.zeros(merged.size - len(weights), np.int64))
            weights[codes] += counts
            if merged.size > GROUP_VALUES or merged.text_bytes > _GROUP_BYTES:
                yield merged.values(), weights
                merged, weights = Dictionary(), np.zeros(0, np.int64)
        if merged.size:
            yield merged.values(), weights

    def parsed(self, column: int) -> str | None:
        """FLOATS or DATES, if the column came as that in every chunk."""
        forms = {forms[column] for forms in self._forms}
        return (_FORMS[forms.pop()] or None) if len(forms) == 1 else None

    def column(self, chunk: int, column: int) -> Cells | Parsed:
        (stored,) = self._codes.get(chunk * (self._width + 1) + 1 + column, 1)
        forms = self._forms[chunk]
        if dtype := _FORMS[forms[column]]:
            first = self._first_texts[chunk] + 2 * (column - forms.count(0, 0, column))
            offsets, data = self._texts.get(first, 2)
            return Parsed(stored.view(dtype), Texts(offsets.view(np.int32), data))
        values, _ = self.counted(chunk, column)
        return Cells(values, stored.view(_code_type(values)))

    def cells(self, chunk: int, column: int) -> Cells:
        return as_cells(self.column(chunk, column))

    def tags(self, chunk: int) -> Array:
        """int64[row]: see `pack_tag`."""
        return _tags(self._codes.get(chunk * (self._width + 1), 1)[0])

    def whole(self, chunk: int) -> tuple[list[Any], list[Array], Array]:
        """Every column's cells and counts, and the tags, with each page read once.

        A column that was parsed comes as the array of its numbers.
        """
        tags, *codes = self._codes.get(chunk * (self._width + 1), self._width + 1)
        parts = self._values.get(3 * chunk * self._width, 3 * self._width)
        values = [Texts(parts[at].view(np.int32), parts[at + 1]) for at in range(0, len(parts), 3)]
        columns = [
            stored.view(_FORMS[form]) if form else Cells(texts, stored.view(_code_type(texts)))
            for texts, stored, form in zip(values, codes, self._forms[chunk], strict=True)
        ]
        return columns, [counts.view(np.int32) for counts in parts[2::3]], _tags(tags)

    def drop(self) -> None:
        self._values.drop()
        self._codes.drop()
        self._texts.drop()


def _code_type(values: Texts) -> np.dtype[np.unsignedinteger]:
    return np.min_scalar_type(values.size)


def _tags(stored: Array) -> Array:
    """Consecutive rows of weight 1 are stored as the first of them."""
    rows, tags = int(stored[:8].view(np.int64)[0]), stored[8:].view(np.int64)
    return tags if len(tags) == rows else tags[0] + pack_tag(0, np.arange(rows))
