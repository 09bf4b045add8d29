"""Formats that have a line a rule. A format is a `Line`: a list of pieces.

It is compiled to a `CompiledLine` of steps and one table of texts, which `formatter` runs.
"""

import enum
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..jit import Array
from ..model.layout import MASK, NO_ITEM, SHIFT, WORD
from ..storage import in_batches
from .digits import EXACT, WIDEST, decades
from .listing import AnyListing, Listing, join_utf8

SLACK = 32  # bytes past a text's end that copying it may touch
_JOINED_BITS, _JOINED_LABEL = 8, 100  # the most, of fields that are joined and of their labels

# What a step does before it adds its literal text.
ANTECEDENT, OPTIONAL, ITEMSET, NOTHING, INT, FLOAT = range(6)
CONSEQUENT, COUNT, ANTECEDENT_COUNT, SUPPORT, CONFIDENCE, LIFT = range(6, 12)
# When a segment's text is made: for each row, for each row whose antecedent differs from the last
# row's, or for each (consequent, count, antecedent_count) that is not in the memo.
EACH_ROW, EACH_ANTECEDENT, MEMOIZED = range(3)
# The texts that every table starts with.
EMPTY, INFINITY, MINUS_INFINITY, NOT_A_NUMBER = range(4)


class StandardMeasure(enum.Enum):
    """The numbers that every rule file has, in their order."""

    COUNT = COUNT
    ANTECEDENT_COUNT = ANTECEDENT_COUNT
    SUPPORT = SUPPORT
    CONFIDENCE = CONFIDENCE
    LIFT = LIFT


class RulePart(enum.Enum):
    """Which of a record's items an `Items` piece lists."""

    ANTECEDENT = ANTECEDENT
    OPTIONAL = OPTIONAL
    ITEMSET = ITEMSET  # whose last item is in field 0
    CONSEQUENT = CONSEQUENT


class Items(NamedTuple):
    """A list of items. `text` gives an item's text, and so does `opening` if it is given."""

    side: RulePart
    text: Callable[[int], str]
    between: str = ""
    opening: Callable[[int], str] | None = None  # for the item that comes first


class ExtraColumn(NamedTuple):
    """One of the columns of numbers that come with the records."""

    column: int
    kind: type  # int or float


Piece = str | StandardMeasure | Items | ExtraColumn


@dataclass(frozen=True)
class Line:
    pieces: Sequence[Piece]
    not_finite: tuple[str, str, str] = ("inf", "-inf", "nan")
    digits: int = EXACT
    numbered_from: int = 0  # unless 0, the rows' numbers are one more column


# A format gives text that is written once, and lines that are written for each row.
Document = Iterator[str | Line]


class CompiledLine(NamedTuple):
    """A line in the kernel's terms. Text t is `text[starts[t] : starts[t + 1]]`."""

    steps: Array  # int64[step, 3]: the kind, its first text or its column, the literal that follows
    segments: Array  # int64[segment, 3]: its first step, where its steps stop, when it is made
    fields: Array  # in place of the layout's, if there are any
    later: int  # how far a list's texts for its later items are from those for its first
    text: Array
    starts: Array
    longest: Array  # int64[step]: the most bytes that it adds, for each item if it adds a list
    numbered_from: int
    digits: int
    decades: Array
    item_counts: Array
    total: int


class _Texts:
    """Numbered texts. Those of the items that no row has are empty, and are never formatted."""

    def __init__(self, listing: AnyListing) -> None:
        self._items, self._dictionary = listing.items, len(listing.stored.rows.item_counts)
        self.fields, self._combinations = _joined_fields(listing)
        self.list_size = self._dictionary + len(self._combinations)
        self.joined, self.count = bytearray(), 0
        self._runs: list[tuple[int, Array, Array]] = []

    def add(self, texts: Iterable[str], per_item: bool = False) -> int:
        """Return the size of the longest."""
        joined, sizes = join_utf8(texts)
        self.joined += joined
        self._runs.append((self.count, self._items if per_item else np.arange(len(sizes)), sizes))
        self.count += self._dictionary if per_item else len(sizes)
        return int(sizes.max(initial=0))

    def add_items(self, text: Callable[[int], str]) -> int:
        return self.add(map(text, map(int, self._items)), per_item=True)

    def add_list(self, first: Callable[[int], str], later: Callable[[int], str]) -> int:
        """Each item's text and each combination's, where `first` spells the one that leads."""
        longest = self.add_items(first)
        if self._combinations:
            first, later = functools.cache(first), functools.cache(later)
        self.add(
            "".join([*map(first, items[:1]), *map(later, items[1:])])
            for items in self._combinations
        )
        return longest

    def starts(self) -> Array:
        starts = np.zeros(self.count + 1, np.int32 if len(self.joined) < 2**31 else np.int64)
        for first, places, sizes in self._runs:
            starts[first + 1 :][places] = sizes
        return np.cumsum(starts, out=starts, dtype=starts.dtype)


def compile_line(line: Line, listing: AnyListing) -> CompiledLine:
    texts, rows = _Texts(listing), listing.stored.rows
    texts.add(["", *line.not_finite])
    steps: list[list[int]] = []
    literals: list[str] = []
    longest: list[int] = []
    for piece in filter(lambda piece: piece != "", line.pieces):
        if isinstance(piece, str) and steps:
            literals[-1] += piece
            continue
        literals.append(piece if isinstance(piece, str) else "")
        longest.append(WIDEST)
        if isinstance(piece, Items):
            steps.append([piece.side.value, texts.count])
            longest[-1] = _add_texts(piece, texts)
        elif isinstance(piece, ExtraColumn):
            steps.append([INT if piece.kind is int else FLOAT, piece.column])
        else:
            steps.append([piece.value if isinstance(piece, StandardMeasure) else NOTHING, 0])
    table = np.array([[*step, texts.count + n] for n, step in enumerate(steps)], np.int64)
    texts.add(literals)
    texts.joined += bytes(SLACK)

    return CompiledLine(
        table,
        _segments(table[:, 0].tolist()),
        texts.fields,
        texts.list_size,
        np.frombuffer(texts.joined, np.uint8),
        texts.starts(),
        np.array(longest) + join_utf8(literals)[1],
        line.numbered_from,
        line.digits,
        decades(),
        np.ascontiguousarray(rows.item_counts, np.int64),
        rows.total,
    )


def _add_texts(piece: Items, texts: _Texts) -> int:
    """Those for the start of a list, and then those for the rest. Returns the longest's size."""

    def later(item: int) -> str:
        return piece.between + piece.text(item)

    if piece.side is RulePart.CONSEQUENT:
        return texts.add_items(piece.text)
    return max(texts.add_list(piece.opening or piece.text, later), texts.add_list(later, later))


def _joined_fields(listing: AnyListing) -> tuple[Array, list[list[int]]]:
    """Runs of a table's narrow fields as one field each, so that one text spells a run's items.

    The codes of those fields stand for combinations of items, which follow the dictionary.
    """
    stored, combinations = listing.stored, list[list[int]]()
    layout = stored.rules[0].layout if isinstance(listing, Listing) and stored.rules else None
    size = len(stored.rows.item_counts)
    if not layout or layout.positional or len(listing.items) < size:
        return np.empty((0, 4), np.int64), []
    if max(map(len, listing.labels())) > _JOINED_LABEL:
        return np.empty((0, 4), np.int64), []
    rows, worthwhile = layout.fields.tolist(), listing.most_rows // (64 * len(layout.sizes))
    joined, most_bits = rows[:1], min(_JOINED_BITS, worthwhile.bit_length())
    for word, fields in itertools.groupby(range(1, len(rows)), lambda field: rows[field][WORD]):
        for run in in_batches(fields, most_bits, lambda field: rows[field][MASK].bit_length()):
            if len(run) == 1:
                joined.append(rows[run[0]])
                continue
            base, choices = size + len(combinations), []
            for field in reversed(run):
                items = range(layout.first[field], layout.first[field] + layout.sizes[field])
                unused = [NO_ITEM] * (rows[field][MASK] - len(items))
                choices.append([NO_ITEM, *items, *unused])
            for chosen in itertools.product(*choices):
                combinations.append([item for item in reversed(chosen) if item != NO_ITEM])
            joined.append([word, rows[run[0]][SHIFT], size + len(combinations) - base - 1, base])
    return np.array(joined, np.int64), combinations


def longest_segments(program: CompiledLine, fields: int) -> Array:
    """The most bytes that each segment takes, for a layout with so many fields."""
    steps = program.longest * np.where(program.steps[:, 0] <= ITEMSET, fields, 1)
    return np.add.reduceat(steps, program.segments[:, 0])


def _segments(kinds: list[int]) -> Array:
    """Only the last run of figures has a memo, and only if it has a float, which is slow to spell.
    A literal goes with its neighbours."""
    when = [EACH_ANTECEDENT if kind == ANTECEDENT else EACH_ROW for kind in kinds]
    stop = max((n + 1 for n, kind in enumerate(kinds) if kind >= SUPPORT), default=0)
    while stop and kinds[stop - 1] >= CONSEQUENT:
        when[stop := stop - 1] = MEMOIZED
    if kinds[0] == NOTHING and kinds[1:]:
        when[0] = when[1]
    firsts = [n for n in range(len(kinds)) if not n or when[n] != when[n - 1]]
    spans = itertools.pairwise([*firsts, len(kinds)])
    return np.array([(first, stop, when[first]) for first, stop in spans], np.int64)
