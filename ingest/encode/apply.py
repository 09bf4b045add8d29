"""Other data, coded by a stored schema: for a holdout test, and for prediction."""

import functools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ...errors import UsageError
from ...jit import Array
from ...model import names as naming
from ...model.column import FLOATS, Column
from ...model.layout import NO_ITEM
from ...model.rows import RowBatch, starts_of
from ...model.schema import PARTIAL, Schema
from ...options.input import Format
from ...storage import scratch_store
from ..cells import Cells, StringSet, cells_of
from ..direct_parsing import NumberParser
from ..log import ReadingLog
from ..readers.frame import Frame
from ..readers.lists import ListReader
from ..readers.longform import gather
from ..readers.source import default_layout, markers_of, opened
from ..texts import Dictionary, Texts
from .baskets import row_batch
from .chunks import batch_weights, next_row_numbers, spacing_rows
from .coder import Coder
from .passthrough import KeptRows, kept_columns
from .unseen import UnseenTally

_MOST_TESTS = 1 << 22  # rows times conditions, in a batch

# A column's distinct cells and each row's place among them, or else its rows' cells and None.
_Coded = tuple[Array, Array | None]


class WantedColumns(NamedTuple):
    """What a caller wants of the source, beyond its coded rows."""

    columns: Collection[str | None] | None = None  # that it must have, if not all of the schema's
    keep: Sequence[str] = ()  # columns to copy, as a user names them


_ALL_COLUMNS = WantedColumns()


@dataclass(frozen=True, eq=False)
class CodedBatch:
    """Source rows in order, coded by the schema. None is dropped, and a weight may be 0."""

    batch: Any  # the Arrow record batch as read, under tidy names; None in long form
    schema: Schema
    coded: Sequence[_Coded | None]  # for each of the schema's columns, if the source has it
    class_cells: Cells | None  # if the source has the class column; a missing class is empty
    weights: Array  # int64[row]
    numbers: Array  # int64[row]: its place in the source, from 1
    usable: Array  # bool[row]: loading would keep it, as it is not blank and has class and weight
    baskets: RowBatch | None = None
    places: Sequence[int | None] = ()  # of the schema's columns in `batch`
    kept: dict[str, Any] = field(default_factory=dict)  # Arrow arrays, for `WantedColumns.keep`

    @functools.cached_property
    def cells(self) -> list[Array | None]:
        """Each of the schema's columns as `Condition.mask` takes it, or None if it is absent."""
        return [None if coded is None else _by_row(*coded) for coded in self.coded]

    @functools.cached_property
    def items(self) -> Array | None:
        """A table's int32[row, schema column], with NO_ITEM for a missing, unseen or raw cell."""
        if self.baskets is not None:
            return None
        items = np.full((len(self.coded), len(self.weights)), NO_ITEM, np.int32)
        for index, (column, coded) in enumerate(zip(self.schema.columns, self.coded, strict=True)):
            if coded is not None and column.dtype is None:
                places, first = coded[0], self.schema.first_items[index]
                items[index] = _by_row(np.where(places < 0, NO_ITEM, places + first), coded[1])
        return np.ascontiguousarray(items.T)

    @functools.cached_property
    def rows(self) -> RowBatch:
        """Every row's known items, the class among them. A condition that it meets is an item."""
        if self.baskets is not None:
            return self.baskets
        if conditions := self.schema.conditions:
            index_of = {column.name: at for at, column in enumerate(self.schema.columns)}
            met = np.zeros((len(conditions), len(self.weights)), bool)
            for item, condition in enumerate(conditions):
                index = index_of[condition.column or ""]
                if (coded := self.coded[index]) is not None:
                    mask = condition.mask(self.schema.columns[index], coded[0])
                    met[item] = _by_row(mask, coded[1])
            return RowBatch.of_masks(met, self.weights, self.numbers)
        assert self.items is not None
        known = self.items != NO_ITEM
        return RowBatch(starts_of(known.sum(axis=1)), self.items[known], self.weights, self.numbers)

    @property
    def usable_rows(self) -> RowBatch:
        """The rows that a holdout test counts."""
        return self.rows if self.usable.all() else self.rows.where(self.usable)

    @property
    def classes(self) -> list[str] | None:
        """Each row's class as text, also if the schema has not seen it. Empty if it is missing."""
        if self.class_cells is None:
            return None
        texts = np.array(self.class_cells.values.to_list(), object)
        return texts[self.class_cells.codes].tolist()  # type: ignore[no-any-return]


def _by_row(cells: Array, codes: Array | None) -> Array:
    return cells if codes is None else cells.take(codes)


def apply_schema(
    source: Any, options: Format, schema: Schema, needs: WantedColumns = _ALL_COLUMNS
) -> Iterator[CodedBatch]:
    """Columns are matched by name, or by place if the source has no names. The class may be absent.

    If the schema has conditions, so may any column that they do not name. A batch is a few MB.
    After the last, it warns of each column that was mostly values never seen.
    """
    log = ReadingLog(layout=_layout(source, options, schema))
    with opened(source, options, log, schema) as frame:
        yield from apply_to_frame(frame, options, schema, log, needs)


def apply_to_frame(
    frame: Frame, options: Format, schema: Schema, log: ReadingLog, needs: WantedColumns
) -> Iterator[CodedBatch]:
    """The same for an open source."""
    missing = StringSet({*schema.markers, *markers_of(options)})
    for name in ("weight", "id_column", "item_column") if log.layout == "long" else ("weight",):
        column = schema.options.get(name)
        if column and not getattr(options, name) and naming.matches(column, frame.names):
            options = replace(options, **{name: column})
    code = _table if schema.columns else _baskets
    return code(frame, options, schema, missing, log, needs)


def _layout(source: Any, options: Format, schema: Schema) -> str:
    if schema.columns:
        if options.layout not in (None, "table"):
            raise UsageError("These rules are about a table's columns, so leave out --layout.")
        return "table"
    if options.layout == "table":
        raise UsageError("These rules are about baskets, so give --layout baskets, long or onehot.")
    layout = options.layout or default_layout(source, options)
    return (schema.options.get("layout") or "baskets") if layout == "table" else layout


def _is_nameless(names: Sequence[str]) -> bool:
    return list(names) == naming.numbered(len(names))


def _table(
    frame: Frame,
    options: Format,
    schema: Schema,
    missing: StringSet,
    log: ReadingLog,
    needs: WantedColumns,
) -> Iterator[CodedBatch]:
    tallies = [
        UnseenTally(
            f"In {log.source}, the column {column.name!r} has",
            column.values if column.cuts is None else (),
            PARTIAL in schema.options and column.cuts is None and column.dtype is None,
        )
        for column in schema.columns
    ]
    places = _places(frame, schema, log, needs.columns)
    coders = [Coder(column, missing) for column in schema.columns]
    weight = None if options.weight is None else frame.find(options.weight)
    target = len(places) - 1 if schema.has_class else None
    parser = NumberParser([*schema.markers, *markers_of(options)])
    step = max(1, _MOST_TESTS // max(1, len(schema.conditions)))
    batches = (piece().rename_columns(frame.names) for piece in frame.pieces)
    for batch in (b.slice(at, step) for b in batches for at in range(0, b.num_rows or 1, step)):
        coded: list[_Coded | None] = [None] * len(places)
        read: dict[int, Cells] = {}
        for index, at in enumerate(places):
            if at is None:
                continue
            array, coder, column = batch.column(at), coders[index], schema.columns[index]
            mark = _mark(array, frame, options, schema)
            numbers = None if index == target else _parsed(parser, array, column, mark)
            if numbers is not None:
                coded[index] = (numbers if column.dtype else coder.intervals(numbers)), None
                tallies[index].filled += len(numbers)
            else:
                read[at] = values, codes = cells_of(array, frame.names[at])
                coded[index] = (cells := coder.cells(values, mark)), codes
                filled = coder.filled(values)
                unseen = filled & (column.is_missing(cells) if column.dtype else cells < 0)
                tallies[index].add(values, codes, filled, unseen)
        weights = batch_weights(batch, weight, missing, options.decimal)
        usable, classes = weights > 0, None
        if target is not None and (at := places[target]) is not None:
            classes = _classes(read[at], coders[-1])
            usable &= (np.diff(classes.values.offsets) > 0)[classes.codes]
        elif (blank := spacing_rows(frame, batch, read)) is not None:
            usable &= ~blank
        numbers = next_row_numbers(batch.num_rows, log)
        kept = kept_columns(frame, batch, needs.keep)
        yield CodedBatch(
            batch, schema, coded, classes, weights, numbers, usable, None, places, kept
        )
    tested = {condition.column for condition in schema.conditions}
    for column, tally in zip(schema.columns, tallies, strict=True):
        if column.name in tested or not tested:
            tally.warn()


def _parsed(parser: NumberParser, array: Any, column: Column, mark: str | None) -> Array | None:
    """The numbers or dates of a column that is raw or cut, if they can be had the short way."""
    if column.dtype is None and (column.cuts is None or not pa.types.is_primitive(array.type)):
        return None
    parsed = parser.typed(array) or (
        parser.text(array) if (mark or column.decimal) == "." else None
    )
    return parsed.numbers if parsed and parsed.numbers.dtype == (column.dtype or FLOATS) else None


def _mark(array: Any, frame: Frame, options: Format, schema: Schema) -> str | None:
    """The decimal mark of a source's column, or None if it may be that of the schema."""
    if pa.types.is_floating(array.type) or pa.types.is_decimal(array.type):
        return "."
    return options.decimal or ("." if frame.delimiter == "," != schema.delimiter else None)


def _classes(cells: Cells, coder: Coder) -> Cells:
    absent = ~coder.filled(cells.values)
    if not absent.any():
        return cells
    values = Dictionary()
    texts = zip(cells.values.to_list(), absent.tolist(), strict=True)
    codes = values.add(Texts.of("" if is_absent else text for text, is_absent in texts))
    return Cells(values.values(), codes[cells.codes])


def _places(
    frame: Frame, schema: Schema, log: ReadingLog, used: Collection[str | None] | None
) -> list[int | None]:
    """Where the source has each of the schema's columns."""
    wanted = [column.name for column in schema.columns]
    needed = wanted[: len(wanted) - schema.has_class]
    names = frame.names
    if not names:
        raise UsageError(f"There are no rows in {log.source}; give data that has some.")
    foreign = _is_nameless(schema.source_columns) and not set(needed) <= set(names)
    if not frame.named or foreign:
        every = list(schema.source_columns) or wanted
        unlabelled = [name for name in every if name not in wanted[len(needed) :]]
        orders = [
            order for order in (every, unlabelled, wanted, needed) if len(order) == len(names)
        ]
        if not orders:
            raise UsageError(
                f"{log.source} has {len(names):,} columns, and the rules were mined from "
                f"{len(unlabelled):,}{' and a class' * schema.has_class}; give those, in order."
            )
        names = orders[0]
    exact = {name: at for at, name in enumerate(names)}
    places: list[int | None] = []
    for name in wanted:
        found = [exact[name]] if name in exact else naming.matches(name, names)
        found = [at for at in found if names[at] == name or names[at] not in wanted]
        places.append(found[0] if len(found) == 1 else None)
    if used is None:
        used = {condition.column for condition in schema.conditions} or set(needed)
    if absent := [n for n, at in zip(needed, places, strict=False) if at is None and n in used]:
        raise UsageError(
            f"{log.source} lacks the column{'s' * (len(absent) > 1)} {naming.listing(absent)}, "
            "which the rules use; add what is missing, empty if need be."
        )
    return places


def _baskets(
    frame: Frame,
    options: Format,
    schema: Schema,
    missing: StringSet,
    log: ReadingLog,
    needs: WantedColumns,
) -> Iterator[CodedBatch]:
    known = Dictionary(Texts.of(schema.products))
    tally = UnseenTally(
        f"In {log.source}, the items are", schema.products, PARTIAL in schema.options
    )

    def number_items(values: Texts, codes: Array | None = None) -> Array:
        filled, items = ~missing.among(values), known.find(values)
        tally.add(values, codes, filled, filled & (items < 0))
        return np.where(filled, items, NO_ITEM)

    if log.layout == "long":
        with scratch_store() as store, KeptRows.of(frame, needs.keep) as waiting:
            for owners, items, numbers in gather(frame, options, missing, store, log, number_items):
                ones = np.ones(len(numbers), np.int64)
                rows = row_batch(starts_of(np.bincount(owners)), items, ones, numbers)
                kept = waiting.at(numbers)
                yield CodedBatch(None, schema, (), None, ones, numbers, ones > 0, rows, kept=kept)
        tally.warn()
        return
    ignore = [name for name in schema.options.get("ignored", ()) if name in frame.names]
    reader = ListReader(frame, options, ignore, missing, log)
    for cells, owners, weights, numbers, blank, batch in reader.batches(frame, log):
        starts = starts_of(np.bincount(owners, minlength=len(weights)))
        rows = row_batch(starts, number_items(*cells)[cells.codes], weights, numbers)
        usable, kept = ~blank & (weights > 0), kept_columns(frame, batch, needs.keep)
        yield CodedBatch(batch, schema, (), None, weights, numbers, usable, rows, kept=kept)
    tally.warn()
