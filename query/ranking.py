"""Rules as a decision list: in the order of `--sort wilson`, so the first that matches decides."""

import functools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ..jit import Array
from ..model.families import Families, bases
from ..model.layout import NO_ITEM, Layout
from ..model.matching import NO_RULE, RuleIndex, row_bitmaps
from ..model.rows import RowBatch
from ..model.rules import RuleBatch, take
from ..model.stored import StoredResult
from ..progress import Progress
from ..storage import in_batches, sorting
from .order import Order
from .spool import Spool

_FIRST_BLOCK = 1024  # rules; the best ones decide most rows, which later blocks then leave out
_BLOCK_ITEMS = 1 << 20  # unpacked at a time
_SMALLEST_ROOM = 4 << 20


class Matches(NamedTuple):
    rules: RuleBatch
    places: Array  # int64[row] or [row, turn]: among `rules`, or -1 for none


class Ranking:
    """Finds the first rule that each row matches.

    Of a family it holds only the shortest rules, as one of them leads wherever any matches.
    """

    def __init__(
        self, stored: StoredResult, families: Callable[[], Iterator[Families]], progress: Progress
    ) -> None:
        order = Order(stored, "wilson")
        self.stored, self._layout = stored, order.layout
        self._room = max(stored.resources.memory // 8, _SMALLEST_ROOM)
        self._blocks = Spool(self._room)
        self.count = sum(_shortest(some).count() for some in families())
        sorting.check_room(self.count, order.words, stored.resources)
        plain = (rules for some in families() for rules in _shortest(some).members())
        ranked = (rules.records for rules in order.sorted(plain, self.count, progress))
        used = np.zeros((2, len(stored.rows.item_counts) + 1), bool)  # NO_ITEM marks the last
        self._most = max(_FIRST_BLOCK, _BLOCK_ITEMS // len(self._layout.sizes))
        for pieces in in_batches(ranked, self._most, len):
            self._blocks.append([block := np.concatenate(pieces)])
            for start in range(0, len(block), self._most):
                items = self._layout.unpack(block[start : start + self._most])
                used[0, items[:, 0]] = used[1, items[:, 1:]] = True
        self.consequents, self.antecedent_items = map(np.flatnonzero, used[:, :-1])

    def first(self, rows: RowBatch, conditions: Array | None = None) -> Matches:
        """For each row, the first rule that it matches.

        With `conditions` it is the first that it violates. Those are int32[consequent]: a further
        item that the row must have, which may lie beyond the dictionary, or NO_ITEM.
        """
        size = len(self.stored.rows.item_counts)
        size = size if conditions is None else max(size, int(conditions.max(initial=0)) + 1)
        places, found = np.full(len(rows.numbers), -1), _DecidingRules(self._layout)
        rows = rows._replace(weights=np.ones_like(places), numbers=np.arange(len(places)))
        for records in self._growing_blocks():
            items = self._layout.unpack(records)
            consequents = None if conditions is None else items[:, 0].copy()
            items[:, 0] = NO_ITEM if conditions is None else conditions[consequents]
            firsts = np.full(len(rows.numbers), -1)
            for bitmaps in row_bitmaps(rows, size):
                bitmaps.mark_first(items, firsts, consequents)
            if (decided := firsts >= 0).any():
                places[rows.numbers[decided]] = found.add(records, firsts[decided])
                if decided.all():
                    break
                rows = rows.where(~decided)
        return Matches(found.rules(), places)

    def recommend(self, rows: RowBatch, n: int) -> Matches:
        """For each row, the first rule for each of n consequents that it lacks, in order."""
        shape = len(rows.numbers), max(1, min(n, len(self.consequents)))
        ranks, products = np.full(shape, NO_RULE), np.full(shape, NO_ITEM, np.int32)
        places, found, start = np.full(shape, -1), _DecidingRules(self._layout), 0
        for records, *index in self._indexes:
            RuleIndex(*index).suggest(rows, start, ranks, products)
            new = (ranks >= start) & (ranks != NO_RULE)
            places[new] = found.add(records, ranks[new] - start)
            start += len(records)
            if (ranks[:, -1] != NO_RULE).all():
                break
        return Matches(found.rules(), places)

    def _growing_blocks(self) -> Iterator[Array]:
        size = _FIRST_BLOCK
        for (records,) in self._blocks:
            while len(records):
                yield records[:size]
                records, size = records[size:], min(4 * size, self._most)

    @functools.cached_property
    def _indexes(self) -> Spool:
        indexes, size = Spool(2 * self._room), len(self.stored.rows.item_counts)
        for (records,) in self._blocks:
            indexes.append([records, *RuleIndex.of(self._layout.unpack(records), size)])
        return indexes


def _shortest(families: Families) -> Families:
    if families.fewest is None or not families.fewest.any():
        return Families(bases(families.batch))
    return Families(families.batch, families.fewest, families.fewest)


class _DecidingRules:
    """The rules that decided something, each once."""

    def __init__(self, layout: Layout) -> None:
        self._layout, self._count = layout, 0
        self._records = [np.empty((0, layout.words + 1), np.int64)]

    def add(self, records: Array, chosen: Array) -> Array:
        """The place that each of the chosen records gets."""
        if len(chosen) < len(records):
            distinct, places = np.unique(chosen, return_inverse=True)
        else:  # no sort is needed
            is_chosen = np.bincount(chosen, minlength=len(records)) > 0
            distinct, places = np.flatnonzero(is_chosen), (np.cumsum(is_chosen) - 1)[chosen]
        self._records.append(take(records, distinct))
        self._count += len(distinct)
        return places + (self._count - len(distinct))

    def rules(self) -> RuleBatch:
        return RuleBatch(self._layout, np.concatenate(self._records))
