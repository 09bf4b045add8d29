"""Cells that each hold a whole basket, as `tea|jam` or `['tea', 'jam']`."""

import re
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from ...jit import Array
from ...model.rows import starts_of
from ...options.input import NO_SEPARATOR, Format
from ..cells import Cells, cells_of, tidied, view
from ..log import ReadingLog
from ..texts import Texts
from .frame import Frame

_LIST = "list"  # in place of a separator
_SEPARATORS = "|\n\t;,"  # rarest in names first
_SAMPLE = 1000
_BRACKETS = re.compile(r"(?:frozenset\(|c(?=\())?[\[{(](.*?)[\]})]\)?|set\(\)", re.DOTALL)
_ELEMENT = re.compile(r"""'(?:\\.|[^\\'])*'|"(?:\\.|[^\\"])*"|[^,\s][^,]*""")


def separator_of(
    frame: Frame, options: Format, cells: Cells, alone: bool, log: ReadingLog
) -> str | None:
    """How the source's first cells are to be split. A guess needs each basket `alone` in one."""
    mined = frame.schema
    if given := options.item_separator:
        log.item_separator = given
        return None if given == NO_SEPARATOR else given
    earlier = mined.options.get("item_separator") if mined else None
    if not alone or earlier == NO_SEPARATOR:
        return None
    values = [value for value in cells.values.head(_SAMPLE).to_list() if value not in ("", "?")]
    if mined:
        values = list(set(values).difference(mined.products))
    if values and 2 * sum(bool(_BRACKETS.fullmatch(value)) for value in values) > len(values):
        log.note("Each cell is read as a list of items; --item-separator none keeps it whole.")
        return _LIST
    counts = {each: sum(each in value for value in values) for each in _SEPARATORS}
    least = max(1, max(counts.values()) / 2, len(values) / 4)
    found = next((each for each, count in counts.items() if count >= least), None)
    is_spaced = 2 * sum(" " in value for value in values) > len(values)
    if not found and not mined and is_spaced and log.layout != "long":
        found = " "
    if found := earlier or found:
        log.item_separator = found
        log.note(f"Cells are split into items at {found!r}; --item-separator chooses, or none.")
    return found


def split_cells(cells: Cells, owners: Array, separator: str) -> tuple[Cells, Array]:
    """The items in the cells, and the owner of each."""
    if separator == _LIST:
        lists = [list(_elements(value)) for value in cells.values.to_list()]
        items = tidied(Texts.of(item for each in lists for item in each))
        starts = starts_of(np.fromiter(map(len, lists), np.int64))
    else:
        import pyarrow.compute as pc

        split = pc.split_pattern(cells.values.to_arrow(), separator)
        items, starts = cells_of(split.values), view(split.offsets, np.int32)
    sizes = np.diff(starts)[cells.codes]
    shifts = np.repeat(starts[cells.codes] - starts_of(sizes)[:-1], sizes)
    codes = items.codes[np.arange(len(shifts)) + shifts]
    return Cells(items.values, codes), np.repeat(owners, sizes)


def _elements(cell: str) -> Iterator[str]:
    """Of a list as Python, NumPy, JSON, R or Postgres writes it."""
    if not (match := _BRACKETS.fullmatch(cell)):
        yield cell
        return
    for element in _ELEMENT.findall(match[1] or ""):
        if len(element) > 1 and element[0] == element[-1] and element[0] in "'\"":
            yield _unescaped(element) if "\\" in element else element[1:-1]
        elif re.fullmatch(r"[\d\s]+", element):
            yield from element.split()
        elif element.strip() not in ("None", "nan", "null", "NULL"):
            yield element


def _unescaped(quoted: str) -> str:
    import ast
    import json

    with suppress(ValueError):
        return str(json.loads(quoted))
    with suppress(ValueError, SyntaxError):
        return str(ast.literal_eval(quoted))
    return quoted[1:-1]
