"""Itemsets in each format that has a line for one."""

from collections.abc import Callable

from ..model.notation import AND, readable
from ..text import printable
from .lines import Document, Items, Line, RulePart, StandardMeasure
from .listing import AnyListing
from .plain import (
    READABLE_DIGITS,
    csv_lists,
    csv_table,
    item_speller,
    json_string,
    named_pieces,
    number_columns,
)

_PROLOG_HEAD = """\
:- encoding(utf8).

% itemset(Items, Count, Support)
:- dynamic(itemset/3).

"""


def csv(listing: AnyListing, spell: Callable[[str], str] = str) -> Document:
    cells = {"itemset": csv_lists(listing, spell)(RulePart.ITEMSET)}
    return csv_table(cells | {name: [piece] for name, piece in number_columns(listing)})


def csv_for_terminal(listing: AnyListing) -> Document:
    return csv(listing, printable)


def text(listing: AnyListing) -> Document:
    items = Items(RulePart.ITEMSET, item_speller(listing, readable), AND)
    rest = named_pieces(number_columns(listing)[1:], ", {} ")
    yield Line([items, "  (count ", StandardMeasure.COUNT, *rest, ")\n"], digits=READABLE_DIGITS)


def json_lines(listing: AnyListing) -> Document:
    items = Items(RulePart.ITEMSET, item_speller(listing, json_string), ",")
    yield Line(
        ['{"itemset":[', items, "]", *named_pieces(number_columns(listing), ',"{}":'), "}\n"]
    )


def clauses(listing: AnyListing) -> Document:
    from .prolog import terms_of

    items = Items(RulePart.ITEMSET, terms_of(listing), ", ")
    yield _PROLOG_HEAD
    yield Line(["itemset([", items, "]", *named_pieces(number_columns(listing), ", "), ").\n"])
