"""Several files as one frame: columns are matched by name, and `key=value` folders add some."""

import itertools
import os
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from functools import partial
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from ...errors import UsageError
from ...model import names as naming
from ..files import Files, suffixes
from ..log import ReadingLog
from ..texts import Texts
from .frame import Frame, Piece
from .heading import HeaderHints

_NULL_KEYS = ("__HIVE_DEFAULT_PARTITION__", "NULL")

Opener = Callable[[str, str, HeaderHints], AbstractContextManager[Frame]]


def read_parts(
    files: Files, open_file: Opener, hints: HeaderHints, log: ReadingLog, stack: ExitStack
) -> Frame:
    """One file is open at a time. The first that is not empty gives the columns and their order."""

    def parts(hints: HeaderHints) -> Generator[tuple[str, Frame, dict[str, str]], None, None]:
        for path in files.paths:
            name = path if path == "-" else os.path.relpath(path, files.root)
            with open_file(path, name, hints) as frame:
                if frame.names:
                    hints = hints._replace(
                        header=hints.header if frame.named or frame.ragged else False,
                        columns={*hints.columns, *(frame.names if frame.named else ())},
                        delimiter=hints.delimiter or frame.delimiter,
                    )
                    has_keys = log.layout in ("table", "long")
                    yield name, frame, _keys(name, frame.names) if has_keys else {}
        log.source = files.name

    stream = parts(hints)
    stack.callback(stream.close)
    if (start := next(stream, None)) is None:
        return Frame([], iter(()))
    first_name, first, first_keys = start
    names = [*first_keys, *first.names]  # so that the files' own last column stays the target

    def pieces() -> Iterator[Piece]:
        for name, frame, keys in itertools.chain([start], stream):
            if frame.ragged != first.ragged:
                raise UsageError(f"{name} has another format than {first_name}; convert one.")
            own = [*keys, *frame.names]
            if not frame.ragged:
                places = _places(names, own, name, first_name)
                arrange = partial(_arranged, [*keys.values()], places, names)
            elif first.named and frame.named and own[: len(names)] != names[: len(own)]:
                raise UsageError(f"{name} has another header than {first_name}; make them alike.")
            whole.item_name = frame.item_name
            for piece in frame.pieces:
                yield partial(_made, name, piece, None if frame.ragged else arrange)

    is_mixed = len({suffixes(path)[0] for path in files.paths}) > 1
    whole = replace(first, names=names, pieces=pieces(), mixed=is_mixed)
    return whole


def _keys(path: str, columns: list[str]) -> dict[str, str]:
    folders = (folder.partition("=") for folder in path.split(os.sep)[:-1])
    keys = {naming.tidy(unquote(key)): value for key, equals, value in folders if key and equals}
    return {
        key: "" if value in _NULL_KEYS else unquote(value)
        for key, value in keys.items()
        if key not in columns
    }


def _places(names: list[str], own: list[str], name: str, first_name: str) -> list[int]:
    """Where a file has each of the first file's columns."""
    exact = {column: at for at, column in enumerate(own)}
    found = [[exact[each]] if each in exact else naming.matches(each, own) for each in names]
    places = [each[0] for each in found if len(each) == 1]
    if sorted(places) == list(range(len(own))) and len(places) == len(names):
        return places
    lacks = [column for column, each in zip(names, found, strict=True) if len(each) != 1]
    extra = [own[at] for at in sorted(set(range(len(own))) - set(places))]
    differences = [f"lacks {naming.listing(lacks)}"] * bool(lacks)
    differences += [f"also has {naming.listing(extra)}"] * bool(extra)
    raise UsageError(
        f"{name} does not have the columns of {first_name}: it "
        f"{' and '.join(differences) or 'has fewer'}; mend it, or leave that file out."
    )


def _arranged(keys: list[str], places: list[int], names: list[str], batch: Any) -> Any:
    constants = (pa.repeat(Texts.of([key]).to_arrow()[0], batch.num_rows) for key in keys)
    columns = [*constants, *batch.columns]
    return pa.RecordBatch.from_arrays([columns[at] for at in places], names)


def _made(name: str, piece: Piece, arrange: Callable[[Any], Any] | None) -> Any:
    try:
        return arrange(piece()) if arrange else piece()
    except UsageError as error:
        raise UsageError(f"{name}: {error}") from None
