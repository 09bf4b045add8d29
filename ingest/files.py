"""The files that a source stands for, and how to know one again. The output guard imports this
before NumPy or Arrow is loaded."""

import os
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePath
from typing import Any, NamedTuple

from ..errors import UsageError

COMPRESSED = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma", ".zst": "", ".zip": ""}
PARQUET = (".parquet", ".pq")
ARROW = (".arrow", ".arrows", ".feather", ".ipc")
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
BASKETS = (".dat", ".basket", ".baskets")
FINGERPRINT_BYTES = 1 << 16

_DATA = (".csv", ".tsv", ".tab", ".txt", ".data", ".arff", *PARQUET, *ARROW, *WORKBOOKS, *BASKETS)
_NO_PART = re.compile(r"[._]|~\$|(?i:readme|licen[cs]e)(\.|$)")  # as in _SUCCESS


class Files(NamedTuple):
    """The parts of one input, in the order in which they are read."""

    name: str
    root: str  # only the folders below it can be `key=value`
    paths: list[str]


class Span(NamedTuple):
    """One of several about equal runs of a file's rows. With a number of -1, none of them."""

    path: str
    size: int
    modified: int
    number: int = 0
    of: int = 1

    @classmethod
    def whole(cls, path: str) -> "Span":
        status = os.stat(path)
        return cls(path, status.st_size, status.st_mtime_ns)

    def is_current(self) -> bool:
        """Whether this machine has the very file, as it was."""
        return os.path.isfile(self.path) and self.whole(self.path)[:3] == self[:3]

    def share(self, total: int) -> range:
        """Its part of so many bytes or row groups."""
        return range(total * self.number // self.of, total * (self.number + 1) // self.of)


def suffixes(name: str) -> tuple[str, str]:
    """The format's suffix, and the compression's if there is one."""
    path = PurePath(name.lower())
    if path.suffix in COMPRESSED:
        return PurePath(path.stem).suffix, path.suffix
    return path.suffix, ""


def is_pattern(path: str) -> bool:
    return bool(re.search(r"[*?[]", path)) and not os.path.lexists(path)


def files_of(source: Any) -> Files | None:
    """The files of a folder, a glob or a list of paths, each once. None for any other source."""
    if isinstance(source, str | os.PathLike):
        path = os.path.expanduser(source)
        if source == "-" or not (os.path.isdir(path) or is_pattern(path)):
            return None
        source = [path]
    elif not _lists_paths(source):
        return None
    given = [os.path.expanduser(each) for each in source]
    found = {os.path.realpath(path): path for each in given for path in _expanded(each)}
    root = os.path.commonpath([os.path.abspath(_fixed_folder(each)) for each in given])
    name = os.path.basename(os.path.abspath(given[0]))
    name += f" and {len(given) - 1:,} more" * (len(given) > 1)
    return Files(name, root, list(found.values()))


def _lists_paths(source: Any) -> bool:
    """A list of mere words is more likely one basket, given in place of a list of them."""
    if not isinstance(source, list | tuple):
        return False
    return all(isinstance(each, str | os.PathLike) for each in source) and any(
        not isinstance(each, str) or re.search(r"[./*]", each) or os.path.exists(each)
        for each in source
    )


def _fixed_folder(path: str) -> str:
    while is_pattern(path):
        path = os.path.dirname(path)
    return path if os.path.isdir(path) else os.path.dirname(path)


def _expanded(path: str) -> list[str]:
    if os.path.isdir(path):
        if found := _parts_in(path):
            return found
        raise UsageError(f"The folder {path} holds no data files; name a file, such as a CSV.")
    if not is_pattern(path):
        return [path]
    import glob

    matched = glob.glob(path, recursive=True)
    matched = [each for each in matched if not os.path.basename(each).startswith(("_", "~$"))]
    parts = (_parts_in(each) if os.path.isdir(each) else [each] for each in matched)
    if found := sorted({each for part in parts for each in part}, key=_natural):
        return found
    raise UsageError(f"There is no file that matches {path}; check the path.")


def _parts_in(folder: str) -> list[str]:
    """The files with a data format's extension, and those named as Hadoop names its parts."""

    def refuse(error: OSError) -> None:
        raise UsageError(f"{error.filename} cannot be read ({error.strerror}); name its files.")

    def walk() -> Iterator[str]:
        for inside, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
            folders[:] = [name for name in folders if "=" in name or not _NO_PART.match(name)]
            for name in names:
                suffix, compression = suffixes(name)
                is_part = not suffix and (compression or re.match(r"part-|\d+_\d+$", name))
                if (suffix in _DATA or is_part) and not _NO_PART.match(name):
                    yield os.path.join(inside, name)

    return sorted(walk(), key=_natural)


def _natural(path: str) -> tuple[str, str]:
    """part-2 comes before part-10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path), path


def fingerprint(head: bytes) -> list[int]:
    """Of a file's first bytes: how many they are, and their checksum."""
    return [len(head), zlib.crc32(head)]


def head_of(file: Any) -> bytes:
    """An open file's first bytes, which stay to be read. Of a pipe, those that have arrived."""
    with suppress(OSError, ValueError, AttributeError):
        return os.pread(file.fileno(), FINGERPRINT_BYTES, 0)
    with suppress(OSError, ValueError, AttributeError):
        return bytes(getattr(file, "buffer", file).peek(FINGERPRINT_BYTES)[:FINGERPRINT_BYTES])
    return b""
