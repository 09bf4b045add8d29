"""Parquet, Arrow IPC, workbooks and ARFF, each through its library."""

import itertools
import re
import tempfile
from collections.abc import Iterator
from functools import partial
from importlib import import_module
from typing import Any, BinaryIO, TextIO

import pyarrow as pa

from ...errors import UsageError
from ...model import names as naming
from ...storage import in_batches
from ..cells import text_of
from ..log import ReadingLog
from .frame import Frame, pieces_of_rows, rows_in_batch
from .heading import SAMPLE_ROWS, HeaderHints, find_heading
from .objects import of_batches

_PARQUET_COLUMN_BYTES = 3 << 20  # its dictionary and a page, while it is read

# liac-arff knows no dates, and drops the fraction of a value that is declared an integer.
_RETYPED = re.compile(r"""(\s*@attribute\s+(?:'.*?'|".*?"|\S+)\s+)(date\b.*|integer\s*)$""", re.I)


def read_parquet(file: BinaryIO, memory: int) -> Frame:
    import pyarrow.parquet

    parquet = pyarrow.parquet.ParquetFile(file, buffer_size=1 << 16, pre_buffer=False)
    schema = parquet.schema_arrow
    columns = [name for name in schema.names if not name.startswith("__index_level_")]
    rows = rows_in_batch(len(columns))
    size = parquet.metadata.row_group(0).total_byte_size if parquet.num_row_groups else 0
    per_column = min(_PARQUET_COLUMN_BYTES, 2 * size / max(1, len(columns)))
    groups = list(
        in_batches(columns, max(memory // 2, _PARQUET_COLUMN_BYTES), lambda _: per_column)
    )
    read = partial(parquet.iter_batches, rows, use_threads=False)
    batches = read(columns=columns)
    if len(groups) > 1 and len(set(columns)) == len(columns):
        row_groups = range(parquet.num_row_groups)
        parts = ((read([at], columns=group) for group in groups) for at in row_groups)
        batches = itertools.chain.from_iterable(map(_side_by_side, parts))
    return of_batches(pa.schema([field for field in schema if field.name in columns]), batches)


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


def read_arrow(file: BinaryIO) -> Frame:
    reader = pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(use_threads=False))
    return of_batches(reader.schema, map(reader.get_batch, range(reader.num_record_batches)))


def read_workbook(file: BinaryIO, sheet: str | None, hints: HeaderHints, log: ReadingLog) -> Frame:
    calamine = _extra("python_calamine", "xlsx")
    try:
        book = calamine.CalamineWorkbook.from_filelike(file)
        sheets = book.sheet_names
        sheet_at = partial(book.get_sheet_by_index, load_merged_cells=False)
        if sheet is None:
            tables = (s for s in map(sheet_at, range(len(sheets))) if min(s.height, s.width) > 1)
            chosen = next(tables, None) or sheet_at(0)
        elif not naming.matches(sheet, sheets) and sheet in map(str, range(1, len(sheets) + 1)):
            chosen = sheet_at(int(sheet) - 1)
        else:
            chosen = sheet_at(naming.find(sheet, sheets, "sheet"))
    except calamine.CalamineError as error:
        raise UsageError(f"{log.source} cannot be read as a workbook ({error}).") from None
    if chosen.start is None:
        return Frame([], iter(()))
    if sheet is None and len(sheets) > 1:
        log.notes.append(
            f"Read the sheet {chosen.name!r}; --sheet chooses among {naming.listing(sheets)}."
        )
    rows: Iterator[list[str]] = (list(map(text_of, row)) for row in chosen.iter_rows())
    sample = list(itertools.islice(rows, SAMPLE_ROWS))
    skip, names, named = find_heading(sample, hints, log)
    rows = itertools.chain(sample[skip:], rows)
    pieces = pieces_of_rows(rows, None if hints.ragged else names)
    return Frame(names, pieces, named, hints.ragged, skips_blank=True)


def read_arff(text: TextIO, log: ReadingLog) -> Frame:
    arff, line = _extra("arff", "arff"), 0

    def invalid(error: Exception) -> UsageError:
        if isinstance(error, UnicodeError):
            raise error
        if not line:
            return UsageError(f"There are no rows in {log.source}; give data that has some.")
        return UsageError(f"{log.source} is not valid ARFF at line {line:,}; mend that line.")

    def lines() -> Iterator[str]:
        nonlocal line
        for line, each in enumerate(text, 1):  # noqa: B007
            each = each.removeprefix("\ufeff").strip()
            each = re.sub(r"^(@\w+)\s+", r"\1 ", each) if each.startswith("@") else each
            yield _RETYPED.sub(
                r"\1numeric" if each.lower().endswith("integer") else r"\1string", each
            )

    def rows() -> Iterator[list[str]]:
        try:
            for row in content["data"]:
                yield list(map(text_of, row))
        except (arff.ArffException, ValueError) as error:
            raise invalid(error) from None

    try:
        content = arff.load(lines(), return_type=arff.DENSE_GEN)
    except (arff.ArffException, ValueError) as error:
        raise invalid(error) from None
    names = naming.distinct(name for name, _ in content["attributes"])
    kinds = zip(names, content["attributes"], strict=True)
    nominal = frozenset(name for name, (_, kind) in kinds if isinstance(kind, list))
    return Frame(names, pieces_of_rows(rows(), names), categorical=nominal)


def _extra(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise UsageError(
            f"Reading this file needs the {extra} extra: pip install 'rulevault[{extra}]'."
        ) from None
