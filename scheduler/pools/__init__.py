"""Three pools that run the same tasks: in this process, in forked workers, and on Dask."""

import importlib.util
from collections.abc import Callable
from typing import Any

from ...errors import UsageError
from ...progress import Progress, silent
from ...storage import PageStore
from ..budget import Budget
from .base import Pool


def open_pool(store: PageStore, budget: Budget, progress: Progress = silent) -> Pool:
    """The pool for this machine."""
    if budget.workers == 1:
        return Pool(store, budget, progress)
    from .processes import ProcessPool

    return ProcessPool(store, budget, progress)


def open_cluster(
    cluster: Any,
    store: PageStore,
    budget: Callable[[int], Budget],
    most: int | None,
    progress: Progress,
) -> Pool:
    """The pool of a Dask client or a scheduler's address, using at `most` that many workers.

    `budget` is called with the number of workers.
    """
    if importlib.util.find_spec("distributed") is None:
        raise UsageError("--cluster needs the dask extra: pip install 'rulevault[dask]'.")
    from .cluster import ClusterPool

    return ClusterPool(cluster, store, budget, most, progress)
