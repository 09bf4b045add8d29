"""Builds the page as a tree, so that no text can become markup."""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from urllib.parse import urlencode
from xml.etree.ElementTree import Element

from ..text import printable

Content = Element | str


def tag(name: str, /, *children: Content, verbatim: str = "", **attributes: object) -> Element:
    """`class_` stands for `class`, and `data_key` for `data-key`. `verbatim` is our own code."""
    named = {key.rstrip("_").replace("_", "-"): str(value) for key, value in attributes.items()}
    element = Element(name, named)
    element.text = verbatim
    for child in children:
        if isinstance(child, Element):
            element.append(child)
        elif len(element):
            element[-1].tail = (element[-1].tail or "") + printable(child)
        else:
            element.text += printable(child)
    return element


def table(headings: Sequence[str], rows: Iterable[Sequence[Content]], texts: int = 0) -> Element:
    """The first `texts` columns are set to the left, and the others as numbers."""

    def line(name: str, cells: Sequence[Content]) -> Element:
        kinds = ["text"] * texts + ["number"] * len(cells)
        return tag("tr", *(tag(name, cell, class_=kinds[n]) for n, cell in enumerate(cells)))

    body = tag("tbody", *(line("td", row) for row in rows))
    return tag("div", tag("table", tag("thead", line("th", headings)), body), class_="scroll")


def bar(share: float, class_: str = "") -> Element:
    return tag("span", tag("i", class_=class_, style=f"width:{share:.1%}"), class_="bar")


def share_bar(share: float) -> Element:
    return tag("span", percent(share), bar(share))


def note(*content: Content) -> Element:
    return tag("p", *content, class_="note")


def card(title: str, *content: Content, id: str) -> Element:
    return tag("section", tag("h2", title), *content, id=id)


def terms(meanings: dict[str, str]) -> Element:
    pairs = (tag("div", tag("dt", term), " ", tag("dd", text)) for term, text in meanings.items())
    return tag("dl", *pairs, class_="note")


def address(**view: Sequence[str]) -> str:
    """A link to a view of the explorer, as search.js reads it."""
    return "#" + urlencode([(key, printable(each)) for key in view for each in view[key]])


def amount(number: float) -> str:
    """A count with all its digits, or from 10^15 on with three."""
    return f"{round(number):,}" if number < 10**15 else f"{Decimal(number):.3g}"


def many(number: float, noun: str) -> str:
    return f"{amount(number)} {noun}{'' if number == 1 else 's'}"


def percent(share: float) -> str:
    """A share as a percentage, never rounded to 0% or 100%."""
    if 0 < share < 0.001 or 0.999 < share < 1:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:.1%}"
