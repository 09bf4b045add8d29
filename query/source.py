"""What an exporter is handed: a stream of rules, and how many there are."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ..jit import Array
from ..model.families import Families, expand
from ..model.layout import NO_ITEM
from ..model.rule import Rule
from ..model.rules import RuleBatch, RuleBucket
from ..model.stored import Stored
from ..storage import in_batches

_READ_BYTES = 512 << 10
_OBJECTS_AT_A_TIME = 1024


class Part(NamedTuple):
    """Some records, and for each of the source's `columns` an array with one value a record."""

    batch: RuleBatch
    columns: tuple[Array, ...] = ()

    def rows(self, chosen: slice | Array) -> "Part":
        batch = RuleBatch(self.batch.layout, self.batch.records[chosen])
        return Part(batch, tuple(column[chosen] for column in self.columns))


Stream = Callable[[], Iterator[Part]]


@dataclass(frozen=True, eq=False)
class Source:
    """Every call of `parts` gives the same records in the same order, which the export keeps.

    The parts may be of any size and layout, and may hold families, which the exporter expands,
    unless there are extra `columns`. One thread at a time advances the stream, but not always the
    same thread.
    """

    stored: Stored
    parts: Stream
    rules: int  # exactly, with the families expanded
    columns: Mapping[str, type] = field(default_factory=dict)  # extra ones: each int or float
    # The same rules, if they come more cheaply unsorted and with no family cut into rules.
    unsorted: Callable[[], Iterator[Families]] | None = None
    expanded: bool = False  # `parts` holds no families, though `unsorted` may

    @classmethod
    def of_buckets(cls, stored: Stored, buckets: Sequence[RuleBucket], rules: int) -> "Source":
        """All that the buckets hold, with small buckets read together."""

        def parts() -> Iterator[Part]:
            for (layout, _), alike in itertools.groupby(
                buckets, lambda each: (each.layout, each.bucket.shape)
            ):
                pieces = (piece for each in alike for piece in each.bucket.pieces(_READ_BYTES))
                for extents in in_batches(pieces, _READ_BYTES):
                    records = extents[0].bucket.empty(sum(extent.records for extent in extents))
                    yield Part(RuleBatch(layout, stored.store.gather(extents, records)))

        return cls(stored, parts, rules)

    def families(self) -> Iterator[Families]:
        """The rules in whatever form and order is cheapest to count. No batch is empty."""
        stream = self.unsorted() if self.unsorted else (Families(p.batch) for p in self.parts())
        return (some for some in stream if len(some.batch.records))

    def plain_parts(self) -> Iterator[Part]:
        """The `parts`, with their families expanded."""
        for part in self.parts():
            yield from map(Part, expand(part.batch)) if part.batch.has_optional else [part]

    def __iter__(self) -> Iterator[Rule]:
        for part in self.plain_parts():
            for at in range(0, len(part.batch.records), _OBJECTS_AT_A_TIME):
                some = part.rows(slice(at, at + _OBJECTS_AT_A_TIME))
                yield from rules_of(self.stored, some, self.columns)


def rules_of(stored: Stored, part: Part, columns: Iterable[str] = ()) -> list[Rule]:
    """The part's plain rules. `columns` names its extra columns."""
    rows, batch = stored.rows, part.batch
    items = batch.layout.unpack(batch.records)
    labels = {item: stored.schema.label(item) for item in set(items[items != NO_ITEM].tolist())}
    figures = (items, batch.counts, batch.antecedent_counts, *part.columns)
    return [
        Rule(
            tuple(labels[item] for item in antecedent if item != NO_ITEM),
            labels[consequent],
            count,
            antecedent_count,
            int(rows.item_counts[consequent]),
            rows.total,
            dict(zip(columns, extra, strict=True)),
        )
        for (consequent, *antecedent), count, antecedent_count, *extra in zip(
            *(column.tolist() for column in figures), strict=True
        )
    ]
