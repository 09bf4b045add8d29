"""Parquet as a folder of parts, which workers write side by side."""

import os
from collections.abc import Callable

from ..files import whole_file, whole_folder
from .arrow import write_parquet
from .guard import check_outputs
from .listing import AnyListing

_PARTS_A_WORKER = 2


def write_parts(listing: AnyListing, path: str, advance: Callable[[int], None]) -> None:
    """If a worker cannot reach the folder, the driver writes all the rules as one part."""
    with whole_folder(path) as folder:
        written = listing.in_parts(_write_part, str(folder), each=_PARTS_A_WORKER)
        if all(written) and sorted(written) == sorted(os.listdir(folder)):
            advance(listing.most_rows)
        else:
            for file in folder.iterdir():
                file.unlink()
            _write_part(listing, 0, str(folder), advance)
        check_outputs(path)  # again, as whatever was put there meanwhile would go with the folder


def _write_part(
    listing: AnyListing, number: int, folder: str, advance: Callable[[int], object] = int
) -> str:
    """The file's name, or nothing if there is no such folder here."""
    if not os.access(folder, os.W_OK | os.X_OK):
        return ""
    name = f"rulevault-{number:05}.parquet"
    with whole_file(os.path.join(folder, name)) as file:
        write_parquet(listing, file, advance)
    return name
