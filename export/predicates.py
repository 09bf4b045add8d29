"""Conditions on the raw data, in SQL that SQLite and DuckDB both run.

`sql_cell` turns a raw cell, stored as text or typed, into what RuleVault read: NULL if it is
missing. `sql_predicate` tests such a cell. NULL meets no test but `is missing`.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, timedelta

from ..model.column import DATES, INTEGERS, TIME_OF_DAY, Column
from ..model.conditions import Condition, Cut, as_printed, exact_number
from ..model.numbers import EXACT, NOT_AVAILABLE, number_of, with_point
from .quoting import sql_name, sql_string

_PADDING = " \t\u00a0"
_DECORATION = "' \u00a0\u202f$€£%"
_HUGE = 1e308  # stands for infinity, which SQLite does not read
_EXACT = "DECIMAL(38, 9)", 1e28  # a type that rounds no 64-bit integer, and its infinity
_MIDNIGHT = "0000-00-00 00:00:00.000000"
_DATE_PARTS = {
    "weekday": "SUBSTR('SunMonTueWedThuFriSat', "
    "1 + 3 * CAST(STRFTIME('%w', DATE(SUBSTR({}, 1, 10))) AS INTEGER), 3)",
    "hour": "CAST(SUBSTR({}, 12, 2) AS INTEGER)",
    "month": "CAST(SUBSTR({}, 6, 2) AS INTEGER)",
}

# The words that a database may load as a boolean, and how it then prints them.
_TRUTHS = dict.fromkeys(("true", "t", "yes", "y"), ("true", "1"))
_TRUTHS |= dict.fromkeys(("false", "f", "no", "n"), ("false", "0"))


def compares_as_number(column: Column) -> bool:
    """A column that has both 1 and 1.0 as values can tell them apart only as text."""
    if column.cuts is not None or not column.numeric:
        return column.numeric and column.dtype != DATES
    return len(set(map(number_of, column.values))) == len(column.values)


def _is_wide(column: Column) -> bool:
    """Whether a double would round the whole numbers that the column is compared with."""
    if column.dtype or not column.numeric:
        return column.dtype == INTEGERS
    numbers = map(exact_number, column.values) if column.cuts is None else column.cuts
    return EXACT <= max((abs(n) for n in numbers if abs(n) != math.inf), default=0) <= 1 << 64


def sql_predicate(column: Column, cell: str | None = None) -> Callable[[Condition], str]:
    """A function that gives the SQL of any condition on the column, fit to be joined by AND.

    `cell` names the outcome of `sql_cell`, and is by default the column's own name.
    """
    whole, is_number = cell or sql_name(column.name), compares_as_number(column)
    mark = column.decimal if column.numeric else "."
    exact = as_printed if _is_wide(column) else lambda cut: cut

    def predicate(condition: Condition) -> str:
        part, values, negated = condition.part, condition.values, condition.negated
        if condition.missing:
            return f"{whole} IS NULL"
        tested = _DATE_PARTS[part].format(whole) if part else whole
        if column.dtype == DATES and values and not part:
            days = " OR ".join(_within(tested, *date_range(value)) for value in values)
            return f"{'NOT ' * negated}({days})"
        if not values:
            if is_number or column.dtype or (condition.low is None and condition.high is None):
                return _within(tested, exact(condition.low), exact(condition.high))
            values = tuple(column.values[place] for place in condition.places(column))
        literals = [
            _literal(exact(exact_number(value)))
            if is_number or part in ("hour", "month")
            else sql_string(with_point(value, mark))
            for value in values
        ]
        if len(literals) == 1:
            return f"{tested} {'<>' if negated else '='} {literals[0]}"
        return f"{tested} {'NOT ' * negated}IN ({', '.join(literals) or 'NULL'})"

    return predicate


def date_range(value: str) -> tuple[datetime, datetime]:
    """The times that equal a value. A date with no time stands for its whole day."""
    start = datetime.fromisoformat(value)
    return start, start + (timedelta.resolution if ":" in value else timedelta(days=1))


def sql_cell(column: Column, markers: Sequence[str]) -> str:
    missing = [*markers, *NOT_AVAILABLE] if column.numeric or column.dtype else markers
    if column.date_order == TIME_OF_DAY:  # of which only the hour is tested, and it may be 9 or 09
        time = sql_text(column.name, missing)
        zero = f"CASE SUBSTR({time}, 2, 1) WHEN ':' THEN '0' ELSE '' END"
        return f"'1970-01-01 ' || {zero} || {time}"
    if column.dtype == DATES:  # as ISO text of one length, which sorts as the dates do
        text = f"REPLACE(RTRIM({sql_text(column.name, missing)}, 'Z'), 'T', ' ')"
        return f"SUBSTR({text} || SUBSTR('{_MIDNIGHT}', LENGTH({text}) + 1), 1, {len(_MIDNIGHT)})"
    if compares_as_number(column):
        return sql_number(column.name, missing, column.decimal, _is_wide(column))
    return sql_text(column.name, missing, _truths(column.values))


def sql_text(name: str, missing: Iterable[str], respelled: dict[str, str] | None = None) -> str:
    text = _trimmed(name)
    cases = [f"WHEN {sql_string(marker)} THEN NULL" for marker in missing]
    cases += [f"WHEN '{old}' THEN {sql_string(new)}" for old, new in (respelled or {}).items()]
    return f"CASE {text} {' '.join(cases)} ELSE {text} END"


def sql_number(name: str, missing: Iterable[str], mark: str = ".", exact: bool = False) -> str:
    """A cell that is stored as a number does not pass through text, which could round it."""
    text = _trimmed(name)
    kind, huge = _EXACT if exact else ("DOUBLE PRECISION", _HUGE)
    bare = f"LOWER({text})"
    changes = dict.fromkeys(_DECORATION + with_point(",", mark), "") | {"inf": repr(huge)}
    for old, new in [*changes.items(), *[(",", ".")] * (mark == ",")]:
        bare = f"REPLACE({bare}, {sql_string(old)}, {sql_string(new)})"
    is_plain = f"LTRIM({text}, '0123456789.e+-') = ''"
    if mark == ",":
        is_plain = f"LOWER(TYPEOF({sql_name(name)})) NOT IN ('text', 'varchar')"
    return (
        f"CASE WHEN {text} IN ({', '.join(map(sql_string, missing))}) THEN NULL\n"
        f"    WHEN {is_plain} THEN CAST({sql_name(name)} AS {kind})\n"
        f"    ELSE CAST({bare} AS {kind}) END"
    )


def _trimmed(name: str) -> str:
    return f"TRIM(CAST({sql_name(name)} AS TEXT), '{_PADDING}')"


def _truths(values: Sequence[str]) -> dict[str, str]:
    """What a column of Yes and No reads as, once a database has made it a boolean."""
    meanings = [_TRUTHS.get(value.lower()) for value in values]
    if None in meanings:
        return {}
    pairs = zip(values, meanings, strict=True)
    return {old: value for value, printed in pairs for old in printed or () if old not in values}


def _within(cell: str, low: Cut | None, high: Cut | None) -> str:
    bounds = (">=", low), ("<", high)
    tests = [f"{cell} {sign} {_literal(at)}" for sign, at in bounds if at is not None]
    return " AND ".join(tests) or f"{cell} IS NOT NULL"


def _literal(cut: Cut) -> str:
    """DuckDB reads digits with no exponent as a decimal, and rounds a long float's wrongly."""
    if isinstance(cut, datetime):
        return sql_string(cut.isoformat(" ", "microseconds"))
    if isinstance(cut, int):
        return str(cut)
    text = repr(max(-_HUGE, min(_HUGE, cut))).removesuffix(".0")
    return text + "e0" if len(text) > 15 and "e" not in text else text
