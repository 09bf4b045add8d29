"""The formats, and which one a file's name asks for."""

import os
from pathlib import Path

from ..errors import UsageError
from .guard import STANDARD_OUTPUT, Target, check_outputs, is_stream

FORMATS = ("csv", "txt", "jsonl", "parquet", "pl", "pmml", "sql")
RULES_ONLY = ("pmml", "sql")  # they hold neither families nor itemsets
_WITH_MEASURES = ("pl", "pmml", "sql")  # their readers count on them
_ALIASES = {"ndjson": "jsonl", "pq": "parquet"}


def check_target(
    path: Target, *, compact: bool = False, counts_only: bool = False, itemsets: bool = False
) -> str:
    """Return the format that `path` names. Raises UsageError if it cannot be written."""
    if os.fspath(path) == STANDARD_OUTPUT:
        return "csv"
    check_outputs(path)
    name = Path(path).suffix.lower().removeprefix(".")
    name = _ALIASES.get(name, name)
    if not name and is_stream(path):
        return "csv"
    allowed = [each for each in FORMATS if each not in RULES_ONLY or not (compact or itemsets)]
    allowed = [each for each in allowed if each not in _WITH_MEASURES or not counts_only]
    if name in allowed:
        return name
    problem = f"{os.fspath(path)} names no format"
    if name in FORMATS:
        what = "itemsets" if itemsets else "only counts" if counts_only else "--compact families"
        problem = f"A .{name} file cannot hold {what}"
    endings = ", ".join(f".{each}" for each in allowed[:-1])
    raise UsageError(f"{problem}; end the name in {endings} or .{allowed[-1]}.")
