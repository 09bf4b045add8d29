"""The first part of the summary: what was read, and how each column was understood."""

from collections.abc import Sequence
from typing import Any

from ..model.column import DATES, Column
from ..model.schema import Schema
from ..text import plural, printable
from .console import Console

_MAX_COLUMNS = 60
_MAX_NAME = 40
_MAX_VALUES = 60  # characters
_METHODS = {
    "mdlp": "MDLP",
    "entropy": "entropy",
    "width": "equal width",
    "frequency": "equal frequency",
    "midpoints": "equal frequency",
    "srikant": "equi-depth",
    "cuts": "given cuts",
}


def print_reading(
    console: Console, schema: Schema, reading: dict[str, Any], columns: bool = True
) -> None:
    lines = [_headline(schema, reading), *(_column_lines(schema) if columns else ())]
    for reason, rows in reading.get("skipped", {}).items():
        what = plural(rows, "blank row") if reason == "blank" else f"{plural(rows, 'row')} {reason}"
        lines.append(f"Skipped {what}.")
    left_out = reading.get("left_out", [])
    for entry in left_out[:_MAX_COLUMNS]:
        remedy = f"; {entry['remedy']} keeps it" if entry["remedy"] else ""
        lines.append(f"Left out {entry['column']}: {entry['reason']}{remedy}.")
    if len(left_out) > _MAX_COLUMNS:
        lines.append(f"Left out {plural(len(left_out) - _MAX_COLUMNS, 'more column')}.")
    lines += reading.get("notes", [])
    console.print("\n".join(map(printable, lines)))


def _headline(schema: Schema, reading: dict[str, Any]) -> str:
    unit = "row" if schema.columns else "basket"
    size = plural(reading["total"], unit)
    if reading["total"] != reading["rows"]:
        size += f" ({reading['rows']:,} before weights)"
    elif reading["layout"] == "long":
        size += f" (from {plural(reading['rows_read'], 'row')})"
    source, files = reading["source"], reading.get("files", 1)
    if files > 1:
        source += f" ({files:,} files)"
    if not schema.columns:
        return f"Read {source}: {size} of {plural(len(schema.products), 'item')}."
    target = f", target {schema.columns[-1].name}" if schema.has_class else ""
    return f"Read {source}: {size}, {plural(len(schema.columns), 'column')}{target}."


def _column_lines(schema: Schema) -> list[str]:
    if not schema.columns:
        return []
    hidden = len(schema.columns) - _MAX_COLUMNS
    shown = (
        [*schema.columns[: _MAX_COLUMNS - 1], schema.columns[-1]] if hidden > 0 else schema.columns
    )
    rows = [("column", "type", "missing", "values"), *map(_describe, shown)]
    name, kind, gaps = (max(len(row[at]) for row in rows) for at in range(3))
    lines = [f"  {row[0]:{name}}  {row[1]:{kind}}  {row[2]:>{gaps}}  {row[3]}" for row in rows]
    if hidden > 0:
        lines.insert(-1, f"  ... {plural(hidden, 'more column')}")
    return lines


def _describe(column: Column) -> tuple[str, str, str, str]:
    if column.dtype is not None:
        values = "uncut"
    elif column.cuts is None:
        values = f"{len(column.values):,}: {_some(column.values)}"
    else:
        cuts = [label[1:].partition(",")[0] for label in column.values[1:]]
        method = _METHODS[column.method or "cuts"]
        values = f"{len(column.values):,} intervals by {method}, cut at {_some(cuts)}"
    kind = "date" if column.dtype == DATES else "number" if column.numeric else "text"
    return _clipped(printable(column.name), _MAX_NAME), kind, f"{column.missing:,}", values


def _some(values: Sequence[str]) -> str:
    text = _clipped(values[0], _MAX_VALUES)
    for value in values[1:_MAX_VALUES]:
        if len(text) + len(value) + 2 > _MAX_VALUES:
            return text + ", ..."
        text += ", " + value
    return text


def _clipped(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."
