"""CSV and its relatives, cut into blocks of whole rows that are parsed independently."""

import codecs
import io
import os
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple, TextIO

import numpy as np
import pyarrow as pa

from ...errors import UsageError
from ...options.input import Format
from ..files import Span
from ..limits import MAX_ROW_BYTES, check_columns
from ..log import ReadingLog
from .dialects import Spmf
from .frame import WIDE, Frame, ragged_batch
from .heading import SAMPLE_ROWS, HeaderHints, find_heading
from .splitting import split, whole_rows_end

BLOCK_CHARACTERS = 1 << 20
_SAMPLE_CHARACTERS = 1 << 16
# Arrow spends some 20 KB on each column of a block, and leaves holes in the heap: at 100 columns,
# loading peaks 90 MB higher than with `split`. Under a budget of _ROOMY it gets only narrow tables.
_ROOMY, _NARROW = 128 << 20, 24
_DELIMITERS = "\t;|,"  # rarest in cells first, as the first wins a tie
_LINE_END = re.compile(rb"\n|\r(?=[^\n])")
_LIST_LINE = re.compile(rb"^[\[{].*[\]}]$", re.MULTILINE)
_QUOTED_LINE = re.compile(rb'^"(?:[^"\n]|"")*[,;|](?:[^"\n]|"")*"$', re.MULTILINE)


class _TextBlock(NamedTuple):
    data: bytes
    line: int  # the number of its first


def read_delimited(
    text: TextIO,
    options: Format,
    hints: HeaderHints,
    log: ReadingLog,
    memory: int,
    span: Span | None = None,
) -> Frame:
    head, line, delimiter = _head(text), 1, options.delimiter
    if head.count("\0") > len(head) // 20:
        raise UsageError(
            f"{log.source} is not text in this encoding; give --encoding (such as utf-16), or "
            "the file's own extension."
        )
    if head.startswith("```"):
        raise UsageError(f"{log.source} is inside a Markdown code fence; remove the ``` lines.")
    if declared := re.match(r"sep=([ -~\t])\n", head):
        head, line, delimiter = head[declared.end() :], 2, delimiter or declared[1]
    data = _encoded(head)
    spmf = Spmf(log.source) if hints.ragged and Spmf.fits(data) else None
    if spmf:
        data = spmf.baskets_of(data)
    delimiter = delimiter or _find_delimiter(data, hints, options.item_separator)
    rows = split(_terminated(data), delimiter)
    sample = rows.rows(0, SAMPLE_ROWS)
    if not hints.ragged:
        check_columns(max(map(len, sample), default=0))
    heading = find_heading(sample, hints, log)
    start, names = rows.offsets[heading.skip], heading.names
    line += data.count(b"\n", 0, start)
    has_names = bool(spmf) and "@" in head
    pending, encoding = data[start:], _bytewise_encoding(text)
    if has_names or (spmf and start):  # a span would lack the names, or miscount the lines
        encoding = None
    if span and encoding:
        pending, text = b"", _text_of(span, text.fileno(), encoding, line)
    blocks = _blocks(pending, text, line, delimiter, spmf.baskets_of if spmf else bytes)
    by_arrow = len(names) <= (WIDE if memory >= _ROOMY else _NARROW)
    parse = (
        partial(_baskets, delimiter)
        if hints.ragged
        else partial(_table, delimiter, names, by_arrow)
    )
    frame = heading.frame((partial(parse, block) for block in blocks), hints)
    frame.delimiter, frame.most_spans = delimiter, sys.maxsize if encoding else 1
    if spmf and has_names:
        frame.names, frame.item_name = names or ["column1"], spmf.name_of
    return frame


def _bytewise_encoding(text: TextIO) -> str | None:
    """Its encoding, if that is one in which the end of a line can be told from its bytes."""
    name = codecs.lookup(getattr(text, "encoding", None) or "utf-16").name.removesuffix("-sig")
    return name if re.fullmatch(r"utf-8|ascii|cp125\d|iso8859-\d+", name) else None


def _text_of(span: Span, descriptor: int, encoding: str, first_line: int) -> TextIO:
    """The lines that start in the span, from that one of the file on."""

    def line_start(at: int) -> int:
        for start in range(at - 1, span.size, _SAMPLE_CHARACTERS) if at else ():
            if found := _LINE_END.search(os.pread(descriptor, _SAMPLE_CHARACTERS + 1, start)):
                return start + found.end()
        return at and span.size

    nominal = span.share(span.size)
    start, stop = line_start(nominal.start), line_start(nominal.stop)
    start += 3 * (not start and os.pread(descriptor, 3, 0) == codecs.BOM_UTF8)
    text = io.TextIOWrapper(io.BufferedReader(_ByteRange(descriptor, start, stop)), encoding)
    if not all(text.readline() for _ in range(0 if span.number else first_line - 1)):
        raise UsageError("The heading is longer than a section.")
    return text


class _ByteRange(io.RawIOBase):
    def __init__(self, descriptor: int, start: int, stop: int) -> None:
        self._descriptor, self._at, self._stop = descriptor, start, stop

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = os.preadv(self._descriptor, [buffer[: self._stop - self._at]], self._at)
        self._at += count
        return count


def _head(text: TextIO) -> str:
    """Whole lines from the start: enough to judge by, even if they are long."""
    head = text.read(_SAMPLE_CHARACTERS).removeprefix("\ufeff")
    for _ in range(max(1, 10 - head.count("\n"))):
        head += (line := text.readline(MAX_ROW_BYTES))
        if len(line) == MAX_ROW_BYTES:
            raise _too_long(head.count("\n") + 1)
    return head


def _encoded(text: str) -> bytes:
    """A caller's own text stream may not have had its line endings translated."""
    text = text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
    return text.encode(errors="replace")


def _terminated(data: bytes) -> bytes:
    return data + b"\n" if data and not data.endswith(b"\n") else data


def _find_delimiter(head: bytes, hints: HeaderHints, separator: str | None) -> str:
    ragged = hints.ragged

    def rows_split(delimiter: str) -> int:
        sizes = np.diff(split(_terminated(head), delimiter).starts[: SAMPLE_ROWS + 1])
        widths = Counter(sizes[sizes > 1].tolist())
        return widths.total() if ragged else max(widths.values(), default=0)

    if (
        ragged
        and (b"[" in head or b"{" in head)
        and 2 * len(_LIST_LINE.findall(head)) > head.count(b"\n")
    ):
        return "\t"  # which leaves each list whole
    choices = sorted(_DELIMITERS, key=lambda each: each == separator)
    scores = {each: rows_split(each) for each in choices if each.encode() in head}
    best = max(scores, key=scores.__getitem__, default=" ")
    if ragged and not head.strip(b"0123456789 \t\n"):
        return " "
    if not scores.get(best):
        is_packed = ragged and scores and len(_QUOTED_LINE.findall(head)) > rows_split(" ") / 20
        return best if is_packed else (ragged and hints.delimiter) or " "
    return " " if ragged and rows_split(" ") > 20 * scores[best] else best


def _blocks(
    pending: bytes, text: TextIO, line: int, delimiter: str, clean: Callable[[bytes], bytes]
) -> Iterator[_TextBlock]:
    while True:
        more = text.read(BLOCK_CHARACTERS)
        ended = len(more) < BLOCK_CHARACTERS
        pending += _encoded(more + text.readline(1) if more.endswith("\r") else more)
        pending = clean(_terminated(pending) if ended else pending)
        if end := whole_rows_end(pending, delimiter):
            yield _TextBlock(pending[:end], line)
        line += int(np.count_nonzero(np.frombuffer(pending, np.uint8, end) == ord("\n")))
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


def _table(delimiter: str, names: list[str], by_arrow: bool, block: _TextBlock) -> Any:
    if by_arrow and (batch := _read_by_arrow(block.data, delimiter, names)) is not None:
        return batch
    rows, width = split(block.data, delimiter), len(names)
    sizes = np.diff(rows.starts)
    uneven = np.flatnonzero(sizes != width).tolist()
    listed = rows.rows(uneven[0], uneven[-1] - uneven[0] + 1) if uneven else []
    for at in uneven:
        row = listed[at - uneven[0]]
        if "".join(row if len(row) < width else row[width:]).strip():
            line = block.line + block.data.count(b"\n", 0, rows.offsets[at + 1] - 1)
            raise UsageError(
                f"Line {line:,} has {len(row):,} cell{'s' * (len(row) != 1)} where the table has "
                f"{width:,}; mend that line, or give --layout baskets if each row is a list of "
                "items."
            )
    return rows.batch((sizes >= width) & (np.diff(rows.offsets) > 1), names)


def _read_by_arrow(data: bytes, delimiter: str, names: list[str]) -> Any:
    """None unless the block is regular."""
    quotes = b'"' in data
    spaced = quotes and b' "' in data and re.search(_spaced_quote(delimiter), b"\n" + data)
    # Arrow drops a byte-order mark at the start, which would make a cell depend on the cuts.
    if delimiter == " " or spaced or data.startswith(codecs.BOM_UTF8):
        return None
    import pyarrow.csv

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
        return None
    return table.combine_chunks().to_batches()[0] if table.num_rows else None


def _spaced_quote(delimiter: str) -> bytes:
    return f'[{re.escape(delimiter)}\n] +"'.encode()


def _baskets(delimiter: str, block: _TextBlock) -> Any:
    rows = split(block.data, delimiter)
    return ragged_batch(rows.starts, rows.cells)
