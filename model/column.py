"""A column of a table, and the form in which its cells are held."""

from dataclasses import dataclass

import numpy as np

from ..jit import Array
from .layout import NO_ITEM

UNSEEN = -2  # the code of a value that the column did not have when it was mined
MISSING_INTEGER = -(1 << 63)

FLOATS, INTEGERS, DATES = "float64", "int64", "datetime64[us]"
TIME_OF_DAY = "time"  # the `date_order` of times with no date, which are held as of 1970-01-01


@dataclass(frozen=True)
class Column:
    """A coded column's cells are places in `values`. A raw column's are the numbers themselves.

    A missing cell is NO_ITEM in a coded column, and NaN, MISSING_INTEGER or NaT in a raw one.
    A cut is an int where a float would round it.
    """

    name: str
    values: tuple[str, ...]  # none if it is raw
    numeric: bool = False  # every cell that is not missing is a number
    cuts: tuple[float, ...] | None = None  # if discretized, value k is [cuts[k - 1], cuts[k])
    missing: int = 0  # cells
    method: str | None = None  # the discretizer that chose the cuts
    decimal: str = "."  # the source's decimal mark; `values` always have a point
    dtype: str | None = None  # if raw: FLOATS, DATES, or INTEGERS where a float would round them
    date_order: str | None = None  # of DATES, as the source wrote them: ymd, dmy, mdy, TIME_OF_DAY

    def is_missing(self, cells: Array) -> Array:
        """bool[cell]"""
        if self.dtype in (FLOATS, DATES):
            return np.isnan(cells)
        absent: Array = cells == (MISSING_INTEGER if self.dtype == INTEGERS else NO_ITEM)
        return absent
