"""Prolog: a fact for each rule, and a predicate that applies them."""

import functools
import math
from collections.abc import Callable
from datetime import datetime

from ..model.column import DATES, Column
from ..model.conditions import Condition, Cut, exact_number
from ..model.schema import Schema
from .lines import Document, Items, Line, Piece, RulePart
from .listing import FIGURES, AnyListing, Listing
from .plain import named_pieces, number_columns
from .predicates import date_range

_RULES_HEAD = """\
:- encoding(utf8).

% rule(Antecedent, Consequent, Count, AntecedentCount, Support, Confidence, Lift, More)
% An item is Column=Value or a product, all of them atoms. More is a list of Name=Value.
:- dynamic(rule/8).

% predicts(+Items, ?Consequent, -Confidence): one answer for each fact that Items satisfy.
predicts(Items, Consequent, Confidence) :-
    rule(Antecedent, Consequent, _, _, _, Confidence, _, _),
    \\+ (member(Item, Antecedent), \\+ member(Item, Items)).

"""

_CONDITIONS_HEAD = """\
:- encoding(utf8).

% rule(Antecedent, Consequent, Count, AntecedentCount, Support, Confidence, Lift, More)
% An item is a condition that holds/2 defines. More is a list of Name=Value.
:- dynamic(rule/8).

% predicts(+Row, ?Consequent, -Confidence): one answer for each fact that Row satisfies.
% Row has Column=Value for each cell that is not missing. A value is an atom, a number in a numeric
% column, or date(Year, Month, Day, Hour, Minute, Second, Microsecond).
predicts(Row, Consequent, Confidence) :-
    rule(Antecedent, Consequent, _, _, _, Confidence, _, _),
    \\+ (member(Item, Antecedent), \\+ holds(Item, Row)).

holds(missing(Subject), Row) :- \\+ cell(Subject, Row, _).
holds(in(Subject, Set), Row) :- cell(Subject, Row, X), among(X, Set).
holds(not_in(Subject, Set), Row) :- cell(Subject, Row, X), \\+ among(X, Set).

among(X, Set) :- member(Member, Set), is_in(X, Member), !.

is_in(X, range(Low, High)) :- !, (Low == none ; \\+ below(X, Low)), (High == none ; below(X, High)).
is_in(X, Value) :- number(Value) -> X =:= Value ; X == Value.

below(X, Cut) :- number(Cut) -> X < Cut ; X @< Cut.

cell(hour(Column), Row, X) :- !, memberchk(Column=Date, Row), arg(4, Date, X).
cell(month(Column), Row, X) :- !, memberchk(Column=Date, Row), arg(2, Date, X).
cell(weekday(Column), Row, X) :- !,
    memberchk(Column=date(Y, M, D, _, _, _, _), Row), day_of_the_week(date(Y, M, D), N),
    nth1(N, ['Mon', 'Tue', 'Wed', 'Thu', 'Fri', 'Sat', 'Sun'], X).
cell(Column, Row, X) :- memberchk(Column=X, Row).

"""


def terms_of(listing: AnyListing) -> Callable[[int], str]:
    """A function from an item to its term."""
    schema = listing.stored.schema
    return functools.partial(_term, schema, {column.name: column for column in schema.columns})


def clauses(listing: Listing) -> Document:
    schema, terms, columns = listing.stored.schema, terms_of(listing), number_columns(listing)
    figures = list(named_pieces(columns[: len(FIGURES)], ", "))
    more: list[Piece] = []
    for name, piece in columns[len(FIGURES) :]:
        more += [", ", f"{name} = ", piece]  # with no space, `=-` would be one token
    if listing.compact:
        more += [", ", "optional = [", Items(RulePart.OPTIONAL, terms, ", "), "]"]
    sides: list[Piece] = [
        Items(RulePart.ANTECEDENT, terms, ", "),
        "], ",
        Items(RulePart.CONSEQUENT, terms),
    ]
    yield _CONDITIONS_HEAD if schema.conditions else _RULES_HEAD
    yield Line(
        ["rule([", *sides, *figures, ", [", *more[1:], "]).\n"],
        not_finite=("1.0Inf", "-1.0Inf", "1.5NaN"),
    )


def _term(schema: Schema, columns: dict[str, Column], item: int) -> str:
    condition = schema.condition(item)
    if condition.column is None:
        return _atom(condition.text)
    if schema.conditions:
        return _test(condition, columns[condition.column])
    index, place = schema.locate(item)
    return f"{_atom(condition.column)}={_atom(schema.columns[index].values[place])}"


def _test(condition: Condition, column: Column) -> str:
    part, values = condition.part, condition.values
    subject = f"{part}({_atom(column.name)})" if part else _atom(column.name)
    if condition.missing:
        return f"missing({subject})"
    if not values:
        members = [_range(condition.low, condition.high)]
    elif column.dtype == DATES and not part:
        members = [_range(*date_range(value)) for value in values]
    elif part != "weekday" and (column.dtype or column.numeric):
        members = [_cut(exact_number(value)) for value in values]
    else:
        members = [*map(_atom, values)]
    return f"{'not_in' if condition.negated else 'in'}({subject}, [{', '.join(members)}])"


def _range(low: Cut | None, high: Cut | None) -> str:
    return f"range({_cut(low)}, {_cut(high)})"


def _cut(cut: Cut | None) -> str:
    if isinstance(cut, datetime):
        return f"date{(*cut.timetuple()[:6], cut.microsecond)}"
    if cut is None:
        return "none"
    if math.isinf(cut):
        return "1.0Inf" if cut > 0 else "-1.0Inf"
    return str(cut) if "." in str(cut) else str(cut).replace("e", ".0e")


def _atom(text: str) -> str:
    text = text.replace("\\", "\\\\").replace("'", "\\'")
    if not text.isprintable():
        text = "".join(c if c.isprintable() else f"\\x{ord(c):x}\\" for c in text)
    return f"'{text}'"
