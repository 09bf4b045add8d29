"""Finds where the data starts in the first rows of a text file or a sheet."""

import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from ...model import names as naming
from ...model.numbers import NOT_AVAILABLE, is_number
from ..log import ReadingLog
from .dialects import orange_header
from .frame import Frame, Piece

SAMPLE_ROWS = 200
_TITLE_ROWS = 20
_BASKET_TITLE_ROWS = 5
_NO_VALUE = {"", "?", *NOT_AVAILABLE}
_LONG_NAMES = (
    r"(transaction|basket|order|invoice|receipt)s?[ _]?(id|no|number)?|t?id",
    r"(item|product|article)s?[ _]?(id|name|description)?",
)
BASKET_NAME = re.compile(_LONG_NAMES[0], re.IGNORECASE)
_LIST_NAME = re.compile(f"{_LONG_NAMES[1]}|items?[ _]?(list|set|bought)s?", re.IGNORECASE)
_TITLE = re.compile(
    r"(?i)\b(report|export(ed)?|generated|sales|transactions|baskets|orders|data(set)?)\b"
    r"|\b(19|20)\d\d\b|:( |$)"
)

TextRow = Sequence[str]


class HeaderHints(NamedTuple):
    """What the caller knows of a source's first row."""

    ragged: bool  # the rows are baskets
    header: bool | None
    columns: Collection[str]  # names that a header would have
    markers: Sequence[str]
    values: Collection[str] = ()  # cells that data would have
    ignored: Collection[str] = ()  # names of columns, or of products
    delimiter: str | None = None  # that of other files of the same data


class Heading(NamedTuple):
    skip: int  # rows before the data
    names: list[str]
    named: bool
    categorical: frozenset[str] = frozenset()
    roles: tuple[tuple[str, str], ...] = ()

    def frame(self, pieces: Iterator[Piece], hints: HeaderHints) -> Frame:
        frame = Frame(self.names, pieces, self.named, hints.ragged, self.categorical)
        frame.skips_blank, frame.roles = True, dict(self.roles)
        return frame


def find_heading(sample: Sequence[TextRow], hints: HeaderHints, log: ReadingLog) -> Heading:
    rows = [[naming.tidy(cell) for cell in row] for row in sample]
    filled = [at for at, row in enumerate(rows) if any(row)]
    if not filled:
        return Heading(len(rows), [], False)
    if (
        not hints.ragged
        and hints.header is not False
        and (orange := orange_header(rows[filled[0] :]))
    ):
        count, given, discrete, roles = orange
        names = naming.distinct(given)
        declared = frozenset(itertools.compress(names, discrete))
        log.note("The columns' types and roles are those that the header declares, as in Orange.")
        return Heading(
            filled[0] + count, names, True, declared, tuple(zip(names, roles, strict=True))
        )
    start, named = _after_title(rows, filled), hints.header
    if named is None and hints.ragged:
        likely = dict.fromkeys([filled[0], start, _after_basket_title(rows, filled)])
        found = [at for at in likely if _heads_baskets(rows[at], rows[at + 1 :], hints)]
        start, named = (found[0], True) if found else (start, False)
    first, body = rows[start], [rows[at] for at in filled if at > start]
    if named is None:
        named = _has_any(first, hints.columns) or _is_header(first, body, hints)
    if not named and hints.ragged:
        start = _after_basket_title(rows, filled, guess=hints.header is None)
    elif not named and not any(len(row) < len(first) or not any(row) for row in rows[:start]):
        start = filled[0]  # full-width rows with no header after them are data with gaps
    if title := [" ".join(filter(None, rows[at])) for at in filled if at < start]:
        remedy = "; --no-header keeps a basket" * (hints.ragged and hints.header is None)
        log.note(f"Skipped the title above the table: {naming.listing(title)}{remedy}.")
    if named:
        return Heading(start + 1, naming.distinct(first), True)
    if hints.ragged:
        return Heading(start * bool(title), naming.numbered(max(map(len, rows))), False)
    if hints.header is None:
        log.note(
            "The first row looks like data, so the columns are named column1, column2 and so on; "
            "if it is a header, give --header."
        )
    return Heading(start, naming.numbered(len(first)), False)


def _after_title(rows: list[list[str]], filled: list[int]) -> int:
    """A title has fewer cells than the table: one, or a few over the header or a blank row."""
    sizes = {at: sum(map(bool, rows[at])) for at in filled}
    width = Counter(len(rows[at]) for at in reversed(filled)).most_common(1)[0][0]
    start = filled[0]
    for at, following in itertools.pairwise(filled[:-1][:_TITLE_ROWS]):
        if len(rows[at]) >= width and sizes[at] > max(1, max(sizes.values()) // 2):
            break
        lone = sizes[at] == 1 and (width > 2 or bool(rows[at][0]))
        is_apart = following > at + 1 or (lone and at == start) or rows[at][0].startswith("#")
        spans = at == start and width > 2 and sizes[following] == width
        wordy = rows[following] + (rows[at] if len(rows[at]) >= width else [])
        if is_apart or (spans and not any(map(is_number, wordy))):
            start = following
    return start if sizes[start] > 1 else filled[0]


def _after_basket_title(rows: list[list[str]], filled: list[int], guess: bool = True) -> int:
    """Baskets have no width to go by, so a title is comments, or phrases unlike any basket."""
    start = next((at for at in filled if not rows[at][0].startswith(("# ", "% "))), filled[0])
    if not guess:
        return start
    gaps = [following for at, following in itertools.pairwise(filled) if following > at + 1]
    is_apart = len(gaps) == 1 and start < gaps[0] <= start + _BASKET_TITLE_ROWS
    ends = [gaps[0]] if is_apart else []
    for end in ends + [at for at in filled[:-1] if start < at <= start + _BASKET_TITLE_ROWS][::-1]:
        title = [[cell for cell in row if cell] for row in rows[start:end] if any(row)]
        below = {cell for row in rows[end:] for cell in row if cell}
        if not all(map(below.isdisjoint, title)):
            continue
        if end in ends and len(filled) >= 10 and all(len(r) <= 2 and " " in r[0] for r in title):
            return end
        if all(_is_basket_title(row, below) for row in title):
            return end
    return start


def _is_basket_title(row: TextRow, items: Collection[str]) -> bool:
    """Words above numbers, or a phrase with a title's words, or with far more than any item."""
    text = " ".join(row)
    if all(map(str.isdecimal, items)):
        return bool(re.search(r"[^\W\d]{3}", text)) and len(items) > 2
    if len(row) == 1 and text.count(" ") > 1 + 2 * max(item.count(" ") for item in items):
        return True
    is_phrase = (len(row) <= 2 and " " in row[0]) or not any(" " in item for item in items)
    return is_phrase and " " in text and bool(_TITLE.search(text))


def _has_any(row: TextRow, names: Collection[str]) -> bool:
    wanted = {naming.folded(name) for name in names if not name.isdecimal()}
    return bool(wanted) and any(naming.folded(cell) in wanted for cell in row)


def _heads_baskets(first: TextRow, body: Sequence[TextRow], hints: HeaderHints) -> bool:
    if _has_any(first, hints.columns):
        return True
    body = [row for row in body if any(row)]
    if not body or numbers_places(first, body):
        return bool(body)
    names = [cell for cell in first if cell]
    if len(names) > 1 and names[0] in "01" and all(len(n) < 7 and n.isdecimal() for n in names):
        # pandas numbers the places, and pads every row to them
        is_padded = all(len(row) == len(first) for row in body) and not all(map(all, body))
        is_worded = not any(cell.isdecimal() for row in body for cell in row[1:])
        is_worded = is_worded and not all(row[0].isdecimal() and len(row) == 1 for row in body)
        return _count_up([*map(int, names)]) and (is_worded or (is_padded and names[0] == "0"))
    is_known = all(BASKET_NAME.fullmatch(name) or _LIST_NAME.fullmatch(name) for name in names)
    is_known = is_known or (
        len(names) > 1
        and _has_any(names, hints.ignored)
        and len(body) > 1
        and all(len(row) >= len(first) for row in body)
    )
    return is_known and {cell for row in body for cell in row}.isdisjoint(names)


def _is_header(first: TextRow, body: Sequence[TextRow], hints: HeaderHints) -> bool:
    """Each column votes on whether its first cell is like the cells below it."""
    no_value = _NO_VALUE.union(hints.markers)
    if hints.values:
        known = sum(cell in hints.values or is_number(cell) for cell in first)
        return known < min(2, len(first) / 2)
    if list(body[:2]) == [first, first]:
        return False  # joined files repeat a header, but not in a run
    body = [row for row in body if len(row) == len(first) and row != first]
    if not body:
        return not any(map(is_number, first))
    if len(set(first)) == len(first) > 2 and all({"0", "1"}.issuperset(row) for row in body):
        return True  # one-hot columns that are named by number
    numeric = recurring = unlike = repeated = words = 0
    for cell, column in zip(first, zip(*body, strict=True), strict=True):
        below = set(column) - no_value
        repeated += cell in below
        if cell in no_value or not below:
            continue
        if all(map(is_number, below)):
            if not is_number(cell):
                return True
            numeric += 1
        elif cell in below:
            recurring += 1
            words += len(cell) > 1 and len(below) > 1
        elif len(body) < 10 or len(below) < len(body) / 2:
            unlike += 1
    letters = len({cell for cell in first if len(cell) == 1}) == len(first)
    if words > unlike:
        return False  # data with a rare value in it
    if not numeric and (unlike or letters):
        return True  # names such as a, b and y can be values too
    numbers = [int(cell) for cell in first if cell.isdecimal() and len(cell) < 5]
    counts_up = len(numbers) >= max(3, len(first) - 1) and _count_up(numbers)
    if counts_up and (numbers[0] == 0 or numbers[0] > 1800) and repeated < len(first):
        return True  # a frame's default names, or years
    return numeric + recurring <= 2 * unlike


def numbers_places(first: TextRow, body: Sequence[TextRow] = ()) -> bool:
    """Whether a row is like `Item 1, Item 2, ...`, and no basket has an item of that form."""
    found = [match for cell in first if (match := re.fullmatch(r"(\D+)(\d{1,6})", cell))]
    if len(found) < max(2, len(first) - 2) or len({match[1] for match in found}) > 1:
        return False
    recurs = any(cell.rstrip("0123456789") == found[0][1] for row in body for cell in row)
    return not recurs and _count_up([int(match[2]) for match in found])


def likely_long_columns(names: TextRow) -> list[int | None]:
    """The one column that is named like a basket's id, and the one named like an item."""
    found = [
        [at for at, name in enumerate(names) if re.fullmatch(pattern, name, re.IGNORECASE)]
        for pattern in _LONG_NAMES
    ]
    return [places[0] if len(places) == 1 else None for places in found]


def _count_up(numbers: list[int]) -> bool:
    return numbers == list(range(numbers[0], numbers[0] + len(numbers)))
