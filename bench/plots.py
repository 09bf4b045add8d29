"""Draws a figure as line charts side by side."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator
from printout import Row

# Lines differ in their markers too, for readers who cannot tell the colours apart.
_STYLES = [("#0072B2", "o"), ("#D55E00", "s"), ("#009E73", "^"), ("#CC79A7", "D"), ("#555555", "x")]


class Panel(NamedTuple):
    """The rows' first column against each of `lines`."""

    title: str
    rows: list[Row]
    lines: Sequence[str]
    log: bool = False


def draw(path: Path, *panels: Panel) -> None:
    figure = Figure(figsize=(max(10, 4.2 * len(panels)), 4.2), layout="constrained")
    for axes, panel in zip(figure.subplots(1, len(panels)), panels, strict=True):
        across = next(iter(panel.rows[0]))
        for line, (colour, marker) in zip(panel.lines, _STYLES, strict=False):
            points = [(row[across], row[line]) for row in panel.rows]
            axes.plot(*zip(*points, strict=True), label=line, color=colour, marker=marker, ms=4)
        if panel.log:
            axes.set_yscale("log", nonpositive="mask")
        else:
            axes.set_ylim(0, axes.get_ylim()[1] * 1.05)
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
        for axis in (axes.xaxis, axes.yaxis):
            is_large = axis.get_view_interval()[1] > 1000
            axis.set_major_formatter(EngFormatter(sep="") if is_large else "{x:g}")
        axes.set_xlabel(across)
        axes.set_title(panel.title, loc="left", fontsize=11)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(axis="y", color="#e5e5e5")
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.17), ncols=2, frameon=False)
    figure.savefig(path, dpi=110)
