"""Results as Markdown tables, which also read well in a terminal."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

Row = Mapping[str, object]


def markdown(rows: Sequence[Row]) -> str:
    names = list(dict.fromkeys(name for row in rows for name in row))
    cells = [names, *([_text(row.get(name, "")) for name in names] for row in rows)]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    lines = [[first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])] for first, *rest in cells]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _text(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if value >= 100 else f"{value:.{2 if value >= 0.1 else 3}f}"
    return f"{value:,}" if isinstance(value, int) else str(value)


@dataclass
class Report:
    """Prints each table when it is complete, and keeps the whole text."""

    blocks: list[str] = field(default_factory=list)
    targets: list[Row] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)  # wrong results and failed runs

    def say(self, text: str) -> None:
        self.blocks.append(text)
        print(text, end="\n\n", flush=True)

    def table(self, rows: Sequence[Row]) -> None:
        if rows:
            self.say(markdown(rows))

    def fault(self, text: str) -> None:
        self.faults.append(text)
        self.say(f"**FAULT:** {text}")

    def at_least(self, what: str, value: float, goal: float, unit: str, over: bool = False) -> None:
        """`over` marks a lower bound, which can meet the goal but cannot miss it."""
        verdict = "met" if value >= goal else "unknown" if over else "missed"
        measured = "over " * over + _text(value) + unit
        self._target(what, f"at least {goal:g}{unit}", measured, verdict)

    def at_most(self, what: str, value: float, goal: float, unit: str) -> None:
        verdict = "met" if value <= goal else "missed"
        self._target(what, f"at most {goal:g}{unit}", _text(value) + unit, verdict)

    def holds(self, what: str, is_true: bool) -> None:
        self._target(what, "yes", "yes" if is_true else "no", "met" if is_true else "missed")

    def _target(self, what: str, goal: str, measured: str, verdict: str) -> None:
        self.targets.append({"What": what, "Target": goal, "Measured": measured, "": verdict})
