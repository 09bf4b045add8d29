"""The library's calls. Their keyword arguments are the command line's options."""

import os
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from . import export
from .jobs.mine import MiningJob
from .model.stored import StoredResult
from .options.base import reject_unknown
from .options.discovery import Discovery
from .options.engine import Engine, JobOptions, Resources
from .options.input import Input
from .options.search import ItemsetSearch, Search
from .progress import Progress, silent
from .result import Rules
from .storage import StoreFolder

if TYPE_CHECKING:
    from .sets import Itemsets


def mine(
    source: Any = None, *, fetch: bool = True, progress: Progress = silent, **options: Any
) -> Rules:
    """Find the rules in a file, a frame, an array or a list of baskets.

    With no source, mine again the rows that `store` holds. With no `store`, the result lives in a
    temporary folder until it is closed. `progress(stage, done, total)` is called as work goes on.
    With `fetch=False`, a `cluster` and no `store`, the workers keep the result until it is closed.
    """
    search = Search.take(options)
    job = MiningJob(source, Input.take(options), progress, Engine.take(options), search)
    reject_unknown(options)
    if search.itemsets:
        export.check_target(search.itemsets, itemsets=True)
    with ExitStack() as cleanup:
        stored = job.run(cleanup, fetch=fetch)
        if search.itemsets:
            export.write_itemsets(stored, search.itemsets, progress=progress)
        return Rules(stored, cleanup.pop_all().close)


def discover(source: Any = None, *, progress: Progress = silent, **options: Any) -> Rules:
    """Find the few true, distinct rules of a table or of baskets, with no threshold to guess.

    It takes the same sources as `mine`. docs/discover.md is the guide.
    """
    from .jobs.discover import DiscoveryJob

    settings = Input.take(options), progress, JobOptions.take(options), Discovery.take(options)
    reject_unknown(options)
    with ExitStack() as cleanup:
        return Rules(DiscoveryJob(source, *settings).run(cleanup), cleanup.pop_all().close)


def itemsets(source: Any = None, *, progress: Progress = silent, **options: Any) -> "Itemsets":
    """Find the frequent itemsets of baskets or of a table, or only the closed or maximal ones.

    It takes the same sources as `mine`. docs/itemsets.md is the guide.
    """
    from .query.itemsets import ItemsetView
    from .sets import Itemsets

    reading, workspace = Input.take(options), JobOptions.take(options)
    search = ItemsetSearch.take(options)
    reject_unknown(options)
    job = MiningJob(source, reading, progress, Engine(**vars(workspace)), search)
    with ExitStack() as cleanup:
        view = ItemsetView(job.run(cleanup)).narrowed(search)
        return Itemsets(Rules(view.stored, cleanup.pop_all().close), view)


def open(store: str | os.PathLike[str], **options: Any) -> Rules:
    """Open the finished result in a store. The options are `memory`, `workers` and `max_size`."""
    resources = Resources.take(options)
    reject_unknown(options)
    with ExitStack() as cleanup:
        pages = cleanup.enter_context(StoreFolder.read(os.path.expanduser(store)))
        return Rules(StoredResult.read(pages, resources), cleanup.pop_all().close)
