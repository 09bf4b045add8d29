"""How a rule is printed, and how it is read back from a screen or an export."""

import re
from collections.abc import Iterable

from ..errors import UsageError
from ..text import printable
from .schema import Schema

AND, ARROW = " & ", " -> "

_LONE_AMPERSAND = re.compile(r"(?<![^ ])(\\*&)(?![^ ])")
_ARROWS = re.compile(r"->|=>|→")
_FIGURES = re.compile(r" {2}\(\d+ of \d+[^()]*\)\s*$")  # as a line of a text export ends


def joinable(label: str) -> str:
    """The label with a backslash before each `&` that stands alone, so that AND only joins."""
    return _LONE_AMPERSAND.sub(r"\\\1", label) if "&" in label else label


def spell(labels: Iterable[str]) -> str:
    return AND.join(joinable(printable(label)) for label in labels) or "(every row)"


def parse_rule(schema: Schema, text: str) -> tuple[list[int], int]:
    """The antecedent's items, rising, and the consequent.

    An item may itself hold an arrow or an ampersand, so a reading counts only if every item exists.
    """
    spellings = _spellings(schema)
    problem = UsageError("Write the rule as ITEM & ITEM -> ITEM, in quotes.")
    for rule in dict.fromkeys([text, _FIGURES.sub("", text)]):
        arrows = sorted(_ARROWS.finditer(rule), key=lambda arrow: rule[arrow.end() :][:1] == " ")
        for arrow in arrows:
            left, right = rule[: arrow.start()].removesuffix(" "), rule[arrow.end() :]
            if not (left.strip() and right.strip()):
                continue
            try:
                antecedent = _items(schema, spellings, _pieces(spellings, left))
                return sorted(set(antecedent)), _item(schema, spellings, right.removeprefix(" "))
            except UsageError as error:
                problem = error
    raise problem


def _spellings(schema: Schema) -> dict[str, int]:
    """Where two items could be spelled alike, the later form here wins."""
    forms = (
        lambda label: "'" + joinable(label),  # as CSV guards a cell that looks like a formula
        lambda label: "'" + label,
        lambda label: joinable(printable(label)),
        str,
        joinable,
    )
    return {form(label): item for form in forms for item, label in enumerate(schema.labels)}


def _pieces(spellings: dict[str, int], text: str) -> list[str]:
    """An ampersand with no spaces around it also joins, unless it is part of an item."""
    tight = [piece.strip() for piece in text.split("&")]
    pieces = text.split(AND)
    is_tight = set(tight) <= spellings.keys() and not set(pieces) <= spellings.keys()
    return tight if is_tight and len(tight) > len(pieces) else pieces


def _items(schema: Schema, spellings: dict[str, int], pieces: list[str]) -> list[int]:
    """Pieces are joined again where an item's own ampersand was typed with no backslash."""
    items = []
    while pieces:
        sizes = (n for n in range(len(pieces), 0, -1) if AND.join(pieces[:n]) in spellings)
        size = 1 if all(piece in spellings for piece in pieces) else next(sizes, 1)
        items.append(_item(schema, spellings, AND.join(pieces[:size])))
        pieces = pieces[size:]
    return items


def _item(schema: Schema, spellings: dict[str, int], text: str) -> int:
    item = spellings.get(text, spellings.get(text.strip()))
    return schema.find_item(text.strip()) if item is None else item
