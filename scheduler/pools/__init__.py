"""Three pools that run the same tasks: in this process, in forked workers, and on Dask."""

import importlib.util
from collections.abc import Iterator
from contextlib import contextmanager

from ...errors import UsageError
from ...options.engine import JobOptions
from ...progress import Progress, silent
from ...storage import PageStore
from ..budget import Budget
from .base import Pool, WorkerRetention

_WORTH_A_WORKER = 1 << 20  # bytes of the budget


@contextmanager
def open_workers(
    store: PageStore,
    engine: JobOptions,
    progress: Progress = silent,
    *,
    is_small: bool = False,
    keep: WorkerRetention = WorkerRetention.NOTHING,
) -> Iterator[Pool]:
    """The pool that the options ask for. A cluster that the store is using already is lent.

    A job that `is_small` ends sooner than more processes would pay for themselves.
    """
    if isinstance(pool := store.remote, Pool):
        before, pool.progress = pool.progress, progress
        try:
            yield pool
        finally:
            pool.progress = before
        pool.cancel()
    elif engine.cluster is None:
        worthwhile = 1 if is_small else min(engine.cores, engine.memory // _WORTH_A_WORKER)
        budget = Budget.split(engine.memory, engine.workers or max(1, worthwhile))
        with open_pool(store, budget, progress) as local:
            yield local
    elif importlib.util.find_spec("distributed") is None:
        raise UsageError("--cluster needs the dask extra: pip install 'rulevault[dask]'.")
    else:
        from .cluster import ClusterPool

        with ClusterPool(store, engine, progress, keep) as cluster:
            yield cluster


def open_pool(store: PageStore, budget: Budget, progress: Progress = silent) -> Pool:
    """The pool for this machine."""
    if budget.workers == 1:
        return Pool(store, budget, progress)
    from .processes import ProcessPool

    return ProcessPool(store, budget, progress)
