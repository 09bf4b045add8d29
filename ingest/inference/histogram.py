"""A staged column's numbers, counted by class for the discretizers."""

from collections.abc import Callable, Iterator

import numpy as np

from ...jit import Array
from ...jit.intrinsics import GOLDEN
from ...model.layout import high_of, row_number_of, weight_of
from ..cells import Cells, StringSet
from ..direct_parsing import ParsedCells
from ..encode.staging import StagingTable
from ..numbers import parse, parse_integers
from ..texts import Texts
from .discretize import Histogram
from .profile import Sketch

MAX_RANGES = 1 << 16
_MAX_COUNTS = 1 << 19  # ranges times classes
_MIN_RANGES = 16
_INVERSE = np.uint64(pow(GOLDEN, -1, 1 << 64))


class NumericColumn:
    """A staged column read as numbers. Infinities fall in the outer intervals, and move no cut."""

    def __init__(
        self, staging: StagingTable, column: int, mark: str, missing: StringSet, huge: bool
    ) -> None:
        """They are held as floats, unless some are `huge` and an integer type holds them all."""
        self._staging, self._column, self._mark, self._missing = staging, column, mark, missing
        exact = filter(self._fit, (np.int64, np.uint64) if huge else ())
        self.dtype: type = next(exact, np.float64)

    def sample(self, limit: int = MAX_RANGES) -> Array:
        """The distinct numbers, rising. Of more than `limit`, an even sample."""
        sketch = Sketch(limit)
        for values, _ in self._staging.groups(self._column):
            numbers, finite = self._parse(values)
            bits = numbers[finite].view(np.uint64)
            # The hash can be undone, so the lowest hashes give back their numbers.
            sketch.add((bits ^ high_of(bits)) * np.uint64(GOLDEN))
        bits = sketch.lowest() * _INVERSE
        return np.sort((bits ^ high_of(bits)).view(self.dtype))

    def _fit(self, dtype: type) -> bool:
        """Whether all are whole numbers that an integer type holds."""
        groups = (values for values, _ in self._staging.groups(self._column))
        present = (values.where(~self._missing.among(values)) for values in groups)
        return all(parse_integers(values, self._mark, dtype) is not None for values in present)

    def by_row(self) -> Iterator[tuple[Array, Array]]:
        """Each chunk's numbers, and the places of their rows in the source."""
        for chunk in range(self._staging.chunks):
            column = self._staging.column(chunk, self._column)
            if isinstance(column, Cells):
                column = ParsedCells(parse(column.values, self._mark)[column.codes])
            yield column.numbers, row_number_of(self._staging.tags(chunk))

    def histogram(
        self, classes: int = 1, class_of: Callable[[int], Array] | None = None
    ) -> Histogram:
        """`class_of(chunk)` gives the class of each of a chunk's rows."""
        starts = self.sample(max(_MIN_RANGES, min(MAX_RANGES, _MAX_COUNTS // classes)))
        lows, highs = starts.copy(), starts.copy()
        counts = np.zeros((len(starts), classes), np.int64)
        for values, codes, labels, weights in self._cells(class_of) if len(starts) else ():
            numbers, finite = self._parse(values)
            order = np.flatnonzero(finite)
            order = order[np.argsort(numbers[order])]  # a search is far quicker in order
            ranges = np.zeros(len(numbers), np.int64)
            ranges[order] = np.maximum(np.searchsorted(starts, numbers[order], "right") - 1, 0)
            if len(order):
                lows[0] = min(lows[0], numbers[order[0]])  # the others start at a sampled number
                np.maximum.at(highs, ranges[order], numbers[order])
            np.add.at(counts.ravel(), ranges[codes] * classes + labels, weights * finite[codes])
        return Histogram(lows, highs, counts)

    def _cells(
        self, class_of: Callable[[int], Array] | None
    ) -> Iterator[tuple[Texts, Array, Array | int, Array]]:
        if class_of is None:
            for values, counts in self._staging.groups(self._column):
                yield values, np.arange(values.size), 0, counts.astype(np.int64)
            return
        for chunk in range(self._staging.chunks):
            values, codes = self._staging.cells(chunk, self._column)
            yield values, codes, class_of(chunk), weight_of(self._staging.tags(chunk))

    def _parse(self, values: Texts) -> tuple[Array, Array]:
        """Each value's number, and whether it has a finite one."""
        present = ~self._missing.among(values)
        numbers: Array = np.zeros(values.size, self.dtype)
        if self.dtype is np.float64:
            numbers[present] = parse(values.where(present), self._mark)
        else:
            numbers[present] = parse_integers(values.where(present), self._mark, self.dtype)
        return numbers, present & np.isfinite(numbers)
