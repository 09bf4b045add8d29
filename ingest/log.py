"""The record of what was read, from which the summary is printed."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..model.names import listing
from ..progress import Progress, silent

_ODD = re.compile("[\u00a0\u2007\u202f\uff10-\uff19]")


@dataclass
class ReadingLog:
    progress: Progress = silent
    source: str = ""
    layout: str = "table"
    weight: str | None = None  # these three are columns, as the source names them
    id_column: str | None = None
    item_column: str | None = None
    id_columns: list[str] = field(default_factory=list)  # in place of `id_column`, if several
    item_separator: str | None = None
    files: int = 0
    fingerprints: list[list[int]] = field(default_factory=list)  # by which the guard knows them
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

    def note(self, text: str) -> None:
        """Say a thing once, however many files or rows it is true of."""
        if text not in self.notes:
            self.notes.append(text)

    def note_odd_characters(self, subject: str, values: Sequence[str]) -> None:
        """Point out what looks like a plain space or digit, and is not."""
        if not "".join(values).isascii() and (odd := list(filter(_ODD.search, values))):
            self.notes.append(
                f"{subject} no-break spaces or full-width digits, which stay as typed and are "
                f"not plain ones: {listing(odd[:3])}."
            )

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

    def take_counts(self, sections: Sequence["ReadingLog"]) -> None:
        """Replace what this log has counted with the sum of the sections' own."""
        for name in "files", "rows_read", "rows", "total":
            setattr(self, name, sum(getattr(each, name) for each in sections))
        self.fingerprints = [print_ for each in sections for print_ in each.fingerprints]
        self.skipped = sum((each.skipped for each in sections), Counter())
        for each in sections:
            for text in each.notes:
                self.note(text)

    def to_plain(self) -> dict[str, Any]:
        plain = {name: value for name, value in vars(self).items() if name != "progress"}
        return {**plain, "skipped": dict(sorted((+self.skipped).items()))}
