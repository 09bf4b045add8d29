"""Where a table's cells wait, so that each column can be profiled before the rows are coded."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, Self

import numpy as np

from ...jit import Array
from ...model.column import DATES, FLOATS
from ...model.layout import pack_tag, weight_of
from ...storage import Bucket, PageStore
from ..cells import Cells
from ..direct_parsing import NO_TEXTS, ParsedCells, as_cells
from ..limits import check_rows
from ..texts import Dictionary, Texts
from .chunks import Chunk
from .spill import SpillBuffer

GROUP_VALUES = 1 << 11
_GROUP_BYTES = 1 << 20
_TALLY_BYTES = 8 << 20  # for all the columns
_FORMS = ("", FLOATS, DATES)  # of a staged column: `Cells`, or the type of what was parsed

Group = tuple[Texts, Array]  # values, and the weight of each


class _Spills(NamedTuple):
    values: SpillBuffer  # for each chunk, three arrays a column
    codes: SpillBuffer  # the tags, then one array a column
    texts: SpillBuffer  # two arrays for each column that was parsed


class _StagedChunk(NamedTuple):
    """Where one chunk is."""

    spills: _Spills
    number: int  # among the chunks there
    forms: bytes  # [column]: a place in _FORMS
    first_text: int
    rows_before: int = 0  # its section, from whose start the stored row numbers count


class StagingTable:
    """The chunks of a table, or of one section of it."""

    def __init__(self, chunks: Iterable[_StagedChunk] = ()) -> None:
        self.rows = self.total = 0
        self._chunks = list(chunks)
        self._tallies: dict[int, Group] = {}  # of the columns that are known to have few values

    @classmethod
    def of(cls, store: PageStore, name: str, chunks: Iterable[Chunk]) -> Self:
        table = cls()
        spills = _Spills(*(SpillBuffer(store, f"{name} {n}") for n in _Spills._fields))
        for chunk in chunks:
            if len(chunk.weights):
                table._add(spills, chunk)
        return table

    @property
    def chunks(self) -> int:
        return len(self._chunks)

    @property
    def buckets(self) -> list[Bucket]:
        return [bucket for spill in self._spills() for bucket in spill.buckets]

    @property
    def parts(self) -> list["StagingTable"]:
        """Each section's chunks, for a task."""
        sections = itertools.groupby(self._chunks, lambda chunk: chunk.spills)
        return [StagingTable(chunks) for _, chunks in sections]

    def attach(self, store: PageStore) -> Self:
        """After it has come from another process."""
        for spill in self._spills():
            spill.attach(store)
        return self

    def summarize(self) -> Self:
        """Before it goes to the driver, which then reads no page for a column of few values."""
        for column in range(width := len(self._chunks[0].forms) if self._chunks else 0):
            self._tally(column, self.groups(column), width)
        for spill in self._spills():
            spill.flush()
        return self

    def extend(self, section: "StagingTable", rows_before: int) -> None:
        if not self._chunks:
            self._tallies = section._tallies
        elif section._chunks:
            earlier, self._tallies = self._tallies, {}
            for column in earlier.keys() & section._tallies.keys():
                both = earlier[column], section._tallies[column]
                self._tally(column, _merged(both), len(self._chunks[0].forms))
        self._chunks += [chunk._replace(rows_before=rows_before) for chunk in section._chunks]
        self.rows, self.total = self.rows + section.rows, self.total + section.total
        check_rows(self.total)

    def counted(self, chunk: int, column: int) -> Group:
        """The column's values in one chunk."""
        spills, number, forms, *_ = self._chunks[chunk]
        if forms[column]:
            values, codes = self.cells(chunk, column)
            weights = np.bincount(codes, weight_of(self.tags(chunk)), values.size)
            return values, weights.astype(np.int32)
        offsets, data, counts = spills.values.get(3 * (number * len(forms) + column), 3)
        return Texts(offsets.view(np.int32), data), counts.view(np.int32)

    def groups(self, column: int) -> Iterator[Group]:
        """As `counted`, with the chunks that have few values merged. A value may recur."""
        if column in self._tallies:
            return iter([self._tallies[column]])
        counted = (self.counted(chunk, column) for chunk in range(self.chunks))
        return counted if self.chunks == 1 else _merged(counted)

    def parsed(self, column: int) -> str | None:
        """FLOATS or DATES, if the column came as that in every chunk."""
        forms = {chunk.forms[column] for chunk in self._chunks}
        return (_FORMS[forms.pop()] or None) if len(forms) == 1 else None

    def column(self, chunk: int, column: int) -> Cells | ParsedCells:
        spills, number, forms, first_text, _ = self._chunks[chunk]
        (stored,) = spills.codes.get(number * (len(forms) + 1) + 1 + column, 1)
        if dtype := _FORMS[forms[column]]:
            first = first_text + 2 * (column - forms.count(0, 0, column))
            offsets, data = spills.texts.get(first, 2)
            return ParsedCells(stored.view(dtype), Texts(offsets.view(np.int32), data))
        values, _ = self.counted(chunk, column)
        return Cells(values, stored.view(_code_type(values)))

    def cells(self, chunk: int, column: int) -> Cells:
        return as_cells(self.column(chunk, column))

    def tags(self, chunk: int) -> Array:
        """int64[row]: see `pack_tag`."""
        spills, number, forms, _, rows_before = self._chunks[chunk]
        return _tags(spills.codes.get(number * (len(forms) + 1), 1)[0], rows_before)

    def whole(self, chunk: int) -> tuple[list[Any], list[Array], Array]:
        """Every column's cells and counts, and the tags, with each page read once.

        A column that was parsed comes as the array of its numbers.
        """
        spills, number, forms, _, rows_before = self._chunks[chunk]
        tags, *codes = spills.codes.get(number * (len(forms) + 1), len(forms) + 1)
        parts = spills.values.get(3 * number * len(forms), 3 * len(forms))
        values = [Texts(parts[at].view(np.int32), parts[at + 1]) for at in range(0, len(parts), 3)]
        columns = [
            stored.view(_FORMS[form]) if form else Cells(texts, stored.view(_code_type(texts)))
            for texts, stored, form in zip(values, codes, forms, strict=True)
        ]
        return columns, [counts.view(np.int32) for counts in parts[2::3]], _tags(tags, rows_before)

    def drop(self) -> None:
        for spill in self._spills():
            spill.drop()

    def _spills(self) -> list[SpillBuffer]:
        return [spill for chunk in self._chunks if not chunk.number for spill in chunk.spills]

    def _tally(self, column: int, groups: Iterator[Group], width: int) -> None:
        (values, weights), *others = itertools.islice(groups, 2)
        is_small = values.data.nbytes + 12 * values.size <= _TALLY_BYTES // width
        if not others and is_small and values.size <= GROUP_VALUES:
            self._tallies[column] = values, weights

    def _add(self, spills: _Spills, chunk: Chunk) -> None:
        columns, weights, numbers = chunk
        rows, total = len(weights), int(weights.sum())
        self.rows, self.total = self.rows + rows, self.total + total
        check_rows(self.total)
        plain = total == rows and numbers[-1] - numbers[0] == rows - 1
        tags = pack_tag(weights[:1], numbers[:1]) if plain else pack_tag(weights, numbers)
        spills.codes.add(np.append(rows, tags))
        forms = (
            _FORMS.index(c.numbers.dtype.name) if isinstance(c, ParsedCells) else 0 for c in columns
        )
        self._chunks.append(_StagedChunk(spills, self.chunks, bytes(forms), len(spills.texts)))
        for column in columns:
            if isinstance(column, ParsedCells):
                spills.values.add(*NO_TEXTS, weights[:0])
                spills.codes.add(column.numbers)
                spills.texts.add(*column.texts)
                continue
            values, codes = column
            counts = np.bincount(codes, None if total == rows else weights, values.size)
            spills.values.add(*values, counts.astype(np.int32))
            spills.codes.add(codes.astype(_code_type(values)))


def _merged(groups: Iterable[Group]) -> Iterator[Group]:
    merged, weights = Dictionary(), np.zeros(0, np.int64)
    for values, counts in groups:
        if values.size > GROUP_VALUES:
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


def _code_type(values: Texts) -> np.dtype[np.unsignedinteger]:
    return np.min_scalar_type(values.size)


def _tags(stored: Array, rows_before: int) -> Array:
    """Consecutive rows of weight 1 are stored as the first of them."""
    rows = int(stored[:8].view(np.int64)[0])
    tags: Array = stored[8:].view(np.int64) + pack_tag(0, rows_before)
    return tags if len(tags) == rows else tags[0] + pack_tag(0, np.arange(rows))
