"""Confidence against count, as SVG: every rule as shading, and the table's rules as dots."""

import math
from collections.abc import Iterator
from xml.etree.ElementTree import Element

import numpy as np

from .facts import CONFIDENCE_BINS, COUNT_BINS, Axes, Facts
from .markup import many, short, tag

_WIDTH, _HEIGHT = 720, 380
_LEFT, _RIGHT, _TOP, _BOTTOM = 70, 700, 14, 326  # where the ends of the axes are drawn
_CELL_WIDTH, _CELL_HEIGHT = (_RIGHT - _LEFT) / COUNT_BINS, (_BOTTOM - _TOP) / CONFIDENCE_BINS


def plot(facts: Facts) -> Element:
    return tag(
        "svg",
        *_grid(facts.spread.axes),
        *_cells(facts),
        *_dots(facts),
        viewBox=f"0 0 {_WIDTH} {_HEIGHT}",
        role="img",
        aria_label="Confidence against count",
    )


def _x(across: float) -> float:
    return round(_LEFT + across * (_RIGHT - _LEFT), 1)


def _y(up: float) -> float:
    return round(_BOTTOM - up * (_BOTTOM - _TOP), 1)


def _grid(axes: Axes) -> Iterator[Element]:
    span = axes.most / axes.least
    steps = range(1, 10) if span <= 10 else (1, 2, 5) if span < 10**4 else (1,)
    for count in (step * 10**power for power in range(10) for step in steps):
        if axes.least <= count <= axes.most:
            x = _x(float(axes.across(count)))
            yield tag("line", x1=x, x2=x, y1=_TOP - 8, y2=_BOTTOM + 8)
            label = f"{count:,}" if count < 10**6 else f"{count // 10**6:,}M"
            yield tag("text", label, x=x, y=_BOTTOM + 25, text_anchor="middle")
    step = next(
        each for each in (0.2, 0.5, 1, 2, 5, 10, 20) if 100 * (1 - axes.lowest) < 6.1 * each
    )
    for n in range(math.floor(100 * (1 - axes.lowest) / step + 1e-9) + 1):
        y = _y(float(axes.up(1 - n * step / 100)))
        yield tag("line", x1=_LEFT - 8, x2=_RIGHT + 8, y1=y, y2=y)
        yield tag("text", f"{100 - n * step:g}%", x=_LEFT - 13, y=y + 4, text_anchor="end")
    across = "count: the rows that a rule is right about (log scale)"
    yield tag("text", across, x=_x(0.5), y=_HEIGHT - 6, text_anchor="middle")
    turned = f"translate(11 {_y(0.5)}) rotate(-90)"
    yield tag("text", "confidence", transform=turned, text_anchor="middle")


def _cells(facts: Facts) -> Iterator[Element]:
    cells = facts.spread.cells
    for up, across in np.argwhere(cells).tolist():
        shade = math.log1p(cells[up, across]) / math.log1p(max(cells.max(), 100))
        yield tag(
            "rect",
            tag("title", many(cells[up, across], "rule")),
            x=round(_x(across / COUNT_BINS) - _CELL_WIDTH / 2, 1),
            y=round(_y(up / CONFIDENCE_BINS) - _CELL_HEIGHT / 2, 1),
            width=round(_CELL_WIDTH - 1, 1),
            height=round(_CELL_HEIGHT - 1, 1),
            opacity=round(0.08 + 0.6 * shade, 2),
        )


def _dots(facts: Facts) -> Iterator[Element]:
    """In the order of the table's rows, which is how the script pairs them."""
    axes = facts.spread.axes
    for colour, rules in enumerate(facts.best.values()):
        for rule in rules:
            words = " & ".join(map(short, rule.antecedent)) + " → " + short(rule.consequent)
            yield tag(
                "circle",
                tag("title", f"{words} ({rule.count:,} of {rule.antecedent_count:,})"),
                cx=_x(float(axes.across(rule.count))),
                cy=_y(float(axes.up(rule.count / rule.antecedent_count))),
                r=4.5,
                class_=f"c{colour}",
            )
