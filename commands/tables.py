"""Rules as tables in the terminal."""

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from .console import Console

if TYPE_CHECKING:
    from ..model.rule import Rule
    from ..result import Rules

_USUAL = ("confidence", "lift", "wilson")
_SHARES = ("confidence", "support", "coverage", "wilson", "laplace", "precision", "recall")
_SHORT_HEADINGS = {"cumulative_precision": "precision", "cumulative_recall": "recall"}
_SHORT_HEADINGS |= {
    f"holdout_{name}": f"holdout {short}" for name, short in _SHORT_HEADINGS.items()
}
_P_VALUES = ("fisher", "p_value", "broken_p")
_NARROWEST_TEXT = 20
_BEST_SHOWN = 20


def print_best(console: Console, rules: "Rules") -> None:
    """Print nothing if there are no rules."""
    if best := rules.top(_BEST_SHOWN):
        console.print(best_heading(len(best)))
        print_rules(console, best)


def best_heading(shown: int, are_findings: bool = False) -> str:
    if are_findings:
        return "In the order found:"
    if shown == 1:
        return "The best rule:"
    return f"The best {shown:,} distinct rules, for each consequent in turn:"


def print_rules(console: Console, rules: Sequence["Rule"], measures: Iterable[str] = ()) -> None:
    """With the usual measures and these, and any columns that the rules carry."""
    usual = _USUAL[:1] if rules[0].extra.keys() - {"significant"} else _USUAL
    names = list(dict.fromkeys([*usual, *measures]))
    table = []
    for rule in rules:
        cells = {"rule": rule.text, "rows": counts_text(rule.count, rule.antecedent_count)}
        cells |= {name: number_text(name, getattr(rule, name)) for name in names}
        extra = dict(rule.extra)
        if not extra.pop("significant", True):
            cells["rows"] = f"? {cells['rows']}"
        if "holdout_count" in extra:
            counts = extra.pop("holdout_count"), extra.pop("holdout_antecedent_count")
            share = number_text("confidence", extra.pop("holdout_confidence"))
            cells["holdout"] = f"{counts_text(*counts)} {share:>6}"
            if "cumulative_recall" in extra:  # a cover's lines are wide enough
                del extra["holdout_lift"]
        cells |= {_SHORT_HEADINGS.get(k, k): number_text(k, value) for k, value in extra.items()}
        table.append(cells)
    print_table(console, list(table[0]), [list(cells.values()) for cells in table])
    if not all(rule.extra.get("significant", True) for rule in rules):
        console.print("? Could be chance, given how many rules were searched.")


def print_table(console: Console, headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """The first column is printable text and the rest are figures. No cell is ever cut short.

    On a terminal the text wraps. Through a pipe each row is one line, however long.
    """
    from rich.cells import cell_len, set_cell_size

    lines = [[heading.replace("_", " ") for heading in headings], *rows]
    first, *widths = (max(map(cell_len, column)) for column in zip(*lines, strict=True))
    if console.width:
        first = min(first, max(console.width - sum(widths) - 2 * len(widths) - 2, _NARROWEST_TEXT))
    for number, (text, *figures) in enumerate(lines):
        *leading, last = _wrapped(text, first)
        tail = "".join(f"  {cell:>{width}}" for cell, width in zip(figures, widths, strict=True))
        row = [*leading, set_cell_size(last, first) + tail]
        console.print("\n".join(f"  {line}" for line in row), bold=not number)


def counts_text(count: int, antecedent_count: int) -> str:
    return f"{count:,}/{antecedent_count:,}"


def number_text(name: str, value: float) -> str:
    if isinstance(value, int):
        return f"{value:,}"
    if math.isnan(value):
        return "-"
    if name.endswith(_SHARES):
        # Only a rule with no exception shows as 100%, and only one that never holds as 0%.
        shown = value if value == 1 else min(value, 0.999)
        return f"{100 * value:.2g}%" if 0 < value < 0.001 else f"{shown:.1%}"
    if name in _P_VALUES and value == 0:
        return "<1e-323"
    return f"{value:.3g}" if name in (*_P_VALUES, "leverage") else f"{value:,.2f}"


def _wrapped(text: str, width: int) -> list[str]:
    """Break between words, and indent the lines after the first."""
    from rich.cells import cell_len, chop_cells

    if cell_len(text) <= width:
        return [text]
    words = [piece for word in text.split(" ") for piece in chop_cells(word, width - 2)]
    lines = words[:1]
    for word in words[1:]:
        if cell_len(f"{lines[-1]} {word}") <= width:
            lines[-1] += f" {word}"
        else:
            lines.append(f"  {word}")
    return lines
