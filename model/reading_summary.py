"""What was read, cut and left out, as plain values."""

from typing import Any

from .column import DATES, Column
from .stored import StoredResult


def reading_summary(stored: StoredResult) -> dict[str, Any]:
    """From what every version has stored. docs/rules.md lists the keys."""
    schema, reading = stored.schema, stored.reading
    ignored = (
        {"column": name, "reason": "it was ignored", "remedy": ""}
        for name in reading.get("ignored", ())
    )
    return {
        "source": reading.get("source"),
        "layout": reading.get("layout"),
        "rows": reading.get("rows", stored.rows.total),
        "skipped": dict(reading.get("skipped", {})),
        "target": schema.columns[-1].name if schema.has_class else None,
        "columns": {column.name: _described(column) for column in schema.columns},
        "products": len(schema.products),
        "left_out": [*map(dict, reading.get("left_out", ())), *ignored],
        "notes": list(reading.get("notes", ())),
    }


def _described(column: Column) -> dict[str, Any]:
    return {
        "type": "date" if column.dtype == DATES else "number" if column.numeric else "text",
        "missing": column.missing,
        "values": None if column.dtype else len(column.values),
        "cuts": None if column.cuts is None else list(column.cuts),
        "method": column.method,
    }
