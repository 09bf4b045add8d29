"""Finds the cells beside a basket's items that only number it or count them."""

import itertools
import re
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from ...jit import Array
from ...model.numbers import number_of
from ..cells import Cells, cells_of
from ..inference.staged_column import NEARLY_ALL, is_id_name
from .frame import Frame
from .heading import BASKET_NAME, SAMPLE_ROWS

_ROWS_TO_TRUST = 20
_DIGITS = re.compile(r"\d+")


def first_place(frame: Frame, cells: Cells, starts: Array) -> str | None:
    """Why the first cell of each of these ragged rows is no item, if it is none."""
    starts = starts[: SAMPLE_ROWS + 1]
    sample = Cells(cells.values, cells.codes[: starts[-1]]).where(slice(None))
    texts = np.array(sample.values.to_list(), object)[sample.codes]
    rows = [texts[start:stop].tolist() for start, stop in itertools.pairwise(starts.tolist())]
    rows = [row for row in rows if any(row)]
    firsts, sizes = [row[0] for row in rows], [sum(map(bool, row)) - 1 for row in rows]
    trusted = frame.named or (len(rows) >= _ROWS_TO_TRUST and len(set(sizes)) >= 3)
    if rows and trusted and all(number_of(a) == b for a, b in zip(firsts, sizes, strict=True)):
        return "it counts the items of its row"
    if not frame.skips_blank or len(set(firsts)) < max(2, len(rows)) or not any(sizes):
        return None
    if frame.named and _names_rows(frame.names[0]):
        return "it names its row"
    shapes = {_DIGITS.sub("0", first) for first in firsts}
    if len(rows) < 3 or len(shapes) > 1 or "0" not in (shape := shapes.pop()):
        return None
    items = {item for row in rows for item in row[1:] if item}
    is_apart = 2 * sum(_DIGITS.sub("0", item) == shape for item in items) < len(items)
    is_apart = is_apart and items.isdisjoint(firsts) and not _are_products(frame, firsts)
    counts_up = shape == "0" and (np.diff([float(first) for first in firsts]) == 1).all()
    return "it names its row" if is_apart or (counts_up and len(rows) >= _ROWS_TO_TRUST) else None


def numbering_columns(frame: Frame, batch: Any, unused: Collection[int]) -> Iterator[int]:
    """Numbers that name one-hot rows are positive, so they would pass for an item in every one."""
    for at, name in enumerate(frame.names):
        by_name = frame.named and _names_rows(name)
        if at in unused or not (by_name or at == 0) or _are_products(frame, [name]):
            continue
        values = cells_of(batch.column(at), name).values
        if values.size >= max(3, NEARLY_ALL * batch.num_rows) and (
            by_name or _is_serial(values.head(SAMPLE_ROWS).to_list(), batch)
        ):
            yield at


def _is_serial(values: list[str], batch: Any) -> bool:
    """A few distinct numbers may be quantities, unless the next column has only ticks."""
    if not all(value.isdecimal() for value in values if value) or batch.num_columns < 3:
        return False
    ticks = cells_of(batch.column(1)).values.head(SAMPLE_ROWS).to_list()
    return len(values) >= _ROWS_TO_TRUST or not any(number_of(tick) > 1 for tick in ticks)


def _names_rows(name: str) -> bool:
    return is_id_name(name) or bool(BASKET_NAME.fullmatch(name))


def _are_products(frame: Frame, names: list[str]) -> bool:
    return frame.schema is not None and not set(names).isdisjoint(frame.schema.products)
