"""Parses a block of a table with many columns.

Arrow's reader spends some 20 KB and 10 microseconds on each column of each block. Here the cells
go into one array, column after column, and each column is a slice of it.
"""

from typing import Any

import numpy as np
import pyarrow as pa

from ...jit import Array, kernel
from ..texts import Texts

WIDE = 128  # columns

_QUOTE, _NEWLINE, _RETURN = b'"\n\r'
_UNEVEN = -1


def wide_batch(block: bytes, delimiter: str, names: list[str]) -> Any:
    """None if a row is blank or ragged, or has a CR. The block ends with a whole row."""
    data, width = np.frombuffer(block, np.uint8), len(names)
    by_row = Texts(np.empty(len(data) + 1, np.int32), np.empty(len(data), np.uint8))
    cells = _split(data, ord(delimiter), width, by_row)
    if cells == _UNEVEN:
        return None
    by_column = Texts(np.empty(cells + 1, np.int32), np.empty(by_row.offsets[cells], np.uint8))
    _transpose(by_row, width, by_column)
    array, rows = by_column.to_arrow(), cells // width
    columns = [array.slice(start, rows) for start in range(0, cells, rows)]
    return pa.RecordBatch.from_arrays(columns, names)


@kernel
def _split(data: Array, delimiter: int, width: int, cells: Texts) -> int:
    """Fill in the cells, unquoted, and count them. A quote opens only at the start of a cell."""
    count = size = column = cells.offsets[0] = 0
    quoted, may_open, just_closed = False, True, False
    for byte in data:
        if byte == _QUOTE and (quoted or may_open or just_closed):
            cells.data[size] = byte
            size += just_closed  # two quotes stand for one
            quoted, may_open, just_closed = not quoted, False, quoted
        elif quoted or (byte != delimiter and byte != _NEWLINE):
            if byte == _RETURN:
                return _UNEVEN
            cells.data[np.uint64(size)] = byte
            size, may_open, just_closed = size + 1, False, False
        else:
            count, column, may_open, just_closed = count + 1, column + 1, True, False
            cells.offsets[np.uint64(count)] = size
            if byte == _NEWLINE:
                if column != width:
                    return _UNEVEN
                column = 0
    return _UNEVEN if quoted else count


@kernel
def _transpose(source: Texts, width: int, target: Texts) -> None:
    count = size = target.offsets[0] = 0
    for column in range(width):
        for cell in range(column, len(target.offsets) - 1, width):
            at, stop = int(source.offsets[np.uint64(cell)]), source.offsets[np.uint64(cell + 1)]
            while at < stop:
                target.data[np.uint64(size)] = source.data[np.uint64(at)]
                at, size = at + 1, size + 1
            count += 1
            target.offsets[np.uint64(count)] = size
