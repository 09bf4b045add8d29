"""Runs one search on stored rows, from the choice of miner to the figures of the run."""

import math
import shutil
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from ..model.goal import Goal
from ..model.rows import TUPLES, Rows, Table
from ..model.rules import ITEMSETS, REPORTED_KINDS, RuleBucket
from ..options.engine import Engine
from ..progress import Progress, silent
from ..scheduler import Budget, Pool, open_cluster, open_pool
from ..storage import IOCounts, PageStore
from .checkpoint import Checkpoint, made_bytes
from .estimate import Sizes
from .miner import Miner
from .planner import Limits, choose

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
    *,
    max_seconds: float = math.inf,
    item_bytes: Callable[[], float] = float,
) -> Mined:
    """Mine into a writable store that holds the rows, going on from its last commit.

    `partition` is `engine.partition` by column index. `Limits` explains the last two.
    """
    sizes = Sizes(store, rows)
    miner = choose(rows, goal, engine, partition, sizes)
    free = shutil.disk_usage(store.path).free + sum(made_bytes(store))
    limits = Limits(miner, sizes, free, max_seconds, item_bytes)
    limits.check()
    checkpoint = Checkpoint(store, limits, progress, durable=engine.store is not None)
    checkpoint.restore()
    resumed = checkpoint.resume_point is not None
    with _pool(store, miner, checkpoint.tasks_done) as pool:
        miner.run(pool, checkpoint)
    checkpoint.finish()
    stats = {"rows": rows.total, "algorithm": miner.name, "resumed": resumed}
    return Mined(checkpoint.rules, checkpoint.itemsets, stats | _figures(checkpoint, pool, rows))


def _pool(store: PageStore, miner: Miner, progress: Progress) -> Pool:
    engine = miner.engine

    def budget(workers: int) -> Budget:
        share = engine.m1 or miner.m1_share(engine.memory // workers)
        return Budget.split(engine.memory, workers, share)

    if engine.cluster is not None:
        return open_cluster(engine.cluster, store, budget, engine.workers, progress)
    worthwhile = 1 if _is_small(miner.rows) else min(engine.cores, engine.memory // _WORTH_A_WORKER)
    return open_pool(store, budget(engine.workers or max(1, worthwhile)), progress)


def _is_small(rows: Rows) -> bool:
    """Whether the job ends sooner than workers would pay for themselves."""
    if isinstance(rows, Table):
        return rows.tuples.records << len(rows.cardinalities) < 8_000_000
    return rows.contents.records < 50_000


def _figures(checkpoint: Checkpoint, pool: Pool, rows: Rows) -> dict[str, Any]:
    levels = []
    for length, (candidates, rules) in sorted(checkpoint.levels.items(), reverse=True):
        io = _by_kind(checkpoint.level_io.get(length, IOCounts()), rows)
        levels.append({"length": length, "candidates": candidates, "rules": rules, "io": io})
    figures = {
        "rules": sum(rules for _, rules in checkpoint.levels.values()),
        "families": sum(found.bucket.records for found in checkpoint.rules),
        "itemsets": sum(found.bucket.records for found in checkpoint.itemsets),
        "workers": pool.budget.workers,
        "levels": levels,
        "io": {"page_bytes": checkpoint.store.page_bytes, **_by_kind(checkpoint.io(), rows)},
        "buffer": pool.buffer_stats()._asdict(),
    }
    network = pool.network_stats()
    return figures | ({"network": network} if network else {})


def _by_kind(io: IOCounts, rows: Rows) -> dict[str, Any]:
    kinds = {kind: io.total(kind)._asdict() for kind in (*REPORTED_KINDS, ITEMSETS)}
    # Rows are stored in several forms, so their records are told as rows of the input's size.
    row_bytes = sum(bucket.nbytes for bucket in rows.buckets) / rows.buckets[0].records
    for way in "read", "written":
        kinds[TUPLES][f"records_{way}"] = round(kinds[TUPLES][f"bytes_{way}"] / row_bytes)
    return kinds | {"bytes_read": io.total().bytes_read, "bytes_written": io.total().bytes_written}
