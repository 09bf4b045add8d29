"""Shares out work on a result: to processes, or to the workers of a cluster that holds it."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from ..model.rows import Baskets, Table
from ..model.rules import RuleBucket
from ..model.stored import StoredResult
from ..options.engine import SMALLEST_SHARE, Resources
from ..scheduler import Budget, Pool, Task, open_pool
from ..storage import BufferManager, Chain

T = TypeVar("T")

WORTH_A_WORKER = 32 << 20  # bytes of rules


def cluster_of(stored: StoredResult) -> Pool | None:
    return stored.store.remote if isinstance(stored.store.remote, Pool) else None


def on_rules(
    stored: StoredResult, function: Callable[..., T], *shared: Any, each: int = 1
) -> list[T]:
    """Each `function(part, number, *shared)`, where the parts share out the result's rules.

    There are `each` for a worker, and at least one. A part cannot read the rows.
    """
    nbytes = sum(found.bucket.nbytes for found in stored.rules)
    workers = min(stored.resources.cores, nbytes // WORTH_A_WORKER)
    # A forked worker opens the store by its path, and must not copy another thread's locks.
    may_fork = stored.store.path.exists() and threading.current_thread() is threading.main_thread()
    budget = Budget.split(stored.resources.memory, max(1, workers * may_fork))
    with open_pool(stored.store, budget) as local:
        pool = cluster_of(stored) or local
        shares = pool.shares(stored.rules, each if pool.budget.workers > 1 else 1) or [[]]
        parts = [_part(stored, pool, [stored.rules[n] for n in some], False) for some in shares]
        tasks = [Task(_call, function, part, number, *shared) for number, part in enumerate(parts)]
        return pool.map(None, tasks)


def on_rows(stored: StoredResult, function: Callable[..., T], *shared: Any) -> T:
    """`function(part, *shared)` where the rows are. The part has no rules."""
    if pool := cluster_of(stored):
        return pool.alone(Task(_call, function, _part(stored, pool, [], True), *shared))
    return function(stored, *shared)


def _part(
    stored: StoredResult, pool: Pool, rules: Sequence[RuleBucket], has_rows: bool
) -> StoredResult:
    """A task is sent every bucket that it names, so a part names only those that it needs."""
    rows, none = stored.rows, Chain(())
    if not has_rows and isinstance(rows, Table):
        rows = replace(rows, tuples=none)
    elif not has_rows and isinstance(rows, Baskets):
        rows = replace(rows, heads=none, contents=none)
    memory = max(pool.budget.memory, SMALLEST_SHARE)
    resources = Resources(memory=memory, workers=1, max_size=stored.resources.max_size)
    unset: dict[str, Any] = {"store": None, "itemsets": [], "reading": {}}
    return replace(stored, rows=rows, rules=list(rules), resources=resources, **unset)


def _call(
    buffers: BufferManager, function: Callable[..., T], part: StoredResult, *arguments: Any
) -> T:
    return function(replace(part, store=buffers.store), *arguments)
