"""A total order on rules, as keys whose words compare from the left, the lowest first.

A key holds the measure, then the count (highest first) and the antecedent count (lowest first),
then the length, the consequent and the items. Nothing in it depends on how the rules were mined or
grouped, and the rule can be rebuilt from it.
"""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from ..jit import Array, kernel
from ..model.bounds import raised_counts
from ..model.families import Families, lengths
from ..model.layout import KEY_BITS, MAX_ROWS, Layout, high_of, low_of, pack_counts, pack_pair
from ..model.rules import RuleBatch
from ..model.stored import StoredResult
from ..progress import Progress
from .criteria import scores_of

_RANK, _COUNTS, _ITEMS = range(3)
_MAGNITUDE = (1 << 63) - 1


class Order:
    """Turns rules into sort keys and back. `name` is one of options.query.ORDERS.

    All the batches that it takes hold plain rules. `scores` gives the measure if the stored counts
    do not. Nothing then bounds it.
    """

    def __init__(
        self, stored: StoredResult, name: str, scores: Callable[[RuleBatch], Array] | None = None
    ) -> None:
        self._stored, self._scores = stored, scores
        self._name = {"count": "support", "antecedent_count": "coverage"}.get(name, name)
        # A result's layouts are one and the same, or else prefixes of the longest.
        layouts = (each.layout for each in stored.rules)
        self.layout = max(layouts, key=lambda each: len(each.sizes), default=Layout((1,), (0,)))
        self._length_shift = KEY_BITS - len(self.layout.sizes).bit_length()
        moves, word, shift = [], _ITEMS, self._length_shift
        for from_word, from_shift, mask, _ in self.layout.fields.tolist():
            if mask.bit_length() > shift:
                word, shift = word + 1, KEY_BITS
            shift -= mask.bit_length()
            moves.append((from_word, from_shift, word, shift, mask))
        self._moves = np.array(moves, np.int64)
        self.words = word + 1

    def ranks(self, batch: RuleBatch) -> Array:
        """The first word of each key, which is lower for a better rule."""
        if self._scores:
            return _descending(self._scores(batch))
        if self._name == "length":
            return lengths(batch)
        return _descending(scores_of(self._name, batch, self._stored))

    def reaching(self, families: Families, cutoff: Array) -> Families:
        """Those whose base scores at least as well as the key `cutoff`."""
        if self._name == "wilson":  # which is below the confidence, a far cheaper test
            lowest = scores_of("wilson", self.rules(cutoff[None]), self._stored)[0]
            families = families.rows(
                families.batch.counts >= lowest * families.batch.antecedent_counts
            )
        return families.rows(self.ranks(families.batch) <= cutoff[_RANK])

    def keys(self, batch: RuleBatch) -> Array:
        keys = np.zeros((len(batch.records), self.words), np.int64)
        keys[:, _RANK] = self.ranks(batch)
        keys[:, _COUNTS] = _counts_word(batch.counts, batch.antecedent_counts)
        keys[:, _ITEMS] = lengths(batch) << self._length_shift
        records = np.ascontiguousarray(batch.records)
        if batch.layout.words < self.layout.words:
            records = np.pad(batch.keys, ((0, 0), (0, self.layout.words - batch.layout.words)))
        # Taking 1 from every code wraps "no item" round to the highest value.
        _move_fields(records, self._moves, -1, keys)
        return keys

    def rules(self, keys: Array) -> RuleBatch:
        records = np.zeros((len(keys), self.layout.words + 1), np.int64)
        records[:, -1] = pack_counts(MAX_ROWS - high_of(keys[:, _COUNTS]), low_of(keys[:, _COUNTS]))
        back = self._moves.take([2, 3, 0, 1, 4], axis=1)
        _move_fields(np.ascontiguousarray(keys), back, 1, records)
        return RuleBatch(self.layout, records)

    def sorted(
        self, batches: Iterable[RuleBatch], count: int, progress: Progress
    ) -> Iterator[RuleBatch]:
        """The `count` rules of the batches in order, inside the budget."""
        from ..storage import sorting

        def keys() -> Iterator[Array]:
            done = 0
            for rules in batches:
                done += len(rules.records)
                progress("Sorting", done, count)
                yield self.keys(rules)

        blocks = sorting.sort(keys(), count, self.words, self._stored.resources) if count else ()
        return map(self.rules, blocks)

    def length(self, key: Array) -> int:
        return int(key[_ITEMS]) >> self._length_shift

    def least_counts(self, least: Array, cutoff: Array, length: int) -> Array:
        """Raise `least` to the count that a rule of `length` or more needs to precede `cutoff`."""
        if self._scores:
            return least
        loses_ties = length > self.length(cutoff)
        by_length = self._name == "length"

        def precedes(scores: Array, counts: Array) -> Array:
            ranks = length if by_length else _descending(scores)
            wins_ties = _counts_word(counts, counts) + loses_ties <= cutoff[_COUNTS]
            ahead: Array = (ranks < cutoff[_RANK]) | (ranks == cutoff[_RANK]) & wins_ties
            return ahead

        return raised_counts(self._stored, least, "support" if by_length else self._name, precedes)


def before(keys: Array, cutoff: Array) -> Array:
    """bool[row]: whether the key comes before `cutoff`."""
    ahead = np.zeros(len(keys), bool)
    for words, limit in zip(keys.T[::-1], cutoff[::-1], strict=True):
        ahead = (words < limit) | (words == limit) & ahead
    return ahead


def lowest(keys: Array, n: int) -> Array:
    """The indices of the n lowest keys, in order."""
    sure, tied = [], np.arange(len(keys))
    for column in keys.T:
        if len(tied) <= n:
            break
        words = column[tied]
        cut = np.partition(words, n - 1)[n - 1]
        sure.append(tied[words < cut])
        tied, n = tied[words == cut], n - len(sure[-1])
    chosen = np.concatenate([*sure, tied])
    return chosen[np.lexsort(keys.take(chosen, axis=0).T[::-1])]


def _counts_word(counts: Array, antecedent_counts: Array) -> Array:
    word: Array = pack_pair(MAX_ROWS - counts, antecedent_counts)
    return word


def _descending(scores: Array) -> Array:
    """Integers that fall as the floats rise."""
    bits = (scores + 0.0).view(np.int64)
    falling: Array = ~(bits ^ (bits >> 63 & _MAGNITUDE))
    return falling


@kernel
def _move_fields(source: Array, moves: Array, step: int, target: Array) -> None:
    """A move is a field's word and shift in `source`, those in `target`, and its mask."""
    for row in range(len(source)):
        for move in range(len(moves)):
            code = ((source[row, moves[move, 0]] >> moves[move, 1]) + step) & moves[move, 4]
            target[row, moves[move, 2]] |= code << moves[move, 3]
