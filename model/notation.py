"""How a rule is printed, and how it is read back from a screen or an export."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from ..errors import UsageError
from ..text import printable
from .conditions import Condition
from .schema import Schema

AND, ARROW = " & ", " -> "

_LONE_AMPERSAND = re.compile(r"(?<![^ ])(\\*&)(?![^ ])")
_ESCAPED_AMPERSAND = re.compile(r"(?<![^ ])\\(\\*&)(?![^ ])")
_CONTROL = re.compile(r"\\(?:[nrt]|x[0-9a-f]{2}|u[0-9a-f]{4}|U000[0-9a-f]{5})")
_MOST_JOINED = 4
_ARROWS = re.compile(r"->|=>|→")
_FIGURES = re.compile(r" {2}\(\d+ of \d+[^()]*\)\s*$")  # as a line of a text export ends


def joinable(label: str) -> str:
    """The label with a backslash before each `&` that stands alone, so that AND only joins."""
    return _LONE_AMPERSAND.sub(r"\\\1", label) if "&" in label else label


def unescaped(text: str) -> str:
    """The inverse of `joinable`."""
    return _ESCAPED_AMPERSAND.sub(r"\1", text)


def readable(label: str) -> str:
    """The label as a printed rule has it."""
    return joinable(printable(label))


def spell(labels: Iterable[str]) -> str:
    return AND.join(map(readable, labels)) or "(every row)"


def parse_rule(schema: Schema, text: str) -> tuple[list[Condition], Condition]:
    """The antecedent and the consequent. Raises UsageError.

    A value may itself hold an arrow or an ampersand, so a reading counts only if all of it parses.
    """
    problem = UsageError("Write the rule as CONDITION & CONDITION -> CONDITION, in quotes.")
    for left, right in sides(text):
        try:
            return _antecedent(schema, left), parse_item(schema, right)
        except UsageError as error:
            problem = error
    raise problem


def sides(text: str) -> Iterator[tuple[str, str]]:
    """Each way to part a rule at an arrow, the likeliest last."""
    for rule in dict.fromkeys([text, _FIGURES.sub("", text)]):
        arrows = sorted(_ARROWS.finditer(rule), key=lambda arrow: rule[arrow.end() :][:1] == " ")
        parts = ((rule[: arrow.start()].strip(), rule[arrow.end() :].strip()) for arrow in arrows)
        yield from filter(all, parts)


def parse_item(schema: Schema, text: str) -> Condition:
    """One condition, a product or a bare class, as it is typed, printed or exported."""
    text = text.strip()
    plain = unescaped(text)
    unprinted = _CONTROL.sub(lambda code: code[0].encode().decode("unicode_escape"), plain)
    problems = []
    # A CSV export puts an apostrophe before a cell that looks like a formula.
    for reading in dict.fromkeys([plain, text, unprinted, plain.removeprefix("'")]):
        try:
            return schema.find_condition(reading)
        except UsageError as problem:
            problems.append(problem)
    raise problems[0]


def _antecedent(schema: Schema, text: str) -> list[Condition]:
    """An ampersand with no spaces around it also joins, unless it is part of a value."""
    try:
        return _conditions(schema, text.split(AND))
    except UsageError:
        with suppress(UsageError):
            return [parse_item(schema, piece) for piece in text.split("&")]
        raise


def _conditions(schema: Schema, pieces: list[str]) -> list[Condition]:
    """Pieces are joined again where a value's own ampersand was typed with no backslash."""
    problems = []
    for size in range(1, min(len(pieces), _MOST_JOINED) + 1):
        try:
            first = parse_item(schema, AND.join(pieces[:size]))
            return [first, *(_conditions(schema, pieces[size:]) if pieces[size:] else ())]
        except UsageError as problem:
            problems.append(problem)
    raise problems[0]
