"""Runs one search on stored rows, from the choice of miner to the figures of the run."""

import math
import shutil
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from ..model.goal import Goal
from ..model.rows import TUPLES, Rows, Table
from ..model.rules import ITEMSETS, REPORTED_KINDS, RuleBucket
from ..options.engine import Engine, Workspace
from ..progress import Progress, silent
from ..scheduler import Budget, Pool, Task, open_cluster, open_pool
from ..storage import Bucket, IOCounts, PageStore
from .checkpoint import Checkpoint, made_bytes
from .estimate import Sizes
from .lift import drop_low_lift, with_implied_confidence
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
    miner = choose(rows, with_implied_confidence(goal, rows), engine, partition, sizes)
    free = shutil.disk_usage(store.path).free + sum(made_bytes(store))
    limits = Limits(miner, sizes, free, max_seconds, item_bytes)
    limits.check()
    checkpoint = Checkpoint(store, limits, progress, durable=engine.store is not None)
    checkpoint.restore()
    resumed = checkpoint.resume_point is not None
    with open_workers(
        store, engine, miner.m1_share, _is_small(rows), checkpoint.tasks_done
    ) as pool:
        miner.run(pool, checkpoint)
        if goal.min_lift and not goal.top:
            pool.here(Task(drop_low_lift, checkpoint, rows, goal))
    checkpoint.finish()
    stats = {"rows": rows.total, "algorithm": miner.name, "resumed": resumed}
    return Mined(checkpoint.rules, checkpoint.itemsets, stats | _figures(checkpoint, pool, rows))


def open_workers(
    store: PageStore,
    engine: Workspace,
    m1_share: Callable[[int], Fraction],
    is_small: bool,
    progress: Progress,
) -> Pool:
    """`m1_share` is asked about one worker's memory, unless --m1 was given."""

    def budget(workers: int) -> Budget:
        share = getattr(engine, "m1", None) or m1_share(engine.memory // workers)
        return Budget.split(engine.memory, workers, share)

    if engine.cluster is not None:
        return open_cluster(engine.cluster, store, budget, engine.workers, progress)
    worthwhile = 1 if is_small else min(engine.cores, engine.memory // _WORTH_A_WORKER)
    return open_pool(store, budget(engine.workers or max(1, worthwhile)), progress)


def _is_small(rows: Rows) -> bool:
    """Whether the job ends sooner than workers would pay for themselves."""
    if isinstance(rows, Table):
        return rows.tuples.records << len(rows.cardinalities) < 8_000_000
    return rows.contents.records < 50_000


def _figures(checkpoint: Checkpoint, pool: Pool, rows: Rows) -> dict[str, Any]:
    levels = []
    for length, (candidates, rules) in sorted(checkpoint.levels.items(), reverse=True):
        io = io_figures(checkpoint.level_io.get(length, IOCounts()), rows.buckets)
        levels.append({"length": length, "candidates": candidates, "rules": rules, "io": io})
    figures = {
        "rules": sum(rules for _, rules in checkpoint.levels.values()),
        "families": sum(found.bucket.records for found in checkpoint.rules),
        "itemsets": sum(found.bucket.records for found in checkpoint.itemsets),
        "levels": levels,
        "io": {
            "page_bytes": checkpoint.store.page_bytes,
            **io_figures(checkpoint.io(), rows.buckets),
        },
    }
    return figures | pool_figures(pool)


def pool_figures(pool: Pool) -> dict[str, Any]:
    figures = {"workers": pool.budget.workers, "buffer": pool.buffer_stats()._asdict()}
    network = pool.network_stats()
    return figures | ({"network": network} if network else {})


def io_figures(io: IOCounts, rows: Sequence[Bucket]) -> dict[str, Any]:
    kinds = {kind: io.total(kind)._asdict() for kind in (*REPORTED_KINDS, ITEMSETS)}
    # Rows are stored in several forms, so their records are told as rows of the input's size.
    row_bytes = sum(bucket.nbytes for bucket in rows) / rows[0].records
    for way in "read", "written":
        kinds[TUPLES][f"records_{way}"] = round(kinds[TUPLES][f"bytes_{way}"] / row_bytes)
    return kinds | {"bytes_read": io.total().bytes_read, "bytes_written": io.total().bytes_written}
