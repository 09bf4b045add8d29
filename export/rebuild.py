"""Turns an export into a result again, so that it can be filtered and applied with no store.

An export does not say what its columns were. Their names come from the new rows, and their types
from the conditions on them and from the first of those rows.
"""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from ..errors import UsageError
from ..ingest.cells import StringSet, cells_of
from ..ingest.dates import YEAR_FIRST, date_orders
from ..ingest.inference.discretize import labels as interval_labels
from ..ingest.log import ReadingLog
from ..ingest.numbers import sort_values
from ..ingest.readers.frame import Frame
from ..ingest.readers.source import default_layout, markers_of, opened
from ..jit import Array
from ..model import families
from ..model import names as naming
from ..model.column import DATES, FLOATS, INTEGERS, Column
from ..model.conditions import Condition, ConditionParse, exact_number, likeliest_parse
from ..model.goal import Goal
from ..model.layout import MAX_ROWS, NO_ITEM, Layout, antecedent_count_of, count_of
from ..model.numbers import NOT_AVAILABLE, is_number
from ..model.rows import Baskets
from ..model.rules import RuleBatch, RuleBucket
from ..model.schema import PARTIAL, Schema
from ..model.stored import StoredResult
from ..options.base import flag
from ..options.engine import Resources
from ..options.input import Format
from ..options.query import COUNT_FILTERS, ROW_FILTERS, SIZELESS_ORDERS, Query
from ..storage import Chain, PageStore, scratch_store
from .readback import ParsedExport

_SAMPLE = 1000  # distinct cells of a column
_CODE = re.compile(r"[+-]?0\d")  # a number with a leading zero is text


@contextmanager
def open_export(
    path: str, source: Any, options: Format, query: Query, resources: Resources
) -> Iterator[tuple[StoredResult, Frame, ReadingLog]]:
    """The export as a result with no rows, and the source, opened for `apply_to_frame`."""
    export = ParsedExport(path, resources.memory // 8)
    _check_filters(export, query)
    labels = list(export.labels)
    log = ReadingLog(layout=options.layout or default_layout(source, options))
    readings = [likeliest_parse([], label) for label in labels] if log.layout == "table" else []
    if None in readings:
        if options.layout:
            product = labels[readings.index(None)]
            raise UsageError(f"{product!r} in {export.name} is no condition on a table's column.")
        log.layout = "baskets"
    if log.layout == "table":  # so far only a help in telling a header from data
        schema = Schema(source_columns=tuple({each.name for each in readings if each}))
    else:
        schema = Schema(products=tuple(sort_values(labels)))
    with opened(source, options, log, schema) as frame, scratch_store() as store:
        if log.layout == "table":
            schema, items = _table_schema(export, frame, options)
        else:
            items = [schema.product_items[label] for label in labels]
        schema = replace(schema, markers=markers_of(options), options={PARTIAL: True})
        yield _stored(export, schema, np.array([*items, NO_ITEM]), store, resources), frame, log


def _check_filters(export: ParsedExport, query: Query) -> None:
    for name in query.names:
        if name in ROW_FILTERS:
            raise UsageError(
                f"{flag(name)} needs the mined rows, which an export lacks; give the store, or "
                f"export with `rules STORE {flag(name)}`."
            )
        needs_sizes = query.sort not in SIZELESS_ORDERS if name == "sort" else True
        if name not in COUNT_FILTERS and needs_sizes and not export.has_sizes:
            raise UsageError(f"{flag(name)} needs the columns support and lift in {export.name}.")


def _table_schema(export: ParsedExport, frame: Frame, options: Format) -> tuple[Schema, list[int]]:
    """The schema, and the item of each label. Items are in the order that a store has them in."""
    readings = [r for label in export.labels if (r := likeliest_parse(frame.names, label))]
    by_column = defaultdict(list)
    for reading in readings:
        by_column[reading.name].append(reading)
    target = _target(export, readings)
    places = {name: naming.matches(name, frame.names) for name in by_column}
    names = sorted(
        by_column, key=lambda name: (name == target, not places[name], places[name], name)
    )
    batch = frame.peek()
    columns = {}
    for name in names:
        cells = batch.column(places[name][0]) if batch and places[name] else None
        columns[name] = _column(name, by_column[name], cells, frame, options)
    conditions = [reading.condition(columns[reading.name]) for reading in readings]
    tests = defaultdict(list)
    for condition in conditions:
        tests[condition.column or ""].append(condition)
    coded = [_coded(columns[name], tests[name]) for name in names]
    schema = Schema(
        tuple(column for column in coded if column),
        has_class=target is not None,
        source_columns=tuple(frame.names),
        delimiter=frame.delimiter,
    )
    if None in coded or any(reading.sign != "=" for reading in readings):
        in_order = (c for name in names for c in sorted(set(tests[name]), key=_subject_and_text))
        mixed = (
            columns[name] if columns[name].dtype else _with_values(columns[name], tests[name])
            for name in names
        )
        schema = replace(schema, columns=tuple(mixed), conditions=tuple(in_order))
    item_of = {schema.condition(item): item for item in range(schema.item_count)}
    return schema, [item_of[condition] for condition in conditions]


def _subject_and_text(condition: Condition) -> tuple[str, str]:
    return condition.subject, condition.text


def _target(export: ParsedExport, readings: Sequence[ConditionParse]) -> str | None:
    """The column that every rule predicts, if there is one."""
    predicted = {readings[n].name for lines in export for n in np.unique(lines.consequents)}
    return predicted.pop() if len(predicted) == 1 else None


def _column(
    name: str, readings: Sequence[ConditionParse], array: Any, frame: Frame, options: Format
) -> Column:
    """With no values yet. It is raw if a condition on it needs an order."""
    cells, filled = [], None
    if array is not None:
        values = cells_of(array, name).values
        filled = values.where(~StringSet([*markers_of(options), *NOT_AVAILABLE]).among(values))
        cells = filled.head(_SAMPLE).to_list()
    are_labels = any(ConditionParse(name, None, "=", cell).cuts for cell in cells)  # cut beforehand
    cuts = [cut for each in readings if not (are_labels and each.sign == "=") for cut in each.cuts]
    if any(each.part for each in readings) or not all(map(is_number, cuts)):
        orders = date_orders([filled]) if filled else []
        if len(orders) > 1 and YEAR_FIRST not in orders:
            raise UsageError(
                f"The dates in {name!r} may have the day or the month first, and an export does "
                "not say; write them like 2024-03-01, or apply the store."
            )
        return Column(name, (), dtype=DATES, date_order=(orders or [YEAR_FIRST])[0])
    has_commas = frame.delimiter == ";" and any("," in cell for cell in cells)
    mark = options.decimal or ("," if has_commas else ".")
    named = [v for each in readings if not cuts for v in each.condition(Column(name, ())).values]
    if cuts or (not named and cells and all(map(is_number, cells))):
        is_wide = any(isinstance(exact_number(cut), int) for cut in cuts)
        return Column(name, (), True, decimal=mark, dtype=INTEGERS if is_wide else FLOATS)
    is_numeric = bool(named) and all(is_number(v) and not _CODE.match(v) for v in named)
    return Column(name, (), is_numeric, decimal=mark)


def _coded(column: Column, conditions: Sequence[Condition]) -> Column | None:
    """The column as `mine` had it, if the conditions are values, or intervals that lie apart.

    Rows then cost a step a column to code, and not a step a condition.
    """
    if column.dtype is None:
        is_plain = all(len(each.values) == 1 and not each.negated for each in conditions)
        return _with_values(column, conditions) if is_plain else None
    if column.dtype == DATES or any(each.values or each.missing for each in conditions):
        return None
    ends: set[Any] = {end for each in conditions for end in (each.low, each.high)}
    cuts = tuple(sorted(ends - {None}))
    column = replace(column, values=interval_labels(cuts), cuts=cuts, dtype=None)
    intervals = {Condition.of_value(column, place) for place in range(len(column.values))}
    return column if cuts and intervals.issuperset(conditions) else None


def _with_values(column: Column, conditions: Sequence[Condition]) -> Column:
    values = {value for condition in conditions for value in condition.values}
    return replace(column, values=tuple(sort_values(list(values))))


def _stored(
    export: ParsedExport, schema: Schema, items: Array, store: PageStore, resources: Resources
) -> StoredResult:
    """`items` has the item of each label, and then NO_ITEM."""
    size, total = schema.item_count, export.total or MAX_ROWS
    if schema.columns:  # a field for each column or part of a date, which a rule names once
        subjects = (schema.condition(item).subject for item in range(size))
        layout = Layout.of_any_consequent([len([*run]) for _, run in itertools.groupby(subjects)])
    else:
        layout = Layout.of_baskets(size, export.longest)
    item_counts, largest = np.ones(size, np.int64), np.zeros(size, np.int64)
    buckets, rules = [], 0
    for number, lines in enumerate(export):
        consequents, counts = items[lines.consequents], count_of(lines.counts)
        words = [_keys(export, schema, layout, consequents, items[lines.antecedents])]
        if schema.columns and (lines.optional != NO_ITEM).any():
            nothing = np.full_like(consequents, NO_ITEM)
            words.append(_keys(export, schema, layout, nothing, items[lines.optional]))
        batch = RuleBatch(layout, np.column_stack([*words, lines.counts]))
        buckets.append(RuleBucket.write(store, 0, number, batch))
        rules += families.count(batch)
        np.maximum.at(largest, consequents, counts)
        known = lines.lifts > 0
        sizes = (counts / antecedent_count_of(lines.counts) * total)[known] / lines.lifts[known]
        item_counts[consequents[known]] = np.rint(np.minimum(sizes, total))
    nothing_stored = Chain((store.write("rows", 0, 0, np.empty(0, np.int64)),))
    rows = Baskets(nothing_stored, nothing_stored, np.maximum(item_counts, largest), total)
    goal, stats = Goal(Fraction(0)), {"rules": rules}
    return StoredResult(store, schema, rows, goal, buckets, [], {}, stats, resources)


def _keys(
    export: ParsedExport, schema: Schema, layout: Layout, consequents: Array, lists: Array
) -> Array:
    fields = np.full((len(lists), len(layout.sizes)), NO_ITEM)
    fields[:, 0] = consequents
    if layout.positional:  # as unsigned numbers, NO_ITEM sorts last
        fields[:, 1 : 1 + lists.shape[1]] = np.sort(lists.view(np.uint64), axis=1).view(np.int64)
        return layout.pack(fields)
    rules, places = np.nonzero(lists != NO_ITEM)
    items = lists[rules, places]
    columns = np.searchsorted(layout.first[1:], items, "right")
    fields[rules, columns] = items
    if len(lost := items[fields[rules, columns] != items]):
        raise UsageError(
            f"A rule of {export.name} tests {schema.condition(int(lost[0])).subject!r} twice; "
            "write one condition, such as age=[30, 45)."
        )
    return layout.pack(fields)
