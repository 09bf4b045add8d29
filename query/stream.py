"""A query's outcome: a stream of rules that can be read again, and how many there are."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ..jit import Array
from ..model.families import Families, expand
from ..model.layout import NO_ITEM, Layout, items_in
from ..model.rule import Rule
from ..model.rules import RuleBatch, RuleBucket
from ..model.stored import StoredResult
from ..storage import in_batches
from .mask import mask

_READ_BYTES = 512 << 10
_OBJECTS_AT_A_TIME = 1024


class RuleChunk(NamedTuple):
    """Some records, and for each of the stream's `columns` an array with one value a record."""

    batch: RuleBatch
    columns: tuple[Array, ...] = ()

    def rows(self, chosen: slice | Array) -> "RuleChunk":
        return RuleChunk(self.batch.rows(chosen), tuple(column[chosen] for column in self.columns))


@dataclass(frozen=True, eq=False)
class RuleStream:
    """Every call of `chunks` gives the same records in the same order, which the export keeps.

    The chunks may be of any size and layout, and may hold families, which the exporter expands,
    unless there are extra `columns`. One thread at a time advances the stream, but not always the
    same thread.
    """

    stored: StoredResult
    chunks: Callable[[], Iterator[RuleChunk]]
    rules: int  # exactly, with the families expanded
    columns: Mapping[str, type] = field(default_factory=dict)  # extra ones: each int or float
    # The same rules, if they come more cheaply unsorted and with no family cut into rules.
    unsorted: Callable[[], Iterator[Families]] | None = None
    expanded: bool = False  # `chunks` holds no families, though `unsorted` may
    is_whole: bool = False  # it has all the result's rules, in their stored order

    @classmethod
    def of_buckets(
        cls, stored: StoredResult, buckets: Sequence[RuleBucket], rules: int
    ) -> "RuleStream":
        """All that the buckets hold, with small buckets read together."""

        def chunks() -> Iterator[RuleChunk]:
            for (layout, _), alike in itertools.groupby(
                buckets, lambda each: (each.layout, each.bucket.shape)
            ):
                pieces = (piece for each in alike for piece in each.bucket.pieces(_READ_BYTES))
                for extents in in_batches(pieces, _READ_BYTES):
                    records = extents[0].bucket.empty(sum(extent.records for extent in extents))
                    yield RuleChunk(RuleBatch(layout, stored.store.gather(extents, records)))

        return cls(stored, chunks, rules, is_whole=buckets is stored.rules)

    def families(self) -> Iterator[Families]:
        """The rules in whatever form and order is cheapest to count. No batch is empty."""
        stream = self.unsorted() if self.unsorted else (Families(p.batch) for p in self.chunks())
        return (some for some in stream if len(some.batch.records))

    def keys(self) -> Iterator[tuple[Layout, Array]]:
        """Keys that have all the rules' items between them."""
        for some in self.families():
            yield some.batch
            if some.batch.has_optional:
                yield some.batch.layout, some.batch.optional

    def used_items(self) -> Array:
        """Rising: those that any rule has, on either side."""
        return items_in(self.keys(), len(self.stored.rows.item_counts))

    def plain_chunks(self) -> Iterator[RuleChunk]:
        """The `chunks`, with their families expanded."""
        for chunk in self.chunks():
            yield from map(RuleChunk, expand(chunk.batch)) if chunk.batch.has_optional else [chunk]

    def with_columns(
        self, columns: Mapping[str, type], values: Callable[[RuleBatch], Iterable[Array]]
    ) -> "RuleStream":
        """The same rules with more columns, in which a family's rules can differ."""

        def chunks() -> Iterator[RuleChunk]:
            for chunk in self.plain_chunks():
                yield RuleChunk(chunk.batch, (*chunk.columns, *values(chunk.batch)))

        all_columns = {**self.columns, **columns}
        return RuleStream(self.stored, chunks, self.rules, all_columns, self.families, True)

    def __iter__(self) -> Iterator[Rule]:
        for chunk in self.plain_chunks():
            for at in range(0, len(chunk.batch.records), _OBJECTS_AT_A_TIME):
                some = chunk.rows(slice(at, at + _OBJECTS_AT_A_TIME))
                yield from rules_of(self.stored, some, self.columns)


def rules_of(stored: StoredResult, chunk: RuleChunk, columns: Iterable[str] = ()) -> list[Rule]:
    """The chunk's plain rules. `columns` names its extra columns."""
    rows, batch = stored.rows, chunk.batch
    items = batch.layout.unpack(batch.records)
    labels = {item: stored.schema.label(item) for item in set(items[items != NO_ITEM].tolist())}
    figures = (items, batch.counts, batch.antecedent_counts, *chunk.columns)
    matcher = functools.partial(mask, stored.schema)
    return [
        Rule(
            tuple(labels[item] for item in antecedent if item != NO_ITEM),
            labels[consequent],
            count,
            antecedent_count,
            int(rows.item_counts[consequent]),
            rows.total,
            dict(zip(columns, extra, strict=True)),
            matcher,
        )
        for (consequent, *antecedent), count, antecedent_count, *extra in zip(
            *(column.tolist() for column in figures), strict=True
        )
    ]
