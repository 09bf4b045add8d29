"""What every source becomes: column names, and a stream of Arrow record batches."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from ...errors import UsageError
from ...model import names as naming
from ...model.rows import starts_of
from ...model.schema import Schema
from ...storage import in_batches
from ...threads import ordered_map
from ..cells import batch_of
from ..limits import check_columns
from ..texts import Texts

BATCH_CELLS = 1 << 19
WIDE = 128  # columns, from which the fixed cost of each outweighs that of its cells
OWN_WEIGHT = "{weight}"  # the column for weights that a format keeps beside its rows
_PYTHON_CELLS = 1 << 16  # in a batch that is built from Python objects

# Makes one record batch. Pieces are independent, so threads can run them.
Piece = Callable[[], Any]

T = TypeVar("T")


@dataclass
class Frame:
    names: list[str]
    pieces: Iterator[Piece]
    named: bool = True  # otherwise the names are only positions
    ragged: bool = False  # a batch is one column of lists, and `names` name the first places
    categorical: frozenset[str] = frozenset()  # as the source declares
    delimiter: str | None = None
    skips_blank: bool = False  # a row with nothing on it is spacing, not an empty basket
    from_zero: bool = False  # the source numbers its own columns, as pandas does
    mixed: bool = False  # its files have several formats
    most_spans: int = 1  # into which its file can be cut
    roles: dict[str, str] = field(default_factory=dict)  # declared: class, weight, meta or ignore
    item_name: Callable[[str], str] | None = None  # the item that a basket's cell stands for
    schema: Schema | None = None  # of the mined data, if this is later data

    def __post_init__(self) -> None:
        check_columns(len(self.names))

    def find(self, name: str) -> int:
        """The column that a user means, by its name or by its number from 1."""
        if not naming.matches(name, self.names):
            if self.from_zero and name.isdecimal():
                name = f"column{int(name) + 1}"
            place = naming.folded(name).removeprefix("column")
            if place.isdecimal() and (0 < int(place) <= len(self.names)):
                return int(place) - 1
            if not self.named:
                raise UsageError(
                    f"There is no column {name!r}, as the input has no header; name a column by "
                    "its place, as in column1, or give --header."
                )
        return naming.find(name, self.names)

    def peek(self) -> Any:
        """The first batch, which stays the first. None if there is none."""
        if (piece := next(self.pieces, None)) is None:
            return None
        self.pieces = _after([batch := piece()], self.pieces)
        return batch

    def widen(self, together: int) -> None:
        """Join each `together` pieces. Every column of a batch has a fixed cost, so a wide table
        needs more cells in one."""
        if together > 1 and self.delimiter and not self.mixed:
            # All of it is text, so the threads can do the joining.
            groups = in_batches(self.pieces, together, lambda _: 1)
            self.pieces = (partial(_concatenated, group) for group in groups)
        elif together > 1:
            self.pieces = _joined(self.pieces, together)

    def map(self, work: Callable[[Any], T], threads: int) -> Iterator[T]:
        """`work(batch)` for each batch, in order. A small source starts no thread."""
        return ordered_map(lambda piece: work(piece()), self.pieces, threads, ahead=threads)


def _after(first: list[Any], pieces: Iterator[Piece]) -> Iterator[Piece]:
    yield first.pop  # so that nothing here holds the batch once it is used
    yield from pieces


def _concatenated(pieces: list[Piece]) -> Any:
    return pa.concat_batches([piece() for piece in pieces])


def _joined(pieces: Iterator[Piece], together: int) -> Iterator[Piece]:
    while batches := [piece() for piece in itertools.islice(pieces, together)]:
        with suppress(pa.ArrowInvalid):  # a column of Python objects may change its type
            batches = [pa.concat_batches(batches)]
        while batches:
            yield partial(batches.pop(0).slice, 0)


def pieces_of_batches(batches: Iterable[Any]) -> Iterator[Piece]:
    for batch in batches:
        step = rows_in_batch(batch.num_columns)
        if batch.num_rows:
            step = max(1, min(step, (8 << 20) * batch.num_rows // max(1, batch.nbytes)))
        for start in range(0, batch.num_rows, step):
            yield partial(batch.slice, start, step)


def rows_in_batch(columns: int) -> int:
    return max(64, BATCH_CELLS // max(4, columns))


def pieces_of_rows(rows: Iterable[Sequence[str]], names: list[str] | None) -> Iterator[Piece]:
    """With no names, the rows are ragged."""
    make = _lists_of if names is None else partial(batch_of, names=names)
    groups = in_batches(rows, _PYTHON_CELLS, lambda row: len(row) + 1)
    return (partial(make, group) for group in groups)


def _lists_of(rows: Sequence[Sequence[str]]) -> Any:
    starts = starts_of(np.fromiter(map(len, rows), np.int64))
    return ragged_batch(starts, Texts.of(itertools.chain.from_iterable(rows)))


def ragged_batch(starts: Any, cells: Texts) -> Any:
    buffers = [None, pa.py_buffer(starts.astype(np.int32))]
    lists = pa.Array.from_buffers(
        pa.list_(pa.string()), len(starts) - 1, buffers, children=[cells.to_arrow()]
    )
    return pa.RecordBatch.from_arrays([lists], ["items"])
