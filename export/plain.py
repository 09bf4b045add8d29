"""CSV, readable text and JSON Lines."""

import json
import re
from collections.abc import Callable, Iterator, Sequence

from ..model.notation import AND, joinable, readable
from ..text import printable
from .lines import Document, ExtraColumn, Items, Line, Piece, RulePart, StandardMeasure
from .listing import AnyListing, Listing

_NEEDS_QUOTES = re.compile(r'[",\r\n]')
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
READABLE_DIGITS = 6


def number_columns(listing: AnyListing) -> list[tuple[str, Piece]]:
    """The name and the piece of each column of numbers."""
    return [
        *((name, StandardMeasure[name.upper()]) for name in listing.figures),
        *((name, ExtraColumn(n, kind)) for n, (name, kind) in enumerate(listing.columns.items())),
    ]


def named_pieces(
    columns: Sequence[tuple[str, Piece]], before: str, after: str = ""
) -> Iterator[Piece]:
    """Each column's piece between two texts. `before` has {} for the column's name."""
    for name, piece in columns:
        yield from (before.format(name), piece, after)


def item_speller(listing: AnyListing, spell: Callable[[str], str]) -> Callable[[int], str]:
    """A function from an item to its label in some spelling."""
    label = listing.stored.schema.label
    return lambda item: spell(label(item))


def csv_lists(
    listing: AnyListing, spell: Callable[[str], str]
) -> Callable[[RulePart], list[Piece]]:
    """A function from a side to the cell that lists its items."""
    label = item_speller(listing, spell)
    # A list is quoted in every row if any item needs it, so that no row has to be searched.
    quote = '"' * any(map(_NEEDS_QUOTES.search, map(spell, listing.labels())))

    def member(item: int) -> str:
        return joinable(label(item)).replace('"', '""')

    return lambda side: [quote, Items(side, member, AND, lambda item: _inert(member(item))), quote]


def csv_table(cells: dict[str, list[Piece]]) -> Document:
    yield ",".join(cells) + "\n"
    pieces = [piece for cell in cells.values() for piece in (",", *cell)]
    yield Line([*pieces[1:], "\n"])


def csv(listing: Listing, spell: Callable[[str], str] = str) -> Document:
    label, listed = item_speller(listing, spell), csv_lists(listing, spell)
    cells = {"antecedent": listed(RulePart.ANTECEDENT)}
    cells["consequent"] = [Items(RulePart.CONSEQUENT, lambda item: csv_cell(label(item)))]
    cells |= {name: [piece] for name, piece in number_columns(listing)}
    return csv_table(cells | ({"optional": listed(RulePart.OPTIONAL)} if listing.compact else {}))


def csv_for_terminal(listing: Listing) -> Document:
    return csv(listing, printable)


def _inert(text: str) -> str:
    """An apostrophe keeps a spreadsheet from running a cell as a formula."""
    return "'" + text if text.startswith(_FORMULA_STARTS) else text


def csv_cell(text: str) -> str:
    text = _inert(text)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def text(listing: Listing) -> Document:
    label = item_speller(listing, readable)
    optional = Items(RulePart.OPTIONAL, lambda item: f" [& {label(item)}]")
    pieces: list[Piece] = [
        Items(RulePart.ANTECEDENT, label, AND),
        optional if listing.compact else "",
    ]
    pieces += [" -> ", Items(RulePart.CONSEQUENT, label)]
    pieces += ["  (", StandardMeasure.COUNT, " of ", StandardMeasure.ANTECEDENT_COUNT]
    yield Line(
        [*pieces, *named_pieces(number_columns(listing)[2:], ", {} "), ")\n"],
        digits=READABLE_DIGITS,
    )


def json_lines(listing: Listing) -> Document:
    label = item_speller(listing, json_string)
    pieces: list[Piece] = ['{"antecedent":[', Items(RulePart.ANTECEDENT, label, ",")]
    pieces += ['],"consequent":', Items(RulePart.CONSEQUENT, label)]
    pieces += named_pieces(number_columns(listing), ',"{}":')
    if listing.compact:
        pieces += [',"optional":[', Items(RulePart.OPTIONAL, label, ","), "]"]
    yield Line([*pieces, "}\n"], not_finite=("null", "null", "null"))


def json_string(label: str) -> str:
    """Some readers end a line at U+2028 and its like, which JSON itself would leave bare."""
    return json.dumps(label, ensure_ascii=not label.isprintable())
