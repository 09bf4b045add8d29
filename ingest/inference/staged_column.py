"""One staged column: what it holds, what the user asked for it, and its decimal mark."""

import re
from dataclasses import dataclass

from ...options.input import Discretizer
from ..log import ReadingLog
from .profile import Profile

MANY_ROWS = 50
NEARLY_ALL = 0.9

_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|key|index|row|no|nr|number)\.?|rownames|rowid|column1|unnamed: 0|#)"
    r"|(?i:[cpsu]id|udi|idx|(customer|user|order|patient|product|log|record)id)"
    r"|.*[a-z](Id|ID|No|Number)"
)


@dataclass
class StagedColumn:
    index: int
    name: str
    named: bool  # the source has a header
    profile: Profile
    method: Discretizer | None
    declared: bool  # the source calls it categorical
    kept: bool  # the user does
    is_first: bool  # of the source's columns
    parsed: str | None  # FLOATS or DATES if every chunk was. The profile is then of a few cells.
    mark: str = "."

    @property
    def own_method(self) -> Discretizer | None:
        """The method, if it was asked for this column by name."""
        return self.method if self.method and self.method.column is not None else None

    @property
    def numeric(self) -> bool:
        cut_anyway = self.own_method is not None and self.own_method.name != "none"
        return self.profile.numbers > 0 and (cut_anyway or not self.profile.coded)

    @property
    def nearly_unique(self) -> bool:
        present = self.profile.present
        return present >= MANY_ROWS and self.profile.distinct >= NEARLY_ALL * present

    @property
    def named_like_an_id(self) -> bool:
        return self.named and is_id_name(self.name)


def is_id_name(name: str) -> bool:
    return bool(_ID_NAME.fullmatch(name))


def choose_marks(fields: list[StagedColumn], delimiter: str | None, log: ReadingLog) -> None:
    """1,234 can be read two ways, so it follows the columns that can be read only one."""
    numeric = [field for field in fields if field.numeric and field.profile.punctuation]
    evident = {field.profile.marks[0] for field in numeric if len(field.profile.marks) == 1}
    for field in numeric:
        marks, has_comma = field.profile.marks, "," in field.profile.punctuation
        if len(marks) == 1:
            field.mark = marks[0]
            continue
        if len(evident) == 1:
            field.mark = min(evident)
        elif has_comma and delimiter == ";":
            field.mark = ","
        if has_comma or field.mark == ",":
            sign = "comma" if has_comma else "point"
            role = "a decimal mark" if has_comma == (field.mark == ",") else "a thousands separator"
            other = "point" if field.mark == "," else "comma"
            log.notes.append(
                f"The {sign} in {field.name!r} is read as {role}; if it is not, give "
                f"--decimal {other}."
            )
