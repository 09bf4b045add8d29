"""Rules as files, in the format that the file's extension names.

Importing this loads neither NumPy nor Arrow, so a target can be checked before any work starts.
"""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import UsageError
from ..progress import Progress, silent
from .guard import STANDARD_OUTPUT, Target, check_outputs, is_stream

if TYPE_CHECKING:
    from ..model.stored import Stored
    from ..query.stream import RuleStream

__all__ = ["STANDARD_OUTPUT", "Target", "check_outputs", "is_stream"]

check_folder = check_outputs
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


def write(
    stream: "RuleStream",
    path: Target,
    *,
    compact: bool = False,
    measures: Sequence[str] = (),
    counts_only: bool = False,
    progress: Progress = silent,
) -> None:
    """Write the rules, or with `compact` their families. Raises TooLargeError before it starts."""
    from .listing import Listing
    from .output import write_listing

    path = os.path.expanduser(path)
    form = check_target(path, compact=compact, counts_only=counts_only)
    write_listing(Listing.of_rules(stream, compact, measures, counts_only), form, path, progress)


def write_itemsets(stored: "Stored", path: Target, *, progress: Progress = silent) -> None:
    """Write the frequent itemsets that were stored beside the rules."""
    from .listing import Listing
    from .output import write_listing

    path = os.path.expanduser(path)
    form = check_target(path, itemsets=True)
    write_listing(Listing.of_itemsets(stored), form, path, progress)
