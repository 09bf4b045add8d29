"""From a cell's text to its item, by a column of the schema. Loading and prediction share this."""

import bisect
import functools
import math
from collections.abc import Sequence
from decimal import Decimal

import numpy as np

from ...errors import UsageError
from ...jit import Array
from ...model.column import DATES, FLOATS, MISSING_INTEGER, UNSEEN, Column
from ...model.layout import NO_ITEM
from ...model.numbers import EXACT, NOT_AVAILABLE, exact_number_of, with_point
from ..cells import StringSet
from ..dates import ORDERS, YEAR_FIRST, parse_dates
from ..numbers import leading_zeros, parse, parse_integers
from ..texts import UNKNOWN, Dictionary, Texts

_TRUTHS = {"true": True, "1": True, "1.0": True, "false": False, "0": False, "0.0": False}
_LARGEST = Decimal(-MISSING_INTEGER - 1)


class Coder:
    """Gives each value its place among the column's values, or NO_ITEM."""

    def __init__(self, column: Column, missing: StringSet) -> None:
        self._column = column
        self._missing = missing

    def cells(self, values: Texts, mark: str | None = None) -> Array:
        """Each value as a cell of the column, in the form that `Condition.mask` takes."""
        column, mark = self._column, mark or self._column.decimal
        if column.dtype is None:
            places = self.places(values, mark)
            if column.cuts is None and (unknown := places == NO_ITEM).any():
                places[unknown & self.filled(values)] = UNSEEN
            return places
        present = ~self._missing.among(values)
        blank = {FLOATS: np.nan, DATES: "NaT"}.get(column.dtype, MISSING_INTEGER)
        cells, values = np.full(values.size, blank, column.dtype), values.where(present)
        if column.dtype == DATES:
            cells[present] = self._dates(values)
        elif column.dtype == FLOATS:
            cells[present] = _numbers(values, mark)
        else:
            numeric = ~np.isnan(parse(values, mark))
            cells[np.flatnonzero(present)[numeric]] = _floors(values.where(numeric), mark)
        return cells

    def filled(self, values: Texts) -> Array:
        """bool[value]: whether it is anything but a way to write a missing cell."""
        absent = self._missing.among(values)
        if self._column.numeric or self._column.dtype:
            absent |= StringSet(NOT_AVAILABLE).among(values)
        return ~absent

    def _dates(self, values: Texts) -> Array:
        """Later data may also put the year first, which no one can mistake."""
        dates = parse_dates(values, self._column.date_order or YEAR_FIRST)
        if (failed := np.isnat(dates)).any():
            dates[failed] = parse_dates(values.where(failed), YEAR_FIRST)
            rest = values.where(np.isnat(dates))
            for order in ORDERS:
                if len(others := np.flatnonzero(~np.isnat(parse_dates(rest, order)))):
                    raise UsageError(
                        f"{self._column.name!r} has {rest.at(others[0])!r}, which is not written "
                        "as its dates were when the rules were found; write it like 2024-03-01."
                    )
        return dates

    def places(self, values: Texts, mark: str | None = None) -> Array:
        """int32[value]. `mark` is the decimal mark of the values, if not the column's."""
        mark = mark or self._column.decimal
        missing = self._missing.among(values)
        if missing.any():
            places = np.full(values.size, NO_ITEM, np.int32)
            places[~missing] = self._places(values.where(~missing), mark)
            return places
        return self._places(values, mark)

    def _places(self, values: Texts, mark: str) -> Array:
        if self._column.cuts is not None:
            places = self.intervals(numbers := _numbers(values, mark))
            if self._has_huge_cut:  # a number that rounds to such a cut may be on either side of it
                tied = np.isin(numbers, self._cuts) & ~np.isnan(parse(values, mark))
                exact = (exact_number_of(text, mark) for text in values.where(tied).to_list())
                printed = [Decimal(str(cut)) for cut in self._column.cuts]
                places[tied] = [bisect.bisect_right(printed, number) for number in exact]
            return places
        places = self._known(mark).find(values)
        unknown = places == UNKNOWN
        if unknown.any():
            places[unknown] = self._respelled(values.where(unknown), mark)
        return places

    def intervals(self, numbers: Array) -> Array:
        places = np.searchsorted(self._cuts, numbers, "right").astype(np.int32)
        places[np.isnan(numbers)] = NO_ITEM
        return places

    @functools.cached_property
    def _cuts(self) -> Array:
        return np.array(self._column.cuts, float)

    @functools.cached_property
    def _has_huge_cut(self) -> bool:
        return bool((np.abs(self._cuts) >= EXACT).any())

    def _known(self, mark: str) -> Dictionary:
        return self._with_commas if self._column.numeric and mark == "," else self._as_stored

    @functools.cached_property
    def _as_stored(self) -> Dictionary:
        return Dictionary(Texts.of(self._column.values))

    @functools.cached_property
    def _with_commas(self) -> Dictionary:
        return Dictionary(Texts.of(with_point(value, ",") for value in self._column.values))

    def _respelled(self, values: Texts, mark: str) -> Array:
        """Lets 1.0 meet 1 in a column of numbers, and TRUE, True and 1 meet each other."""
        places = np.full(values.size, NO_ITEM)
        if self._column.numeric:
            known, numbers = self._as_numbers, _numbers(values, mark)
            at = np.minimum(np.searchsorted(known, numbers), len(known) - 1)
            same = (known[at] == numbers) & (np.abs(numbers) < EXACT) & ~leading_zeros(values)
            places[same] = at[same]
        if truths := _truths(self._column.values):
            meant = [truths.get(_TRUTHS.get(text.lower()), NO_ITEM) for text in values.to_list()]
            places = np.where(places == NO_ITEM, meant, places)
        return places

    @functools.cached_property
    def _as_numbers(self) -> Array:
        return parse(Texts.of(self._column.values), ".")


def _floors(values: Texts, mark: str) -> Array:
    """int64[number]: rounded down and clipped, which moves none across a whole cut."""
    integers = parse_integers(values, mark, np.int64)
    if integers is not None:
        return np.maximum(integers, MISSING_INTEGER + 1)
    numbers = (exact_number_of(text, mark) for text in values.to_list())
    clipped = (min(max(number, -_LARGEST), _LARGEST) for number in numbers)
    return np.array([math.floor(number) for number in clipped], np.int64)


def _truths(values: Sequence[str]) -> dict[bool | None, int]:
    """The places of true and false, in a column that has nothing else."""
    meanings = [_TRUTHS.get(value.lower()) for value in values[:3]]
    is_boolean = len(values) <= 2 and None not in meanings
    return {meaning: at for at, meaning in enumerate(meanings)} if is_boolean else {}


def _numbers(values: Texts, mark: str) -> Array:
    """Other data may have the other decimal mark, which then reads more of its values."""
    numbers = parse(values, mark)
    failed = np.isnan(numbers)
    other = "," if mark == "." else "."
    if failed.any() and not np.isnan(parse(values.where(failed), other)).all():
        second = parse(values, other)
        return np.where(np.isnan(second), numbers, second)
    return numbers
