"""A call of `mine` or `itemsets`: turns its options into a goal for the miners."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, cast

import numpy as np

from ..errors import TooLargeError, UsageError
from ..ingest.load import LoadedInput, load
from ..mining.run import MiningResult, default_count, run
from ..mining.supports import round_support
from ..model.goal import Goal
from ..model.layout import MAX_ROWS
from ..model.rows import Baskets, Table
from ..model.stored import StoredResult
from ..options.engine import Engine
from ..options.search import ItemsetSearch, Search
from ..storage import PageStore
from .job import Job

DEFAULT_SUPPORT = Fraction(1, 1000)  # when nothing else limits a search by items
_LIMITS = {"min_support", "min_count", "max_length", "general", "min_improvement"}


@dataclass(frozen=True)
class MiningJob(Job):
    engine: Engine
    search: Search | ItemsetSearch

    def _load(self, store: PageStore) -> LoadedInput:
        return load(
            self.source,
            self.input,
            store,
            self.engine,
            want_class=isinstance(self.search, Search) and not self.search.any_consequent,
            min_support=self.search.min_support,
            min_count=self.search.min_count,
            progress=self.progress,
        )

    def _can_reuse(self, stored: StoredResult) -> bool:
        return not stored.schema.conditions

    def _identity(self, loaded: LoadedInput) -> list[Any]:
        plan = self.engine.given().keys() & {"algorithm", "memory", "m1", "partition", "blocking"}
        plan |= self.engine.given().keys() & {"blocking_seed", "hash", "page_size"}
        return [self._goal(loaded), *((name, getattr(self.engine, name)) for name in sorted(plan))]

    def _search(self, store: PageStore, loaded: LoadedInput) -> StoredResult:
        goal, is_default = self._goal(loaded), self._has_default_support(loaded)
        schema, rows, reading = loaded
        lowest = goal.min_count
        if is_default:
            if "min_count" not in store.catalog:  # which a run that is resumed must keep
                count = default_count(store, rows, goal, self.engine, self.progress)
                store.catalog["min_count"] = count
            goal = replace(goal, min_count=store.catalog["min_count"])
        try:
            rules, itemsets, stats = self._mine(store, loaded, goal)
        except TooLargeError as error:
            if "min_count" in error.remedy and not self.search.min_count:
                support = round_support(cast(int, error.remedy.pop("min_count")), rows.total)
                error.remedy["min_support"] = support
            elif error.remedy and is_default:  # or a length would lift it
                error.remedy["min_count"] = goal.min_count
            raise
        stats["default_support"] = is_default
        if goal.min_count > lowest:
            stats["raised_support"] = round_support(goal.min_count, rows.total)
        return StoredResult(store, schema, rows, goal, rules, itemsets, reading, stats, self.engine)

    def _mine(self, store: PageStore, loaded: LoadedInput, goal: Goal) -> MiningResult:
        def item_bytes() -> float:
            """Rules are made of common items, or else of any."""
            lengths = [len(label.encode()) for label in loaded.schema.labels]
            return float(
                max(np.mean(lengths), np.average(lengths, weights=loaded.rows.item_counts))
            )

        search = store, loaded.rows, goal, self.engine, self._partition(loaded), self.progress
        return run(*search, max_seconds=self.search.max_time, item_bytes=item_bytes)

    def _goal(self, loaded: LoadedInput) -> Goal:
        search, (schema, rows, _) = self.search, loaded
        min_count = search.min_count or math.ceil((search.min_support or 0) * rows.total)
        if self._has_default_support(loaded):
            min_count = max(2, math.ceil(DEFAULT_SUPPORT * rows.total))
        min_count = min(max(min_count, 1), rows.total + 1)
        max_length = search.max_length and min(search.max_length, len(rows.item_counts))
        if isinstance(search, ItemsetSearch):
            return Goal(Fraction(0), min_count, max_length, itemsets=True, kind=search.kind)
        consequents = sorted(set(map(schema.find_item, search.consequent)))
        if not consequents and isinstance(rows, Table) and not search.any_consequent:
            consequents = list(rows.classes)
        if isinstance(rows, Table) and max_length:  # a limit that no rule can pass is none
            max_length = (
                max_length if max_length < np.count_nonzero(rows.cardinalities) - 1 else None
            )
        return Goal(
            search.confidence,
            min_count,
            max_length,
            tuple(consequents) or None,
            search.general,
            search.min_improvement,
            itemsets=search.itemsets is not None,
            min_lift=search.min_lift,
            top=search.top and min(search.top, MAX_ROWS),
        )

    def _has_default_support(self, loaded: LoadedInput) -> bool:
        search = self.search
        needs_one = isinstance(search, ItemsetSearch) or (
            isinstance(loaded.rows, Baskets) and not search.top
        )
        return needs_one and _LIMITS.isdisjoint(search.given())

    def _partition(self, loaded: LoadedInput) -> dict[int, int] | None:
        if self.engine.partition is None:
            return None
        schema = loaded.schema
        sizes = {schema.find_column(name): size for name, size in self.engine.partition}
        if schema.has_class and len(schema.columns) - 1 in sizes:
            raise UsageError("--partition cannot use the target column; name other columns.")
        return sizes
