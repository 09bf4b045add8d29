"""The library's two calls. Their keyword arguments are the command line's options."""

import os
from contextlib import ExitStack
from typing import Any

from . import export
from .job import Job
from .model.stored import Stored
from .options.base import reject_unknown
from .options.engine import Engine, Resources
from .options.input import Input
from .options.search import Search
from .progress import Progress, silent
from .result import Rules
from .storage import Vault, temporary_folder


def mine(source: Any = None, *, progress: Progress = silent, **options: Any) -> Rules:
    """Find the rules in a file, a frame, an array or a list of baskets.

    With no source, mine again the rows that `store` holds. With no `store`, the result lives in a
    temporary folder until it is closed. `progress(stage, done, total)` is called as work goes on.
    """
    job = Job(source, Input.take(options), Search.take(options), Engine.take(options), progress)
    reject_unknown(options)
    if job.search.itemsets:
        export.check_target(job.search.itemsets, itemsets=True)
    with ExitStack() as cleanup:
        folder = job.engine.store or str(cleanup.enter_context(temporary_folder()))
        store = cleanup.enter_context(job.run(folder))
        stored = Stored.read(store, job.engine.resources)
        if job.search.itemsets:
            export.write_itemsets(stored, job.search.itemsets, progress=progress)
        return Rules(stored, cleanup.pop_all().close)


def open(store: str | os.PathLike[str], **options: Any) -> Rules:
    """Open the finished result in a store. The options are `memory`, `workers` and `max_size`."""
    resources = Resources.take(options)
    reject_unknown(options)
    with ExitStack() as cleanup:
        pages = cleanup.enter_context(Vault.read(os.path.expanduser(store)))
        return Rules(Stored.read(pages, resources), cleanup.pop_all().close)
