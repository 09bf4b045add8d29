"""The columns that are copied from later data to the output, such as an id."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from ...jit import Array
from ..cells import cells_of
from ..readers.frame import Frame, Piece
from ..texts import Texts


def arrow_indices(places: Array) -> Any:
    """An Arrow array for `take`, with a null for each negative. `pyarrow.array` imports pandas."""
    valid = None if places.min(initial=0) >= 0 else np.packbits(places >= 0, bitorder="little")
    numbers = pa.py_buffer(np.ascontiguousarray(places, np.int64))
    buffers = [None if valid is None else pa.py_buffer(valid), numbers]
    return pa.Array.from_buffers(pa.int64(), len(places), buffers)


def kept_columns(frame: Frame, batch: Any, names: Sequence[str]) -> dict[str, Any]:
    """As Arrow arrays, under the source's own names."""
    places = {frame.names[at]: at for at in map(frame.find, names)}
    if not (frame.ragged and places):
        return {name: batch.column(at) for name, at in places.items()}
    import pyarrow.compute as pc

    lists, nothing = batch.column(0), Texts.of([""]).to_arrow()[0]
    return {
        name: pc.binary_join(pc.list_slice(lists, at, at + 1).cast(pa.list_(pa.string())), nothing)
        for name, at in places.items()
    }


class KeptRows:
    """The cells to copy from long-form input. They wait on disk until the baskets are known."""

    def __init__(self, frame: Frame, names: Sequence[str], file: Any) -> None:
        self._file = file
        self._read: Iterator[Any] | None = None
        self._batch: Any = None
        self._passed = 0  # rows before `_batch`
        if names:
            frame.pieces = self._noting(frame, frame.pieces, names)
        self._is_wanted = bool(names)

    @classmethod
    @contextmanager
    def of(cls, frame: Frame, names: Sequence[str]) -> Iterator["KeptRows"]:
        with tempfile.TemporaryFile() as file:
            yield cls(frame, names, file)

    def at(self, numbers: Array) -> dict[str, Any]:
        """The cells of the rows with these numbers, which rise from call to call."""
        if not self._is_wanted:
            return {}
        if self._read is None:
            self._file.seek(0)
            self._read = iter(pa.ipc.open_stream(self._file))
            self._batch = next(self._read)
        taken = []
        while True:
            end = np.searchsorted(numbers, self._passed + self._batch.num_rows, "right")
            taken.append(self._batch.take(arrow_indices(numbers[:end] - self._passed - 1)))
            if not len(numbers := numbers[end:]):
                joined = pa.concat_batches(taken)
                return dict(zip(joined.schema.names, joined.columns, strict=True))
            self._passed, self._batch = self._passed + self._batch.num_rows, next(self._read)

    def _noting(
        self, frame: Frame, pieces: Iterator[Piece], names: Sequence[str]
    ) -> Iterator[Piece]:
        writer = None
        for batch in (piece() for piece in pieces):
            kept = kept_columns(frame, batch, names)
            texts = (cells_of(array, name) for name, array in kept.items())
            columns = [values.to_arrow().take(arrow_indices(codes)) for values, codes in texts]
            noted = pa.RecordBatch.from_arrays(columns, list(kept))
            writer = writer or pa.ipc.new_stream(self._file, noted.schema)
            writer.write_batch(noted)
            yield partial(batch.slice, 0)
