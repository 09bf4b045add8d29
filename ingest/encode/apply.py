"""Other data, coded by a stored schema: for a holdout test, and for prediction."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from ...errors import UsageError
from ...jit import Array
from ...model import names as naming
from ...model.layout import NO_ITEM
from ...model.numbers import NOT_AVAILABLE, is_number
from ...model.rows import RowBatch
from ...model.schema import Schema
from ...options.input import Format
from ...storage import PageStore
from ..account import Account
from ..cells import Cells, Words, cells_of, view
from ..readers.frame import Frame
from ..readers.lists import read_lists
from ..readers.longform import gather
from ..readers.source import default_layout, markers_of, opened
from ..texts import Dictionary, Texts, starts_of
from .baskets import row_batch
from .chunks import batch_weights, spacing_rows, take_numbers
from .coder import Coder, first_items


@dataclass(frozen=True, eq=False)
class Applied:
    """Some rows of the source, in order. None is dropped, and a weight may be 0."""

    batch: Any  # the Arrow record batch as read, under tidy names; None in long form
    items: Array | None  # tables: int32[row, schema column], NO_ITEM if missing or unseen
    class_cells: Cells | None  # if the source has the class column; a missing class is empty
    weights: Array  # int64[row]
    numbers: Array  # int64[row]: its place in the source, from 1
    usable: Array  # bool[row]: loading would keep it, as it is not blank and has class and weight
    baskets: RowBatch | None = None

    @property
    def rows(self) -> RowBatch:
        """Every row's known items, the class among them."""
        if self.baskets is not None:
            return self.baskets
        assert self.items is not None
        known = self.items != NO_ITEM
        return RowBatch(starts_of(known.sum(axis=1)), self.items[known], self.weights, self.numbers)

    @property
    def usable_rows(self) -> RowBatch:
        """The rows that a holdout test counts."""
        rows, kept = self.rows, self.usable
        if kept.all():
            return rows
        lengths = np.diff(rows.starts)
        items = rows.items[np.repeat(kept, lengths)]
        return RowBatch(starts_of(lengths[kept]), items, rows.weights[kept], rows.numbers[kept])

    @property
    def classes(self) -> list[str] | None:
        """Each row's class as text, also if the schema has not seen it. Empty if it is missing."""
        if self.class_cells is None:
            return None
        texts = np.array(self.class_cells.values.to_list(), object)
        return texts[self.class_cells.codes].tolist()  # type: ignore[no-any-return]


def apply_schema(source: Any, options: Format, schema: Schema) -> Iterator[Applied]:
    """Columns are matched by name, or by place if the source has no names. The class may be absent.

    A batch is a few MB.
    """
    missing = Words({*schema.markers, *markers_of(options)})
    account = Account(layout=_layout(source, options, schema))
    with opened(source, options, account, schema) as frame:
        names = ("weight", "id_column", "item_column") if account.layout == "long" else ("weight",)
        for name in names:
            column = schema.options.get(name)
            if column and not getattr(options, name) and naming.matches(column, frame.names):
                options = replace(options, **{name: column})
        code = _table if schema.columns else _baskets
        yield from code(frame, options, schema, missing, account)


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
    frame: Frame, options: Format, schema: Schema, missing: Words, account: Account
) -> Iterator[Applied]:
    places, firsts = _places(frame, schema, account), first_items(schema.columns)
    coders = [Coder(column, missing) for column in schema.columns]
    weight = None if options.weight is None else frame.find(options.weight)
    target = len(places) - 1 if schema.has_class else None
    # A marker such as -999 is text, so it rules out cutting a frame's numbers as they are.
    unmarked = not any(map(is_number, [*schema.markers, *options.missing]))
    for piece in frame.pieces:
        batch = piece().rename_columns(frame.names)
        items = np.full((len(places), batch.num_rows), NO_ITEM, np.int32)
        read: dict[int, Cells] = {}
        for index, at in enumerate(places):
            if at is None:
                continue
            array, coder = batch.column(at), coders[index]
            is_cut = schema.columns[index].cuts is not None and index != target
            if is_cut and unmarked and array.type in (pa.float64(), pa.int64()):
                items[index] = _items(coder.intervals(_floats(array)), firsts[index])
            else:
                read[at] = values, codes = cells_of(array, frame.names[at])
                found = coder.places(values, _mark(array, frame, options, schema))
                items[index] = _items(found, firsts[index]).take(codes)
        weights = batch_weights(batch, weight, missing, options.decimal)
        usable, classes = weights > 0, None
        if target is not None and (at := places[target]) is not None:
            classes = _classes(read[at], schema.columns[-1].numeric, missing)
            usable &= (np.diff(classes.values.offsets) > 0)[classes.codes]
        elif (blank := spacing_rows(frame, batch, read)) is not None:
            usable &= ~blank
        numbers = take_numbers(batch.num_rows, account)
        yield Applied(batch, np.ascontiguousarray(items.T), classes, weights, numbers, usable)


def _items(places: Array, first: int) -> Array:
    return np.where(places == NO_ITEM, NO_ITEM, places + first)


def _mark(array: Any, frame: Frame, options: Format, schema: Schema) -> str | None:
    """The decimal mark of a source's column, or None if it may be that of the schema."""
    if pa.types.is_floating(array.type) or pa.types.is_decimal(array.type):
        return "."
    return options.decimal or ("." if frame.delimiter == "," != schema.delimiter else None)


def _floats(array: Any) -> Array:
    if array.null_count:
        array = array.cast(pa.float64(), safe=False).fill_null(np.nan)
    return view(array, np.float64 if array.type == pa.float64() else np.int64).astype(np.float64)


def _classes(cells: Cells, numeric: bool, missing: Words) -> Cells:
    absent = missing.among(cells.values)
    if numeric:
        absent |= Words(NOT_AVAILABLE).among(cells.values)
    if not absent.any():
        return cells
    values = Dictionary()
    texts = zip(cells.values.to_list(), absent.tolist(), strict=True)
    codes = values.add(Texts.of("" if is_absent else text for text, is_absent in texts))
    return Cells(values.values(), codes[cells.codes])


def _places(frame: Frame, schema: Schema, account: Account) -> list[int | None]:
    """Where the source has each of the schema's columns."""
    wanted = [column.name for column in schema.columns]
    needed = wanted[: len(wanted) - schema.has_class]
    names = frame.names
    if not names:
        raise UsageError(f"There are no rows in {account.source}; give data that has some.")
    foreign = _is_nameless(schema.source_columns) and not set(needed) <= set(names)
    if not frame.named or foreign:
        every = list(schema.source_columns) or wanted
        unlabelled = [name for name in every if name not in wanted[len(needed) :]]
        orders = [
            order for order in (every, unlabelled, wanted, needed) if len(order) == len(names)
        ]
        if not orders:
            raise UsageError(
                f"{account.source} has {len(names):,} columns, and the rules were mined from "
                f"{len(unlabelled):,}{' and a class' * schema.has_class}; give those, in order."
            )
        names = orders[0]
    exact = {name: at for at, name in enumerate(names)}
    places: list[int | None] = []
    for name in wanted:
        found = [exact[name]] if name in exact else naming.matches(name, names)
        found = [at for at in found if names[at] == name or names[at] not in wanted]
        places.append(found[0] if len(found) == 1 else None)
    if absent := [name for name, at in zip(needed, places, strict=False) if at is None]:
        raise UsageError(
            f"{account.source} lacks the column{'s' * (len(absent) > 1)} {naming.listing(absent)}, "
            "which the rules use; add what is missing, empty if need be."
        )
    return places


def _baskets(
    frame: Frame, options: Format, schema: Schema, missing: Words, account: Account
) -> Iterator[Applied]:
    known = Dictionary(Texts.of(schema.products))

    def number_items(values: Texts) -> Array:
        return np.where(missing.among(values), NO_ITEM, known.find(values))

    if account.layout == "long":
        with (
            tempfile.TemporaryDirectory(prefix="rulevault-") as folder,
            PageStore.create(folder) as store,
        ):
            for owners, items, numbers in gather(
                frame, options, missing, store, account, number_items
            ):
                ones = np.ones(len(numbers), np.int64)
                rows = row_batch(owners, items, ones, numbers)
                yield Applied(None, None, None, ones, numbers, ones > 0, rows)
        return
    ignore = [name for name in schema.options.get("ignored", ()) if name in frame.names]
    for cells, owners, weights, numbers, blank, batch in read_lists(
        frame, options, ignore, missing, account
    ):
        rows = row_batch(owners, number_items(cells.values)[cells.codes], weights, numbers)
        yield Applied(batch, None, None, weights, numbers, ~blank & (weights > 0), rows)
