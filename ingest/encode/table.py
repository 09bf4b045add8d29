"""Loads a table: stage its cells, decide each column, then pack the rows."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np

from ...errors import UsageError
from ...jit import Array
from ...model.column import DATES, TIME_OF_DAY, Column
from ...model.layout import row_number_of, weight_of
from ...model.names import numbered
from ...model.numbers import NOT_AVAILABLE
from ...model.raw import RawTable
from ...model.rows import Table
from ...model.schema import Schema
from ...options.input import Input
from ...scheduler import Pool
from ..cells import Cells, StringSet, cells_of
from ..direct_parsing import as_cells
from ..inference.basket_detection import note_order_lines
from ..inference.columns import SchemaBuilder
from ..inference.profile import profile_of
from ..inference.staged_column import StagedColumn, choose_marks
from ..log import ReadingLog
from ..readers.frame import Frame
from ..readers.source import markers_of
from ..sections import SectionFailed, Sections
from ..texts import Texts
from .chunks import Chunk, rows_with
from .packing import pack_table
from .raw import store_raw
from .stager import TableStager
from .staging import StagingTable

_SAMPLE = 64  # cells of a parsed column that are profiled


@dataclass
class TableLoader:
    frame: Frame
    options: Input
    pool: Pool
    log: ReadingLog
    raw: bool
    sections: Sections | None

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
        self._choose_columns()
        uncut = set(filter(self._stays_uncut, self._used[: len(self._used) - self._has_class]))
        if self.options.target is None:
            self._pass_over_padding()
            uncut.discard(self._used[-1] if self._has_class else -1)
        stager = TableStager(self.options, self._used, uncut, self._weight, self._has_class)
        staging = self._stage(stager, threads)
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
                if column.dtype == DATES and self._used[index] in stager.times:
                    columns[index] = replace(column, date_order=TIME_OF_DAY)
            progress = self.log.progress
            table = store_raw(staging, columns, self._missing, self.pool.store, memory, progress)
            kept = table.columns
        else:
            table = pack_table(self.pool, staging, columns, self._has_class, markers)
            kept = tuple(columns.values())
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

    def _stage(self, stager: TableStager, threads: int) -> StagingTable:
        frame, store, log = self.frame, self.pool.store, self.log
        if self.sections:
            with suppress(SectionFailed):
                whole = StagingTable()
                for section, before in self.sections.staged(self.pool, frame, log, stager.section):
                    whole.extend(section.attach(store), before)
                return whole
        return stager.stage(frame, store, log, "staged", threads)

    def _stays_uncut(self, at: int) -> bool:
        method = self._methods.get(at, self._methods.get(None))
        coded = at in self._kept or self.frame.names[at] in self.frame.categorical
        return self.raw and not coded and (method is None or method.name == "none")

    def _pass_over_padding(self) -> None:
        """Delimiters at the end of each line make nameless, empty columns, which are no target."""
        defaults = numbered(len(self.frame.names))

        def is_padding(at: int) -> bool:
            if self.frame.names[at] != defaults[at] or (batch := self.frame.peek()) is None:
                return False
            return not len(cells_of(batch.column(at), defaults[at]).values.data)

        for at in reversed(self._used):
            if not is_padding(at):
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

        restaged = StagingTable.of(self.pool.store, "restaged", chunks())
        staging.drop()
        return restaged

    def _field(self, staging: StagingTable, index: int, in_full: bool = False) -> StagedColumn:
        at, marks = self._used[index], self.options.decimal or ".,"
        name, method = self.frame.names[at], self._methods.get(at, self._methods.get(None))
        groups, parsed = staging.groups(index), None if in_full else staging.parsed(index)
        if parsed:
            chunks = (staging.column(chunk, index) for chunk in range(staging.chunks))
            groups, is_text = _first_values(chunks)
            marks = marks if is_text else "."
        profile = profile_of(groups, self._missing, self._unavailable, marks)
        declared, kept = name in self.frame.categorical, at in self._kept
        return StagedColumn(
            index, name, self.frame.named, profile, method, declared, kept, at == 0, parsed
        )

    def _suggest_layout(self, staging: StagingTable, fields: list[StagedColumn]) -> None:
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


def _first_values(chunks: Iterator[Any]) -> tuple[Iterator[tuple[Texts, Array]], bool]:
    """A parsed column's first few values with their counts, and whether they came as text."""
    for parsed in chunks:
        present = ~np.isnan(parsed.numbers)
        if present.any():
            values, codes = as_cells(parsed.where(present & (np.cumsum(present) <= _SAMPLE)))
            return iter([(values, np.bincount(codes))]), parsed.texts.size > 0
    return iter(()), False
