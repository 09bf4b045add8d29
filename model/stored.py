"""A finished result, as everything in this package reads it."""

import json
from dataclasses import dataclass
from typing import Any

from ..errors import UsageError
from ..options.engine import Resources
from ..storage import PageStore
from .findings import Findings
from .goal import Goal
from .itemsets import ItemsetBucket
from .raw import ConditionRows
from .rows import Rows, rows_from_plain, rows_to_plain
from .rules import RuleBucket, buckets_from_plain, buckets_to_plain
from .schema import Schema


@dataclass(frozen=True, eq=False)
class StoredResult:
    store: PageStore
    schema: Schema
    rows: Rows | ConditionRows
    goal: Goal  # what was searched for
    rules: list[RuleBucket]
    itemsets: list[ItemsetBucket]
    reading: dict[str, Any]  # ingest's account of the input
    stats: dict[str, Any]  # what --stats writes
    resources: Resources  # the budget for whatever is done with the result
    findings: Findings | None = None  # if `discover` made it

    @classmethod
    def read(cls, store: PageStore, resources: Resources) -> "StoredResult":
        catalog = store.catalog
        if "stats" not in catalog:
            raise UsageError(f"The store {store.path} holds no finished result.")
        schema = Schema.from_plain(catalog["schema"])
        rows = catalog["rows"]
        return cls(
            store,
            schema,
            ConditionRows.from_plain(rows, schema) if schema.conditions else rows_from_plain(rows),
            Goal.from_plain(catalog["goal"]),
            buckets_from_plain(catalog["rules"], RuleBucket),
            buckets_from_plain(catalog["itemsets"], ItemsetBucket),
            catalog["reading"],
            json.loads(catalog["stats"]),
            resources,
            Findings.from_plain(catalog["findings"]) if catalog.get("findings") else None,
        )

    def require_rules(self) -> None:
        if self.goal.kind != "rules":
            raise UsageError(
                f"The store {self.store.path} holds itemsets, not rules; `info` shows them, and "
                "`mine --store` finds its rules."
            )

    def write_catalog(self) -> None:
        """The inverse of `read`. The figures are JSON, as a count of rules can pass 64 bits."""
        rows = self.rows
        self.store.catalog |= {
            "schema": self.schema.to_plain(),
            "rows": rows.to_plain() if isinstance(rows, ConditionRows) else rows_to_plain(rows),
            "goal": self.goal.to_plain(),
            "rules": buckets_to_plain(self.rules),
            "itemsets": buckets_to_plain(self.itemsets),
            "reading": self.reading,
            "stats": json.dumps(self.stats),
            "findings": self.findings and self.findings.to_plain(),
        }
