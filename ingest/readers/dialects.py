"""What SPMF and Orange add to delimited text."""

import re
from collections.abc import Sequence

from ...errors import UsageError
from ...model.numbers import is_number
from ..log import ReadingLog

_SPMF_LINE = re.compile(rb"^[@#%].*\n", re.MULTILINE)
_SPMF_NAME = re.compile(rb"^@ITEM=(\d+)=(.*)\n", re.MULTILINE)
_QUANTITY = re.compile(r"(.*\S) *= *(\d+\.?\d*)")

_DISCRETE = ("d", "discrete")
_TYPES = (*_DISCRETE, "c", "continuous", "s", "string", "text", "t", "time")
_ROLES = {word: role for role in ("class", "meta", "ignore", "weight") for word in (role, role[0])}
_FLAGGED_NAME = re.compile(r"([cmi]?)([CDST]?)#(.+)")

TextRow = Sequence[str]


class Spmf:
    """Baskets of numbers, among comments (`#`, `%`) and metadata (`@`) that may name them."""

    def __init__(self, source: str) -> None:
        self._source = source
        self.names: dict[str, str] = {}
        self._unnamed: set[str] = set()

    @staticmethod
    def fits(head: bytes) -> bool:
        rest = _SPMF_LINE.sub(b"", head + b"\n") if _has_marks(head) else head
        declared = head.startswith((b"@CONVERTED_FROM", b"@ITEM="))
        return declared or (bool(rest.strip()) and not rest.strip(b"0123456789 \t\n"))

    def baskets_of(self, text: bytes) -> bytes:
        """The text without its other whole lines, whose names are taken in."""
        if not _has_marks(text):
            return text
        names = {number.decode(): name.decode() for number, name in _SPMF_NAME.findall(text)}
        if not self._unnamed.isdisjoint(names):
            raise UsageError(
                f"{self._source} names items long after their first use; move its @ITEM lines "
                "to the top."
            )
        self.names |= names
        return _SPMF_LINE.sub(b"", text)

    def name_of(self, item: str) -> str:
        if item not in self.names:
            self._unnamed.add(item)
        return self.names.get(item, item)


def _has_marks(text: bytes) -> bool:
    return b"@" in text or b"#" in text or b"%" in text


def without_quantity(log: ReadingLog, item: str) -> str:
    """In Orange's .basket files, `tea=2` is two of tea."""
    if "=" not in item or not (match := _QUANTITY.fullmatch(item)):
        return item
    log.note("In a .basket file, =N after an item is its quantity; as .csv it is part of the name.")
    return match[1] if float(match[2]) else ""


def orange_header(rows: Sequence[TextRow]) -> tuple[int, TextRow, list[bool], list[str]] | None:
    """How many rows it takes, and each column's name, whether it is discrete, and its role.

    It is names, types and flags on three rows, or one row of names like `cD#ill`.
    """
    names = rows[0]
    flagged = [_FLAGGED_NAME.fullmatch(name) for name in names]
    if any(each and each[1] and each[2] for each in flagged) or all(e and e[2] for e in flagged):
        parts = [
            each.groups() if each and (each[1] or each[2]) else ("", "", name)
            for each, name in zip(flagged, names, strict=True)
        ]
        roles = [_ROLES.get(role, "") for role, _, _ in parts]
        return 1, [name for *_, name in parts], [kind == "D" for _, kind, _ in parts], roles
    if len(rows) < 4 or len(names) < 2:
        return None
    types, flags = ([*row, *[""] * len(names)][: len(names)] for row in rows[1:3])
    if not all(kind in _TYPES or not kind or " " in kind for kind in types):  # or its values
        return None
    words = [[word for word in cell.split() if "=" not in word] for cell in flags]
    if any(word not in _ROLES for cell in words for word in cell):
        return None
    body = [row for row in rows[3:] if len(row) == len(names)]
    recurring = sum(any(row[at] == kind for row in body) for at, kind in enumerate(types) if kind)
    amounts = (row[at] for at, kind in enumerate(types) if kind == "c" for row in body)
    is_typed = sum(kind in _TYPES for kind in types) * 2 > len(names) and not all(flags)
    is_typed = is_typed and all(is_number(cell) or cell in ("", "?", "~") for cell in amounts)
    if 2 * recurring >= len(names) or not (is_typed or ["class"] in words):
        return None
    discrete = [kind in _DISCRETE or " " in kind for kind in types]
    return 3, names, discrete, [_ROLES[cell[0]] if cell else "" for cell in words]
