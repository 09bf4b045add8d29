"""A call of `discover`: searches a raw table or baskets, and stores the findings as rules."""

from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

from ..errors import UsageError
from ..ingest.load import LoadedInput, load
from ..mining.discovery.baskets import candidates_for, discover_baskets
from ..mining.discovery.discovered import DiscoveryResult
from ..mining.discovery.table import discover_table
from ..mining.run import io_figures, pool_figures, run
from ..model.conditions import Condition
from ..model.goal import Goal
from ..model.raw import ConditionRows, RawTable
from ..model.rows import Table
from ..model.stored import StoredResult
from ..options.discovery import Discovery
from ..options.engine import Engine
from ..scheduler import open_workers
from ..storage import PageStore
from .job import Job

_M1_SHARE = Fraction(9, 10)
_WORTH_WORKERS = 3e7  # rows times columns squared


@dataclass(frozen=True)
class DiscoveryJob(Job):
    options: Discovery

    def _load(self, store: PageStore) -> LoadedInput:
        return load(self.source, self.input, store, self.engine, progress=self.progress, raw=True)

    def _can_reuse(self, stored: StoredResult) -> bool:
        return not isinstance(stored.rows, Table)

    def _identity(self, loaded: LoadedInput) -> list[Any]:
        return [self.options, self.engine.memory]

    def _search(self, store: PageStore, loaded: LoadedInput) -> StoredResult:
        schema, rows, reading = loaded
        named = list(dict.fromkeys(map(schema.find_condition, self.options.consequent)))
        if isinstance(rows, RawTable):
            found, stats = self._search_table(store, rows, named)
            places = {column.name: place for place, column in enumerate(schema.columns)}
            conditions = sorted(found.conditions, key=lambda c: (places[c.column or ""], c.text))
            schema = replace(schema, conditions=tuple(conditions))
            rows = ConditionRows.of(store, rows, schema.columns, conditions)
        else:
            found, stats = self._search_baskets(store, loaded)
        item_of = {
            each: schema.find_item(each.text) for each in found.conditions if not each.column
        }
        item_of |= {each: item for item, each in enumerate(schema.conditions)}
        rules, findings = found.write(store, rows, item_of)
        consequents = tuple(sorted(item_of[each] for each in found.consequents)) or None
        goal = Goal(Fraction(0), max_length=self.options.max_length, consequents=consequents)
        search = {"alpha": self.options.alpha, "max_length": self.options.max_length}
        stats |= {
            "rows": rows.total,
            "algorithm": "discover",
            "default_support": False,
            "rules": len(found.rules),
            "families": len(found.rules),
            "itemsets": 0,
            "levels": [],
            "io": {"page_bytes": store.page_bytes, **io_figures(store.io(), rows)},
            "discovery": search | found.figures,
        }
        return StoredResult(
            store, schema, rows, goal, rules, [], reading, stats, self.engine, findings
        )

    def _search_table(
        self, store: PageStore, table: RawTable, named: list[Condition]
    ) -> tuple[DiscoveryResult, dict[str, Any]]:
        is_small = table.tags.records * len(table.columns) ** 2 < _WORTH_WORKERS
        with open_workers(store, self.engine, self.progress, is_small=is_small) as pool:
            pool.budget = pool.budget.divided(_M1_SHARE)
            found = discover_table(pool, table, named, self.options, self.engine.memory)
        if not found.consequents:
            raise UsageError(
                f"The target {table.columns[-1].name!r} has only one value; choose another."
            )
        return found, {"resumed": False, **pool_figures(pool)}

    def _search_baskets(
        self, store: PageStore, loaded: LoadedInput
    ) -> tuple[DiscoveryResult, dict[str, Any]]:
        (schema, rows, _), options = loaded, self.options
        named = sorted(set(map(schema.find_item, options.consequent)))
        goal = Goal(
            Fraction(0),
            min_count=2,
            max_length=options.max_length,
            consequents=tuple(named) or None,
            top=candidates_for(options),
        )
        best, _, stats = run(store, rows, goal, Engine(**vars(self.engine)), None, self.progress)
        found = discover_baskets(store, rows, schema.products, best, named, options)
        store.drop(*(each.bucket for each in best))
        return found, stats
