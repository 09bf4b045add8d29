"""Opens any source as a frame, and turns what can go wrong with a file into a sentence."""

import io
import json
import lzma
import os
import sys
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib import import_module
from pathlib import PurePath
from typing import Any

import pyarrow as pa

from ...errors import UsageError
from ...model.names import tidy
from ...model.schema import Schema
from ...options.input import Format
from ..files import (
    ARROW,
    BASKETS,
    COMPRESSED,
    PARQUET,
    WORKBOOKS,
    Files,
    Span,
    files_of,
    fingerprint,
    head_of,
    suffixes,
)
from ..log import ReadingLog
from .delimited import read_delimited
from .dialects import without_quantity
from .frame import Frame, Piece
from .heading import HeaderHints
from .objects import holds_baskets, read_object

_MEMORY = 128 << 20  # for a reader whose caller has no budget


def markers_of(options: Format) -> tuple[str, ...]:
    return tuple(sorted({"", "?", *map(tidy, options.missing)}))


def default_layout(source: Any, options: Format) -> str:
    if options.id_column and options.item_column:
        return "long"
    if options.item_separator:
        return "baskets"
    if files := files_of(source):
        source = files.paths[0]
    if _is_file(source):
        return "baskets" if suffixes(_name_of(source))[0] in BASKETS else "table"
    return "baskets" if holds_baskets(source) else "table"


@contextmanager
def opened(
    source: Any,
    options: Format,
    log: ReadingLog,
    schema: Schema | None = None,
    memory: int = _MEMORY,
    spans: Sequence[Span] = (),
) -> Iterator[Frame]:
    """Read the frame's pieces inside the block. A schema helps to tell a header from data.

    With `spans`, the frame has only their rows, and the source is just the input's first file.
    """
    hints = _hints(options, log.layout, schema)
    by_path = {span.path: span for span in spans}
    if isinstance(source, Files):
        by_path = {source.paths[0]: Span(source.paths[0], 0, 0, -1)} | by_path
        files: Files | None = source._replace(paths=list(by_path))
    else:
        files = files_of(source)
    open_file = partial(_opened_file, options=options, log=log, memory=memory, spans=by_path)
    with ExitStack() as stack:
        if files:
            from .parts import read_parts

            frame = read_parts(files, open_file, hints, log, stack)
        elif _is_file(source):
            frame = stack.enter_context(open_file(source, _name_of(source), hints))
        else:
            log.source = type(source).__name__
            frame = read_object(source, hints)
        frame.schema = schema
        yield frame
        log.source = log.source.encode(errors="replace").decode()


def _hints(options: Format, layout: str, schema: Schema | None) -> HeaderHints:
    ignored = getattr(options, "ignore", ())
    columns = [*options.columns, *(ignored if layout in ("table", "onehot") else ())]
    hints = HeaderHints(
        layout == "baskets", options.has_header, columns, markers_of(options), ignored=ignored
    )
    if schema is None:
        return hints
    values = {value for column in schema.columns for value in column.values[:1000]}
    columns += [*schema.source_columns, *schema.options.get("id_columns", ())]
    if (items := schema.options.get("item_column")) and items != "column1" and hints.ragged:
        columns.append(items)
    delimiter = schema.delimiter if schema.options.get("layout") == layout else None
    return hints._replace(columns=columns, values=values, delimiter=delimiter)


@contextmanager
def _opened_file(
    source: Any,
    name: str,
    hints: HeaderHints,
    options: Format,
    log: ReadingLog,
    memory: int,
    spans: dict[str, Span],
) -> Iterator[Frame]:
    span = spans[source] if spans else None
    is_start = not span or span.number == 0
    log.source, log.files = name, log.files + is_start
    with ExitStack() as stack:
        with _explained(options, log):
            file = _open(source, stack)
            if is_start and (head := head_of(file)):
                log.fingerprints.append(fingerprint(head))
            cut = span if span and span.of > 1 else None
            frame = _read(file, options, hints, log, stack, memory, cut)
        has_rows = is_start or (cut and frame.most_spans > 1)
        frame.pieces = _watched(frame.pieces, file, options, log) if has_rows else iter(())
        yield frame


def _is_file(source: Any) -> bool:
    return isinstance(source, str | os.PathLike | io.IOBase) or hasattr(source, "readline")


def _name_of(source: Any) -> str:
    path = source if isinstance(source, str | os.PathLike) else getattr(source, "name", None)
    if not isinstance(path, str | os.PathLike):
        return "the stream"
    name = "standard input" if path == "-" else PurePath(path).name
    return name.encode(errors="replace").decode()


def _open(source: Any, stack: ExitStack) -> Any:
    if not isinstance(source, str | os.PathLike):
        return source
    if source == "-":
        if sys.stdin is None:
            raise UsageError("Standard input is closed; pipe the data in, or name a file.")
        return sys.stdin.buffer
    path = os.path.expanduser(source)
    try:
        return stack.enter_context(open(path, "rb"))
    except FileNotFoundError:
        raise UsageError(f"There is no file {path}; check the path.") from None
    except OSError as error:
        raise UsageError(f"{path} cannot be read ({error.strerror}); name a data file.") from None


def _read(
    file: Any,
    options: Format,
    hints: HeaderHints,
    log: ReadingLog,
    stack: ExitStack,
    memory: int,
    span: Span | None,
) -> Frame:
    """A reader that cannot read a span reads the whole file."""
    suffix, compression = suffixes(log.source)
    if compression == ".zip":
        file, suffix = _only_member(file, log, stack)
    elif compression == ".zst":
        file = pa.CompressedInputStream(file, "zstd")
    elif compression:
        file = stack.enter_context(import_module(COMPRESSED[compression]).open(file))
    if options.sheet is not None and suffix not in WORKBOOKS:
        raise UsageError(f"{log.source} is not a workbook, so leave out --sheet.")
    if suffix in (".json", ".jsonl", ".ndjson"):
        raise UsageError("JSON is not read; save the data as CSV or Parquet, or pass a data frame.")
    is_text = isinstance(file.read(0), str)
    if not is_text and not hasattr(file, "peek"):
        file = io.BufferedReader(file)
        stack.callback(file.detach)  # a caller's stream stays open
    if suffix in (*PARQUET, *ARROW, *WORKBOOKS):
        from .formats import read_arrow, read_parquet, read_workbook

        if suffix in WORKBOOKS:
            return read_workbook(file, options.sheet, hints, log)
        return read_parquet(file, memory, span) if suffix in PARQUET else read_arrow(file)
    if not is_text:
        file = io.TextIOWrapper(file, options.encoding or json.detect_encoding(file.peek(4)[:4]))
        stack.callback(file.detach)
    if suffix == ".arff":
        from .arff import read_arff

        return read_arff(file, log)
    frame = read_delimited(file, options, hints, log, memory, span)
    if suffix == ".basket" and not frame.item_name:
        frame.item_name = partial(without_quantity, log)
    return frame


def _only_member(file: Any, log: ReadingLog, stack: ExitStack) -> tuple[Any, str]:
    import zipfile

    try:
        archive = stack.enter_context(zipfile.ZipFile(file))
        members = [name for name in archive.namelist() if not name.endswith("/")]
        members = [name for name in members if not name.startswith("__MACOSX/")]
        if len(members) != 1:
            raise UsageError(f"{log.source} holds {len(members)} files; unpack the one to read.")
        return stack.enter_context(archive.open(members[0])), suffixes(members[0])[0]
    except (zipfile.BadZipFile, RuntimeError) as error:
        raise OSError(str(error)) from None


def _watched(
    pieces: Iterator[Piece], file: Any, options: Format, log: ReadingLog
) -> Iterator[Piece]:
    size = os.fstat(file.fileno()).st_size if isinstance(file, io.BufferedReader) else 0
    with _explained(options, log):
        for piece in pieces:
            known = size and not file.closed and file.seekable()
            log.progress("reading", file.tell() if known else 0, size if known else None)
            yield piece


@contextmanager
def _explained(options: Format, log: ReadingLog) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise UsageError(
            f"{log.source} is not {options.encoding or 'utf-8'} text; name its encoding with "
            "--encoding, such as cp1252 or utf-16."
        ) from None
    except Exception as error:
        damage = (OSError, EOFError, zlib.error, lzma.LZMAError, pa.ArrowException)
        if not isinstance(error, damage) and type(error).__name__ != "BadZipFile":
            raise
        cause = str(error).partition("\n")[0].rstrip(".")
        raise UsageError(
            f"{log.source} cannot be read ({cause}); check that it is whole, and that its "
            "extension is right."
        ) from None
