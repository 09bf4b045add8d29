"""Parses a raw column's numbers or dates directly, without a dictionary of their texts."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..jit import Array, kernel
from ..model.numbers import EXACT, NOT_AVAILABLE, is_number, number_of
from .cells import Cells, StringSet, arrow_numbers, cells_of, mask_of, text_of, tidied, view
from .dates import wall_clock
from .numbers import leading_zeros, parse_bare
from .texts import Texts

NO_TEXTS = Texts.of([])

_SAMPLE = 16  # cells that show most columns of text for what they are
_SHORT = 2  # bytes a cell, at which there are so few values that a dictionary is quicker
_POWERS = np.array([float(10**power) for power in range(23)])  # all that a double holds exactly


class ParsedCells(NamedTuple):
    """A batch of one column as numbers or dates.

    Text is kept beside its numbers, as a later batch may show that the column is not numeric.
    """

    numbers: Array  # FLOATS or DATES
    texts: Texts = NO_TEXTS

    def where(self, chosen: Array) -> "ParsedCells":
        return ParsedCells(
            self.numbers[chosen], self.texts.where(chosen) if self.texts.size else NO_TEXTS
        )


def as_cells(column: Cells | ParsedCells) -> Cells:
    if isinstance(column, Cells):
        return column
    numbers, texts = column
    if texts.size:
        return tidied(texts)
    if numbers.dtype.kind == "M":
        return tidied(Texts.of(map(text_of, numbers.tolist())))
    return cells_of(arrow_numbers(numbers))


class NumberParser:
    """Reads the arrays that can be taken in only one way, and gives None for the others."""

    def __init__(self, markers: Sequence[str]) -> None:
        self._missing = StringSet([*markers, *NOT_AVAILABLE])
        self._has_numeric_marker = any(map(is_number, markers))
        self._marked = [n for text in markers if text and text_of(n := number_of(text)) == text]

    def typed(self, array: Any) -> ParsedCells | None:
        """Arrow's numbers, dates and times. A duration is its seconds."""
        kind = array.type
        if (dates := wall_clock(array)) is not None:
            return ParsedCells(dates)
        if pa.types.is_duration(kind):
            numbers = view(array, np.int64).view(f"m8[{kind.unit}]") / np.timedelta64(1, "s")
        elif pa.types.is_integer(kind) or kind in (pa.float32(), pa.float64()):
            letter = "f" if pa.types.is_floating(kind) else str(kind)[0]
            numbers = view(array, np.dtype(f"{letter}{kind.byte_width}").type).astype(np.float64)
        else:
            return None
        if array.null_count:
            numbers[mask_of(array.is_null())] = np.nan
        if pa.types.is_integer(kind) and (np.abs(numbers) >= EXACT).any():
            return None
        if kind == pa.float32():
            _as_printed(numbers, _POWERS)
        if self._marked:
            numbers[np.isin(numbers, self._marked)] = np.nan
        numbers += 0.0  # so that no zero has a sign
        return ParsedCells(numbers)

    def text(self, array: Any) -> ParsedCells | None:
        """Numbers written with a decimal point."""
        if array.type != pa.string() or array.null_count:
            return None
        offsets, data = Texts.from_arrow(array)
        texts = Texts(offsets - offsets[0], data[offsets[0] : offsets[-1]])
        if len(texts.data) <= _SHORT * texts.size:
            return None
        numbers = None if self._has_numeric_marker else parse_bare(texts)
        if numbers is None and self._with_markers(texts.head(_SAMPLE)) is not None:
            numbers = self._with_markers(texts)
        if numbers is None or (np.abs(numbers) >= EXACT).any() or leading_zeros(texts).any():
            return None
        return ParsedCells(numbers, texts)

    def _with_markers(self, texts: Texts) -> Array | None:
        texts = Texts(texts.offsets, texts.data[: texts.offsets[-1]])
        present = ~self._missing.among(texts)
        if (found := parse_bare(texts.where(present))) is None:
            return None
        numbers = np.full(texts.size, np.nan)
        numbers[present] = found
        return numbers


@kernel
def _as_printed(numbers: Array, powers: Array) -> None:
    """Give widened float32s their shortest decimals, so that 0.7 is not 0.699999988."""
    for index in range(len(numbers)):
        size = abs(numbers[index])
        if not 1e-13 <= size < 1 << 24:
            continue
        places = 0
        while size * powers[places] < 1e5:
            places += 1
        for more in range(places, places + 4):
            scaled = size * powers[more]
            digits = int(scaled + 0.5)
            digits -= (digits - scaled == 0.5) & digits  # a tie goes to the even digit
            if np.float32(digits / powers[more]) == size:
                numbers[index] = (digits if numbers[index] > 0 else -digits) / powers[more]
                break
