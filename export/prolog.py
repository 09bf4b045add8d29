"""Prolog: a fact for each rule, and a predicate that applies them."""

from ..model.column import Column
from .lines import Document, Items, Line, Piece, Side
from .listing import FIGURES, Listing
from .plain import named, numbers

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

_ITEMSETS_HEAD = """\
:- encoding(utf8).

% itemset(Items, Count, Support)
:- dynamic(itemset/3).

"""


def clauses(listing: Listing) -> Document:
    terms = [_term(column, value) for column, value in listing.stored.schema.items]
    columns = numbers(listing)
    figures = list(named(columns[: len(FIGURES)], ", "))
    if listing.itemsets:
        yield _ITEMSETS_HEAD
        yield Line(["itemset([", Items(Side.ITEMSET, terms, ", "), "]", *figures, ").\n"])
        return
    more: list[Piece] = []
    for name, piece in columns[len(FIGURES) :]:
        more += [", ", f"{name} = ", piece]  # with no space, `=-` would be one token
    if listing.compact:
        more += [", ", "optional = [", Items(Side.OPTIONAL, terms, ", "), "]"]
    sides: list[Piece] = [Items(Side.ANTECEDENT, terms, ", "), "], ", Items(Side.CONSEQUENT, terms)]
    yield _RULES_HEAD
    yield Line(
        ["rule([", *sides, *figures, ", [", *more[1:], "]).\n"],
        not_finite=("1.0Inf", "-1.0Inf", "1.5NaN"),
    )


def _term(column: Column | None, value: str) -> str:
    return f"{_atom(column.name)}={_atom(value)}" if column else _atom(value)


def _atom(text: str) -> str:
    text = text.replace("\\", "\\\\").replace("'", "\\'")
    if not text.isprintable():
        text = "".join(c if c.isprintable() else f"\\x{ord(c):x}\\" for c in text)
    return f"'{text}'"
