"""One kernel for every format that has a line a rule. A format is a `Line`: a list of pieces.

The kernel reads packed records and copies text from one byte table. The pieces that depend only on
(count, antecedent_count, consequent) are formatted once and then copied from a memo.
"""

import enum
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..jit import Array, kernel
from ..jit.intrinsics import copy_32, float_bits, scramble
from ..model.layout import (
    BASE,
    MASK,
    SHIFT,
    WORD,
    Layout,
    antecedent_count_of,
    count_of,
    high_of,
    low_of,
    pack_pair,
)
from ..model.measures import lift
from .digits import EXACT, WIDEST, decades, put_float, put_int
from .listing import AnyListing, encoded

_SLACK = 32  # copy_32 may touch this much past a text's end
_BUFFER_BYTES = 1 << 20
_FLOAT_SLOTS = 1 << 13

# What a step does before it adds its literal text. Those from _CONSEQUENT to _LIFT are memoized.
_ANTECEDENT, _OPTIONAL, _ITEMSET, _NOTHING, _INT, _FLOAT = range(6)
_CONSEQUENT, _COUNT, _ANTECEDENT_COUNT, _SUPPORT, _CONFIDENCE, _LIFT = range(6, 12)

# The texts that every table starts with.
_EMPTY, _INFINITY, _MINUS_INFINITY, _NOT_A_NUMBER = range(4)


class Figure(enum.Enum):
    """The numbers that every rule file has, in their order."""

    COUNT = _COUNT
    ANTECEDENT_COUNT = _ANTECEDENT_COUNT
    SUPPORT = _SUPPORT
    CONFIDENCE = _CONFIDENCE
    LIFT = _LIFT


class Side(enum.Enum):
    ANTECEDENT = _ANTECEDENT
    OPTIONAL = _OPTIONAL
    ITEMSET = _ITEMSET  # whose last item is in field 0
    CONSEQUENT = _CONSEQUENT


class Items(NamedTuple):
    """A list of items. `text` gives an item's text, and so does `opening` if it is given."""

    side: Side
    text: Callable[[int], str]
    between: str = ""
    opening: Callable[[int], str] | None = None  # for the item that comes first


class Value(NamedTuple):
    """One of the columns of numbers that come with the records."""

    column: int
    kind: type  # int or float


Piece = str | Figure | Items | Value


@dataclass(frozen=True)
class Line:
    pieces: Sequence[Piece]
    not_finite: tuple[str, str, str] = ("inf", "-inf", "nan")
    digits: int = EXACT
    numbered_from: int = 0  # unless 0, the rows' numbers are one more column


# A format gives text that is written once, and lines that are written for each row.
Document = Iterator[str | Line]


class Program(NamedTuple):
    """A line in the kernel's terms. Text t is `text[starts[t] : starts[t + 1]]`."""

    steps: Array  # int64[step, 3]: the kind, its first text or its column, the literal that follows
    memo_from: int  # the steps from here up to `memo_to` are memoized
    memo_to: int
    text: Array
    starts: Array
    longest: Array  # int64[step]: the most bytes that it adds, for each item if it adds a list
    numbered_from: int
    digits: int
    decades: Array
    item_counts: Array
    total: int


class Memo(NamedTuple):
    """A direct-mapped cache, with a power of two of slots."""

    keys: Array  # int64[slot, 2]: the counts, then the pair of consequent and length
    text: Array  # uint8[slot * width]
    width: int
    floats: Array  # int64[slot, 2]: a second cache, by one float's bits; then its text's length
    float_text: Array  # uint8[slot * 32]


class _Texts:
    """Numbered texts. Those of the items that no row has are empty, and are never formatted."""

    def __init__(self, listing: AnyListing) -> None:
        self._items, self._dictionary = listing.items, len(listing.stored.rows.item_counts)
        self.joined, self.count = bytearray(), 0
        self._runs: list[tuple[int, Array, Array]] = []

    def add(self, texts: Iterable[str], per_item: bool = False) -> int:
        """Return the size of the longest."""
        joined, sizes = encoded(texts)
        self.joined += joined
        self._runs.append((self.count, self._items if per_item else np.arange(len(sizes)), sizes))
        self.count += self._dictionary if per_item else len(sizes)
        return int(sizes.max(initial=0))

    def add_items(self, text: Callable[[int], str], before: str = "") -> int:
        return self.add((before + text(item) for item in map(int, self._items)), per_item=True)

    def starts(self) -> Array:
        starts = np.zeros(self.count + 1, np.int32 if len(self.joined) < 2**31 else np.int64)
        for first, places, sizes in self._runs:
            starts[first + 1 :][places] = sizes
        return np.cumsum(starts, out=starts, dtype=starts.dtype)


def compile_line(line: Line, listing: AnyListing) -> Program:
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
            longest[-1] = texts.add_items(piece.opening or piece.text)
            if piece.side is not Side.CONSEQUENT:
                longest[-1] = max(longest[-1], texts.add_items(piece.text, piece.between))
        elif isinstance(piece, Value):
            steps.append([_INT if piece.kind is int else _FLOAT, piece.column])
        else:
            steps.append([piece.value if isinstance(piece, Figure) else _NOTHING, 0])
    table = np.array([[*step, texts.count + n] for n, step in enumerate(steps)], np.int64)
    texts.add(literals)
    texts.joined += bytes(_SLACK)

    memo_from = memo_to = max((n + 1 for n, (k, _) in enumerate(steps) if k >= _COUNT), default=0)
    while memo_from and steps[memo_from - 1][0] >= _CONSEQUENT:
        memo_from -= 1
    return Program(
        table,
        memo_from if memo_to else -1,
        memo_to,
        np.frombuffer(texts.joined, np.uint8),
        texts.starts(),
        np.array(longest) + encoded(literals)[1],
        line.numbered_from,
        line.digits,
        decades(),
        np.ascontiguousarray(rows.item_counts, np.int64),
        rows.total,
    )


def longest_line(program: Program, fields: int) -> int:
    """No line of a layout with so many fields has more bytes."""
    return int((program.longest * np.where(program.steps[:, 0] <= _ITEMSET, fields, 1)).sum())


class Formatter:
    """One thread's buffers."""

    def __init__(self, program: Program, memo_bytes: int) -> None:
        self._program = program
        self._out = np.empty(0, np.uint8)
        width = int(program.longest[program.memo_from : program.memo_to].sum()) // 32 * 32 + 32
        slots = 1 << max(0, (memo_bytes // width).bit_length() - 1)
        triples = np.zeros((slots, 2), np.int64), np.empty(slots * width, np.uint8), width
        floats = np.full((_FLOAT_SLOTS, 2), -1), np.empty(_FLOAT_SLOTS * 32, np.uint8)
        self._memo = Memo(*triples, *floats)
        self.rows_per_buffer = 4096  # an estimate

    def text(
        self, layout: Layout, records: Array, columns: Sequence[Array]
    ) -> Iterator[memoryview]:
        """The records' lines, a buffer at a time. Each is valid until the next is asked for."""
        records = np.ascontiguousarray(records)
        values = np.empty((len(records), len(columns)))
        for number, column in enumerate(columns):
            values[:, number] = column
        fields = layout.fields
        room = _BUFFER_BYTES + longest_line(self._program, len(fields)) + _SLACK
        if len(self._out) < room:
            self._out = np.empty(room, np.uint8)
        while len(records):
            result = _format(records, fields, values, self._program, self._memo, self._out)
            rows, nbytes = high_of(result), low_of(result)
            self.rows_per_buffer = max(1, int(0.9 * _BUFFER_BYTES * rows / nbytes))
            yield self._out.data[:nbytes]
            records, values = records[rows:], values[rows:]


@kernel
def _format(
    records: Array, fields: Array, values: Array, program: Program, memo: Memo, out: Array
) -> int:
    """Write lines until _BUFFER_BYTES is passed, and return the pair of rows and bytes.

    `out` has room for one more line than that. Taking `low_of` an index shows the compiler that it
    is not negative.
    """
    at = row = mark = slot = antecedent = antecedent_size = 0
    antecedent_step = -1  # the first that lists the antecedent, whose text the next row may copy
    while row < len(records) and at < _BUFFER_BYTES:
        counts = records[row, records.shape[1] - 1]
        consequent = fields[0, BASE] + (records[row, 0] & fields[0, MASK])
        step = 0
        while step < len(program.steps):
            if step == program.memo_from:
                slot = low_of(scramble(counts + (consequent << 20)) >> 40 & len(memo.keys) - 1)
                mark = at
                if memo.keys[slot, 0] == counts and high_of(memo.keys[slot, 1]) == consequent:
                    at = _copy(out, at, memo.text, slot * memo.width, low_of(memo.keys[slot, 1]))
                    step = program.memo_to
                    continue
            kind, argument = program.steps[low_of(step), 0], program.steps[low_of(step), 1]
            if step == antecedent_step and _has_same_antecedent(records, row, fields):
                at = _copy(out, at, out, antecedent, antecedent_size)
            elif kind <= _ITEMSET:
                start, at = at, _put_items(out, at, records, row, fields, kind, argument, program)
                if kind == _ANTECEDENT and (antecedent_step < 0 or antecedent_step == step):
                    antecedent_step, antecedent, antecedent_size = step, start, at - start
            elif kind == _CONSEQUENT:
                at = _put_text(out, at, argument + consequent, program)
            elif kind != _NOTHING:
                if kind >= _COUNT:
                    value = _figure(kind, counts, consequent, program)
                else:
                    value = values[row, argument]
                at = _put_number(out, at, kind, value, program, memo)
            at = _put_text(out, at, program.steps[low_of(step), 2], program)
            step += 1
            if step == program.memo_to:
                _copy(memo.text, slot * memo.width, out, mark, at - mark)
                memo.keys[slot, 0], memo.keys[slot, 1] = counts, pack_pair(consequent, at - mark)
        row += 1
    return int(pack_pair(row, at))


@kernel
def _has_same_antecedent(records: Array, row: int, fields: Array) -> bool:
    """As the row before, which most rules of baskets have."""
    this, last = records[low_of(row)], records[low_of(row - 1)]
    if (this[0] ^ last[0]) & ~fields[0, MASK]:
        return False
    word, words = 1, fields[len(fields) - 1, WORD] + 1
    while word < words and this[low_of(word)] == last[low_of(word)]:
        word += 1
    return bool(word == words)


@kernel
def _put_items(
    out: Array,
    at: int,
    records: Array,
    row: int,
    fields: Array,
    side: int,
    labels: int,
    program: Program,
) -> int:
    """An empty field copies the empty text, which is cheaper than an unpredictable branch."""
    key = 0
    if side == _OPTIONAL:
        key = fields[len(fields) - 1, WORD] + 1
        if key + 1 == records.shape[1]:
            return at
    later = labels + len(program.item_counts)
    for field in range(1, len(fields)):
        word = records[low_of(row), low_of(key + fields[field, WORD])]
        code = word >> (fields[field, SHIFT] & 63) & fields[field, MASK]
        present = -code >> 63
        at = _put_text(out, at, (labels + fields[field, BASE] + code) & present, program)
        labels = max(labels, later & present)
    if side == _ITEMSET:
        last = fields[0, BASE] + (records[row, 0] & fields[0, MASK])
        at = _put_text(out, at, labels + last, program)
    return at


@kernel
def _figure(kind: int, counts: int, consequent: int, program: Program) -> float:
    count, antecedent_count = count_of(counts), antecedent_count_of(counts)
    if kind == _COUNT:
        return float(count)
    if kind == _ANTECEDENT_COUNT:
        return float(antecedent_count)
    if kind == _SUPPORT:
        return float(count / program.total)
    if kind == _CONFIDENCE:
        return float(count / antecedent_count)
    return float(lift(count, antecedent_count, program.item_counts[consequent], program.total))


@kernel
def _put_number(out: Array, at: int, kind: int, value: float, program: Program, memo: Memo) -> int:
    if not math.isfinite(value):
        text = _INFINITY if value > 0 else _MINUS_INFINITY if value < 0 else _NOT_A_NUMBER
        return _put_text(out, at, text, program)
    if kind in (_INT, _COUNT, _ANTECEDENT_COUNT):
        return put_int(out, at, int(value))
    bits = float_bits(value)
    slot = scramble(bits) >> 40 & _FLOAT_SLOTS - 1
    if memo.floats[slot, 0] != bits:
        end = put_float(memo.float_text, slot * 32, value, program.digits, program.decades)
        memo.floats[slot, 0], memo.floats[slot, 1] = bits, end - slot * 32
    copy_32(out, at, memo.float_text, slot * 32)
    return int(at + memo.floats[slot, 1])


@kernel
def _put_text(out: Array, at: int, text: int, program: Program) -> int:
    start = program.starts[low_of(text)]
    return _copy(out, at, program.text, start, program.starts[low_of(text) + 1] - start)


@kernel
def _copy(out: Array, at: int, source: Array, start: int, size: int) -> int:
    copy_32(out, at, source, start)
    done = 32
    while done < size:
        copy_32(out, at + done, source, start + done)
        done += 32
    return at + size
