"""Runs one search on stored rows, from the choice of miner to the figures of the run."""

import shutil
from collections.abc import Mapping
from fractions import Fraction
from typing import Any, NamedTuple

from ..model.goal import Goal
from ..model.rows import Rows, Table
from ..model.rules import REPORTED_KINDS, RuleBucket
from ..options.engine import Engine
from ..progress import Progress, silent
from ..scheduler import Budget, Pool, open_cluster, open_pool
from ..storage import IOCounts, PageStore
from .checkpoint import Checkpoint, found_bytes
from .estimate import Estimate
from .planner import Planner

_WORTH_A_WORKER = 1 << 20  # bytes of the budget


class Mined(NamedTuple):
    rules: list[RuleBucket]
    itemsets: list[RuleBucket]
    stats: dict[str, Any]


def run(
    store: PageStore,
    rows: Rows,
    goal: Goal,
    engine: Engine,
    partition: Mapping[int, int] | None = None,
    progress: Progress = silent,
) -> Mined:
    """Mine into a writable store that holds the rows, going on from its last commit.

    `partition` is `engine.partition` by column index.
    """
    free = shutil.disk_usage(store.path).free + found_bytes(store)
    limit = min((engine.max_size, "--max-size"), (free, "the free space"))
    planner = Planner(
        rows, goal, Estimate(store, rows, goal), engine.algorithm, engine.memory, *limit
    )
    algorithm = planner.choose()
    checkpoint = Checkpoint(
        store, planner.max_bytes, planner.refuse, durable=engine.store is not None
    )
    checkpoint.restore()
    resumed = checkpoint.resume_point is not None

    with _pool(store, rows, engine, algorithm, progress) as pool:
        if algorithm == "apriori":
            from .apriori.miner import mine_apriori

            mine_apriori(pool, checkpoint, rows, goal, planner.foresee)
        elif algorithm == "families":
            from .families.miner import mine_families

            assert isinstance(rows, Table)
            mine_families(pool, checkpoint, rows, goal)
        else:
            from .confidence.miner import mine_confident

            assert isinstance(rows, Table)
            mine_confident(pool, checkpoint, rows, goal, partition, engine.blocking)
    checkpoint.finish()
    stats = {"rows": rows.total, "algorithm": algorithm, "resumed": resumed}
    return Mined(checkpoint.rules, checkpoint.itemsets, stats | _figures(checkpoint, pool))


def _pool(store: PageStore, rows: Rows, engine: Engine, algorithm: str, progress: Progress) -> Pool:
    def budget(workers: int) -> Budget:
        share = engine.m1 or _m1_share(algorithm, rows, engine.memory // workers)
        return Budget.split(engine.memory, workers, share)

    if engine.cluster is not None:
        return open_cluster(engine.cluster, store, budget, engine.workers, progress)
    worthwhile = 1 if _is_small(rows) else min(engine.cores, engine.memory // _WORTH_A_WORKER)
    return open_pool(store, budget(engine.workers or max(1, worthwhile)), progress)


def _m1_share(algorithm: str, rows: Rows, memory: int) -> Fraction:
    """Apriori's workers each want all the rows, and the families miner needs M2 only for output."""
    if algorithm != "apriori":
        return Fraction(4, 5) if algorithm == "families" else Fraction(1, 2)
    count = rows.buckets[0].records
    items = count * len(rows.cardinalities) if isinstance(rows, Table) else rows.contents.records
    return min(max(Fraction(9 * (count + items), memory), Fraction(1, 5)), Fraction(1, 2))


def _is_small(rows: Rows) -> bool:
    """Whether the job ends sooner than workers would pay for themselves."""
    if isinstance(rows, Table):
        return rows.tuples.records << len(rows.cardinalities) < 8_000_000
    return rows.contents.records < 50_000


def _figures(checkpoint: Checkpoint, pool: Pool) -> dict[str, Any]:
    levels = []
    for length, (candidates, rules) in sorted(checkpoint.levels.items(), reverse=True):
        io = _by_kind(checkpoint.level_io.get(length, IOCounts()))
        levels.append({"length": length, "candidates": candidates, "rules": rules, "io": io})
    figures = {
        "rules": sum(rules for _, rules in checkpoint.levels.values()),
        "families": sum(found.bucket.records for found in checkpoint.rules),
        "itemsets": sum(found.bucket.records for found in checkpoint.itemsets),
        "workers": pool.budget.workers,
        "levels": levels,
        "io": {"page_bytes": checkpoint.store.page_bytes, **_by_kind(checkpoint.io())},
        "buffer": pool.buffer_stats()._asdict(),
    }
    network = pool.network_stats()
    return figures | ({"network": network} if network else {})


def _by_kind(io: IOCounts) -> dict[str, dict[str, int]]:
    return {kind: io.total(kind)._asdict() for kind in REPORTED_KINDS}
