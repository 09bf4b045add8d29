"""A finished result, as everything in this package reads it."""

from dataclasses import dataclass
from typing import Any

from ..ingest.schema import Schema
from ..mining.found import RuleBucket, buckets_from_plain
from ..mining.goal import Goal
from ..mining.rows import Rows, rows_from_plain
from ..options.engine import Resources
from ..storage import PageStore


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
