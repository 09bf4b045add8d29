"""Parquet, Arrow IPC and workbooks, each through its library."""

import itertools
import tempfile
from collections.abc import Iterator
from functools import partial
from typing import Any, BinaryIO

import pyarrow as pa

from ...errors import UsageError
from ...model import names as naming
from ...storage import in_batches
from ..cells import text_of
from ..files import Span
from ..log import ReadingLog
from .arrow import of_batches
from .frame import Frame, pieces_of_rows, rows_in_batch
from .heading import SAMPLE_ROWS, HeaderHints, find_heading

_PARQUET_COLUMN_BYTES = 3 << 20  # its dictionary and a page, while it is read


def read_parquet(file: BinaryIO, memory: int, span: Span | None = None) -> Frame:
    import pyarrow.parquet

    parquet = pyarrow.parquet.ParquetFile(file, buffer_size=1 << 16, pre_buffer=False)
    schema = parquet.schema_arrow
    columns = schema.names
    rows = rows_in_batch(len(columns))
    size = parquet.metadata.row_group(0).total_byte_size if parquet.num_row_groups else 0
    per_column = min(_PARQUET_COLUMN_BYTES, 2 * size / max(1, len(columns)))
    groups = list(
        in_batches(columns, max(memory // 2, _PARQUET_COLUMN_BYTES), lambda _: per_column)
    )
    read = partial(parquet.iter_batches, rows, use_threads=False)
    count = parquet.num_row_groups
    row_groups = span.share(count) if span and count > 1 else range(count)
    # Asked for columns by name, Arrow would mix up those that share one.
    batches = read(row_groups) if row_groups else iter(())
    if len(groups) > 1 and len(set(columns)) == len(columns):
        parts = ((read([at], columns=group) for group in groups) for at in row_groups)
        batches = itertools.chain.from_iterable(map(_side_by_side, parts))
    frame = of_batches(schema, batches)
    frame.most_spans = max(1, count)
    return frame


def _side_by_side(parts: Iterator[Iterator[Any]]) -> Iterator[Any]:
    """Join streams that have other columns of the same rows. One at a time is read, to a file."""
    with tempfile.TemporaryFile() as file:

        def put(batch: Any) -> tuple[int, int]:
            start = file.tell()
            with pa.ipc.new_stream(file, batch.schema) as writer:
                writer.write_batch(batch)
            return start, file.tell() - start

        def get(start: int, size: int) -> Any:
            file.seek(start)
            return pa.ipc.open_stream(file.read(size)).read_next_batch()

        for spans in zip(*[list(map(put, part)) for part in parts], strict=True):
            batches = list(itertools.starmap(get, spans))
            names = [name for batch in batches for name in batch.schema.names]
            yield pa.RecordBatch.from_arrays([c for batch in batches for c in batch.columns], names)


def read_arrow(file: Any) -> Frame:
    options = pa.ipc.IpcReadOptions(use_threads=False)
    if not file.peek(6).startswith(b"ARROW1"):
        stream = pa.ipc.open_stream(file, options=options)
        return of_batches(stream.schema, stream)
    try:
        reader = pa.ipc.open_file(file, options=options)
    except TypeError:  # once it is loaded, pandas fails on the intervals of its own `cut`
        raise OSError("pandas cannot read its categories of intervals; save them as text") from None
    return of_batches(reader.schema, map(reader.get_batch, range(reader.num_record_batches)))


def read_workbook(file: BinaryIO, sheet: str | None, hints: HeaderHints, log: ReadingLog) -> Frame:
    import python_calamine as calamine

    try:
        book = calamine.CalamineWorkbook.from_filelike(file)
        sheets = book.sheet_names
        sheet_at = partial(book.get_sheet_by_index, load_merged_cells=False)
        if sheet is None:
            shown = [
                at
                for at, each in enumerate(book.sheets_metadata)
                if each.visible == calamine.SheetVisibleEnum.Visible
                and each.typ == calamine.SheetTypeEnum.WorkSheet
            ] or [0]
            tables = (s for least in (2, 1) for s in map(sheet_at, shown) if _spans(s, least))
            chosen = next(tables, None) or sheet_at(shown[0])
        elif not naming.matches(sheet, sheets) and sheet in map(str, range(1, len(sheets) + 1)):
            chosen = sheet_at(int(sheet) - 1)
        else:
            chosen = sheet_at(naming.find(sheet, sheets, "sheet"))
    except calamine.CalamineError as error:
        raise UsageError(f"{log.source} cannot be read as a workbook ({error}).") from None
    if chosen.start is None:
        return Frame([], iter(()))
    if sheet is None and len(sheets) > 1:
        log.note(f"Read the sheet {chosen.name!r}; --sheet chooses among {naming.listing(sheets)}.")
    rows: Iterator[list[str]] = (list(map(text_of, row)) for row in chosen.iter_rows())
    sample = list(itertools.islice(rows, SAMPLE_ROWS))
    heading = find_heading(sample, hints, log)
    rows = itertools.chain(sample[heading.skip :], rows)
    return heading.frame(pieces_of_rows(rows, None if hints.ragged else heading.names), hints)


def _spans(sheet: Any, least: int) -> bool:
    return bool(min(sheet.height, sheet.width) >= least)
