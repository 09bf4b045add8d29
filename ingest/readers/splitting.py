"""Splits delimited text into rows and cells. This is the definition of how quotes are read.

A quote opens at the start of a cell, after any spaces, and elsewhere is only a character. Inside
quotes, two stand for one. If the delimiter is a space, so is any run of spaces and tabs.
"""

import itertools
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ...jit import Array, kernel
from ..texts import Texts

_QUOTE, _NEWLINE, _SPACE, _TAB = b'"\n \t'


class SplitText(NamedTuple):
    cells: Texts  # unquoted
    starts: Array  # int32[row + 1]: each row's first cell
    offsets: Array  # int32[row + 1]: each row's first byte in the text

    def rows(self, first: int, count: int) -> list[list[str]]:
        starts = self.starts[first : first + count + 1]
        cells = Texts(self.cells.offsets[starts[0] : starts[-1] + 1], self.cells.data).to_list()
        return [cells[a:b] for a, b in itertools.pairwise((starts - starts[0]).tolist())]

    def batch(self, chosen: Array, names: list[str]) -> Any:
        """A record batch of the chosen rows, each of which has a cell for every name.

        The columns are slices of one array, so that each costs little.
        """
        firsts = self.starts[:-1][chosen]
        rows, cells = len(firsts), self.cells
        by_column = Texts(np.empty(rows * len(names) + 1, np.int32), np.empty_like(cells.data))
        _transpose(cells, firsts, len(names), by_column)
        array = by_column.to_arrow()
        columns = [array.slice(at * rows, rows) for at in range(len(names))]
        return pa.RecordBatch.from_arrays(columns, names)


def split(text: bytes, delimiter: str) -> SplitText:
    """The rows that end with a newline."""
    data = np.frombuffer(text, np.uint8)
    cells = Texts(np.empty(len(data) + 1, np.int32), np.empty_like(data))
    starts, offsets = np.empty((2, np.count_nonzero(data == _NEWLINE) + 1), np.int32)
    rows = _split(data, ord(delimiter), cells, starts, offsets)
    return SplitText(cells.head(starts[rows]), starts[: rows + 1], offsets[: rows + 1])


def whole_rows_end(text: bytes, delimiter: str) -> int:
    """Where the last whole row ends."""
    if b'"' not in text:
        return text.rfind(b"\n") + 1
    return int(_whole_rows_end(np.frombuffer(text, np.uint8), ord(delimiter)))


@kernel
def _split(data: Array, delimiter: int, cells: Texts, starts: Array, offsets: Array) -> int:
    rows = count = size = cells.offsets[0] = starts[0] = offsets[0] = 0
    other = _TAB if delimiter == _SPACE else delimiter
    at = 0
    while at < len(data):  # a cell at a time
        byte = data[np.uint64(at)]
        if byte == _SPACE or (byte == _TAB and delimiter == _SPACE):
            at += 1
            continue
        is_trailing = delimiter == _SPACE and byte == _NEWLINE and count > starts[rows]
        while at < len(data) and data[np.uint64(at)] == _QUOTE:
            at += 1
            while at < len(data) and data[np.uint64(at)] != _QUOTE:
                cells.data[np.uint64(size)] = data[np.uint64(at)]
                at, size = at + 1, size + 1
            at += 1
            if at < len(data) and data[np.uint64(at)] == _QUOTE:
                cells.data[np.uint64(size)] = _QUOTE
                size += 1
        while at < len(data):
            byte, at = data[np.uint64(at)], at + 1
            if (byte == delimiter) | (byte == other) | (byte == _NEWLINE):
                break
            cells.data[np.uint64(size)] = byte
            size += 1
        count += not is_trailing
        cells.offsets[np.uint64(count)] = size
        if byte == _NEWLINE:
            rows += 1
            starts[rows], offsets[rows] = count, at
    return rows


@kernel
def _whole_rows_end(data: Array, delimiter: int) -> int:
    """Follows the quotes as `_split` does, but copies nothing: it runs in the reading thread."""
    other = _TAB if delimiter == _SPACE else delimiter
    end, quoted, may_open, closed = 0, False, True, False
    for at in range(len(data)):
        byte = data[at]
        if quoted:
            quoted, closed = byte != _QUOTE, True
        elif byte == _QUOTE:
            quoted = may_open
        else:
            ends_cell = (byte == delimiter) | (byte == other) | (byte == _NEWLINE)
            may_open = ends_cell | (may_open & (byte == _SPACE) & (not closed))
            end, closed = at + 1 if byte == _NEWLINE else end, False
    return end


@kernel
def _transpose(source: Texts, firsts: Array, width: int, target: Texts) -> None:
    count = size = target.offsets[0] = 0
    for column in range(width):
        for first in firsts:
            cell = np.uint64(first + column)
            at, stop = int(source.offsets[cell]), source.offsets[cell + np.uint64(1)]
            while at < stop:
                target.data[np.uint64(size)] = source.data[np.uint64(at)]
                at, size = at + 1, size + 1
            count += 1
            target.offsets[np.uint64(count)] = size
