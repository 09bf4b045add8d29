"""The parts of the page that come after the rules: the data, the pruning and the I/O cost."""

from collections.abc import Iterator
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from ..model.column import DATES
from ..model.rules import REPORTED_KINDS
from ..model.stored import StoredResult
from ..options.base import size_text
from .markup import Content, amount, bar, card, many, note, share_bar, table, tag, terms

_MOST_COLUMNS = 60
_MOST_PRODUCTS = 15
_MOST_LEVELS = 64
_MOST_REMARKS = 20
_CUTS = {
    "MDLP": "cuts a column of numbers into ranges where the class changes, and keeps only the cuts "
    "that pay for their own description. A column with no such cut is left out.",
    "[30, 45)": "is the range from 30 to just under 45, and inf means that a range has no end.",
}


def background(stored: StoredResult) -> Iterator[Element]:
    yield _data(stored)
    pruning = [_pruning(stored.stats)] if stored.stats["levels"] else []
    yield tag("div", *pruning, _io(stored.stats), class_="pair")


def _data(stored: StoredResult) -> Element:
    schema, rows, remarks = stored.schema, stored.rows, [*_account(stored.reading)]
    if schema.columns:
        grid, left, noun = _columns(stored), len(schema.columns) - _MOST_COLUMNS, "more column"
    else:
        commonest = np.argsort(-rows.item_counts, kind="stable")[:_MOST_PRODUCTS]
        lines = [
            (schema.products[item], amount(count), share_bar(count / rows.total))
            for item, count in zip(commonest, rows.item_counts[commonest], strict=True)
        ]
        grid = table(("Product", "Baskets", "Share"), lines, texts=1)
        left, noun = len(schema.products) - len(lines), "rarer product"
    remarks += [f"Not listed: {many(left, noun)}."] * (left > 0)
    methods = {column.method for column in schema.columns}
    used = (
        "mdlp" in methods or any("MDLP" in remark for remark in remarks),
        any(column.cuts for column in schema.columns) or bool(schema.conditions),
    )
    meanings = dict(pair for pair, is_used in zip(_CUTS.items(), used, strict=True) if is_used)
    return card("The data", grid, *map(note, remarks), terms(meanings), id="data")


def _columns(stored: StoredResult) -> Element:
    """The items of findings are not the columns' values, so then no value has a count."""
    schema, lines = stored.schema, []
    for index in np.delete(range(len(schema.columns)), slice(_MOST_COLUMNS - 1, -1)).tolist():
        column = schema.columns[index]
        kind = "dates" if column.dtype == DATES else "numbers" if column.numeric else "text"
        if column.cuts is not None:
            kind += ", cut by MDLP" if column.method == "mdlp" else ", in ranges"
        if schema.has_class and column is schema.columns[-1]:
            kind = "the target"
        values = "-" if column.dtype else amount(len(column.values))
        line: list[Content] = [column.name, kind, values, amount(column.missing)]
        if not schema.conditions and len(column.values):
            counts = stored.rows.item_counts[slice(*schema.first_items[index : index + 2])]
            commonest = tag("span", column.values[counts.argmax()], class_="value")
            line += [commonest, share_bar(counts.max() / stored.rows.total)]
        lines.append(line)
    headings = ("Column", "Kind", "Values", "Missing", "Commonest value", "Its share")
    return table(headings[: max(map(len, lines))], lines, texts=2)


def _account(reading: dict[str, Any]) -> Iterator[str]:
    for reason, rows in reading.get("skipped", {}).items():
        yield f"Skipped {many(rows, 'row')} ({reason})."
    remarks = [f"Left out {e['column']}: {e['reason']}." for e in reading.get("left_out", [])]
    remarks += reading.get("notes", [])
    yield from remarks[:_MOST_REMARKS]
    if len(remarks) > _MOST_REMARKS:
        yield f"The info command has {many(len(remarks) - _MOST_REMARKS, 'more remark')}."


def _pruning(stats: dict[str, Any]) -> Element:
    levels = stats["levels"][:_MOST_LEVELS]
    most = {key: max([1, *(level[key] for level in levels)]) for key in ("candidates", "rules")}
    if stats["families"] == stats["rules"]:
        most = dict.fromkeys(most, max(most.values()))
    lines: list[tuple[Content, ...]] = [
        (
            str(level["length"]),
            *(tag("span", amount(level[key]), bar(level[key] / most[key], key)) for key in most),
        )
        for level in levels
    ]
    candidates = sum(level["candidates"] for level in stats["levels"])
    text = (
        f"Pruning left {many(candidates, 'candidate')} to count, for {many(stats['rules'], 'rule')}"
    )
    if stats["families"] != stats["rules"]:
        text += f", which are stored as {amount(stats['families'])} families"
    if left := len(stats["levels"]) - len(levels):
        text += f". Not listed: {many(left, 'more level')}"
    grid = table(("Length", "Candidates", "Rules"), lines)
    meanings = {
        "Length": "is the number of conditions in a rule.",
        "A candidate": "is a rule that could not be ruled out, and so was counted on the data.",
    }
    return card("Pruning by level", grid, note(text + "."), terms(meanings), id="pruning")


def _io(stats: dict[str, Any]) -> Element:
    def pages(name: str, io: dict[str, Any]) -> list[str]:
        return [
            name,
            *(f"{io[k]['pages_read']:,} / {io[k]['pages_written']:,}" for k in REPORTED_KINDS),
        ]

    lines = [
        pages(str(level["length"]), level["io"])
        for level in stats["levels"][:_MOST_LEVELS]
        if any(any(level["io"][kind].values()) for kind in REPORTED_KINDS)
    ]
    buffer = stats["buffer"]
    m1, m2 = (
        f"{size_text(buffer[f'{name}_peak'])} of {size_text(buffer[f'{name}_bytes'])}"
        for name in ("m1", "m2")
    )
    text = (
        f"Pages of {size_text(stats['io']['page_bytes'])} that were read / written. The search "
        f"({stats['algorithm']}) took {stats['seconds']:.2f} s with "
        f"{many(stats['workers'], 'worker')}."
    )
    meanings = {
        "Tuples": "are the rows of the data.",
        "M1": f"is the memory for rows, which peaked at {m1}.",
        "M2": f"is the memory for candidates, which peaked at {m2}.",
    }
    grid = table(("Length", *map(str.title, REPORTED_KINDS)), [*lines, pages("all", stats["io"])])
    return card("I/O cost", grid, note(text), terms(meanings), id="io")
