"""Loads a table: stage its cells, decide each column, then pack the rows."""

from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from ...errors import UsageError
from ...jit import Array
from ...model.column import Column
from ...model.layout import LOW, NO_ITEM, SHIFT, WORD, Layout
from ...model.names import numbered
from ...model.numbers import NOT_AVAILABLE
from ...model.rows import TUPLES, Table
from ...model.schema import Schema
from ...options.input import Input
from ...storage import PageStore
from ..account import Account
from ..cells import Cells, Words, cells_of
from ..inference.columns import Planner
from ..inference.profile import profile_of
from ..inference.study import Study, choose_marks
from ..readers.frame import Frame
from ..readers.heading import likely_long_columns, numbers_places
from ..readers.source import markers_of
from .chunks import Chunk, Stage, batch_weights, rows_with, spacing_rows, take_numbers
from .coder import Coder, first_items


@dataclass
class TableLoader:
    frame: Frame
    options: Input
    store: PageStore
    account: Account

    def load(
        self,
        want_class: bool,
        memory: int,
        threads: int,
        min_support: Fraction | None,
        min_count: int | None,
    ) -> tuple[Schema, Table]:
        markers = markers_of(self.options)
        self._missing = Words(markers)
        self._has_class = want_class or self.options.target is not None
        self._unavailable = Words(NOT_AVAILABLE)
        self._choose_columns()
        with closing(self._chunks(threads)) as chunks:  # so that an error stops the threads
            stage = Stage(self.store, "staged", chunks)
        if self._has_class and stage.rows:
            stage = self._without_unavailable_classes(stage)
        self._require_rows(stage)
        self._suggest_layout(stage)
        studies = [self._study(stage, index) for index in range(len(self._used))]
        choose_marks(studies, self.frame.delimiter, self.account)
        support = Fraction(min_count, stage.total) if min_count else min_support
        planner = Planner(stage, markers, memory, support, self.account)
        columns = planner.plan(studies, self._has_class)
        self._require_columns(columns)
        table = self._pack(stage, columns)
        stage.drop()
        self.account.rows, self.account.total = stage.rows, stage.total
        names = tuple(self.frame.names)
        return Schema(tuple(columns.values()), self._has_class, (), markers, names), table

    def _choose_columns(self) -> None:
        """`_used` lists the source's columns to stage, with a named target last."""
        options, find = self.options, self.frame.find
        if options.item_column:
            raise UsageError("--item-column is for --layout long, which also takes --id-column.")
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
        unused = {self._weight, *map(find, filter(None, [*options.ignore, options.id_column]))}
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
        account, names, used = self.account, self.frame.names, list(self._used)

        def encode(batch: Any) -> tuple[dict[int, Cells], Array, Array | None]:
            columns = {at: cells_of(batch.column(at), names[at]) for at in used}
            weights = batch_weights(batch, self._weight, self._missing, self.options.decimal)
            return columns, weights, spacing_rows(self.frame, batch, columns)

        for columns, weights, blank in self.frame.map(encode, threads):
            if not account.rows_read and len(weights) and self.options.target is None:
                self._pass_over_padding(columns)
            numbers = take_numbers(len(weights), account)
            chunk = Chunk([columns[at] for at in self._used], weights, numbers)
            chunk = chunk.without(blank, "blank", account)
            if self._weight is not None:
                chunk = chunk.without(chunk.weights == 0, "with no weight", account)
            if self._has_class:
                unknown = rows_with(self._missing, chunk.columns[-1])
                chunk = chunk.without(unknown, "with no class", account)
            yield chunk

    def _pass_over_padding(self, columns: dict[int, Cells]) -> None:
        """Delimiters at the end of each line make nameless, empty columns, which are no target."""
        defaults = numbered(len(self.frame.names))
        for at in reversed(self._used):
            if self.frame.names[at] != defaults[at] or len(columns[at].values.data):
                self._used.remove(at)
                self._used.append(at)
                return

    def _without_unavailable_classes(self, stage: Stage) -> Stage:
        """NA is no class if the others are numbers, which is known only once all are read."""
        study = self._study(stage, len(self._used) - 1)
        if not (study.numeric and study.profile.unavailable):
            return stage

        def chunks() -> Iterator[Chunk]:
            for columns, _, tags in map(stage.whole, range(stage.chunks)):
                unknown = rows_with(self._unavailable, columns[-1])
                chunk = Chunk(columns, tags & LOW, tags >> 32)
                yield chunk.without(unknown, "with no class", self.account)

        restaged = Stage(self.store, "restaged", chunks())
        stage.drop()
        return restaged

    def _study(self, stage: Stage, index: int) -> Study:
        at, marks = self._used[index], self.options.decimal or ".,"
        name, method = self.frame.names[at], self._methods.get(at, self._methods.get(None))
        profile = profile_of(stage.groups(index), self._missing, self._unavailable, marks)
        declared, kept = name in self.frame.categorical, at in self._kept
        return Study(index, name, self.frame.named, profile, method, declared, kept)

    def _suggest_layout(self, stage: Stage) -> None:
        """Baskets that are padded, or in long form, also pass for a table."""
        if self.options.layout or self.options.target or not self.frame.named:
            return
        names, unlabelled = self.frame.names, self.account.skipped["with no class"]
        if unlabelled > stage.rows and numbers_places(names):
            raise UsageError(
                f"The rows of {self.account.source} look like lists of items, padded to one "
                "length; give --layout baskets, or --layout table if they are not."
            )
        if unlabelled > stage.rows:
            self.account.notes.append("Most rows have no class; --target chooses another column.")
        ids, items = likely_long_columns(names)
        if ids is not None and items is not None and stage.rows > 1:
            self.account.notes.append(
                f"If each row is one item of the basket in {names[ids]!r}, give --layout long."
            )

    def _require_rows(self, stage: Stage) -> None:
        if stage.rows:
            return
        if self.account.skipped["with no class"]:
            name = self.frame.names[self._used[-1]]
            raise UsageError(
                f"No row has a value of {name!r}; choose another column with --target."
            )
        if self.account.skipped["with no weight"]:
            raise UsageError("No row has a weight above 0; check the --weight column.")
        raise UsageError(f"There are no rows in {self.account.source}; give a table that has some.")

    def _require_columns(self, columns: dict[int, Column]) -> None:
        if len(self.frame.names) == 1:
            raise UsageError(
                f"{self.account.source} has only one column, and a rule needs two; check "
                "--delimiter, or give --layout baskets if each row is a list of items."
            )
        if not columns:
            raise UsageError("No column can give a condition; keep some with --categorical.")

    def _pack(self, stage: Stage, columns: dict[int, Column]) -> Table:
        sizes = tuple(len(column.values) for column in columns.values())
        layout, firsts = Layout.of_table(sizes, self._has_class), first_items(columns.values())
        fields = list(range(1, len(sizes) + 1 - self._has_class)) + [0] * self._has_class
        coders = [Coder(column, self._missing) for column in columns.values()]
        item_counts = np.zeros(firsts[-1], np.int64)
        writer = self.store.writer(TUPLES, 0, "rows", np.empty((0, layout.words + 1), np.int64))
        for chunk in range(stage.chunks):
            self.account.progress("storing rows", chunk, stage.chunks)
            cells, counts, tags = stage.whole(chunk)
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
        return Table(sizes, self._has_class, writer.close(), item_counts, stage.total)
