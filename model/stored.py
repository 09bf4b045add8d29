"""A finished result, as everything in this package reads it."""

import json
from dataclasses import dataclass
from typing import Any

from ..errors import UsageError
from ..options.engine import Resources
from ..storage import PageStore
from .goal import Goal
from .rows import Rows, rows_from_plain, rows_to_plain
from .rules import RuleBucket, buckets_from_plain, buckets_to_plain
from .schema import Schema


@dataclass(frozen=True, eq=False)
class Stored:
    store: PageStore
    schema: Schema
    rows: Rows
    goal: Goal  # what was searched for
    rules: list[RuleBucket]
    itemsets: list[RuleBucket]  # as rules whose consequent is the highest item, with equal counts
    reading: dict[str, Any]  # ingest's account of the input
    stats: dict[str, Any]  # what --stats writes
    resources: Resources  # the budget for whatever is done with the result

    @classmethod
    def read(cls, store: PageStore, resources: Resources) -> "Stored":
        catalog = store.catalog
        if "stats" not in catalog:
            raise UsageError(f"The store {store.path} holds no finished result of `mine`.")
        return cls(
            store,
            Schema.from_plain(catalog["schema"]),
            rows_from_plain(catalog["rows"]),
            Goal.from_plain(catalog["goal"]),
            buckets_from_plain(catalog["rules"]),
            buckets_from_plain(catalog["itemsets"]),
            catalog["reading"],
            json.loads(catalog["stats"]),
            resources,
        )

    def write_catalog(self) -> None:
        """The inverse of `read`. The figures are JSON, as a count of rules can pass 64 bits."""
        self.store.catalog |= {
            "schema": self.schema.to_plain(),
            "rows": rows_to_plain(self.rows),
            "goal": self.goal.to_plain(),
            "rules": buckets_to_plain(self.rules),
            "itemsets": buckets_to_plain(self.itemsets),
            "reading": self.reading,
            "stats": json.dumps(self.stats),
        }
