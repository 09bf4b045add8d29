"""Matches rules against rows. Each item has a bitmap of the rows, and a rule is their AND.

`row_bitmaps` makes the bitmaps of coded rows' own items. `condition_bitmaps` and `CodedConditions`
make them of conditions, and then item k is the k-th condition.

`RuleIndex` goes the other way, from a basket's items to their rules.

Antecedents are int32[rule, place], padded with NO_ITEM.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..jit import Array, kernel
from ..jit.intrinsics import lowest_bit, popcount
from .column import Column
from .conditions import Condition
from .layout import NO_ITEM, pack_counts
from .rows import RowBatch, starts_of
from .schema import Schema

NO_RULE = (1 << 63) - 1  # a rank after every rule's
# Bitmaps of this width stay in the cache. At a power of 2, all their lines would share its sets.
_MAX_WORDS = 504
_MAX_BYTES = 16 << 20


class RowBitmaps(NamedTuple):
    """Some rows of a batch. The 64 rows of a word share one weight, so a popcount can be scaled.

    Rows of one weight keep their order. Only the `occupied` bits of a line mean anything.
    """

    bits: Array  # int64[line, word]
    lines: Array  # int32[item]: the item's line
    occupied: Array  # int64[word]: the bits that stand for a row
    weights: Array  # int64[word]
    rows: Array  # int64[word * 64 + bit]: the row's index in its batch, or -1

    def add_counts(
        self, antecedents: Array, consequents: Array, totals: Array, only_new: bool = False
    ) -> None:
        """Add each rule's `pack_counts` to `totals`. Every row has the consequent NO_ITEM.

        With `only_new`, in a run of rules with one consequent a row counts for the first alone.
        """
        left, match = np.empty((2, len(self.occupied)), np.int64)
        _count(self, _int32(antecedents), _int32(consequents), only_new, left, match, totals)

    def remove(self, antecedent: Array) -> None:
        """Take out the rows that match it."""
        self.occupied[:] &= ~self._words(antecedent[antecedent != NO_ITEM])

    def mark_first(
        self, antecedents: Array, firsts: Array, consequents: Array | None = None
    ) -> None:
        """Set `firsts[row]` to the place of the first rule that matches the row, if there is one.

        With `consequents` it is the first that the row violates: it lacks that rule's consequent.
        """
        consequents = _int32(() if consequents is None else consequents)
        unmarked, match = self.occupied.copy(), np.empty_like(self.occupied)
        _mark_first(self, _int32(antecedents), consequents, unmarked, match, firsts)

    def matching(self, items: Iterable[int]) -> Array:
        """The batch's indices of the rows here that have all the items, in no set order."""
        flags = np.unpackbits(self._words(items).view(np.uint8), bitorder="little")
        return self.rows.compress(flags)

    def _words(self, items: Iterable[int]) -> Array:
        lines = [self.occupied, *(self.bits[self.lines[item]] for item in items)]
        words: Array = np.bitwise_and.reduce(lines)
        return words


class RuleIndex(NamedTuple):
    """Each rule is filed under one item, so a basket tries only the rules of the items it has.

    Bitmaps try every rule, which only pays when many rows share the cost.
    """

    starts: Array  # int64[item + 1]: where its rules are
    rules: Array  # int32[rule, 2 + place]: the rank, the consequent and the antecedent

    @classmethod
    def of(cls, rules: Array, items: int) -> "RuleIndex":
        """`rules` is int32[rank, 1 + place]. Each goes under its least used item."""
        antecedents, ranks = rules[:, 1:], np.arange(len(rules), dtype=np.int32)
        uses = np.append(np.bincount(antecedents[antecedents != NO_ITEM], None, items), NO_RULE)
        homes = antecedents[ranks, uses[antecedents].argmin(axis=1)]
        starts = starts_of(np.bincount(homes, minlength=items))
        return cls(starts, np.column_stack([ranks, rules])[np.argsort(homes, kind="stable")])

    def suggest(self, batch: RowBatch, first_rank: int, ranks: Array, products: Array) -> None:
        """Bring [row, turn] up to date: the consequents that a row lacks, by their best rules.

        They start as NO_RULE and NO_ITEM. `first_rank` is added to the ranks of this index.
        """
        has = np.zeros(len(self.starts), np.uint8)
        has[NO_ITEM] = 1
        _suggest(self, batch.contiguous(), first_rank, has, ranks, products)


def padded(antecedents: Sequence[Sequence[int]]) -> Array:
    """Lists of items as antecedents."""
    places = list(itertools.zip_longest(*antecedents, fillvalue=NO_ITEM))
    return _int32(np.array(places, np.int32).reshape(len(places), len(antecedents)).T)


def row_bitmaps(batch: RowBatch, items: int, max_bytes: int = _MAX_BYTES) -> Iterator[RowBitmaps]:
    """Cover a batch with bitmaps of at most `max_bytes` each. `items` is the dictionary's size."""
    lines = np.zeros(items, np.int32)  # the absent items share the empty line 0
    height = _number_present(_int32(batch.items), lines) + 1
    return _slices(batch, lines, height, max_bytes // (8 * height))


def count_itemsets(
    batches: Iterable[RowBatch],
    items: int,
    antecedents: Array,
    consequents: Array,
    only_new: bool = False,
) -> Array:
    """Each rule's `pack_counts` over the batches, as in `RowBitmaps.add_counts`."""
    totals, is_used = np.zeros(len(antecedents), np.int64), np.zeros(items + 1, bool)
    is_used[antecedents] = is_used[consequents] = True
    # The other items would only make the bitmaps narrow.
    codes = None if is_used[:-1].all() else _int32(np.where(is_used, np.arange(items + 1), NO_ITEM))
    for batch in batches:
        for bitmaps in row_bitmaps(batch if codes is None else batch.recoded(codes), items):
            bitmaps.add_counts(antecedents, consequents, totals, only_new)
    return totals


def condition_bitmaps(
    conditions: Sequence[Condition],
    table: Iterable[tuple[Column, Array]],
    weights: Array,
    max_bytes: int = _MAX_BYTES,
) -> Iterator[RowBitmaps]:
    """Bitmaps of any conditions. `table` has each column that they name, with its cells."""
    columns: dict[str | None, tuple[Column, Array]] = {each[0].name: each for each in table}
    lines = np.arange(len(conditions), dtype=np.int32)
    batch = _table_batch(np.empty((len(weights), 0), np.int32), weights)
    for bitmaps in _slices(batch, lines, len(lines), max_bytes // (8 * max(len(lines), 1))):
        here = {name: (each, cells[bitmaps.rows]) for name, (each, cells) in columns.items()}
        for line, condition in zip(bitmaps.bits.view(np.uint8), conditions, strict=True):
            line[:] = np.packbits(condition.mask(*here[condition.column]), bitorder="little")
        yield bitmaps


class CodedConditions:
    """Bitmaps of conditions on a schema's coded columns. A cell with no item meets none of them.

    A mask costs a step a row for each condition, and this a step for 64 rows. A condition is some
    ranges of items. With a running XOR down the items' bitmaps, a range is the XOR of its two ends.
    """

    def __init__(self, schema: Schema, conditions: Sequence[Condition]) -> None:
        index_of: dict[str | None, int] = {c.name: at for at, c in enumerate(schema.columns)}
        ends, starts = [], [0]
        for condition in conditions:
            index = index_of[condition.column]
            places, first = condition.places(schema.columns[index]), schema.first_items[index]
            if isinstance(places, range) and places:
                ends += [first + places.start, first + places.stop]
            else:
                ends += [first + place + side for place in places for side in (0, 1)]
            starts.append(len(ends))
        distinct = np.array(sorted(set(ends)), np.int64)
        self._ends, self._starts = distinct.searchsorted(ends), np.array(starts)
        # The items between two ends share a line. NO_ITEM takes the last place, beyond every range.
        self._lines = _int32(distinct.searchsorted(np.arange(schema.first_items[-1] + 1), "right"))
        self._height = len(distinct) + 1

    def bitmaps(self, items: Array, max_rows: int = 4096) -> Iterator[RowBitmaps]:
        """`items` is int32[row, column]. Each row has the weight 1."""
        lines = np.arange(len(self._starts) - 1, dtype=np.int32)
        width = min(max_rows // 64, _MAX_BYTES // (8 * (self._height + len(lines))))
        batch = _table_batch(items, np.ones(len(items), np.int64))
        for bitmaps in _slices(batch, self._lines, self._height, width):
            bits = np.empty((len(lines), len(bitmaps.occupied)), np.int64)
            _join_ranges(bitmaps.bits, self._starts, self._ends, bits)
            yield bitmaps._replace(bits=bits, lines=lines)


def _int32(values: Array | Sequence[int]) -> Array:
    return np.ascontiguousarray(values, np.int32)


def _table_batch(items: Array, weights: Array) -> RowBatch:
    rows = np.arange(len(items) + 1)
    return RowBatch(rows * items.shape[1], items.ravel(), weights, rows[1:])


def _slices(batch: RowBatch, lines: Array, height: int, width: int) -> Iterator[RowBitmaps]:
    """The batch's rows by rising weight, in bitmaps of `height` lines and about `width` words."""
    width, batch = min(max(1, width), _MAX_WORDS), batch.contiguous()
    order = np.argsort(batch.weights, kind="stable")
    changes = np.flatnonzero(np.diff(batch.weights[order])) + 1
    total = int(((np.diff(changes, prepend=0, append=len(order)) + 63) // 64).sum())
    for start in range(0, total, width):
        words = min(width, total - start)
        bits, rows = np.zeros((height, words), np.int64), np.full(words * 64, -1)
        bitmaps = RowBitmaps(
            bits, lines, np.zeros(words, np.int64), np.zeros(words, np.int64), rows
        )
        order = order[_fill(bitmaps, batch, order) :]
        yield bitmaps


@kernel
def _number_present(items: Array, lines: Array) -> int:
    """Number from 1, in rising order, the items that occur. Returns how many do."""
    for item in items:
        lines[item] = 1
    count = 0
    for item in range(len(lines)):
        count += lines[item]
        lines[item] *= count
    return count


@kernel
def _fill(bitmaps: RowBitmaps, batch: RowBatch, order: Array) -> int:
    """Place rows in `order` until the words run out, and return how many were placed."""
    word, bit = -1, 64
    for placed in range(len(order)):
        row = order[placed]
        if bit == 64 or batch.weights[row] != bitmaps.weights[word]:
            word, bit = word + 1, 0
            if word == len(bitmaps.weights):
                return placed
            bitmaps.weights[word] = batch.weights[row]
        bitmaps.occupied[word] |= 1 << bit
        bitmaps.rows[word * 64 + bit] = row
        for item in batch.items[batch.starts[row] : batch.starts[row + 1]]:
            line = np.uint32(bitmaps.lines[item])
            bitmaps.bits[line, np.uint64(word)] |= 1 << bit
        bit += 1
    return len(order)


@kernel
def _join_ranges(running: Array, starts: Array, ends: Array, bits: Array) -> None:
    """Make `running` its own running XOR. Line k of `bits` is then the XOR of its `ends` there."""
    for end in range(1, len(running)):
        line, other = running[end], running[end - 1]
        for word in range(len(line)):
            line[word] ^= other[word]
    for condition in range(len(bits)):
        line = bits[condition]
        line[:] = 0
        for end in ends[starts[condition] : starts[condition + 1]]:
            other = running[end]
            for word in range(len(line)):
                line[word] ^= other[word]


@kernel
def match_rule(bitmaps: RowBitmaps, antecedent: Array, among: Array, match: Array) -> int:
    """Set `match` to the rows of `among` that have the antecedent. Return 0 only if none has."""
    source, alive, is_empty = among, 1, True
    for item in antecedent:
        if item != NO_ITEM and alive:
            line, alive = bitmaps.bits[bitmaps.lines[item]], 0
            for word in range(len(match)):
                both = source[word] & line[word]
                match[word] = both
                alive |= both
            source, is_empty = match, False
    for word in range(len(match) if is_empty else 0):
        match[word] = among[word]
    return alive


@kernel
def _count(
    bitmaps: RowBitmaps,
    antecedents: Array,
    consequents: Array,
    only_new: int,
    left: Array,
    match: Array,
    totals: Array,
) -> None:
    for rule in range(len(antecedents)):
        item = consequents[rule]
        if rule == 0 or (only_new and item != consequents[rule - 1]):
            for word in range(len(left)):
                left[word] = bitmaps.occupied[word]
        if match_rule(bitmaps, antecedents[rule], left, match):
            for word in range(len(left) if only_new else 0):
                left[word] ^= match[word]
            line = match if item == NO_ITEM else bitmaps.bits[bitmaps.lines[item]]
            total = 0
            for word in range(len(match)):
                counts = pack_counts(popcount(match[word] & line[word]), popcount(match[word]))
                total += counts * bitmaps.weights[word]
            totals[rule] += total


@kernel
def _mark_first(
    bitmaps: RowBitmaps,
    antecedents: Array,
    consequents: Array,
    unmarked: Array,
    match: Array,
    firsts: Array,
) -> None:
    for rule in range(len(antecedents)):
        if match_rule(bitmaps, antecedents[rule], unmarked, match):
            if len(consequents):
                item = consequents[rule]
                line = match if item == NO_ITEM else bitmaps.bits[bitmaps.lines[item]]
                alive = 0
                for word in range(len(match)):
                    match[word] &= ~line[word]
                    alive |= match[word]
                if not alive:
                    continue
            for word in range(len(match)):
                rows = match[word]
                unmarked[word] ^= rows
                while rows:
                    firsts[bitmaps.rows[word * 64 + lowest_bit(rows)]] = rule
                    rows &= rows - 1


@kernel
def _suggest(
    index: RuleIndex, batch: RowBatch, first_rank: int, has: Array, ranks: Array, products: Array
) -> None:
    """`has` is 0 for every item, and 1 in the last place, which NO_ITEM takes."""
    rules, last = index.rules, ranks.shape[1] - 1
    for row in range(len(ranks)):
        basket = batch.items[batch.starts[row] : batch.starts[row + 1]]
        for item in basket:
            has[item] = 1
        for item in basket:
            for rule in range(index.starts[item], index.starts[item + 1]):
                rank, product = first_rank + rules[rule, 0], rules[rule, 1]
                if rank >= ranks[row, last]:
                    break
                applies = has[product] ^ 1
                for place in range(2, rules.shape[1]):
                    applies &= has[rules[rule, place]]
                if applies:
                    turn = 0
                    while (
                        turn < last
                        and products[row, turn] != product
                        and ranks[row, turn] != NO_RULE
                    ):
                        turn += 1
                    if rank < ranks[row, turn]:
                        while turn and ranks[row, turn - 1] > rank:
                            ranks[row, turn] = ranks[row, turn - 1]
                            products[row, turn] = products[row, turn - 1]
                            turn -= 1
                        ranks[row, turn], products[row, turn] = rank, product
        for item in basket:
            has[item] = 0
