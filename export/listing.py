"""The rows and columns of an export, which are the same in every format."""

import functools
import itertools
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..errors import UsageError
from ..jit import Array
from ..model import measures
from ..model.stored import Stored
from ..query.stream import RuleChunk, RuleStream

FIGURES = ("count", "antecedent_count", "support", "confidence", "lift")
_SMALL_DICTIONARY = 1 << 15  # items, which cost less to format than to look for


@dataclass(frozen=True, eq=False)
class Listing:
    """A row is a rule, a family if `compact`, or an itemset if `itemsets`."""

    stream: RuleStream
    items: Array  # rising: those whose text is needed, which includes all that the rows have
    compact: bool = False
    measures: tuple[str, ...] = ()
    counts_only: bool = False
    itemsets: bool = False

    @classmethod
    def of_rules(
        cls,
        stream: RuleStream,
        compact: bool = False,
        measures: Sequence[str] = (),
        counts_only: bool = False,
    ) -> Self:
        return cls(stream, _items_in(stream), compact, tuple(measures), counts_only)

    @classmethod
    def of_itemsets(cls, stored: Stored) -> Self:
        if not stored.goal.itemsets:
            raise UsageError("This result holds no itemsets; mine again with --itemsets FILE.")
        count = sum(each.bucket.records for each in stored.itemsets)
        stream = RuleStream.of_buckets(stored, stored.itemsets, count)
        return cls(stream, _items_in(stream), itemsets=True)

    @property
    def stored(self) -> Stored:
        return self.stream.stored

    def labels(self) -> Iterator[str]:
        """Of the `items`, in turn."""
        return map(self.stored.schema.label, map(int, self.items))

    @property
    def noun(self) -> str:
        return "itemsets" if self.itemsets else "families" if self.compact else "rules"

    @property
    def can_shrink(self) -> bool:
        """Whether being compact can save any rows."""
        return not (self.itemsets or self.stream.expanded or self.stream.columns)

    @property
    def most_rows(self) -> int:
        """How many rows there are at most, without reading any."""
        if self.compact and self.can_shrink and self.stream.rules == self.stored.stats.get("rules"):
            return sum(each.bucket.records for each in self.stored.rules)
        return self.stream.rules

    @property
    def figures(self) -> tuple[str, ...]:
        return FIGURES[:2] if self.counts_only else FIGURES

    @functools.cached_property
    def columns(self) -> dict[str, type]:
        """The columns of numbers that follow the `figures`."""
        return (
            {} if self.counts_only else {**dict.fromkeys(self._added, float), **self.stream.columns}
        )

    @functools.cached_property
    def _added(self) -> list[str]:
        present = {*FIGURES, *self.stream.columns}
        return [name for name in dict.fromkeys(self.measures) if name not in present]

    def values(self, chunk: RuleChunk) -> list[Array]:
        """One array for each of `columns`."""
        if self.counts_only:
            return []
        return [*(self.measure(name, chunk) for name in self._added), *chunk.columns]

    def measure(self, name: str, chunk: RuleChunk) -> Array:
        batch, rows = chunk.batch, self.stored.rows
        consequent_counts = rows.item_counts[batch.consequents]
        return measures.compute(
            name, batch.counts, batch.antecedent_counts, consequent_counts, rows.total
        )

    def chunks(self, most: Callable[[], int]) -> Generator[RuleChunk, None, None]:
        """The rows in order, at most `most()` at a time, and never none."""
        for chunk in self.stream.chunks() if self.compact else self.stream.plain_chunks():
            start = 0
            while start < len(chunk.batch.records):
                stop = start + most()
                yield chunk.rows(slice(start, stop))
                start = stop


def encoded(texts: Iterable[str]) -> tuple[bytearray, Array]:
    """The texts end to end in UTF-8, and each one's size. Only a few are ever Python objects."""
    joined, sizes, texts = bytearray(), [np.empty(0, np.int32)], iter(texts)
    while some := [text.encode() for text in itertools.islice(texts, 1024)]:
        joined += b"".join(some)
        sizes.append(np.fromiter(map(len, some), np.int32))
    return joined, np.concatenate(sizes)


def _items_in(stream: RuleStream) -> Array:
    size = len(stream.stored.rows.item_counts)
    if size <= _SMALL_DICTIONARY:
        return np.arange(size)
    used = np.zeros(size + 1, bool)  # NO_ITEM marks the last
    for some in stream.families():
        batch = some.batch
        used[batch.layout.unpack(batch.records)] = True
        if batch.has_optional:
            used[batch.layout.unpack(batch.optional)] = True
    return np.flatnonzero(used[:-1])
