"""Conditions on one column: what each means, how it is printed, and how it is read back."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Self

import numpy as np

from ..errors import UsageError
from ..jit import Array
from . import names
from .column import DATES, FLOATS, INTEGERS, Column
from .layout import NO_ITEM
from .numbers import number_of

Cut = int | float | datetime

# NumPy's unit, how many make a cycle, and where in it 1970 began: on a Thursday.
DATE_PARTS = {"weekday": ("D", 7, 3), "hour": ("h", 24, 0), "month": ("M", 12, 0)}
WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")

_OPERATOR = re.compile(r"\s*(!=|<=|>=|<|>|==?)\s*|\s+(in)\s*(?=\{)|\s+(is)\s+")
_PART = re.compile(rf"({'|'.join(DATE_PARTS)})\((.*)\)", re.DOTALL | re.IGNORECASE)
_INTERVAL = re.compile(r"(?:\[([^,]+)|\(\s*-inf\s*),([^,]+)\)")
_MEMBER = re.compile(r"(?:\\.|[^,])+", re.DOTALL)


@dataclass(frozen=True)
class Condition:
    """A cell is one of `values` (or with `negated` none of them), is missing, or is in [low, high).

    A missing cell meets only `missing`. With no column, a basket has the product `values[0]`.
    """

    column: str | None
    values: tuple[str, ...] = ()
    low: Cut | None = None
    high: Cut | None = None
    negated: bool = False
    missing: bool = False
    part: str | None = None  # one of DATE_PARTS, to test in place of the whole date

    @classmethod
    def of_value(cls, column: Column, place: int) -> Self:
        """That a coded column has one of its values, which is an interval if it was cut."""
        if column.cuts is None:
            return cls(column.name, (column.values[place],))
        edges = (None, *column.cuts, None)
        return cls(column.name, low=edges[place], high=edges[place + 1])

    @property
    def subject(self) -> str:
        """The column, or the part of a date. A rule names each at most once."""
        return f"{self.part}({self.column})" if self.part else self.column or ""

    @property
    def text(self) -> str:
        name, values = self.subject, self.values
        if self.column is None:
            return values[0]
        if self.missing:
            return f"{name} is missing"
        if len(values) == 1:
            return f"{name}{'!=' if self.negated else '='}{values[0]}"
        if values:
            members = (re.sub(r"([\\,])", r"\\\1", value) for value in values)
            return f"{name} in {{{', '.join(members)}}}"
        if self.low is None:
            return f"{name} is present" if self.high is None else f"{name}<{cut_text(self.high)}"
        if self.high is None:
            return f"{name}>={cut_text(self.low)}"
        return f"{name}={interval_text(self.low, self.high)}"

    def mask(self, column: Column, cells: Array) -> Array:
        """bool[cell]: which of the column's cells meet the condition."""
        if self.part:
            column, cells = date_part(column, cells, self.part)
        if self.missing:
            return column.is_missing(cells)
        if column.dtype is None:
            # The codes UNSEEN and NO_ITEM are negative, so they take the last two places.
            return np.append(self.accepted(column), [self.negated, False]).take(cells)
        if self.values:
            among = np.isin(cells, np.array([_scalar(_cut(column, v)) for v in self.values]))
            return np.where(column.is_missing(cells), False, among != self.negated)
        met = ~column.is_missing(cells) if self.low is None else cells >= _scalar(self.low)
        return met if self.high is None else met & (cells < _scalar(self.high))

    def accepted(self, column: Column) -> Array:
        """bool[value]: which of a coded column's values meet the condition."""
        if self.values and column.cuts is None:
            return np.array([(value in self.values) != self.negated for value in column.values])
        if column.cuts is None:
            numbers = np.array([number_of(value) for value in column.values])
            return self.mask(replace(column, dtype=FLOATS), numbers)
        if self.values or not {self.low, self.high} <= {None, *column.cuts}:
            raise UsageError(
                f"The store keeps {column.name} only as intervals, cut at "
                f"{', '.join(map(cut_text, column.cuts))}, so it cannot count {self.text}; "
                "give the data file in place of the store."
            )
        edges: list[Any] = [None, *column.cuts]
        places = np.arange(len(edges))
        stop = len(edges) if self.high is None else edges.index(self.high)
        return (places >= edges.index(self.low)) & (places < stop)

    def to_plain(self) -> dict[str, Any]:
        """The fields that are set, as values that msgpack and JSON can hold."""
        blank = vars(Condition(""))
        return {
            name: value.isoformat() if isinstance(value, datetime) else value
            for name, value in vars(self).items()
            if name == "column" or value != blank[name]
        }

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Self:
        dates = (name for name in ("low", "high") if isinstance(plain.get(name), str))
        exact: dict[str, Any] = {name: datetime.fromisoformat(plain[name]) for name in dates}
        exact["values"] = tuple(plain.get("values", ()))
        return cls(**(plain | exact))


def cut_text(cut: Cut) -> str:
    """Reads back as exactly the cut."""
    if isinstance(cut, datetime):
        text = cut.isoformat(" ", "minutes" if not (cut.second or cut.microsecond) else "auto")
        return text.removesuffix(" 00:00")
    return str(cut + 0).removesuffix(".0")


def interval_text(low: Cut | None, high: Cut | None) -> str:
    start = "(-inf" if low is None else f"[{cut_text(low)}"
    return f"{start}, {'inf' if high is None else cut_text(high)})"


def date_part(column: Column, dates: Array, part: str) -> tuple[Column, Array]:
    """The weekday, hour or month of each date, as a column of its own and its cells."""
    unit, period, first = DATE_PARTS[part]
    places = (dates.astype(f"datetime64[{unit}]").view(np.int64) + first) % period
    name, absent = f"{part}({column.name})", np.isnat(dates)
    if part == "weekday":
        return Column(name, WEEKDAYS), np.where(absent, NO_ITEM, places)
    numbers = np.where(absent, np.nan, places + (part == "month"))
    return Column(name, (), numeric=True, dtype=FLOATS), numbers


def parse_condition(columns: Sequence[Column], text: str) -> Condition:
    """Read a condition on one of the columns. Raises UsageError.

    A name or a value may itself hold an operator, so the longest subject that is a column wins.
    """
    known = [column.name for column in columns]
    found = (_OPERATOR.match(text, at) for at in range(1, len(text)))
    operators = [operator for operator in found if operator]
    if not operators:
        raise UsageError(f"{text!r} is not a condition; write one such as color=red or age<30.")
    named = [each for each in operators if names.matches(_subject(known, each)[0], known)]
    operator = max(named or operators[:1], key=lambda each: len(text[: each.start()].strip()))
    name, part = _subject(known, operator)
    column = tested = columns[names.find(name, known)]
    if part:
        if column.dtype != DATES:
            raise UsageError(f"{column.name!r} was not read as dates, so it has no {part}.")
        tested, _ = date_part(column, np.empty(0, DATES), part)
    sign, rest = operator[0].strip(), text[operator.end() :].strip()
    return replace(_compared(tested, sign, rest), column=column.name, part=part)


def _subject(known: list[str], operator: re.Match[str]) -> tuple[str, str | None]:
    text = operator.string[: operator.start()].strip()
    call = None if names.matches(text, known) else _PART.fullmatch(text)
    return (call[2], call[1].lower()) if call else (text, None)


def _compared(column: Column, sign: str, text: str) -> Condition:
    name, is_ordered = column.name, column.numeric or column.dtype is not None
    if sign == "is" and text in ("missing", "present"):
        return Condition(name, missing=text == "missing")
    if sign == "in" and text.endswith("}"):
        members = (re.sub(r"\\([\\,])", r"\1", each) for each in _MEMBER.findall(text[1:-1]))
        if values := tuple(dict.fromkeys(_value(column, each.strip()) for each in members)):
            return Condition(name, values)
    if sign in ("=", "==") and is_ordered and (interval := _INTERVAL.fullmatch(text)):
        ends = ((end or "inf").strip() for end in interval.groups())
        low, high = (None if end == "inf" else _cut(column, end) for end in ends)
        return Condition(name, low=low, high=high)
    if sign in ("=", "==", "!="):
        return Condition(name, (_value(column, text),), negated=sign == "!=")
    if sign in ("is", "in"):
        raise UsageError(f"Write `{name} is missing`, or a set such as `{name} in {{a, b}}`.")
    if not is_ordered:
        raise UsageError(f"{name!r} holds text, which has no order; use =, != or `in {{a, b}}`.")
    cut = _next_above(column, text) if sign in ("<=", ">") else _cut(column, text)
    return Condition(name, high=cut) if sign[0] == "<" else Condition(name, low=cut)


def _value(column: Column, text: str) -> str:
    """The value as the column spells it. A column whose values are not known takes any."""
    if column.dtype is not None or column.cuts is not None:
        return cut_text(_cut(column, text))
    if not column.values:
        return text
    return column.values[names.find(text, column.values, f"{column.name} value")]


def _cut(column: Column, text: str) -> Cut:
    try:
        if column.dtype == DATES:
            return datetime.fromisoformat(text).replace(tzinfo=None)
        if re.fullmatch(r"[+-]?\d{16,18}|[+-]?[0-8]\d{18}", text) and abs(int(text)) > 1 << 53:
            return int(text)
        if not math.isnan(number := number_of(text)):
            return number
    except ValueError:
        pass
    kind = "a date such as 2024-03-01" if column.dtype == DATES else "a number"
    raise UsageError(f"Compare {column.name!r} with {kind}, not with {text!r}.")


def _next_above(column: Column, text: str) -> Cut:
    """The cut that makes `<=` a `<`. A date with no time stands for its whole day."""
    cut = _cut(column, text)
    if isinstance(cut, datetime):
        step = np.timedelta64(1, "us" if ":" in text else "D")
        return (np.datetime64(cut) + step).item()
    if isinstance(cut, int) or column.dtype == INTEGERS:
        return math.floor(cut) + 1
    return math.nextafter(cut, math.inf)


def _scalar(cut: Cut) -> Any:
    """NumPy compares a Python int with an int64 exactly, and a float only after rounding."""
    if isinstance(cut, datetime):
        return np.datetime64(cut, "us")
    return int(cut) if abs(cut) < 2**63 and cut == int(cut) else cut
