"""Checks a data file's B-tree without mapping it, as a damaged one can crash LMDB itself."""

import os
import struct
from pathlib import Path
from typing import Any

from lmdb.verify import _Verifier

_PAGE_NUMBER = struct.Struct("<Q")


class _ReadersVerifier(_Verifier):  # type: ignore[misc]
    """Only what reading needs, which is several times quicker.

    A long value must lie inside the file, and has a checksum of its own. Free pages do not matter.
    """

    def _bigdata(
        self, tree: Any, page: int, node: int, buffer: bytes, at: int, size: int, want_bytes: bool
    ) -> Any:
        [first], pages = _PAGE_NUMBER.unpack_from(buffer, at), -(-(self.hdrsz + size) // self.psize)
        if want_bytes or first + pages > self.next_pgno:
            return super()._bigdata(tree, page, node, buffer, at, size, want_bytes)
        self.live[first + pages - 1] = 1
        tree["overflow"] += pages
        return None

    def _check_cover(self) -> None:
        pass


def structural_fault(path: Path, *, only_to_read: bool = False) -> str | None:
    """What is wrong with the file, if anything."""
    if not path.exists():
        return "a file is missing"
    # The public `verify` passes a file that ends inside a long value, which LMDB meets with SIGBUS.
    with path.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        verifier = (_ReadersVerifier if only_to_read else _Verifier)(file, size)
        try:
            faults = verifier.verify()
        except Exception as error:  # the verifier can trip over damaged bytes in any way
            return str(error)
    if faults:
        return str(faults[0])
    pages, rest = divmod(size, verifier.psize)  # the file's own page size, not this system's
    return "the data file is cut short" if rest or any(verifier.live[pages:]) else None
