"""From a cell's text to its item, by a column of the schema. Loading and prediction share this."""

import functools
import itertools
from collections.abc import Iterable, Sequence

import numpy as np

from ...jit import Array
from ...model.column import Column
from ...model.layout import NO_ITEM
from ...model.numbers import with_point
from ..cells import Words
from ..numbers import leading_zeros, parse
from ..texts import UNKNOWN, Dictionary, Texts

_TRUTHS = ("true", "false")


class Coder:
    """Gives each value its place among the column's values, or NO_ITEM."""

    def __init__(self, column: Column, missing: Words) -> None:
        self._column = column
        self._missing = missing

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
            return self.intervals(_numbers(values, mark))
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
        return np.array(self._column.cuts)

    def _known(self, mark: str) -> Dictionary:
        return self._with_commas if self._column.numeric and mark == "," else self._as_stored

    @functools.cached_property
    def _as_stored(self) -> Dictionary:
        return Dictionary(Texts.of(self._column.values))

    @functools.cached_property
    def _with_commas(self) -> Dictionary:
        return Dictionary(Texts.of(with_point(value, ",") for value in self._column.values))

    def _respelled(self, values: Texts, mark: str) -> Array:
        """Lets 1.0 meet 1 in a column of numbers, and TRUE meet True."""
        if self._column.numeric:
            known, numbers = self._as_numbers, _numbers(values, mark)
            at = np.minimum(np.searchsorted(known, numbers), len(known) - 1)
            same = (known[at] == numbers) & (np.abs(numbers) < 2**53) & ~leading_zeros(values)
            return np.where(same, at, NO_ITEM)
        if len(self._column.values) > len(_TRUTHS):
            return np.full(values.size, NO_ITEM)
        known_truths = _truths(self._column.values)
        return np.array([known_truths.get(text.lower(), NO_ITEM) for text in values.to_list()])

    @functools.cached_property
    def _as_numbers(self) -> Array:
        return parse(Texts.of(self._column.values), ".")


def _truths(values: Sequence[str]) -> dict[str, int]:
    return {value.lower(): at for at, value in enumerate(values) if value.lower() in _TRUTHS}


def _numbers(values: Texts, mark: str) -> Array:
    """Other data may have the other decimal mark, which then reads more of its values."""
    numbers = parse(values, mark)
    failed = np.isnan(numbers)
    other = "," if mark == "." else "."
    if failed.any() and not np.isnan(parse(values.where(failed), other)).all():
        second = parse(values, other)
        return np.where(np.isnan(second), numbers, second)
    return numbers


def first_items(columns: Iterable[Column]) -> list[int]:
    """The number of each column's first item, and then the number of items."""
    return [0, *itertools.accumulate(len(column.values) for column in columns)]
