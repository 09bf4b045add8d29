"""Turns packed records into the lines of a `CompiledLine`.

Rows go in runs. Each step is one tight loop over a run, which adds to each row's own place in a
working array. The lines are then joined from those places, and from the memo.
"""

import itertools
import math
import threading
from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

import numpy as np

from ..jit import Array, kernel
from ..jit.intrinsics import copy_32, float_bits, scramble
from ..model.hashing import power_of_two
from ..model.layout import (
    BASE,
    MASK,
    SHIFT,
    WORD,
    antecedent_count_of,
    count_of,
    high_of,
    low_of,
    pack_pair,
)
from ..model.measures import lift
from ..threads import ordered_map
from .digits import numerals, put_count, put_float, put_int
from .lines import (
    ANTECEDENT_COUNT,
    CONFIDENCE,
    CONSEQUENT,
    COUNT,
    EACH_ANTECEDENT,
    INFINITY,
    INT,
    ITEMSET,
    MEMOIZED,
    MINUS_INFINITY,
    NOT_A_NUMBER,
    NOTHING,
    OPTIONAL,
    SLACK,
    SUPPORT,
    CompiledLine,
    longest_segments,
)
from .listing import AnyListing, ListedRows

_BUFFER_BYTES = 1 << 20
_RUN, _RUN_BYTES = 128, 256 << 10  # the most rows, and the most that their lines could take
_FLOAT_SLOTS = 1 << 13
_MOST_THREADS = 8
_THREAD_BYTES = 64 << 20  # of the budget, for each thread after the second
_MEMO_BYTES = 256 << 10, 1 << 20  # the least and the most for a thread
_TEXT_A_SLOT = 64  # bytes of the memo


class _ThreadArrays(NamedTuple):
    """One formatting thread's memory. A *span* packs a text's start in `text` and its size."""

    text: Array  # the memo's texts, and then for each segment a place for each row of a run
    places: Array  # int64[segment, 2]: where those start, and the size of each
    spans: Array  # int64[segment, row]
    rows: Array  # uint32: those for which a segment is being made
    ends: Array  # uint32: where each one's text has got to
    labels: Array  # uint32: the texts for each one's next item
    memo: Array  # int64[slot, 3], direct-mapped: the counts, the consequent and the span
    memo_end: Array  # int64[1]: where its texts end
    floats: Array  # int64[slot, 2]: a second memo, by one float's bits; then its text's size
    float_text: Array  # uint8[slot * 32]
    numerals: Array


def text_of_rows(listing: AnyListing, program: CompiledLine) -> Iterator[tuple[int, memoryview]]:
    """The lines in order, as a number of rows and their text, which is valid until the next."""
    resources, sizes = listing.stored.resources, longest_segments(program, listing.most_fields)
    sizes = (sizes + SLACK) // 32 * 32 + 32
    run = min(max(_RUN_BYTES // int(sizes.sum()), 1), _RUN)
    threads = min(resources.cores, _MOST_THREADS, 2 + resources.memory // _THREAD_BYTES)
    memo_bytes = int(np.clip(resources.memory // 32, *_MEMO_BYTES))
    own, room, rows_at_once = threading.local(), _BUFFER_BYTES + run * sizes.sum(), 1024
    spare: list[Array] = []

    def numbered() -> Iterator[tuple[ListedRows, int]]:
        first = program.numbered_from
        for rows in listing.rows(lambda: rows_at_once):
            yield rows, first
            first += len(rows.records)

    def format_rows(job: tuple[ListedRows, int]) -> list[tuple[int, int, Array]]:
        """The rows, the bytes and the buffer of each part of the text."""
        (layout, records, values), first = job
        columns = values() + [first + np.arange(len(records))] * bool(program.numbered_from)
        numbers = np.array(columns, float).reshape(len(columns), len(records)).T.copy()
        work = vars(own).get("work") or _new_work(program, sizes, run, memo_bytes)
        own.work, records, parts = work, np.ascontiguousarray(records), []
        fields = program.fields if len(program.fields) else layout.fields
        while len(records):
            try:
                out = spare.pop()
            except IndexError:
                out = np.empty(room, np.uint8)
            made = _format(records, fields, numbers, program, work, out)
            parts.append((high_of(made), low_of(made), out))
            records, numbers = records[high_of(made) :], numbers[high_of(made) :]
        return parts

    with closing(ordered_map(format_rows, numbered(), threads, ahead=threads + 2)) as formatted:
        for rows, nbytes, out in itertools.chain.from_iterable(formatted):
            rows_at_once = max(1, int(0.9 * _BUFFER_BYTES * rows / nbytes))
            yield rows, out.data[:nbytes]
            spare.append(out)


def _new_work(program: CompiledLine, sizes: Array, run: int, memo_bytes: int) -> _ThreadArrays:
    memo_bytes *= MEMOIZED in program.segments[:, 2]
    stops = memo_bytes + run * (sizes.sum() + np.cumsum(sizes))  # the memo has room for a run more
    rows, ends, labels = np.empty((3, run + 1), np.uint32)
    return _ThreadArrays(
        np.empty(stops[-1], np.uint8),
        np.column_stack([stops - run * sizes, sizes]),
        np.empty((len(sizes), run), np.int64),
        rows,
        ends,
        labels,
        np.zeros((power_of_two(memo_bytes // _TEXT_A_SLOT), 3), np.int64),
        np.zeros(1, np.int64),
        np.full((_FLOAT_SLOTS, 2), -1),
        np.empty(_FLOAT_SLOTS * 32, np.uint8),
        numerals(program.total),
    )


@kernel
def _format(
    records: Array,
    fields: Array,
    values: Array,
    program: CompiledLine,
    work: _ThreadArrays,
    out: Array,
) -> int:
    """Write lines until _BUFFER_BYTES is passed, and return the pair of rows and bytes.

    Taking `low_of` an index shows the compiler that it is not negative.
    """
    at = done = 0
    while done < len(records) and at < _BUFFER_BYTES:
        run = records[done : done + work.spans.shape[1]]
        for segment in range(len(program.segments)):
            _make_segment(run, fields, values[done:], program, work, segment)
        for row in range(len(run)):
            for segment in range(len(work.spans)):
                span = work.spans[segment, row]
                at = _copy(out, at, work.text, high_of(span), low_of(span))
        done += len(run)
    return int(pack_pair(done, at))


@kernel
def _make_segment(
    run: Array,
    fields: Array,
    values: Array,
    program: CompiledLine,
    work: _ThreadArrays,
    segment: int,
) -> None:
    """Set its span for each row of the run."""
    when, spans = program.segments[segment, 2], work.spans[segment]
    first, size, needed = work.places[segment, 0], work.places[segment, 1], len(run)
    if when == EACH_ANTECEDENT:
        needed = _new_antecedents(run, fields, work.rows, spans)
    elif when == MEMOIZED:
        if work.memo_end[0] + len(run) * size > work.places[0, 0]:
            work.memo[:] = work.memo_end[0] = 0
        needed = _not_in_memo(run, fields, work, spans)
    else:
        for row in range(len(run)):
            work.rows[row] = spans[row] = row
    rows, ends = work.rows[:needed], work.ends
    for n in range(needed):
        ends[n] = first + n * size
    for step in range(program.segments[segment, 0], program.segments[segment, 1]):
        kind, argument = program.steps[step, 0], program.steps[step, 1]
        if kind <= ITEMSET or kind == CONSEQUENT:
            _add_items(run, rows, fields, kind, argument, program, work)
        elif kind != NOTHING:
            _add_numbers(run, rows, fields, values, kind, argument, program, work)
        start = program.starts[program.steps[step, 2]]
        literal = program.starts[program.steps[step, 2] + 1] - start
        for n in range(needed if literal else 0):
            ends[n] = _copy(work.text, ends[n] + 0, program.text, start + 0, literal)
    if when == MEMOIZED:
        for n in range(needed):
            start, row = first + n * size, rows[n]
            counts, code = run[row, run.shape[1] - 1], run[row, 0] & fields[0, MASK]
            spans[row] = pack_pair(work.memo_end[0], ends[n] - start)
            work.memo_end[0] = _copy(work.text, work.memo_end[0], work.text, start, ends[n] - start)
            entry = work.memo[_slot(counts, fields[0, BASE] + code, len(work.memo))]
            entry[0], entry[1], entry[2] = counts, fields[0, BASE] + code, spans[row]
    else:
        for row in range(len(run)):
            start = first + spans[row] * size
            spans[row] = pack_pair(start, ends[low_of(spans[row])] - start)


@kernel
def _new_antecedents(run: Array, fields: Array, rows: Array, among: Array) -> int:
    """List the rows that differ from the one before, which few rules of baskets do.

    Each row gets its antecedent's place `among` those.
    """
    mask = ~fields[0, MASK]
    among[:] = 0
    for word in range(fields[len(fields) - 1, WORD] + 1):
        last = -1
        for row in range(len(run)):
            among[row] |= (run[row, word] & mask) ^ last
            last = run[row, word] & mask
        mask = -1
    listed = 0
    for row in range(len(run)):
        rows[low_of(listed)] = row
        listed += among[row] != 0
        among[row] = listed - 1
    return listed


@kernel
def _not_in_memo(run: Array, fields: Array, work: _ThreadArrays, spans: Array) -> int:
    """List those rows, and give the others their spans."""
    memo, mask, base, listed = work.memo, fields[0, MASK], fields[0, BASE], 0
    for row in range(len(run)):
        counts, consequent = run[row, low_of(run.shape[1] - 1)], base + (run[row, 0] & mask)
        slot = _slot(counts, consequent, len(memo))
        spans[row], work.rows[low_of(listed)] = memo[slot, 2], row
        listed += (memo[slot, 0] != counts) | (memo[slot, 1] != consequent) | (memo[slot, 2] == 0)
    return listed


@kernel
def _slot(counts: int, consequent: int, slots: int) -> int:
    return int(low_of(scramble(counts + (consequent << 20)) >> 40 & slots - 1))


@kernel
def _add_items(
    run: Array,
    rows: Array,
    fields: Array,
    side: int,
    labels: int,
    program: CompiledLine,
    work: _ThreadArrays,
) -> None:
    """An empty field adds the empty text, which is cheaper than an unpredictable branch."""
    key = fields[len(fields) - 1, WORD] + 1 if side == OPTIONAL else 0
    if key + 1 == run.shape[1]:
        return
    later, ends = labels + program.later, work.ends
    work.labels[:] = labels
    for place in range(len(fields) if side == CONSEQUENT else 1, len(fields) + (side >= ITEMSET)):
        field = fields[place % len(fields)]  # an itemset's last item is in field 0
        word, shift, mask, base = low_of(key + field[WORD]), field[SHIFT], field[MASK], field[BASE]
        for n in range(len(rows)):
            code, own = run[rows[n], word] >> (shift & 63) & mask, work.labels[n] + 0
            work.labels[n] = later if code else own
            ends[n] = _put_text(work.text, ends[n] + 0, (own + base + code) & -code >> 63, program)


@kernel
def _add_numbers(
    run: Array,
    rows: Array,
    fields: Array,
    values: Array,
    kind: int,
    column: int,
    program: CompiledLine,
    work: _ThreadArrays,
) -> None:
    text, ends, last = work.text, work.ends, low_of(run.shape[1] - 1)
    if COUNT <= kind <= ANTECEDENT_COUNT:
        for n in range(len(rows)):
            counts = run[rows[n], last]
            count = low_of(count_of(counts) if kind == COUNT else antecedent_count_of(counts))
            ends[n] = put_count(text, ends[n] + 0, count, work.numerals)
        return
    for n in range(len(rows)):
        row, at = rows[n], ends[n] + 0
        consequent = fields[0, BASE] + (run[row, 0] & fields[0, MASK])
        if kind > COUNT:
            value = _figure(kind, run[row, last], consequent, program)
        else:
            value = values[row, column]
        if not math.isfinite(value):
            name = INFINITY if value > 0 else MINUS_INFINITY if value < 0 else NOT_A_NUMBER
            ends[n] = _put_text(text, at, name, program)
        elif kind == INT:
            ends[n] = put_int(text, at, int(value))
        else:
            bits = float_bits(value)
            slot = scramble(bits) >> 40 & _FLOAT_SLOTS - 1
            if work.floats[slot, 0] != bits:
                end = put_float(work.float_text, slot * 32, value, program.digits, program.decades)
                work.floats[slot, 0], work.floats[slot, 1] = bits, end - slot * 32
            copy_32(text, at, work.float_text, slot * 32)
            ends[n] = at + work.floats[slot, 1]


@kernel
def _figure(kind: int, counts: int, consequent: int, program: CompiledLine) -> float:
    count, antecedent_count = count_of(counts), antecedent_count_of(counts)
    if kind == SUPPORT:
        return float(count / program.total)
    if kind == CONFIDENCE:
        return float(count / antecedent_count)
    return float(lift(count, antecedent_count, program.item_counts[consequent], program.total))


@kernel
def _put_text(out: Array, at: int, text: int, program: CompiledLine) -> int:
    start = program.starts[low_of(text)] + 0
    return _copy(out, at, program.text, start, program.starts[low_of(text) + 1] - start)


@kernel
def _copy(out: Array, at: int, source: Array, start: int, size: int) -> int:
    copy_32(out, at, source, start)
    done = 32
    while done < size:
        copy_32(out, at + done, source, start + done)
        done += 32
    return at + size
