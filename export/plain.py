"""CSV, readable text and JSON Lines."""

import json
import re
from collections.abc import Callable, Iterator, Sequence

from ..model.notation import AND, joinable
from ..text import printable
from .lines import Document, Figure, Items, Line, Piece, Side, Value
from .listing import Listing

_NEEDS_QUOTES = re.compile(r'[",\r\n]')
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
_READABLE_DIGITS = 6


def numbers(listing: Listing) -> list[tuple[str, Piece]]:
    """The name and the piece of each column of numbers."""
    figures = (
        [Figure.COUNT, Figure.SUPPORT] if listing.itemsets else list(Figure)[: len(listing.figures)]
    )
    return [
        *((figure.name.lower(), figure) for figure in figures),
        *((name, Value(n, kind)) for n, (name, kind) in enumerate(listing.columns.items())),
    ]


def named(columns: Sequence[tuple[str, Piece]], before: str, after: str = "") -> Iterator[Piece]:
    """Each column's piece between two texts. `before` has {} for the column's name."""
    for name, piece in columns:
        yield from (before.format(name), piece, after)


def spelled(listing: Listing, spell: Callable[[str], str]) -> Callable[[int], str]:
    """A function from an item to its label in some spelling."""
    label = listing.stored.schema.label
    return lambda item: spell(label(item))


def csv(listing: Listing, spell: Callable[[str], str] = str) -> Document:
    label = spelled(listing, spell)
    # A list is quoted in every row if any item needs it, so that no row has to be searched.
    quote = '"' * any(map(_NEEDS_QUOTES.search, map(spell, listing.labels())))

    def member(item: int) -> str:
        return joinable(label(item)).replace('"', '""')

    def listed(side: Side) -> list[Piece]:
        return [quote, Items(side, member, AND, lambda item: _inert(member(item))), quote]

    cells: list[tuple[str, list[Piece]]] = [(name, [piece]) for name, piece in numbers(listing)]
    if listing.itemsets:
        cells.insert(0, ("itemset", listed(Side.ITEMSET)))
    else:
        cells.insert(0, ("antecedent", listed(Side.ANTECEDENT)))
        cells.insert(1, ("consequent", [Items(Side.CONSEQUENT, lambda n: csv_cell(label(n)))]))
    if listing.compact:
        cells.append(("optional", listed(Side.OPTIONAL)))
    yield ",".join(name for name, _ in cells) + "\n"
    pieces = [piece for _, cell in cells for piece in (",", *cell)]
    yield Line([*pieces[1:], "\n"])


def csv_for_terminal(listing: Listing) -> Document:
    return csv(listing, printable)


def _inert(text: str) -> str:
    """An apostrophe keeps a spreadsheet from running a cell as a formula."""
    return "'" + text if text.startswith(_FORMULA_STARTS) else text


def csv_cell(text: str) -> str:
    text = _inert(text)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def text(listing: Listing) -> Document:
    label = spelled(listing, lambda label: joinable(printable(label)))
    pieces: list[Piece]
    if listing.itemsets:
        pieces = [Items(Side.ITEMSET, label, AND), "  (count ", Figure.COUNT]
        rest = numbers(listing)[1:]
    else:
        optional = Items(Side.OPTIONAL, lambda item: f" [& {label(item)}]")
        pieces = [Items(Side.ANTECEDENT, label, AND), optional if listing.compact else ""]
        pieces += [" -> ", Items(Side.CONSEQUENT, label)]
        pieces += ["  (", Figure.COUNT, " of ", Figure.ANTECEDENT_COUNT]
        rest = numbers(listing)[2:]
    yield Line([*pieces, *named(rest, ", {} "), ")\n"], digits=_READABLE_DIGITS)


def json_lines(listing: Listing) -> Document:
    label = spelled(listing, _json_string)
    pieces: list[Piece]
    if listing.itemsets:
        pieces = ['{"itemset":[', Items(Side.ITEMSET, label, ","), "]"]
    else:
        pieces = ['{"antecedent":[', Items(Side.ANTECEDENT, label, ",")]
        pieces += ['],"consequent":', Items(Side.CONSEQUENT, label)]
    pieces += named(numbers(listing), ',"{}":')
    if listing.compact:
        pieces += [',"optional":[', Items(Side.OPTIONAL, label, ","), "]"]
    yield Line([*pieces, "}\n"], not_finite=("null", "null", "null"))


def _json_string(label: str) -> str:
    """Some readers end a line at U+2028 and its like, which JSON itself would leave bare."""
    return json.dumps(label, ensure_ascii=not label.isprintable())
