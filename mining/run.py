"""Runs one search on stored rows, from the choice of miner to the figures of the run."""

import math
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import TooLargeError
from ..model.goal import Goal
from ..model.itemsets import ITEMSETS, ItemsetBucket
from ..model.raw import ConditionRows
from ..model.rows import TUPLES, Rows, Table
from ..model.rules import REPORTED_KINDS, RuleBucket
from ..options.engine import Engine
from ..progress import Progress, silent
from ..scheduler import Budget, Pool, open_pool, open_workers
from ..storage import IOCounts, PageStore
from .checkpoint import UNREPORTED, Checkpoint, search_bytes
from .estimate import SizeEstimator
from .families import ItemsMiner, items_m1_share
from .lift import drop_low_lift, with_implied_confidence
from .planner import QUICK, Limits, choose

USEFUL = 10_000_000  # the most rules or itemsets that a support of our choosing gives

_ITEMS_A_SECOND = 1e6  # of the rows, for which a count that is slow but not hopeless is awaited
_COUNTING_SECONDS = 1  # at each support, for a remedy
_RULES_A_SECOND = 2e6
_MANY_COLUMNS = 24  # whose subsets make any table a large job


class MiningResult(NamedTuple):
    rules: list[RuleBucket]
    itemsets: list[ItemsetBucket]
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
) -> MiningResult:
    """Mine into a writable store that holds the rows, going on from its last commit.

    `partition` is `engine.partition` by column index. `Limits` explains the last two.
    """
    # A scratch store's folder is gone, and its files have no names.
    free = shutil.disk_usage(next(filter(Path.exists, [store.path, *store.path.parents]))).free
    with open_workers(store, engine, progress, is_small=_is_small(rows, goal)) as pool:
        sizes = SizeEstimator(pool, rows)
        bounds = sizes, free + sum(search_bytes(store)), max_seconds, item_bytes
        goals = [with_implied_confidence(each, rows) for each in goal.searches()]
        searches = [Limits(choose(rows, each, engine, partition, sizes), *bounds) for each in goals]
        checkpoint = Checkpoint(store, searches[0], progress, durable=engine.store is not None)
        checkpoint.restore()
        resumed, first, limits = checkpoint.resume_point is not None, searches[0].miner, searches[0]
        share = engine.m1 or first.m1_share(pool.budget.memory)
        pool.budget, pool.progress = pool.budget.divided(share), checkpoint.tasks_done
        try:
            limits.check()
            for number in range(checkpoint.search, len(searches)):
                checkpoint.search, checkpoint.limits = number, (limits := searches[number])
                limits.miner.run(pool, checkpoint)
                if limits.miner.goal.min_lift and not limits.miner.applies_lift:
                    drop_low_lift(pool, checkpoint, goal.lift(rows))
                checkpoint.resume_point = None
        except TooLargeError as error:
            pool.cancel()
            _offer_support(error, store, limits)
            raise
    checkpoint.finish()
    stats = {"rows": rows.total, "algorithm": first.name, "resumed": resumed}
    return MiningResult(
        checkpoint.rules, checkpoint.itemsets, stats | _figures(checkpoint, pool, rows)
    )


def default_count(
    store: PageStore, rows: Rows, goal: Goal, engine: Engine, progress: Progress = silent
) -> int:
    """The goal's count if it gives at most USEFUL results, or else the lowest round one that does.

    If none does, the goal's count stands, and the limits of size and time decide.
    """
    from .families.items.default_support import SizeLimit, lowest_support

    def of_whole_search(stage: str, done: float, total: float | None) -> None:
        if stage != UNREPORTED:
            progress(stage, done, total)

    patience = max(QUICK, rows.item_counts.sum() / _ITEMS_A_SECOND)
    with open_workers(store, engine, of_whole_search, is_small=_is_small(rows, goal)) as pool:
        pool.budget = pool.budget.divided(engine.m1 or items_m1_share(pool.budget.memory))
        count = lowest_support(pool, rows, goal, SizeLimit(USEFUL), patience, must_be_quick=False)
    return count or goal.min_count


def _offer_support(error: TooLargeError, store: PageStore, limits: Limits) -> None:
    """Where the search by items applies, a higher support is a better remedy than a length."""
    from .families.items.default_support import SizeLimit, lowest_support

    rows, goal, engine = limits.miner.rows, limits.miner.goal, limits.miner.engine
    if goal.top or goal.compares_subsets or (isinstance(rows, Table) and goal.kind == "rules"):
        return
    seconds = min(_COUNTING_SECONDS, limits.max_seconds / 8)
    each, an_item = limits.exported_bytes()
    most = min(USEFUL, limits.max_seconds * _RULES_A_SECOND)
    allowance = SizeLimit(limits.room, max(each, limits.room / most), an_item)
    with open_pool(store, Budget.split(engine.memory, 1, items_m1_share(engine.memory))) as pool:
        count = lowest_support(pool, rows, goal, allowance, seconds, must_be_quick=True)
    if count and count > goal.min_count:
        if set(error.remedy) == {"max_length"}:
            length = error.remedy["max_length"]
            error.args = (f"{error.args[0]} Raise the support, or give --max-length {length}.",)
        is_asked = engine.algorithm not in ("auto", ItemsMiner.name)
        error.remedy = {"min_count": count} | ({"algorithm": "auto"} if is_asked else {})


def _is_small(rows: Rows, goal: Goal) -> bool:
    """Whether the job ends sooner than workers would pay for themselves."""
    if isinstance(rows, Table):
        columns = len(rows.cardinalities)
        sizes = range(min(columns, (goal.max_length or columns) + 1, _MANY_COLUMNS) + 1)
        return rows.records * sum(math.comb(columns, size) for size in sizes) < 8_000_000
    return rows.contents.records < 50_000


def _figures(checkpoint: Checkpoint, pool: Pool, rows: Rows) -> dict[str, Any]:
    levels = []
    for length, (candidates, rules) in sorted(checkpoint.levels.items(), reverse=True):
        io = io_figures(checkpoint.level_io.get(length, IOCounts()), rows)
        levels.append({"length": length, "candidates": candidates, "rules": rules, "io": io})
    figures = {
        "rules": sum(rules for _, rules in checkpoint.levels.values()),
        "families": sum(found.bucket.records for found in checkpoint.rules),
        "itemsets": sum(found.bucket.records for found in checkpoint.itemsets),
        "levels": levels,
        "io": {
            "page_bytes": checkpoint.store.page_bytes,
            **io_figures(checkpoint.io(), rows),
        },
    }
    return figures | pool_figures(pool)


def pool_figures(pool: Pool) -> dict[str, Any]:
    figures = {"workers": pool.budget.workers, "buffer": pool.buffer_stats()._asdict()}
    network = pool.network_stats()
    return figures | ({"network": network} if network else {})


def io_figures(io: IOCounts, rows: Rows | ConditionRows) -> dict[str, Any]:
    kinds = {kind: io.total(kind)._asdict() for kind in (*REPORTED_KINDS, ITEMSETS)}
    # Rows are stored in several forms, so their records are told as rows of the input's size.
    row_bytes = sum(bucket.nbytes for bucket in rows.buckets) / rows.records
    for way in "read", "written":
        kinds[TUPLES][f"records_{way}"] = round(kinds[TUPLES][f"bytes_{way}"] / row_bytes)
    return kinds | {"bytes_read": io.total().bytes_read, "bytes_written": io.total().bytes_written}
