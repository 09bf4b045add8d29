"""Opens any source as a frame, and turns what can go wrong with a file into a sentence."""

import io
import lzma
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import PurePath
from typing import Any

import pyarrow as pa

from ...errors import UsageError
from ...model.names import tidy
from ...model.schema import Schema
from ...options.input import Format
from ..log import ReadingLog
from .delimited import read_delimited
from .frame import Frame, Piece
from .heading import HeaderHints
from .objects import holds_baskets, read_object

_COMPRESSED = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma", ".zst": "", ".zip": ""}
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_BASKETS = (".dat", ".basket", ".baskets")
_MEMORY = 128 << 20  # for a reader whose caller has no budget


def markers_of(options: Format) -> tuple[str, ...]:
    return tuple(sorted({"", "?", *map(tidy, options.missing)}))


def default_layout(source: Any, options: Format) -> str:
    if options.id_column and options.item_column:
        return "long"
    if _is_file(source):
        return "baskets" if _suffixes(_name_of(source))[0] in _BASKETS else "table"
    return "baskets" if holds_baskets(source) else "table"


@contextmanager
def opened(
    source: Any,
    options: Format,
    log: ReadingLog,
    schema: Schema | None = None,
    memory: int = _MEMORY,
) -> Iterator[Frame]:
    """Read the frame's pieces inside the block. A schema helps to tell a header from data."""
    ragged = log.layout == "baskets"
    hints = HeaderHints(ragged, options.has_header, options.columns, markers_of(options))
    if schema is not None:
        values = {value for column in schema.columns for value in column.values[:1000]}
        hints = hints._replace(columns=[*hints.columns, *schema.source_columns], values=values)
    if not _is_file(source):
        log.source = type(source).__name__
        yield read_object(source, hints)
        return
    log.source = _name_of(source)
    with ExitStack() as stack:
        with _explained(options, log):
            file = _open(source, stack)
            frame = _read(file, options, hints, log, stack, memory)
        frame.pieces = _watched(frame.pieces, file, options, log)
        yield frame


def _is_file(source: Any) -> bool:
    return isinstance(source, str | os.PathLike | io.IOBase) or hasattr(source, "readline")


def _name_of(source: Any) -> str:
    path = source if isinstance(source, str | os.PathLike) else getattr(source, "name", None)
    if not isinstance(path, str | os.PathLike):
        return "the stream"
    name = "standard input" if path == "-" else PurePath(path).name
    return name.encode(errors="replace").decode()


def _suffixes(name: str) -> tuple[str, str]:
    """The format's suffix, and the compression's if there is one."""
    path = PurePath(name.lower())
    return (
        (PurePath(path.stem).suffix, path.suffix)
        if path.suffix in _COMPRESSED
        else (path.suffix, "")
    )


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
    file: Any, options: Format, hints: HeaderHints, log: ReadingLog, stack: ExitStack, memory: int
) -> Frame:
    suffix, compression = _suffixes(log.source)
    if compression == ".zip":
        file, suffix = _only_member(file, log, stack)
    elif compression == ".zst":
        file = pa.CompressedInputStream(file, "zstd")
    elif compression:
        file = stack.enter_context(import_module(_COMPRESSED[compression]).open(file))
    if options.sheet is not None and suffix not in _WORKBOOKS:
        raise UsageError(f"{log.source} is not a workbook, so leave out --sheet.")
    if suffix in (".json", ".jsonl", ".ndjson"):
        raise UsageError("JSON is not read; save the data as CSV or Parquet, or pass a data frame.")
    if suffix in (".parquet", ".pq", ".arrow", ".feather", *_WORKBOOKS):
        from .formats import read_arrow, read_parquet, read_workbook

        if suffix in _WORKBOOKS:
            return read_workbook(file, options.sheet, hints, log)
        return read_parquet(file, memory) if suffix in (".parquet", ".pq") else read_arrow(file)
    text = file
    if not isinstance(file.read(0), str):
        text = io.TextIOWrapper(file, options.encoding)
        stack.callback(text.detach)  # a caller's stream stays open
    if suffix == ".arff":
        from .formats import read_arff

        return read_arff(text, log)
    return read_delimited(text, options.delimiter, hints, log)


def _only_member(file: Any, log: ReadingLog, stack: ExitStack) -> tuple[Any, str]:
    import zipfile

    try:
        archive = stack.enter_context(zipfile.ZipFile(file))
        members = [name for name in archive.namelist() if not name.endswith("/")]
        members = [name for name in members if not name.startswith("__MACOSX/")]
        if len(members) != 1:
            raise UsageError(f"{log.source} holds {len(members)} files; unpack the one to read.")
        return stack.enter_context(archive.open(members[0])), _suffixes(members[0])[0]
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
            f"{log.source} is not {options.encoding} text; name its encoding with --encoding, "
            "such as cp1252 or utf-16."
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
