"""Output files that appear whole or not at all."""

import itertools
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from .errors import UsageError


def check_not_folder(path: str) -> None:
    if path.endswith("/") or os.path.isdir(path):
        raise UsageError(f"{path} is a folder; give the name of a file to write.")


@contextmanager
def whole_file(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Write beside `path`, and move the file there only if the block ends without an error.

    A pipe or a device cannot be replaced, so it is written directly.
    """
    check_not_folder(path := os.path.expanduser(path))
    if os.path.exists(path) and not os.path.isfile(path):
        with open(path, "wb") as stream:
            yield stream
        return
    final = Path(path).resolve()
    partial, nameless = _beside(final), _nameless_file(final.parent)
    try:
        with open(partial, "xb") if nameless is None else open(nameless, "wb") as stream:
            with suppress(FileNotFoundError):
                os.fchmod(stream.fileno(), final.stat().st_mode)
            yield stream
            if nameless is not None:
                os.link(f"/proc/self/fd/{nameless}", partial, src_dir_fd=nameless)
        partial.replace(final)
    finally:
        partial.unlink(missing_ok=True)


def _nameless_file(folder: Path) -> int | None:
    """Where the system has them: a file that not even kill -9 can leave behind."""
    if hasattr(os, "O_TMPFILE") and os.path.isdir("/proc/self/fd"):
        with suppress(OSError):
            return os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o666)
    return None


@contextmanager
def whole_folder(path: str) -> Iterator[Path]:
    """As `whole_file`, for a folder of files. One that is there already is replaced, and
    passes on its permissions."""
    final = Path(path).expanduser().resolve()
    partial, old = _beside(final), _beside(final)
    partial.mkdir(0o700 if final.exists() else 0o777)
    try:
        yield partial
        if final.exists():
            for earlier in itertools.islice(final.iterdir(), 1):
                for file in partial.iterdir():
                    shutil.copymode(earlier, file)
            shutil.copymode(final, partial)
            final.rename(old)
        partial.rename(final)
    finally:
        if old.exists() and not final.exists():  # stopped between the two moves
            old.rename(final)
        for folder in partial, old:
            shutil.rmtree(folder, ignore_errors=True)


def _beside(final: Path) -> Path:
    return final.with_name(f".{final.name[:50]}.{os.urandom(4).hex()}.partial")
