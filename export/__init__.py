"""Rules as files, in the format that the file's extension names.

Importing this loads neither NumPy nor Arrow, so a target can be checked before any work starts.
"""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import UsageError
from ..progress import Progress, silent

if TYPE_CHECKING:
    from ..model.stored import Stored
    from ..query.source import Source

Target = str | os.PathLike[str]

STANDARD_OUTPUT = "-"
FORMATS = ("csv", "txt", "jsonl", "parquet", "pl", "pmml", "sql")
RULES_ONLY = ("pmml", "sql")  # they hold neither families nor itemsets
_ALIASES = {"ndjson": "jsonl", "pq": "parquet"}


def check_target(path: Target, *, compact: bool = False, itemsets: bool = False) -> str:
    """Return the format that `path` names. Raises UsageError if it cannot be written."""
    if os.fspath(path) == STANDARD_OUTPUT:
        return "csv"
    check_folder(path)
    name = Path(path).suffix.lower().removeprefix(".")
    name = _ALIASES.get(name, name)
    if not name and is_stream(path):
        return "csv"
    allowed = [each for each in FORMATS if each not in RULES_ONLY or not (compact or itemsets)]
    if name in allowed:
        return name
    problem = f"{os.fspath(path)} names no format"
    if name in FORMATS:
        problem = f"A .{name} file cannot hold {'itemsets' if itemsets else '--compact families'}"
    endings = ", ".join(f".{each}" for each in allowed[:-1])
    raise UsageError(f"{problem}; end the name in {endings} or .{allowed[-1]}.")


def check_folder(path: Target) -> None:
    """Raise UsageError unless a file can be made at `path`."""
    folder = Path(path).resolve().parent
    if os.path.isdir(path):
        raise UsageError(f"{os.fspath(path)} is a folder; give the name of a file to write.")
    if is_stream(path):
        return
    if not folder.is_dir():
        raise UsageError(f"There is no folder {folder}; create it, or write somewhere else.")
    if not os.access(folder, os.W_OK | os.X_OK):
        raise UsageError(f"The folder {folder} cannot be written to; write somewhere else.")


def is_stream(path: Target) -> bool:
    """Whether `path` is standard output, a pipe or a device."""
    return os.fspath(path) == STANDARD_OUTPUT or (os.path.exists(path) and not os.path.isfile(path))


def write(
    source: "Source",
    path: Target,
    *,
    compact: bool = False,
    measures: Sequence[str] = (),
    progress: Progress = silent,
) -> None:
    """Write the rules, or with `compact` their families. Raises TooLargeError before it starts."""
    from .listing import Listing
    from .output import write_listing

    path = os.path.expanduser(path)
    form = check_target(path, compact=compact)
    write_listing(Listing(source, compact, tuple(measures)), form, path, progress)


def write_itemsets(stored: "Stored", path: Target, *, progress: Progress = silent) -> None:
    """Write the frequent itemsets that were stored beside the rules."""
    from .listing import Listing
    from .output import write_listing

    path = os.path.expanduser(path)
    form = check_target(path, itemsets=True)
    write_listing(Listing.of_itemsets(stored), form, path, progress)
