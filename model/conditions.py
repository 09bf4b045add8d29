"""Conditions on one column: what each means, how it is printed, and how it is read back."""

import functools
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any, NamedTuple, Self

import numpy as np

from ..errors import UsageError
from ..jit import Array
from . import names
from .column import DATES, INTEGERS, MISSING_INTEGER, Column
from .layout import NO_ITEM
from .numbers import EXACT, number_of

Cut = int | float | datetime

# NumPy's unit, how many make a cycle, and where in it 1970 began: on a Thursday.
DATE_PARTS = {"weekday": ("D", 7, 3), "hour": ("h", 24, 0), "month": ("M", 12, 0)}
WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")

_OPERATOR = re.compile(r"!=|<=|>=|<|>|=|\s(?:not in|in)\s*(?=\{)|\sis\s")
_PART = re.compile(rf"({'|'.join(DATE_PARTS)})\((.*)\)", re.DOTALL | re.IGNORECASE)
_INTERVAL = re.compile(r"(?:\[([^,]+)|\(\s*-inf\s*),([^,]+)\)")
_CUT = re.compile(r"\d{4}-\d\d-\d\d(?:[ T][\d:.]+)?|[+-]?(?:[\d.]+(?:[eE][+-]?\d+)?|inf)")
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
            return f"{name} {'not in' if self.negated else 'in'} {{{', '.join(members)}}}"
        if self.low is None:
            return name + (" is present" if self.high is None else _bound("<", "<=", self.high))
        if self.high is None:
            return name + _bound(">=", ">", self.low)
        return f"{name}={interval_text(self.low, self.high)}"

    def mask(self, column: Column, cells: Array) -> Array:
        """bool[cell]: which of the column's cells meet the condition."""
        if self.part:
            column, cells = date_part(column, cells, self.part)
        if self.missing:
            return column.is_missing(cells)
        if column.dtype is None:
            # The codes UNSEEN and NO_ITEM are negative, so they take the last two places.
            unseen = self.negated or self == Condition(self.column, part=self.part)
            return np.append(self.accepted(column), [unseen, False]).take(cells)
        if self.values:
            met = functools.reduce(np.logical_or, (_equal(column, cells, v) for v in self.values))
        else:
            met = _within(cells, self.low, self.high)
        return np.asarray((met != self.negated) & ~column.is_missing(cells))

    def accepted(self, column: Column) -> Array:
        """bool[value]: which of a coded column's values meet the condition."""
        flags = np.zeros(len(column.values), bool)
        flags[self.places(column)] = True
        return flags

    def places(self, column: Column) -> Sequence[int]:
        """Where those values stand among the column's. Neighbouring intervals give a `range`."""
        low, high, cuts, size = self.low, self.high, column.cuts, len(column.values)
        if self.missing:
            return []
        if cuts is not None:
            if self.values or not all(end is None or end in cuts for end in (low, high)):
                raise UsageError(
                    f"The store keeps {column.name} only as intervals, cut at "
                    f"{', '.join(map(cut_text, cuts))}, so it cannot count {self.text}; "
                    "give the data file in place of the store."
                )
            start = 0 if low is None else cuts.index(low) + 1
            return range(start, size if high is None else cuts.index(high) + 1)
        if self.values:
            place_of = _place_of(column.values)
            named = {place_of[value] for value in self.values if value in place_of}
            return sorted(set(range(size)) - named if self.negated else named)
        numbers: list[Any] = [as_printed(exact_number(value)) for value in column.values]
        low, high = as_printed(low), as_printed(high)
        return [
            place
            for place, number in enumerate(numbers)
            if (low is None or number >= low) and (high is None or number < high)
        ]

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


def exact_number(text: str) -> int | float:
    """The number, as an int where a float could round it. NaN if the text is no number."""
    number = number_of(text)
    return int(text) if 2**53 <= abs(number) < math.inf and text.lstrip("+-").isdigit() else number


def as_printed(cut: Any) -> Any:
    """A cut means its printed digits. Beyond 2^53 a float's own value is another whole number."""
    is_rounded = isinstance(cut, float) and EXACT <= abs(cut) < math.inf
    return int(Decimal(str(cut))) if is_rounded else cut


def cut_text(cut: Cut) -> str:
    """Reads back as exactly the cut."""
    if isinstance(cut, datetime):
        text = cut.isoformat(" ", "minutes" if not (cut.second or cut.microsecond) else "auto")
        return text.removesuffix(" 00:00")
    return str(cut + 0).removesuffix(".0")


def _bound(sign: str, other_sign: str, cut: Cut) -> str:
    """A cut that is the float after a short number is written with that number, as it was typed."""
    if isinstance(cut, float) and 0 < abs(cut) < EXACT:
        before = cut_text(math.nextafter(cut, -math.inf))
        if len(before) + 4 < len(cut_text(cut)):
            return other_sign + before
    return sign + cut_text(cut)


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
    numbers = np.where(absent, MISSING_INTEGER, places + (part == "month"))
    return Column(name, (), numeric=True, dtype=INTEGERS), numbers


def subject_of(text: str) -> str:
    """What stands before a condition's first operator."""
    return _OPERATOR.split(text, 1)[0].strip()


class ConditionParse(NamedTuple):
    """One way to split a condition's text at an operator."""

    name: str
    part: str | None
    sign: str
    rest: str

    @property
    def cuts(self) -> list[str]:
        """The numbers or dates that it bounds the column by, if it has that form."""
        interval = _INTERVAL.fullmatch(self.rest) if self.sign == "=" else None
        ends = interval.groups() if interval else [self.rest] * (self.sign[0] in "<>")
        cuts = [end.strip() for end in ends if end]
        return [cut for cut in cuts if cut != "inf"] if all(map(_CUT.fullmatch, cuts)) else []

    def condition(self, column: Column) -> Condition:
        """Raises UsageError if it means nothing on this column."""
        if self.part and column.dtype != DATES:
            raise UsageError(f"{column.name!r} was not read as dates, so it has no {self.part}.")
        tested = date_part(column, np.empty(0, DATES), self.part)[0] if self.part else column
        return replace(_compared(tested, self.sign, self.rest), column=column.name, part=self.part)


def parse_condition(columns: Sequence[Column], text: str) -> Condition:
    """Read a condition on one of the columns, or with none a product. Raises UsageError.

    A name or a value may itself hold an operator, so each operator is tried in turn, until the text
    names a column and a value that exist.
    """
    if not columns:
        return Condition(None, (text.strip(),))
    known = [column.name for column in columns]
    named, readings = _parses(known, text)
    if not readings:
        raise UsageError(f"{text!r} is not a condition; write one such as color=red or age<30.")
    problems = []
    for reading in named or readings[:1]:
        column = columns[names.find(reading.name, known)]
        try:
            return reading.condition(column)
        except UsageError as problem:
            problems.append(problem)
    raise problems[0]


def likeliest_parse(known: Sequence[str], text: str) -> ConditionParse | None:
    """For a column whose values are not known, and whose name need not be among the `known`."""
    for name in known if text.startswith(("'", '"')) else ():  # quoted, as labels would clash
        if text.startswith(prefix := f"{name!r}="):
            return ConditionParse(name, None, "=", text.removeprefix(prefix))
    named, readings = _parses(known, text)
    for reading in (*named, *readings):
        _, _, sign, rest = reading
        is_set = sign.endswith("in") and rest.endswith("}")
        is_word = sign == "is" and rest in ("missing", "present")
        if (sign in ("=", "!=") and rest) or is_set or is_word or reading.cuts:
            return reading
    return None


def _parses(known: Sequence[str], text: str) -> tuple[list[ConditionParse], list[ConditionParse]]:
    """Those that name a known column, exact names first and then longer ones, and all of them."""
    readings = []
    for at in range(1, len(text)):
        if operator := _OPERATOR.match(text, at):
            subject, sign, rest = text[:at].strip(), operator[0].strip(), text[operator.end() :]
            call = None if names.matches(subject, known) else _PART.fullmatch(subject)
            name, part = (call[2], call[1].lower()) if call else (subject, None)
            readings.append(ConditionParse(name, part, sign, rest.strip()))
            if sign == "=" and rest.startswith("="):
                readings.append(ConditionParse(name, part, sign, rest[1:].strip()))
    named = [reading for reading in readings if names.matches(reading.name, known)]
    return sorted(named, key=lambda each: (each.name not in known, -len(each.name))), readings


def _compared(column: Column, sign: str, text: str) -> Condition:
    name, is_ordered = column.name, column.numeric or column.dtype is not None
    if sign == "is" and text in ("missing", "present"):
        return Condition(name, missing=text == "missing")
    if sign in ("in", "not in") and text.endswith("}"):
        members = (re.sub(r"\\([\\,])", r"\1", each) for each in _MEMBER.findall(text[1:-1]))
        if values := tuple(dict.fromkeys(_value(column, each.strip()) for each in members)):
            return Condition(name, values, negated=sign == "not in")
    if sign == "=" and is_ordered and (interval := _INTERVAL.fullmatch(text)):
        ends = ((end or "inf").strip() for end in interval.groups())
        low, high = (None if end == "inf" else _cut(column, end) for end in ends)
        return Condition(name, low=low, high=high)
    if sign in ("=", "!="):
        return Condition(name, (_value(column, text),), negated=sign == "!=")
    if sign in ("is", "in", "not in"):
        raise UsageError(f"Write `{name} is missing`, or a set such as `{name} in {{a, b}}`.")
    if not is_ordered:
        raise UsageError(f"{name!r} holds text, which has no order; use =, != or `in {{a, b}}`.")
    cut = _next_above(column, text) if sign in ("<=", ">") else _cut(column, text)
    return Condition(name, high=cut) if sign[0] == "<" else Condition(name, low=cut)


def _value(column: Column, text: str) -> str:
    """The value as the column spells it. A column whose values are not known takes any."""
    if column.dtype is not None or column.cuts is not None:
        value = cut_text(_cut(column, text))
        return f"{value} 00:00" if ":" in text and ":" not in value else value
    if not column.values:
        return text
    return column.values[names.find(text, column.values, f"{column.name} value")]


def _cut(column: Column, text: str) -> Cut:
    try:
        if column.dtype == DATES:
            return datetime.fromisoformat(text).replace(tzinfo=None)
        if not math.isnan(number := exact_number(text)):
            return number
    except ValueError:
        pass
    kind = "a date such as 2024-03-01" if column.dtype == DATES else "a number"
    raise UsageError(f"Compare {column.name!r} with {kind}, not with {text!r}.")


def _next_above(column: Column, text: str) -> Cut:
    """The cut that makes `<=` a `<`. A date with no time stands for its whole day."""
    cut = _cut(column, text)
    if isinstance(cut, datetime):
        step = timedelta(days=1) if len(text) <= len("2024-03-01") else timedelta.resolution
        return min(cut, datetime.max - step) + step
    if isinstance(cut, int) or (column.dtype == INTEGERS and cut.is_integer()):
        return int(as_printed(cut) // 1) + 1
    return math.nextafter(cut, math.inf)


def _equal(column: Column, cells: Array, text: str) -> Array:
    """bool[cell]. No cell is above infinity, so that value needs no upper bound."""
    cut = _cut(column, text)
    return _within(cells, cut, None if cut == math.inf else _next_above(column, text))


def _within(cells: Array, low: Cut | None, high: Cut | None) -> Array:
    """bool[cell], of which those for missing cells mean nothing."""
    met = np.ones(len(cells), bool) if low is None else cells >= _rounded_up(low, cells)
    return met if high is None else met & (cells < _rounded_up(high, cells))


def _rounded_up(cut: Cut, cells: Array) -> Any:
    """The least value of the cells' type at or above the cut, so that NumPy rounds neither."""
    if isinstance(cut, datetime):
        return np.datetime64(cut, "us")
    if cells.dtype.kind == "i":
        return math.ceil(as_printed(cut)) if math.isfinite(cut) else cut
    return (
        float(cut) if as_printed(float(cut)) >= as_printed(cut) else math.nextafter(cut, math.inf)
    )


@functools.lru_cache(maxsize=256)
def _place_of(values: tuple[str, ...]) -> dict[str, int]:
    return {value: place for place, value in enumerate(values)}
