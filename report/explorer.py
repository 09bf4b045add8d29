"""The explorer's fixed markup, and the rules as data for its scripts."""

import json
from collections.abc import Iterable
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from ..jit import Array
from ..model.families import lengths
from ..model.layout import NO_ITEM
from ..model.measures import Z
from ..options.query import DEFAULT_ALPHA
from ..query.best import are_significant
from ..text import printable
from .facts import PageData
from .markup import amount, card, many, note, tag, terms
from .scope import filter_options, order_options
from .words import in_words

_CELLS = 1 << 16  # unpacked at a time
_COLUMNS = {
    "length": "Rule",
    "count": "Right",
    "antecedent_count": "Matches",
    "confidence": "Confidence",
    "wilson": "At least",
    "lift": "Lift",
}
_MEANINGS = {
    "Matches": "counts the rows that meet a rule's conditions, and Right those where it holds.",
    "Confidence": "is the share of the matches where it holds.",
    "At least": "is the Wilson lower bound: a confidence that the rule very likely reaches (95% "
    "interval), which is low if it has few matches.",
    "Lift": "is the confidence over the base rate, the rate in all rows. 1 means no effect.",
    "Chance?": "marks a rule that luck could explain, given how many were searched (Fisher's exact "
    f"test at {DEFAULT_ALPHA:.0%} for the whole search).",
}


def explorer(facts: PageData) -> Element:
    search = tag("input", id="search", type="search", role="combobox", autocomplete="off")
    search.attrib |= {
        "aria-label": "Search by item",
        "aria-controls": "choices",
        "aria-autocomplete": "list",
        "autocapitalize": "off",
        "spellcheck": "false",
        "placeholder": "Type an item, or paste a rule",
    }
    orders = (
        {"significant": "Significant first"}
        | _COLUMNS
        | {"length": "Shortest", "wilson": "At least (Wilson)"}
    )
    sort = tag(
        "select", *(tag("option", text, value=key) for key, text in orders.items()), id="sort"
    )
    controls = tag(
        "div",
        tag("div", search, tag("ul", id="choices", role="listbox", hidden=""), class_="search"),
        tag("label", "Sort by ", sort),
        tag("label", tag("input", type="checkbox", id="chance"), " Hide chance rules"),
        class_="controls",
    )
    headings = (
        tag("th", tag("button", text, value=key), class_="text" if key == "length" else "number")
        for key, text in _COLUMNS.items()
    )
    listing = tag(
        "div",
        tag("table", tag("thead", tag("tr", *headings)), tag("tbody")),
        tag("nav", tag("button", "Previous"), tag("span"), tag("button", "Next"), id="pages"),
    )
    plot = tag(
        "figure",
        tag("svg", id="plot", role="group", aria_label="Confidence against count"),
        note(
            "A dot holds the rules near it, and is larger if they are many. It is grey if all "
            "could be chance. Choose a dot to list its rules, or a rule to ring its dot."
        ),
    )
    return card(
        "Explore the rules",
        *_part(facts),
        tag("noscript", "The explorer needs JavaScript."),
        controls,
        tag("div", tag("output", id="count"), tag("span", id="sides"), class_="status"),
        tag("div", plot, listing, class_="explore"),
        tag(
            "div",
            note("To get these rules from the result's folder, STORE:"),
            tag("pre"),
            id="command",
        ),
        terms(_MEANINGS),
        tag("script", verbatim=_data(facts), type="application/json", id="held"),
        id="rules",
    )


def _part(facts: PageData) -> list[Element]:
    if facts.part is None:
        return []
    which = "first" if order_options(facts.view) else "shortest"
    text = f"{many(facts.rules, 'rule')} are too many for a page. The search, the counts and the "
    text += f"plot here draw only on the {which} {facts.part:,} and on those shown above."
    if not order_options(facts.view):
        text += " The command under the list searches them all."
    return [tag("p", text, class_="caution")]


def _data(facts: PageData) -> str:
    """JSON with no `<`, so that no text can end its element. rules.js has the meanings."""
    stored, held = facts.stored, facts.held
    step = max(1, _CELLS // len(held.layout.sizes))
    pieces = (held.records[at : at + step] for at in range(0, len(held.records), step))
    unpacked = [(items := held.layout.unpack(piece))[items != NO_ITEM] for piece in pieces]
    used = np.unique(np.concatenate([np.unique(items) for items in unpacked]))
    about = {
        "items": [_item(facts, item) for item in used.tolist()],
        "rows": stored.rows.total,
        "z": Z,
        "alpha": DEFAULT_ALPHA,
        "whole": None if facts.part is None else amount(facts.rules),
        "options": None if order_options(facts.view) else filter_options(facts.view),
    }
    columns: dict[str, Iterable[Array]] = {
        "cells": map(used.searchsorted, unpacked),
        "lengths": [lengths(held)],
        "counts": [held.counts],
        "matches": [held.antecedent_counts],
        "significant": [are_significant(stored, held).astype(np.int8)],
    }
    text = json.dumps(about, separators=(",", ":"))[:-1].replace("<", "\\u003c")
    lists = (f',"{name}":[{",".join(map(_numbers, each))}]' for name, each in columns.items())
    return f"{text}{''.join(lists)}}}"


def _numbers(array: Array) -> str:
    return json.dumps(array.tolist(), separators=(",", ":"))[1:-1]


def _item(facts: PageData, item: int) -> list[Any]:
    stored, schema = facts.stored, facts.stored.schema
    condition = schema.condition(item)
    sides = "both" if facts.by_consequent[item] else "has"
    if schema.has_class and stored.goal.consequents and condition.column == schema.columns[-1].name:
        sides = "then" if item in stored.goal.consequents else sides
    texts = schema.label(item), condition.column or "", *in_words(condition)
    return [*map(printable, texts), int(stored.rows.item_counts[item]), sides]
