"""The one path from any source to stored rows and their item dictionary.

The result depends only on the source and the options. `memory` decides only whether the dictionary
is refused.
"""

from dataclasses import replace
from fractions import Fraction
from typing import Any, NamedTuple

from ..errors import UsageError
from ..model.raw import RawTable
from ..model.rows import Rows
from ..model.schema import INHERITED, Schema
from ..options.engine import Resources
from ..options.input import Input
from ..progress import Progress, silent
from ..storage import PageStore
from .log import ReadingLog
from .readers.frame import WIDE
from .readers.source import default_layout, opened

_THREAD_BYTES = 32 << 20  # of the budget, for each thread that parses
_MAX_THREADS = 4  # one thread reads for them all
_RAW_COLUMNS = 16  # of a raw table, for each block of text in a batch


class Loaded(NamedTuple):
    schema: Schema
    rows: Any  # `Rows`, or a `RawTable` if one was asked for
    reading: dict[str, Any]  # an `ReadingLog`, as plain values


def load(
    source: Any,
    options: Input,
    store: PageStore,
    *,
    memory: int,
    want_class: bool = True,
    min_support: Fraction | None = None,
    min_count: int | None = None,
    progress: Progress = silent,
    cores: int | None = None,
    raw: bool = False,
) -> Loaded:
    """Without `want_class`, a table has a class only if the options name a target.

    With `raw`, a table is stored as a `RawTable`, and is cut only where the options say so.
    """
    log = ReadingLog(progress, layout=options.layout or default_layout(source, options))
    rows: Rows | RawTable
    with opened(source, options, log, memory=memory) as frame:
        if not frame.names and not frame.ragged:
            raise UsageError(f"There are no rows in {log.source}; give data that has some.")
        if options.weight is not None:
            log.weight = frame.names[frame.find(options.weight)]
        unused = [*options.ignore, options.id_column if log.layout != "long" else None]
        log.ignored = [frame.names[frame.find(name)] for name in unused if name]
        if log.layout == "table":
            from .encode.table import TableLoader

            threads = min(cores or Resources().cores, _MAX_THREADS, memory // _THREAD_BYTES)
            if len(frame.names) > WIDE:  # the work is Python's, which threads only slow
                threads = 1
                frame.widen(min(len(frame.names) // (WIDE // 2), memory // _THREAD_BYTES))
            elif raw and frame.delimiter and len(frame.names) >= _RAW_COLUMNS:
                most = memory // (_THREAD_BYTES * max(1, threads))
                frame.widen(min(len(frame.names) // _RAW_COLUMNS, most))
            loader = TableLoader(frame, options, store, log, raw)
            schema, rows = loader.load(want_class, memory, threads, min_support, min_count)
        else:
            from .encode.baskets import load_baskets

            schema, rows = load_baskets(frame, options, store, log, memory)
    log.missing = list(schema.markers)
    inherited = {name: getattr(log, name) for name in INHERITED}
    schema = replace(schema, delimiter=frame.delimiter, options=inherited)
    return Loaded(schema, rows, log.to_plain())
