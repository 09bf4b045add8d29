"""The record of what was read, from which the summary is printed."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from ..model.names import listing
from ..progress import Progress, silent


@dataclass
class ReadingLog:
    progress: Progress = silent
    source: str = ""
    layout: str = "table"
    weight: str | None = None  # these three are columns, as the source names them
    id_column: str | None = None
    item_column: str | None = None
    ignored: list[str] = field(default_factory=list)  # the columns that the user left out
    missing: list[str] = field(default_factory=list)  # the cells that mean missing
    rows_read: int = 0
    rows: int = 0  # stored rows or baskets
    total: int = 0  # their weight
    skipped: Counter[str] = field(default_factory=Counter)  # rows, by reason
    left_out: list[dict[str, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # The distinct numbers of each column whose cuts were sought by looking at the class.
    supervised_cuts: dict[str, int] = field(default_factory=dict)

    def leave_out(self, column: str, reason: str, remedy: str = "") -> None:
        """`remedy` is the option that keeps the column."""
        self.left_out.append({"column": column, "reason": reason, "remedy": remedy})

    def note_near_duplicates(
        self, subject: str, values: Iterable[str], form: Callable[[str], Any]
    ) -> None:
        """Point out values that have one form, as a slip of typing may have parted them."""
        first: dict[Any, str] = {}
        alike: dict[str, None] = {}
        for value in values:
            if (other := first.setdefault(form(value), value)) != value:
                alike |= {other: None, value: None}
        if alike:
            self.notes.append(f"{subject} stay distinct: {listing(list(alike))}.")

    def to_plain(self) -> dict[str, Any]:
        plain = {name: value for name, value in vars(self).items() if name != "progress"}
        return {**plain, "skipped": dict(sorted((+self.skipped).items()))}
