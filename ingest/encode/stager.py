"""Reads a table's batches into a `StagingTable`, in the driver or on a worker."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from ...jit import Array
from ...options.input import Input
from ...storage import PageStore
from ..cells import Cells, StringSet, cells_of
from ..direct_parsing import NumberParser, ParsedCells
from ..inference.staged_column import is_id_name
from ..log import ReadingLog
from ..readers.frame import Frame
from ..readers.source import markers_of
from .chunks import Chunk, batch_weights, next_row_numbers, rows_with, spacing_rows
from .staging import StagingTable

_TRIM_EVERY = 8  # batches with parsed columns, whose large arrays leave the heap full of holes


@dataclass
class TableStager:
    """Stages a table's batches. It knows a column by its place in the source."""

    options: Input
    used: list[int]  # with any class last
    uncut: set[int]  # those that may be parsed as numbers or dates
    weight: int | None
    has_class: bool
    times: set[int] = field(default_factory=set)  # those found to be of a time of day

    def stage(
        self, frame: Frame, store: PageStore, log: ReadingLog, name: str, threads: int
    ) -> StagingTable:
        with closing(self._chunks(frame, log, threads)) as chunks:  # so an error stops the threads
            return StagingTable.of(store, name, chunks)

    def section(self, frame: Frame, store: PageStore, log: ReadingLog, number: int) -> StagingTable:
        return self.stage(frame, store, log, f"section {number}", 1).summarize()

    def _chunks(self, frame: Frame, log: ReadingLog, threads: int) -> Generator[Chunk, None, None]:
        names, decimal, markers = frame.names, self.options.decimal, markers_of(self.options)
        parser, missing = NumberParser(markers), StringSet(markers)

        def read(at: int, array: Any) -> Cells | ParsedCells:
            if at not in self.uncut:
                return cells_of(array, names[at])
            if pa.types.is_time(array.type):
                self.times.add(at)
            parsed: Any = None
            if pa.types.is_temporal(array.type) or not is_id_name(names[at]):
                parsed = parser.typed(array) or (decimal != "," and parser.text(array))
            return parsed or cells_of(array, names[at])

        def encode(batch: Any) -> tuple[list[Cells | ParsedCells], Array, Array | None]:
            columns = {at: read(at, batch.column(at)) for at in self.used}
            weights = batch_weights(batch, self.weight, missing, decimal)
            coded = {at: cells for at, cells in columns.items() if isinstance(cells, Cells)}
            return list(columns.values()), weights, spacing_rows(frame, batch, coded)

        for done, (columns, weights, blank) in enumerate(frame.map(encode, threads), 1):
            chunk = Chunk(columns, weights, next_row_numbers(len(weights), log))
            chunk = chunk.without(blank, "blank", log)
            if self.weight is not None:
                chunk = chunk.without(chunk.weights == 0, "with no weight", log)
            if self.has_class:
                chunk = chunk.without(rows_with(missing, chunk.columns[-1]), "with no class", log)
            yield chunk
            if self.uncut and done % _TRIM_EVERY == 0:
                pa.system_memory_pool().release_unused()
