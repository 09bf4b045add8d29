"""Items as conditions on the raw data, in SQL that SQLite and DuckDB both run.

`sql_cell` turns a raw cell, stored as text or as a number, into what RuleVault read: NULL if it is
missing. `sql_conditions` compares such cells with each of a column's values.
"""

from collections.abc import Iterable, Sequence

from ..model.column import Column
from ..model.numbers import NOT_AVAILABLE, number_of, with_point
from .quoting import sql_name, sql_string

_PADDING = " \t\u00a0"
_DECORATION = "' \u00a0\u202f$€£%"
_HUGE = 1e308  # stands for infinity, which SQLite does not read

# The words that a database may load as a boolean, and how it then prints them.
_TRUTHS = dict.fromkeys(("true", "t", "yes", "y"), ("true", "1"))
_TRUTHS |= dict.fromkeys(("false", "f", "no", "n"), ("false", "0"))


def interval(column: Column, index: int) -> tuple[float | None, float | None]:
    """A discretized column's value `index` is [low, high), where None is no bound."""
    bounds = (None, *(column.cuts or ()), None)
    return bounds[index], bounds[index + 1]


def compares_as_number(column: Column) -> bool:
    """A column that has both 1 and 1.0 as values can tell them apart only as text."""
    if column.cuts is not None or not column.numeric:
        return column.numeric
    return len(set(map(number_of, column.values))) == len(column.values)


def sql_conditions(column: Column, cell: str | None = None) -> list[str]:
    """One condition for each value, on `cell` or else on the column of that name."""
    cell = cell or sql_name(column.name)
    if column.cuts is not None:
        return [_within(cell, *interval(column, n)) for n in range(len(column.values))]
    if compares_as_number(column):
        return [f"{cell} = {_literal(number_of(value))}" for value in column.values]
    mark = column.decimal if column.numeric else "."
    return [f"{cell} = {sql_string(with_point(value, mark))}" for value in column.values]


def sql_cell(column: Column, markers: Sequence[str]) -> str:
    missing = [*markers, *NOT_AVAILABLE] if column.numeric else markers
    if compares_as_number(column):
        return sql_number(column.name, missing, column.decimal)
    return sql_text(column.name, missing, _truths(column.values))


def sql_text(name: str, missing: Iterable[str], respelled: dict[str, str] | None = None) -> str:
    text = _trimmed(name)
    cases = [f"WHEN {sql_string(marker)} THEN NULL" for marker in missing]
    cases += [f"WHEN '{old}' THEN {sql_string(new)}" for old, new in (respelled or {}).items()]
    return f"CASE {text} {' '.join(cases)} ELSE {text} END"


def sql_number(name: str, missing: Iterable[str], mark: str = ".") -> str:
    """A cell that is stored as a number does not pass through text, which could round it."""
    text = _trimmed(name)
    bare = f"LOWER({text})"
    changes = dict.fromkeys(_DECORATION + with_point(",", mark), "") | {"inf": repr(_HUGE)}
    for old, new in [*changes.items(), *[(",", ".")] * (mark == ",")]:
        bare = f"REPLACE({bare}, {sql_string(old)}, {sql_string(new)})"
    is_plain = f"LTRIM({text}, '0123456789.e+-') = ''"
    if mark == ",":
        is_plain = f"LOWER(TYPEOF({sql_name(name)})) NOT IN ('text', 'varchar')"
    return (
        f"CASE WHEN {text} IN ({', '.join(map(sql_string, missing))}) THEN NULL\n"
        f"    WHEN {is_plain} THEN CAST({sql_name(name)} AS DOUBLE PRECISION)\n"
        f"    ELSE CAST({bare} AS DOUBLE PRECISION) END"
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


def _within(cell: str, low: float | None, high: float | None) -> str:
    bounds = (">=", low), ("<", high)
    return " AND ".join(f"{cell} {sign} {_literal(at)}" for sign, at in bounds if at is not None)


def _literal(number: float) -> str:
    """DuckDB reads digits with no exponent as a decimal, and rounds a long one wrongly."""
    text = repr(max(-_HUGE, min(_HUGE, number))).removesuffix(".0")
    return text + "e0" if len(text) > 15 and "e" not in text else text
