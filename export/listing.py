"""A source together with what was asked of it: the rows and columns that every format shows."""

import functools
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from typing import Self

from ..errors import UsageError
from ..jit import Array
from ..model import families, measures
from ..model.stored import Stored
from ..query.source import Part, Source

FIGURES = ("count", "antecedent_count", "support", "confidence", "lift")


@dataclass(frozen=True, eq=False)
class Listing:
    """A row is a rule, a family if `compact`, or an itemset if `itemsets`."""

    source: Source
    compact: bool = False
    measures: tuple[str, ...] = ()
    itemsets: bool = False

    @classmethod
    def of_itemsets(cls, stored: Stored) -> Self:
        if not stored.goal.itemsets:
            raise UsageError("This result holds no itemsets; mine again with --itemsets FILE.")
        count = sum(each.bucket.records for each in stored.itemsets)
        return cls(Source.of_buckets(stored, stored.itemsets, count), itemsets=True)

    @property
    def stored(self) -> Stored:
        return self.source.stored

    @property
    def noun(self) -> str:
        return "itemsets" if self.itemsets else "families" if self.compact else "rules"

    @property
    def can_shrink(self) -> bool:
        """Whether being compact can save any rows."""
        return not (self.itemsets or self.source.expanded or self.source.columns)

    @property
    def most_rows(self) -> int:
        """How many rows there are at most, without reading any."""
        if self.compact and self.can_shrink and self.source.rules == self.stored.stats.get("rules"):
            return sum(each.bucket.records for each in self.stored.rules)
        return self.source.rules

    @functools.cached_property
    def columns(self) -> dict[str, type]:
        """The columns of numbers that follow the FIGURES."""
        return {**dict.fromkeys(self._added, float), **self.source.columns}

    @functools.cached_property
    def _added(self) -> list[str]:
        present = {*FIGURES, *self.source.columns}
        return [name for name in dict.fromkeys(self.measures) if name not in present]

    def values(self, part: Part) -> list[Array]:
        """One array for each of `columns`."""
        return [*(self.measure(name, part) for name in self._added), *part.columns]

    def measure(self, name: str, part: Part) -> Array:
        batch, rows = part.batch, self.stored.rows
        consequent_counts = rows.item_counts[batch.consequents]
        return measures.compute(
            name, batch.counts, batch.antecedent_counts, consequent_counts, rows.total
        )

    def parts(self, most: Callable[[], int]) -> Generator[Part, None, None]:
        """The rows in order, at most `most()` at a time, and never none."""
        for stored in self.source.parts():
            expanded = [stored] if self.compact else _expanded(stored)
            for part in expanded:
                start = 0
                while start < len(part.batch.records):
                    stop = start + most()
                    yield part.rows(slice(start, stop))
                    start = stop


def _expanded(part: Part) -> Iterator[Part]:
    if not part.batch.has_optional:
        yield part
        return
    yield from map(Part, families.expand(part.batch))
