"""The one form in which every miner stores its rules.

A record is a family: a base rule, and p optional items that change neither count. It stands for the
2^p rules that add any of them to the antecedent, or those within `Layout.longest`. Families are
disjoint, a base antecedent is never empty, and a plain rule is a family with no optional items,
stored without the words for them.
"""

from collections.abc import Sequence
from dataclasses import astuple
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from ..jit import Array
from ..storage import Bucket, BucketId, PageStore
from .itemsets import ItemsetBucket
from .layout import Layout, antecedent_count_of, count_of
from .rows import TUPLES

RULES = "rules"
CANDIDATES = "candidates"
REPORTED_KINDS = (TUPLES, CANDIDATES, RULES)  # of pages, in the figures of a run


def take(records: Array, chosen: slice | Array) -> Array:
    """`records[chosen]`, by the calls that are several times faster on a matrix."""
    if isinstance(chosen, slice):
        return records[chosen]
    return records.take(np.flatnonzero(chosen) if chosen.dtype == bool else chosen, axis=0)


class RuleBatch(NamedTuple):
    """int64 records: the base's key, any optional key, then the counts (`pack_counts`)."""

    layout: Layout
    records: Array

    @property
    def has_optional(self) -> bool:
        return bool(self.records.shape[1] > self.layout.words + 1)

    @property
    def keys(self) -> Array:
        return self.records[:, : self.layout.words]

    @property
    def optional(self) -> Array:
        """Keys in the same layout, with field 0 empty. Only for a batch that `has_optional`."""
        return self.records[:, self.layout.words : -1]

    @property
    def counts(self) -> Array:
        return cast(Array, count_of(self.records[:, -1]))

    @property
    def antecedent_counts(self) -> Array:
        return cast(Array, antecedent_count_of(self.records[:, -1]))

    @property
    def consequents(self) -> Array:
        return self.layout.codes(self.records, 0) + (self.layout.first[0] - 1)

    def rows(self, chosen: slice | Array) -> "RuleBatch":
        """The records that a slice, an array of indices or a mask selects."""
        return RuleBatch(self.layout, take(self.records, chosen))


class RuleBucket(NamedTuple):
    """A bucket of such records. Its level is their length, or 0 for families of many lengths."""

    bucket: Bucket
    layout: Layout
    max_count: int  # lets a query for the best rules skip the bucket

    @property
    def buckets(self) -> tuple[Bucket]:
        return (self.bucket,)

    @classmethod
    def write(cls, store: PageStore, level: int, name: BucketId, batch: RuleBatch) -> "RuleBucket":
        return cls(store.write(RULES, level, name, batch.records), batch.layout, _max_count(batch))

    def extended(self, store: PageStore, batch: RuleBatch) -> "RuleBucket":
        """Only for a bucket that no commit has named yet."""
        bucket = store.append(RULES, self.bucket.level, self.bucket.id, batch.records)
        return RuleBucket(bucket, self.layout, max(self.max_count, _max_count(batch)))


def _max_count(batch: RuleBatch) -> int:
    return int(batch.records.view(np.uint32)[:, -2].max(initial=0))


B = TypeVar("B", RuleBucket, ItemsetBucket)


def buckets_to_plain(buckets: Sequence[RuleBucket] | Sequence[ItemsetBucket]) -> dict[str, Any]:
    """The list as values that msgpack can hold, with each layout once."""
    layouts = {layout: n for n, layout in enumerate(dict.fromkeys(b.layout for b in buckets))}
    return {
        "layouts": [astuple(layout) for layout in layouts],
        "buckets": [(b.bucket.to_plain(), layouts[b.layout], b.max_count) for b in buckets],
    }


def buckets_from_plain(plain: dict[str, Any], kind: type[B]) -> list[B]:
    layouts = [
        Layout(tuple(sizes), tuple(first), *rest) for sizes, first, *rest in plain["layouts"]
    ]
    return [
        kind(Bucket.from_plain(bucket), layouts[layout], max_count)
        for bucket, layout, max_count in plain["buckets"]
    ]
