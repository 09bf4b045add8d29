"""Itemsets in each format that has a line for one."""

from collections.abc import Callable

from ..model.notation import AND
from ..text import printable
from .lines import Document, Figure, Items, Line, Side
from .listing import AnyListing
from .plain import (
    READABLE_DIGITS,
    csv_lists,
    csv_table,
    json_string,
    named,
    numbers,
    readable,
    spelled,
)

_PROLOG_HEAD = """\
:- encoding(utf8).

% itemset(Items, Count, Support)
:- dynamic(itemset/3).

"""


def csv(listing: AnyListing, spell: Callable[[str], str] = str) -> Document:
    cells = {"itemset": csv_lists(listing, spell)(Side.ITEMSET)}
    return csv_table(cells | {name: [piece] for name, piece in numbers(listing)})


def csv_for_terminal(listing: AnyListing) -> Document:
    return csv(listing, printable)


def text(listing: AnyListing) -> Document:
    items = Items(Side.ITEMSET, spelled(listing, readable), AND)
    rest = named(numbers(listing)[1:], ", {} ")
    yield Line([items, "  (count ", Figure.COUNT, *rest, ")\n"], digits=READABLE_DIGITS)


def json_lines(listing: AnyListing) -> Document:
    items = Items(Side.ITEMSET, spelled(listing, json_string), ",")
    yield Line(['{"itemset":[', items, "]", *named(numbers(listing), ',"{}":'), "}\n"])


def clauses(listing: AnyListing) -> Document:
    from .prolog import terms_of

    items = Items(Side.ITEMSET, terms_of(listing), ", ")
    yield _PROLOG_HEAD
    yield Line(["itemset([", items, "]", *named(numbers(listing), ", "), ").\n"])
