"""Opens the target, and writes a listing to it in one format."""

import io
import itertools
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from importlib import import_module
from typing import BinaryIO

from ..files import whole_file
from ..progress import Progress
from .disk import block_writer
from .formats import RULES_ONLY
from .formatter import text_of_rows
from .guard import STANDARD_OUTPUT, check_outputs, is_folder_of_parts, is_stream
from .lines import CompiledLine, compile_line, longest_segments
from .listing import AnyListing, ItemsetListing, join_utf8
from .size import check_fits_disk, disk_room

# The module and the function that lay out each format, whose namesake in `itemsets` lays out those.
# Parquet is never larger than the bound that holds for JSON Lines, which is all its entry is for.
_DOCUMENTS = {
    "csv": ("plain", "csv"),
    "terminal": ("plain", "csv_for_terminal"),
    "txt": ("plain", "text"),
    "jsonl": ("plain", "json_lines"),
    "parquet": ("plain", "json_lines"),
    "pl": ("prolog", "clauses"),
    "pmml": ("pmml", "association_model"),
    "sql": ("sql", "queries"),
}


def write_listing(listing: AnyListing, form: str, path: str, progress: Progress) -> None:
    if path == STANDARD_OUTPUT and sys.stdout.isatty():
        form = "terminal"
    check_outputs(path, result=listing.stored)
    export = _Export(listing, form)
    if not is_stream(path) and export.most_bytes() > disk_room(listing, path)[0]:
        check_fits_disk(listing, path, partial(_size, form), can_compact=form not in RULES_ONLY)
    total = None if listing.noun == "families" else listing.most_rows * len(export.programs)
    done = 0

    def advance(rows: int) -> None:
        nonlocal done
        done += rows
        progress(f"Writing {listing.noun}", done, total)

    if is_folder_of_parts(path):
        from .parts import write_parts

        write_parts(listing, path, advance)
        return
    with opened(path) as file:
        export.write(file, advance, on_disk=not is_stream(path))


def _size(form: str, listing: AnyListing) -> int:
    file = io.BytesIO()
    _Export(listing, form).write(file, lambda rows: None, on_disk=False)
    return file.tell()


class _Export:
    def __init__(self, listing: AnyListing, form: str) -> None:
        self._listing, self._form = listing, form
        module, function = _DOCUMENTS[form]
        module = "itemsets" if isinstance(listing, ItemsetListing) else module
        document = getattr(import_module(f"{__package__}.{module}"), function)(listing)
        self._sections: list[bytearray | CompiledLine] = []
        for is_text, run in itertools.groupby(document, lambda each: isinstance(each, str)):
            if is_text:
                self._sections.append(join_utf8(run)[0])
            else:
                self._sections += [compile_line(line, listing) for line in run]
        self.programs = [each for each in self._sections if isinstance(each, CompiledLine)]

    def most_bytes(self) -> int:
        """A bound that reads no rule."""
        rows, fields = self._listing.most_rows, self._listing.most_fields
        return sum(
            len(each)
            if isinstance(each, bytearray)
            else rows * int(longest_segments(each, fields).sum())
            for each in self._sections
        )

    def write(self, file: BinaryIO, advance: Callable[[int], None], on_disk: bool) -> None:
        if self._form == "parquet":
            from .arrow import write_parquet

            write_parquet(self._listing, file, advance)
            return
        with block_writer(file.fileno()) if on_disk else nullcontext(file.write) as write:
            for section in self._sections:
                if isinstance(section, bytearray):
                    write(memoryview(section))
                else:
                    for rows, text in text_of_rows(self._listing, section):
                        write(text)
                        advance(rows)


@contextmanager
def opened(path: str) -> Iterator[BinaryIO]:
    if path != STANDARD_OUTPUT:
        with whole_file(path) as file:
            yield file
    elif hasattr(sys.stdout, "buffer"):
        sys.stdout.flush()
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    else:  # a notebook's output takes only text
        yield _AsText()


class _AsText(io.BytesIO):
    """Sends bytes to a text-only stdout. Every write holds whole lines, so no character is cut."""

    def write(self, data: object, /) -> int:
        return sys.stdout.write(str(data, "utf-8"))  # type: ignore[call-overload]
