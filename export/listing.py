"""The rows and columns of an export, which are the same in every format."""

import functools
import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from ..jit import Array
from ..model import measures
from ..model.families import Families
from ..model.itemsets import ItemsetBatch
from ..model.layout import Layout, items_in
from ..model.stored import StoredResult
from ..query.parallel import on_rules
from ..query.stream import RuleChunk, RuleStream

if TYPE_CHECKING:
    from ..query.itemsets import ItemsetView

T = TypeVar("T")

FIGURES = ("count", "antecedent_count", "support", "confidence", "lift")
_SMALL_DICTIONARY = 1 << 15  # items, which cost less to format than to look for


class ListedRows(NamedTuple):
    """Some packed records. `values` gives an array for each of the listing's `columns`."""

    layout: Layout
    records: Array
    values: Callable[[], list[Array]] = list


class AnyListing(ABC):
    """A row is a rule, a family of rules, or an itemset."""

    @property
    @abstractmethod
    def stored(self) -> StoredResult: ...

    @property
    @abstractmethod
    def noun(self) -> str: ...

    @property
    @abstractmethod
    def most_rows(self) -> int:
        """How many rows there are at most."""

    @property
    @abstractmethod
    def most_fields(self) -> int: ...

    @property
    @abstractmethod
    def figures(self) -> tuple[str, ...]:
        """The columns of numbers that come from a record's counts."""

    @property
    def columns(self) -> dict[str, type]:
        """The columns of numbers that follow the `figures`."""
        return {}

    @abstractmethod
    def rows(self, most: Callable[[], int]) -> Generator[ListedRows, None, None]:
        """In order, at most `most()` at a time, and never none."""

    @abstractmethod
    def _keys(self) -> Iterator[tuple[Layout, Array]]:
        """Keys that have all the items of the rows between them."""

    def in_parts(self, function: Callable[..., T], *shared: Any, each: int = 1) -> list[T]:
        """Each `function(listing, number, *shared)`, for listings that share out these rows.

        Only a whole result is shared out, as by `on_rules`.
        """
        return [function(self, 0, *shared)]

    @functools.cached_property
    def items(self) -> Array:
        """Rising: those whose text is needed, which includes all that the rows have."""
        size = len(self.stored.rows.item_counts)
        if size <= _SMALL_DICTIONARY:
            return np.arange(size)
        return items_in(self._keys(), size)

    def labels(self) -> Iterator[str]:
        """Of the `items`, in turn."""
        return map(self.stored.schema.label, map(int, self.items))


@dataclass(frozen=True, eq=False)
class ItemsetListing(AnyListing):
    view: "ItemsetView"
    counts_only: bool = False
    sample: Sequence[ItemsetBatch] | None = None  # listed in place of the view's own

    @property
    def stored(self) -> StoredResult:
        return self.view.stored

    @property
    def noun(self) -> str:
        return "itemsets"

    @property
    def most_rows(self) -> int:
        return self.view.count

    @property
    def most_fields(self) -> int:
        return len(self.view.layout.sizes)

    @property
    def figures(self) -> tuple[str, ...]:
        return ("count",) if self.counts_only else ("count", "support")

    def rows(self, most: Callable[[], int]) -> Generator[ListedRows, None, None]:
        for layout, records in self._keys():
            yield from (ListedRows(layout, records[some]) for some in _slices(len(records), most))

    def _keys(self) -> Iterator[tuple[Layout, Array]]:
        return self.view.batches() if self.sample is None else iter(self.sample)


@dataclass(frozen=True, eq=False)
class Listing(AnyListing):
    """A row is a rule, or a family if `compact`."""

    stream: RuleStream
    compact: bool = False
    measures: Sequence[str] = ()
    counts_only: bool = False

    @property
    def stored(self) -> StoredResult:
        return self.stream.stored

    @property
    def noun(self) -> str:
        return "families" if self.compact else "rules"

    @property
    def most_fields(self) -> int:
        return max((len(each.layout.sizes) for each in self.stored.rules), default=1)

    @property
    def can_shrink(self) -> bool:
        """Whether being compact can save any rows."""
        return not (self.stream.expanded or self.stream.columns)

    @property
    def most_rows(self) -> int:
        is_all = self.stream.rules == self.stored.stats.get("rules")
        is_cut = any(each.layout.longest for each in self.stored.rules)
        if self.compact and self.can_shrink and is_all and not is_cut:
            return sum(each.bucket.records for each in self.stored.rules)
        return self.stream.rules

    @property
    def figures(self) -> tuple[str, ...]:
        return FIGURES[:2] if self.counts_only else FIGURES

    @property
    def columns(self) -> dict[str, type]:
        return (
            {} if self.counts_only else {**dict.fromkeys(self._added, float), **self.stream.columns}
        )

    @functools.cached_property
    def _added(self) -> list[str]:
        present = {*FIGURES, *self.stream.columns}
        return [name for name in dict.fromkeys(self.measures) if name not in present]

    def in_parts(self, function: Callable[..., T], *shared: Any, each: int = 1) -> list[T]:
        if not self.stream.is_whole:
            return super().in_parts(function, *shared)
        output = self.compact, self.measures, self.counts_only
        return on_rules(self.stored, _on_part, output, function, *shared, each=each)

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
        for chunk in self._whole_families() if self.compact else self.stream.plain_chunks():
            yield from map(chunk.rows, _slices(len(chunk.batch.records), most))

    def rows(self, most: Callable[[], int]) -> Generator[ListedRows, None, None]:
        for chunk in self.chunks(most):
            yield ListedRows(*chunk.batch, functools.partial(self.values, chunk))

    def _whole_families(self) -> Iterator[RuleChunk]:
        for chunk in self.stream.chunks():
            if chunk.batch.has_optional:
                yield from map(RuleChunk, Families(chunk.batch).batches())
            else:
                yield chunk

    def _keys(self) -> Iterator[tuple[Layout, Array]]:
        return self.stream.keys()


def _on_part(
    part: StoredResult,
    number: int,
    output: tuple[Any, ...],
    function: Callable[..., T],
    *shared: Any,
) -> T:
    stream = RuleStream.of_buckets(part, part.rules, part.stats["rules"])  # which is a bound
    return function(Listing(stream, *output), number, *shared)


def _slices(rows: int, most: Callable[[], int]) -> Iterator[slice]:
    start = 0
    while start < rows:
        yield slice(start, start := start + most())


def join_utf8(texts: Iterable[str]) -> tuple[bytearray, Array]:
    """The texts end to end in UTF-8, and each one's size. Only a few are ever Python objects."""
    joined, sizes, texts = bytearray(), [np.empty(0, np.int32)], iter(texts)
    while some := [text.encode() for text in itertools.islice(texts, 1024)]:
        joined += b"".join(some)
        sizes.append(np.fromiter(map(len, some), np.int32))
    return joined, np.concatenate(sizes)
