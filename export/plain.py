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
    figures = [Figure.COUNT, Figure.SUPPORT] if listing.itemsets else list(Figure)
    return [
        *((figure.name.lower(), figure) for figure in figures),
        *((name, Value(n, kind)) for n, (name, kind) in enumerate(listing.columns.items())),
    ]


def named(columns: Sequence[tuple[str, Piece]], before: str, after: str = "") -> Iterator[Piece]:
    """Each column's piece between two texts. `before` has {} for the column's name."""
    for name, piece in columns:
        yield from (before.format(name), piece, after)


def csv(listing: Listing, spell: Callable[[str], str] = str) -> Document:
    labels = [spell(label) for label in listing.stored.schema.labels]
    cells: list[tuple[str, list[Piece]]] = [(name, [piece]) for name, piece in numbers(listing)]
    if listing.itemsets:
        cells.insert(0, ("itemset", _list_cell(Side.ITEMSET, labels)))
    else:
        consequents = [csv_cell(label) for label in labels]
        cells.insert(0, ("antecedent", _list_cell(Side.ANTECEDENT, labels)))
        cells.insert(1, ("consequent", [Items(Side.CONSEQUENT, consequents)]))
    if listing.compact:
        cells.append(("optional", _list_cell(Side.OPTIONAL, labels)))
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


def _list_cell(side: Side, labels: Sequence[str]) -> list[Piece]:
    """The cell is quoted in every row if any item needs it, so that no row has to be searched."""
    quote = '"' if _NEEDS_QUOTES.search("".join(labels)) else ""
    labels = [joinable(label).replace('"', '""') for label in labels]
    return [quote, Items(side, labels, AND, [_inert(label) for label in labels]), quote]


def text(listing: Listing) -> Document:
    labels = [joinable(printable(label)) for label in listing.stored.schema.labels]
    pieces: list[Piece]
    if listing.itemsets:
        pieces = [Items(Side.ITEMSET, labels, AND), "  (count ", Figure.COUNT]
        rest = numbers(listing)[1:]
    else:
        optional = Items(Side.OPTIONAL, [f" [& {label}]" for label in labels])
        pieces = [Items(Side.ANTECEDENT, labels, AND), optional if listing.compact else ""]
        pieces += [" -> ", Items(Side.CONSEQUENT, labels)]
        pieces += ["  (", Figure.COUNT, " of ", Figure.ANTECEDENT_COUNT]
        rest = numbers(listing)[2:]
    yield Line([*pieces, *named(rest, ", {} "), ")\n"], digits=_READABLE_DIGITS)


def json_lines(listing: Listing) -> Document:
    labels = [_json_string(label) for label in listing.stored.schema.labels]
    pieces: list[Piece]
    if listing.itemsets:
        pieces = ['{"itemset":[', Items(Side.ITEMSET, labels, ","), "]"]
    else:
        pieces = ['{"antecedent":[', Items(Side.ANTECEDENT, labels, ",")]
        pieces += ['],"consequent":', Items(Side.CONSEQUENT, labels)]
    pieces += named(numbers(listing), ',"{}":')
    if listing.compact:
        pieces += [',"optional":[', Items(Side.OPTIONAL, labels, ","), "]"]
    yield Line([*pieces, "}\n"], not_finite=("null", "null", "null"))


def _json_string(label: str) -> str:
    """Some readers end a line at U+2028 and its like, which JSON itself would leave bare."""
    return json.dumps(label, ensure_ascii=not label.isprintable())
