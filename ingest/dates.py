"""Dates and times, from text or from Arrow's types, as the clock on the wall showed them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from ..jit import Array
from ..model.column import DATES, TIME_OF_DAY
from .cells import mask_of, view
from .texts import Texts

YEAR_FIRST = "ymd"
ORDERS = (YEAR_FIRST, "dmy", "mdy", TIME_OF_DAY)

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    name[:length]: number
    for number, name in enumerate(_MONTHS.split(), 1)
    for length in range(3, len(name) + 1)
}
_DATE = (
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?P<a>\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?"
    r"(?:[-/]|\.? ?)\b(?P<b>\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?(?:[-/]|[.,]? ?)\b(?P<c>\d{1,4})"
)
_TIME = (
    r"(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<micro>\d{1,6})\d*)?)?"
    r" ?(?P<half>[ap]m)? ?(?:z|utc|gmt)?(?:[+-]\d\d(?::?\d\d)?)?"
)
_PATTERNS = dict.fromkeys(ORDERS, f"(?i)^{_DATE}(?:(?:t|,? +){_TIME})?$")
_PATTERNS[TIME_OF_DAY] = f"(?i)^{_TIME}$"
_VERSION = r"^(?:\d\.\d+|\d\d\.\d)\.\d\d$|^[\d ]+$"  # 1.2.10 and 12 10 2024 are no dates
_LAST_SHORT_YEAR = 68  # as POSIX has it, 68 is 2068 and 69 is 1969


def wall_clock(array: Any) -> Array | None:
    """DATES[cell] of an Arrow array of dates or times, and None for any other type."""
    kind = array.type
    if not (pa.types.is_timestamp(kind) or pa.types.is_date(kind) or pa.types.is_time(kind)):
        return None
    import pyarrow.compute as pc

    if getattr(kind, "tz", None):
        array = pc.local_timestamp(array)
    unit = getattr(kind, "unit", "D" if kind == pa.date32() else "ms")
    ticks = view(array, np.int32 if kind.bit_width == 32 else np.int64).astype(np.int64)
    dates = ticks.view(f"datetime64[{unit}]")
    absent = mask_of(array.is_null())
    if unit != "ns":  # databases write "infinity" as the largest number that the type holds
        absent = absent | (dates < np.datetime64("0001")) | (dates >= np.datetime64("10000"))
    return np.where(absent, np.datetime64("NaT"), dates).astype(DATES)


def parse_dates(values: Texts, order: str) -> Array:
    """DATES[value], with NaT for what is not a date whose parts come in this order."""
    import pyarrow.compute as pc

    texts = values.to_arrow()
    if order == YEAR_FIRST:
        with suppress(pa.ArrowInvalid):
            return view(texts.cast(pa.timestamp("us")), np.int64).view(DATES).copy()
    found = pc.extract_regex(texts, _PATTERNS[order])
    matched = pc.and_not(found.is_valid(), pc.match_substring_regex(texts, _VERSION))
    found = found.filter(matched)

    def part(name: str, read: Any = lambda text: int(text or 0)) -> Array:
        encoded = found.field(name).dictionary_encode()
        numbers = np.array([read(text.lower()) for text in encoded.dictionary.to_pylist()], int)
        return numbers[view(encoded.indices, np.int32)]

    hour, minute, second = part("hour"), part("minute"), part("second")
    half = part("half", ("", "am", "pm").index)
    valid = (hour <= np.where(half, 12, 23)) & (minute < 60) & (second < 60)
    hour = np.where(half, hour % 12 + 12 * (half - 1), hour)
    ticks = ((hour * 60 + minute) * 60 + second) * 10**6
    ticks += part("micro", lambda text: int(text.ljust(6, "0")))
    if order != TIME_OF_DAY:
        field = dict(zip(order, "abc", strict=True))
        year, month = part(field["y"], _year), part(field["m"], _month)
        day = part(field["d"], lambda text: int(text) if text.isdigit() and len(text) < 3 else 0)
        months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
        days = months.astype("datetime64[D]") + (day - 1)
        valid &= (year > 0) & (month > 0) & (days.astype(months.dtype) == months)
        ticks += days.astype(DATES).view(np.int64)
    dates = np.full(values.size, np.datetime64("NaT"), DATES)
    dates[np.flatnonzero(mask_of(matched))[valid]] = ticks[valid]
    return dates


def _year(text: str) -> int:
    if not text.isdigit() or len(text) not in (2, 4):
        return 0
    return int(text) + (0 if len(text) == 4 else 2000 if int(text) <= _LAST_SHORT_YEAR else 1900)


def _month(text: str) -> int:
    return int(text) if text.isdigit() and int(text) <= 12 else _MONTH_NUMBERS.get(text, 0)


def date_orders(groups: Iterable[Texts]) -> list[str]:
    """The orders in which every value is a date. More than one leaves the column unsettled.

    24/03/01 may start or end with its year. It is taken to end with it, unless that spreads the
    column over more time.
    """
    ends: dict[str, list[Any]] = {order: [] for order in ORDERS}
    for values in (group for group in groups if group.size):
        for order in list(ends):
            dates = parse_dates(values, order) if re.match(_PATTERNS[order], values.at(0)) else None
            if dates is None or np.isnat(dates).any():
                del ends[order]
            else:
                ends[order] += [dates.min(), dates.max()]
        if not ends:
            break
    spans = {order: max(dates) - min(dates) for order, dates in ends.items() if dates}
    if YEAR_FIRST in spans and spans[YEAR_FIRST] > min(spans.values()):
        del spans[YEAR_FIRST]
    return list(spans)
