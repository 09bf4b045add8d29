"""CSV and its relatives, cut into blocks of whole rows that are parsed independently.

Arrow parses a table's block. One that it rejects goes to Python's reader, which allows lines of
spaces and spaces before a quote, and knows the line of a ragged row.
"""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple, TextIO

import numpy as np
import pyarrow as pa

from ...errors import UsageError
from ...jit import Array, kernel
from ..account import Account
from ..cells import batch_of
from ..limits import MAX_ROW_BYTES, check_columns
from ..texts import Texts
from .frame import Frame, lists_of, ragged_batch
from .heading import SAMPLE_ROWS, Hints, find_heading
from .wide import WIDE, wide_batch

BLOCK_CHARACTERS = 1 << 20
_SAMPLE_CHARACTERS = 1 << 16
_DELIMITERS = "\t;|,"  # rarest in cells first, as the first wins a tie
_QUOTE, _NEWLINE, _SPACE, _TAB = b'"\n \t'


class _Block(NamedTuple):
    data: bytes
    line: int  # the number of its first


def read_delimited(text: TextIO, delimiter: str | None, hints: Hints, account: Account) -> Frame:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_BYTES))
    head, line = _head(text), 1
    if head.count("\0") > len(head) // 20:
        raise UsageError(
            f"{account.source} is not text in this encoding; give --encoding (such as utf-16), or "
            "the file's own extension."
        )
    if declared := re.match(r"sep=([ -~\t])\n", head):
        head, line, delimiter = head[declared.end() :], 2, delimiter or declared[1]
    delimiter = delimiter or _find_delimiter(head, hints.ragged)
    reader = _reader(head, delimiter)
    sample = [(row, reader.line_num) for row in itertools.islice(reader, SAMPLE_ROWS)]
    if not hints.ragged:
        check_columns(max((len(row) for row, _ in sample), default=0))
    skip, names, named = find_heading([row for row, _ in sample], hints, account)
    lines = sample[skip - 1][1] if skip else 0
    rest = "".join(head.split("\n", lines)[lines:])
    blocks = _blocks(rest.encode(errors="replace"), text, line + lines, delimiter)
    parse = partial(_baskets, delimiter) if hints.ragged else partial(_table, delimiter, names)
    pieces = (partial(parse, block) for block in blocks)
    return Frame(names, pieces, named, hints.ragged, delimiter=delimiter, skips_blank=True)


def _head(text: TextIO) -> str:
    """Whole lines from the start: enough to judge by, even if they are long."""
    head = text.read(_SAMPLE_CHARACTERS).removeprefix("\ufeff")
    for _ in range(max(1, 10 - head.count("\n"))):
        head += (line := text.readline(MAX_ROW_BYTES))
        if len(line) == MAX_ROW_BYTES:
            raise _too_long(head.count("\n") + 1)
    return head


def _reader(text: str, delimiter: str) -> Any:
    lines: Iterator[str] = io.StringIO(text, newline=None)
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip(" \n") + "\n" for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _find_delimiter(head: str, ragged: bool) -> str:
    def rows_split(delimiter: str) -> int:
        rows = itertools.islice(_reader(head, delimiter), SAMPLE_ROWS)
        widths = Counter(len(row) for row in rows if len(row) > 1)
        return widths.total() if ragged else max(widths.values(), default=0)

    scores = {delimiter: rows_split(delimiter) for delimiter in _DELIMITERS if delimiter in head}
    best = max(scores, key=scores.__getitem__, default=" ")
    if not scores.get(best) or (not head.strip("0123456789 \t\n") and ragged):
        return " "
    return " " if ragged and rows_split(" ") > 20 * scores[best] else best


def _blocks(pending: bytes, text: TextIO, line: int, delimiter: str) -> Iterator[_Block]:
    while True:
        more = text.read(BLOCK_CHARACTERS)
        ended = len(more) < BLOCK_CHARACTERS
        pending += more.encode(errors="replace")
        if ended and pending and not pending.endswith(b"\n"):
            pending += b"\n"
        data = np.frombuffer(pending, np.uint8)
        end = _rows_end(data, ord(delimiter)) if b'"' in pending else pending.rfind(b"\n") + 1
        if end:
            yield _Block(pending[:end], line)
        line += int(np.count_nonzero(data[:end] == _NEWLINE))
        pending = pending[end:]
        if len(pending) > MAX_ROW_BYTES:
            raise _too_long(line)
        if ended and pending:
            raise UsageError(f"A quote in the row at line {line:,} is never closed; close it.")
        if ended:
            return


def _too_long(line: int) -> UsageError:
    return UsageError(
        f"The row at line {line:,} is longer than the limit of {MAX_ROW_BYTES >> 20} MB; "
        "look there for a quote that is never closed."
    )


@kernel
def _rows_end(data: Array, delimiter: int) -> int:
    """Where the last whole row ends. A quote inside an unquoted cell is only a character."""
    end, quoted, may_open = 0, False, True
    for at in range(len(data)):
        byte = data[at]
        if quoted:
            quoted = byte != _QUOTE
        elif byte == _QUOTE:
            quoted = may_open
        else:
            may_open = (byte == delimiter) | (byte == _NEWLINE) | (may_open & (byte == _SPACE))
            end = at + 1 if byte == _NEWLINE else end
    return end


def _table(delimiter: str, names: list[str], block: _Block) -> Any:
    import pyarrow.csv

    data = block.data
    quotes = b'"' in data
    spaced = quotes and b' "' in data and re.search(_spaced_quote(delimiter), b"\n" + data)
    if delimiter != " " and not spaced:
        if len(names) > WIDE and (batch := wide_batch(data, delimiter, names)) is not None:
            return batch
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(
                    column_names=names, use_threads=False, block_size=len(data) + 1
                ),
                pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=quotes),
                pyarrow.csv.ConvertOptions(default_column_type=pa.string(), check_utf8=False),
                memory_pool=pa.system_memory_pool(),
            )
        except pa.ArrowInvalid:
            pass
        else:
            if table.num_rows:
                return table.combine_chunks().to_batches()[0]
    return batch_of(list(_even_rows(block, delimiter, len(names))), names)


def _spaced_quote(delimiter: str) -> bytes:
    return f'[{re.escape(delimiter)}\n] +"'.encode()


def _even_rows(block: _Block, delimiter: str, width: int) -> Iterator[list[str]]:
    reader = _reader(block.data.decode(), delimiter)
    for row in reader:
        if len(row) >= width and not "".join(row[width:]).strip():
            yield row[:width]
        elif "".join(row).strip():
            raise UsageError(
                f"Line {block.line + reader.line_num - 1:,} has {len(row):,} "
                f"cell{'s' * (len(row) != 1)} where the table has {width:,}; mend that line, or "
                "give --layout baskets if each row is a list of items."
            )


def _baskets(delimiter: str, block: _Block) -> Any:
    if b'"' in block.data:
        return lists_of(list(_reader(block.data.decode(), delimiter)))
    data = np.frombuffer(block.data, np.uint8)
    breaks = (data == _NEWLINE) | (data == ord(delimiter))
    if delimiter == " ":
        breaks |= data == _TAB
    ends = np.flatnonzero(breaks)
    offsets = np.zeros(len(ends) + 1, np.int32)
    offsets[1:] = ends + 1
    row_ends = np.flatnonzero(data[ends] == _NEWLINE) + 1
    if delimiter != " ":
        # Each cell keeps its delimiter, as a space that is trimmed with the others.
        data = data.copy()
        data[ends] = _SPACE
    return ragged_batch(np.append(0, row_ends), Texts(offsets, data))
