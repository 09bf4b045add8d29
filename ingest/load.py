"""The one path from any source to stored rows and their item dictionary.

The result depends only on the source and the options. The budget decides only whether the
dictionary is refused.
"""

from contextlib import ExitStack
from dataclasses import replace
from fractions import Fraction
from shlex import quote
from typing import Any, NamedTuple

from ..errors import UsageError
from ..model.raw import RawTable
from ..model.rows import Rows
from ..model.schema import INHERITED, Schema
from ..options.engine import JobOptions
from ..options.input import Input
from ..progress import Progress, silent
from ..scheduler import Budget, open_pool, open_workers
from ..storage import PageStore
from .inference.basket_detection import is_true_or_false, refuse_padded_baskets
from .log import ReadingLog
from .readers.frame import WIDE, Frame
from .readers.source import default_layout, opened
from .sections import Sections

_THREAD_BYTES = 32 << 20  # of the budget, for each thread that parses
_MAX_THREADS = 4  # one thread reads for them all
_IF_SET = ("id_columns", "item_separator")  # are inherited too
_RAW_COLUMNS = 16  # of a raw table, for each block of text in a batch


class LoadedInput(NamedTuple):
    schema: Schema
    rows: Any  # `Rows`, or a `RawTable` if one was asked for
    reading: dict[str, Any]  # a `ReadingLog`, as plain values


def load(
    source: Any,
    options: Input,
    store: PageStore,
    engine: JobOptions,
    *,
    want_class: bool | None = None,
    min_support: Fraction | None = None,
    min_count: int | None = None,
    progress: Progress = silent,
    raw: bool = False,
) -> LoadedInput:
    """Without `want_class`, a table has a class only if the options name a target. A caller that
    gives neither it nor `raw` needs classes, so its table is never taken for one-hot baskets.

    With `raw`, a table is stored as a `RawTable`, and is cut only where the options say so.
    """
    log = ReadingLog(progress, layout=options.layout or default_layout(source, options))
    rows: Rows | RawTable
    memory, as_given, first_layout = engine.memory, options, log.layout
    with opened(source, options, log, memory=memory) as frame, ExitStack() as stack:
        if not frame.names and not frame.ragged:
            raise UsageError(f"There are no rows in {log.source}; give data that has some.")
        options = _as_declared(frame, options, want_class is not False, log)
        if options.weight is not None:
            log.weight = frame.names[frame.find(options.weight)]
        products = []
        if log.layout != "table":
            from .readers.lists import ignored_products

            products = ignored_products(frame, options.ignore, log.layout)
        unused = [name for name in options.ignore if name not in products]
        unused += options.id_column if log.layout != "long" else ()
        log.ignored = [frame.names[frame.find(name)] for name in unused if name]
        if log.layout == "table" and not (options.layout or options.target):
            _check_layout(frame, options, want_class is not None or raw, log)
        is_whole = (
            log.layout == "long" or (raw and log.layout == "table") or not store.path.exists()
        )
        sections = None if is_whole else Sections.of(source, frame, as_given, first_layout)
        alone = open_pool(store, Budget.split(memory, 1))
        pool = stack.enter_context(open_workers(store, engine, progress) if sections else alone)
        if log.layout == "table":
            from .encode.table import TableLoader

            threads = min(engine.cores, _MAX_THREADS, memory // _THREAD_BYTES)
            if len(frame.names) > WIDE:  # the work is Python's, which threads only slow
                threads = 1
                frame.widen(min(len(frame.names) // (WIDE // 2), memory // _THREAD_BYTES))
            elif raw and frame.delimiter and len(frame.names) >= _RAW_COLUMNS:
                most = memory // (_THREAD_BYTES * max(1, threads))
                frame.widen(min(len(frame.names) // _RAW_COLUMNS, most))
            loader = TableLoader(frame, options, pool, log, raw, sections)
            schema, rows = loader.load(
                want_class is not False, memory, threads, min_support, min_count
            )
        else:
            from .encode.baskets import load_baskets

            schema, rows = load_baskets(frame, options, pool, log, memory, products, sections)
    log.missing = list(schema.markers)
    inherited = {name: getattr(log, name) for name in INHERITED}
    inherited |= {name: value for name in _IF_SET if (value := getattr(log, name))}
    schema = replace(schema, delimiter=frame.delimiter, options=inherited)
    return LoadedInput(schema, rows, log.to_plain())


def _as_declared(frame: Frame, options: Input, want_class: bool, log: ReadingLog) -> Input:
    """Add the roles that the source gives its columns, where the user has given none."""
    if not frame.roles or log.layout == "long":
        return options
    named = set(map(frame.find, [*options.columns, *options.ignore]))
    for name, role in frame.roles.items():
        if role == "class" and want_class and log.layout == "table" and not options.target:
            is_ignored = frame.find(name) in map(frame.find, options.ignore)
            options = options if is_ignored else replace(options, target=name)
        elif role in ("", "class") or frame.find(name) in named:
            continue
        elif role == "weight" and not options.weight:
            options = replace(options, weight=name)
        else:
            log.leave_out(name, f"the file marks it as {role}", f"--categorical {quote(name)}")
            options = replace(options, ignore=(*options.ignore, name))
    return options


def _check_layout(frame: Frame, options: Input, may_be_baskets: bool, log: ReadingLog) -> None:
    """For what was taken as a table only because nothing said otherwise."""
    unused = set(map(frame.find, filter(None, [*log.ignored, log.weight])))
    is_open = may_be_baskets and not (options.categorical or options.discretize)
    if is_open and is_true_or_false(frame, unused):
        log.layout = "onehot"
        log.note(
            "Every column is True or False, so a row is a basket of those that are True; "
            "--target COLUMN or --layout table reads a table."
        )
    else:
        refuse_padded_baskets(frame, unused, log)
