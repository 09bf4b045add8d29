"""Loads a table: stage its cells, decide each column, then pack the rows."""

from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np
import pyarrow as pa

from ...errors import UsageError
from ...jit import Array
from ...model.column import DATES, TIME_OF_DAY, Column
from ...model.layout import NO_ITEM, SHIFT, WORD, Layout, row_number_of, weight_of
from ...model.names import numbered
from ...model.numbers import NOT_AVAILABLE
from ...model.raw import RawTable
from ...model.rows import TUPLES, Table
from ...model.schema import Schema
from ...options.input import Input
from ...storage import PageStore
from ..cells import Cells, StringSet, cells_of
from ..direct_parsing import Parsed, Parser, as_cells
from ..inference.columns import SchemaBuilder
from ..inference.field import Field, choose_marks, is_id_name
from ..inference.layout import note_order_lines
from ..inference.profile import profile_of
from ..log import ReadingLog
from ..readers.frame import Frame
from ..readers.source import markers_of
from ..texts import Texts
from .chunks import Chunk, StagingTable, batch_weights, rows_with, spacing_rows, take_numbers
from .coder import Coder, first_items
from .raw import store_raw

_SAMPLE = 64  # cells of a parsed column that are profiled
_TRIM_EVERY = 8  # batches of a raw table, whose large arrays leave the heap full of holes


@dataclass
class TableLoader:
    frame: Frame
    options: Input
    store: PageStore
    log: ReadingLog
    raw: bool

    def load(
        self,
        want_class: bool,
        memory: int,
        threads: int,
        min_support: Fraction | None,
        min_count: int | None,
    ) -> tuple[Schema, Table | RawTable]:
        markers = markers_of(self.options)
        self._missing = StringSet(markers)
        self._has_class = want_class or self.options.target is not None
        self._unavailable = StringSet(NOT_AVAILABLE)
        self._times: set[int] = set()  # the source's columns whose type is a time of day
        self._choose_columns()
        with closing(self._chunks(threads)) as chunks:  # so that an error stops the threads
            staging = StagingTable(self.store, "staged", chunks)
        if self._has_class and staging.rows:
            staging = self._without_unavailable_classes(staging)
        self._require_rows(staging)
        fields = [self._field(staging, index) for index in range(len(self._used))]
        self._suggest_layout(staging, fields)
        if any(field.numeric and "," in field.profile.punctuation for field in fields):
            for field in fields:  # 1.200 may then be a thousand and more, so every cell has a say
                if field.parsed and len(field.profile.marks) > 1:
                    fields[field.index] = self._field(staging, field.index, in_full=True)
        choose_marks(fields, self.frame.delimiter, self.log)
        support = Fraction(min_count, staging.total) if min_count else min_support
        builder = SchemaBuilder(staging, markers, memory, support, self.log, self.raw)
        columns = builder.build(fields, self._has_class)
        self._require_columns(columns)
        table: Table | RawTable
        if self.raw:
            for index, column in columns.items():
                if column.dtype == DATES and self._used[index] in self._times:
                    columns[index] = replace(column, date_order=TIME_OF_DAY)
            progress = self.log.progress
            table = store_raw(staging, columns, self._missing, self.store, memory, progress)
            kept = table.columns
        else:
            table, kept = self._pack(staging, columns), tuple(columns.values())
        staging.drop()
        self.log.rows, self.log.total = staging.rows, staging.total
        names = tuple(self.frame.names)
        return Schema(kept, self._has_class, (), markers, names), table

    def _choose_columns(self) -> None:
        """`_used` lists the source's columns to stage, with a named target last."""
        options, find = self.options, self.frame.find
        if options.item_column:
            raise UsageError("--item-column is for --layout baskets, or for long with --id-column.")
        if options.item_separator:
            raise UsageError("--item-separator is for baskets; leave it out for a table.")
        self._weight = None if options.weight is None else find(options.weight)
        self._kept = set(map(find, options.categorical))
        self._methods = {
            None if m.column is None else find(m.column): m for m in options.discretize
        }
        for both in self._kept & self._methods.keys():
            if self._methods[both].name != "none":
                name = self.frame.names[both]
                raise UsageError(
                    f"Give the column {name!r} --categorical or --discretize, not both."
                )
        unused = {self._weight, *map(find, filter(None, [*options.ignore, *options.id_column]))}
        self._used = [at for at in range(len(self.frame.names)) if at not in unused]
        if options.target is not None:
            if (target := find(options.target)) in unused:
                raise UsageError(
                    f"The target {options.target!r} cannot also be ignored or be the weight; "
                    "choose another --target."
                )
            self._used.remove(target)
            self._used.append(target)
        if not self._used:
            raise UsageError("Every column is ignored; keep at least two.")

    def _chunks(self, threads: int) -> Generator[Chunk, None, None]:
        log, names, used = self.log, self.frame.names, list(self._used)

        parser = Parser(markers_of(self.options))
        uncut = {at for at in used[: len(used) - self._has_class] if self._stays_uncut(at)}

        def read(at: int, array: Any) -> Cells | Parsed:
            if at not in uncut:
                return cells_of(array, names[at])
            if pa.types.is_time(array.type):
                self._times.add(at)
            parsed: Any = None
            if pa.types.is_temporal(array.type) or not is_id_name(names[at]):
                parsed = parser.typed(array) or (self.options.decimal != "," and parser.text(array))
            return parsed or cells_of(array, names[at])

        def encode(batch: Any) -> tuple[dict[int, Cells | Parsed], Array, Array | None]:
            columns = {at: read(at, batch.column(at)) for at in used}
            weights = batch_weights(batch, self._weight, self._missing, self.options.decimal)
            coded = {at: cells for at, cells in columns.items() if isinstance(cells, Cells)}
            return columns, weights, spacing_rows(self.frame, batch, coded)

        for done, (columns, weights, blank) in enumerate(self.frame.map(encode, threads), 1):
            if not log.rows_read and len(weights) and self.options.target is None:
                self._pass_over_padding(columns)
            numbers = take_numbers(len(weights), log)
            if self._has_class:
                columns[self._used[-1]] = as_cells(columns[self._used[-1]])
            chunk = Chunk([columns[at] for at in self._used], weights, numbers)
            chunk = chunk.without(blank, "blank", log)
            if self._weight is not None:
                chunk = chunk.without(chunk.weights == 0, "with no weight", log)
            if self._has_class:
                unknown = rows_with(self._missing, chunk.columns[-1])
                chunk = chunk.without(unknown, "with no class", log)
            yield chunk
            if self.raw and done % _TRIM_EVERY == 0:
                pa.system_memory_pool().release_unused()

    def _stays_uncut(self, at: int) -> bool:
        method = self._methods.get(at, self._methods.get(None))
        coded = at in self._kept or self.frame.names[at] in self.frame.categorical
        return self.raw and not coded and (method is None or method.name == "none")

    def _pass_over_padding(self, columns: dict[int, Cells | Parsed]) -> None:
        """Delimiters at the end of each line make nameless, empty columns, which are no target."""
        defaults = numbered(len(self.frame.names))
        for at in reversed(self._used):
            if self.frame.names[at] != defaults[at] or len(as_cells(columns[at]).values.data):
                self._used.remove(at)
                self._used.append(at)
                return

    def _without_unavailable_classes(self, staging: StagingTable) -> StagingTable:
        """NA is no class if the others are numbers, which is known only once all are read."""
        field = self._field(staging, len(self._used) - 1)
        if not (field.numeric and field.profile.unavailable):
            return staging

        def chunks() -> Iterator[Chunk]:
            for at in range(staging.chunks):
                columns, _, tags = staging.whole(at)
                columns = [
                    cells if isinstance(cells, Cells) else staging.column(at, index)
                    for index, cells in enumerate(columns)
                ]
                unknown = rows_with(self._unavailable, columns[-1])
                chunk = Chunk(columns, weight_of(tags), row_number_of(tags))
                yield chunk.without(unknown, "with no class", self.log)

        restaged = StagingTable(self.store, "restaged", chunks())
        staging.drop()
        return restaged

    def _field(self, staging: StagingTable, index: int, in_full: bool = False) -> Field:
        at, marks = self._used[index], self.options.decimal or ".,"
        name, method = self.frame.names[at], self._methods.get(at, self._methods.get(None))
        groups, parsed = staging.groups(index), None if in_full else staging.parsed(index)
        if parsed:
            chunks = (staging.column(chunk, index) for chunk in range(staging.chunks))
            groups, is_text = _first_values(chunks)
            marks = marks if is_text else "."
        profile = profile_of(groups, self._missing, self._unavailable, marks)
        declared, kept = name in self.frame.categorical, at in self._kept
        return Field(
            index, name, self.frame.named, profile, method, declared, kept, at == 0, parsed
        )

    def _suggest_layout(self, staging: StagingTable, fields: list[Field]) -> None:
        """Baskets that are padded, or in long form, also pass for a table."""
        if self.options.layout or self.options.target:
            return
        if self.log.skipped["with no class"] > staging.rows:
            self.log.notes.append(
                "Most rows have no class; --target chooses another column, and --layout baskets "
                "reads each row as a list of items."
            )
        if self.frame.named:
            note_order_lines(fields, lambda f: self._field(staging, f.index, True), self.log)

    def _require_rows(self, staging: StagingTable) -> None:
        if staging.rows:
            return
        if self.log.skipped["with no class"]:
            name = self.frame.names[self._used[-1]]
            raise UsageError(
                f"No row has a value of {name!r}; choose another column with --target."
            )
        if self.log.skipped["with no weight"]:
            raise UsageError("No row has a weight above 0; check the --weight column.")
        raise UsageError(f"There are no rows in {self.log.source}; give a table that has some.")

    def _require_columns(self, columns: dict[int, Column]) -> None:
        if len(self.frame.names) == 1:
            raise UsageError(
                f"{self.log.source} has only one column, and a rule needs two; check "
                "--delimiter, or give --layout baskets if each row is a list of items."
            )
        if not columns:
            raise UsageError("No column can give a condition; keep some with --categorical.")

    def _pack(self, staging: StagingTable, columns: dict[int, Column]) -> Table:
        sizes = tuple(len(column.values) for column in columns.values())
        layout, firsts = Layout.of_table(sizes, self._has_class), first_items(columns.values())
        fields = list(range(1, len(sizes) + 1 - self._has_class)) + [0] * self._has_class
        coders = [Coder(column, self._missing) for column in columns.values()]
        item_counts = np.zeros(firsts[-1], np.int64)
        writer = self.store.writer(TUPLES, 0, "rows", np.empty((0, layout.words + 1), np.int64))
        for chunk in range(staging.chunks):
            self.log.progress("storing rows", chunk, staging.chunks)
            cells, counts, tags = staging.whole(chunk)
            words = np.zeros((layout.words + 1, len(tags)), np.int64)
            words[-1] = tags
            for index, coder, field, first in zip(columns, coders, fields, firsts, strict=False):
                places = coder.places(cells[index].values).astype(np.int64)
                present = places != NO_ITEM
                np.add.at(
                    item_counts, first + places[present], counts[index][present].astype(np.int64)
                )
                bits = (places + 1) << layout.fields[field, SHIFT]
                words[layout.fields[field, WORD]] |= bits.take(cells[index].codes)
            writer.append(np.ascontiguousarray(words.T))
        return Table(sizes, self._has_class, writer.close(), item_counts, staging.total)


def _first_values(chunks: Iterator[Any]) -> tuple[Iterator[tuple[Texts, Array]], bool]:
    """A parsed column's first few values with their counts, and whether they came as text."""
    for parsed in chunks:
        present = ~np.isnan(parsed.numbers)
        if present.any():
            values, codes = as_cells(parsed.where(present & (np.cumsum(present) <= _SAMPLE)))
            return iter([(values, np.bincount(codes))]), parsed.texts.size > 0
    return iter(()), False
