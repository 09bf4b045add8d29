"""The one check that every output passes first, so that writing it can lose nothing."""

import os
import re
import stat
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import UsageError
from ..files import check_not_folder
from ..ingest.files import FINGERPRINT_BYTES, files_of, fingerprint

if TYPE_CHECKING:
    from ..model.stored import StoredResult

Target = str | os.PathLike[str]

STANDARD_OUTPUT = "-"
_STORE_MARKER = "rulevault.lock"
_STORE_DATA = "data.mdb"
_LONGEST_FIRST_LINE = 1 << 20
_EXPORTED = re.compile(  # the first line of an export, in the formats that data can have too
    r"^(antecedent,consequent,|itemset,count,)|  \((\d+ of|count) \d+, support "
)


def check_outputs(
    *outputs: Target | None,
    inputs: Iterable[Any] = (),
    store: Target | None = None,
    result: "StoredResult | None" = None,
) -> None:
    """Raise UsageError unless each output can be written, and replaces nothing of the user's.

    That is one of the `inputs` (any source of files) under any name, another output, anything
    in a store, or the data that `result` was mined from. `store` may be one that is yet to be made.
    Whatever is None, and an input that is no file, is passed over.
    """
    paths = (files.paths if (files := files_of(each)) else [each] for each in inputs)
    taken = {_identity(each, sys.stdin) for some in paths for each in some}
    if STANDARD_OUTPUT in outputs:
        _claim(_identity(STANDARD_OUTPUT, sys.stdout), taken, "Standard output")
    targets = [os.path.expanduser(each) for each in outputs if each]
    for path in targets:
        if is_folder_of_parts(path):
            _check_apart(path, [*targets, store])
            for part in _old_parts(path):
                _claim(_identity(part), taken, part)
                _check_not_mined(part, result)
        elif path != STANDARD_OUTPUT:
            check_not_folder(path)
        if is_stream(path):
            continue
        file = Path(os.path.realpath(path))
        _claim(_identity(file) or file, taken, path)
        _check_place(file, result.store.path if result else store)
        _check_not_mined(path, result)


def is_folder_of_parts(path: Target) -> bool:
    """Whether `path` asks for Parquet in several files."""
    return bool(re.search(r"\.(parquet|pq)/+$", os.fspath(path), re.IGNORECASE))


def _old_parts(folder: str) -> Iterator[str]:
    """The files that go when the folder is replaced."""
    place = Path(folder)
    if place.exists() and not place.is_dir():
        raise UsageError(f"{place} is a file; remove it, or give the folder another name.")
    for file in place.iterdir() if place.exists() else ():
        if not (re.fullmatch(r"rulevault-\d+\.parquet", file.name) and file.is_file()):
            raise UsageError(
                f"{folder} holds {file.name}, which is no export's part; name a new folder."
            )
        yield str(file)


def _check_apart(folder: str, others: Iterable[Target | None]) -> None:
    own = Path(os.path.realpath(folder))
    for other in (os.path.expanduser(each) for each in others if each):
        if other != STANDARD_OUTPUT and own in Path(os.path.realpath(other)).parents:
            raise UsageError(f"{other} is inside {folder}, which holds only parts; move it out.")


def _check_not_mined(path: str, result: "StoredResult | None") -> None:
    if result and os.path.isfile(path) and _is_mined_data(path, result):
        raise UsageError(f"{path} looks like the data that was mined; write to another name.")


def is_store_folder(path: Target) -> bool:
    """As against a folder of data."""
    folder = Path(path).expanduser()
    return (folder / _STORE_MARKER).exists() or (folder / _STORE_DATA).exists()


def is_stream(path: Target) -> bool:
    """Whether `path` is standard output, a pipe or a device."""
    is_special = os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))
    return os.fspath(path) == STANDARD_OUTPUT or is_special


def _identity(file: Any, standard: Any = None) -> object:
    """What all the names of one regular file share, or None. "-" means the `standard` stream."""
    with suppress(OSError, ValueError, AttributeError):
        if isinstance(file, str) and file == "-":
            file = standard
        is_path = isinstance(file, str | os.PathLike)
        status = os.stat(os.path.expanduser(file) if is_path else file.fileno())
        if stat.S_ISREG(status.st_mode):
            return status.st_dev, status.st_ino
    return None


def _claim(identity: object, taken: set[object], name: str) -> None:
    if identity and identity in taken:
        raise UsageError(f"{name} is also an input or another output; give different files.")
    taken.add(identity)


def _check_place(file: Path, store: Target | None) -> None:
    own = store and Path(os.path.realpath(os.path.expanduser(store)))
    for folder in (file, *file.parents):
        is_store = folder == own or os.path.exists(folder / _STORE_MARKER)
        if is_store or (file == folder / _STORE_DATA and file.exists()):
            raise UsageError(f"{file} is inside the store {folder}; write somewhere else.")
    if not file.parent.is_dir():
        raise UsageError(f"There is no folder {file.parent}; create it, or write somewhere else.")
    if not os.access(file.parent, os.W_OK | os.X_OK):
        raise UsageError(f"The folder {file.parent} cannot be written to; write somewhere else.")


def _is_mined_data(path: str, result: "StoredResult") -> bool:
    """A store keeps no path, so its data is known by a fingerprint. Data that came as a frame, or
    has changed since, or was mined by 0.1.0, is known by its first line, or else by its name.

    An earlier export may have that name too, in another folder.
    """
    prints = result.reading.get("fingerprints", [])
    for head in _heads(path) if prints else ():
        if any(fingerprint(head[:size]) == [size, checksum] for size, checksum in prints):
            return True
    schema, line = result.schema, _first_line(path)
    words = _words(line)
    if not words:
        return False
    if schema.source_columns and words == _words(" ".join(schema.source_columns)):
        return True
    if _EXPORTED.search(line):
        return False
    if result.reading.get("source") in (Path(path).name, Path(path).resolve().name):
        return True
    cells = {cell.strip().strip('"') for cell in re.split(r"[,;|\t]", line)} - {""}
    return any(some and not some.difference(schema.products) for some in (words, cells))


def _heads(path: str) -> Iterator[bytes]:
    """The file's first bytes, and those that `zcat` would have piped in."""
    with open(path, "rb") as file:
        yield (head := file.read(FINGERPRINT_BYTES))
    with suppress(zlib.error):
        yield zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(head, FINGERPRINT_BYTES)


def _words(line: str) -> set[str]:
    """The words of a line, whatever its delimiter and its quotes."""
    return set(re.findall(r"[^\s,;|\"]+", line))


def _first_line(path: str) -> str:
    with open(path, "rb") as file:
        line = file.readline(_LONGEST_FIRST_LINE)
    if line.startswith(b"PAR1"):
        import pyarrow.parquet as pq

        with suppress(ValueError, OSError):
            return ",".join(pq.read_schema(path).names)
    return line.decode("utf-8-sig", "replace")
