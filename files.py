"""Output files that appear whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


@contextmanager
def whole_file(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Write beside `path`, and move the file there only if the block ends without an error.

    A pipe or a device cannot be replaced, so it is written directly.
    """
    if os.path.exists(path) and not os.path.isfile(path):
        with open(path, "wb") as stream:
            yield stream
        return
    final = Path(path).resolve()
    partial = final.with_name(f".{final.name[:100]}.{secrets.token_hex(4)}.partial")
    try:
        with open(partial, "xb") as stream:
            with suppress(FileNotFoundError):
                partial.chmod(final.stat().st_mode)
            yield stream
        partial.replace(final)
    finally:
        partial.unlink(missing_ok=True)
