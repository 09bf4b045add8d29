"""Rules as files, in the format that the file's extension names.

Importing this loads neither NumPy nor Arrow, so a target can be checked before any work starts.
"""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..errors import UsageError
from ..progress import Progress, silent
from .formats import FORMATS, check_target
from .guard import (
    STANDARD_OUTPUT,
    Target,
    check_outputs,
    is_folder_of_parts,
    is_store_folder,
    is_stream,
)

if TYPE_CHECKING:
    from ..model.stored import StoredResult
    from ..query.itemsets import ItemsetView
    from ..query.stream import RuleStream

__all__ = [
    "FORMATS",
    "STANDARD_OUTPUT",
    "Target",
    "check_outputs",
    "check_target",
    "is_folder_of_parts",
    "is_store_folder",
    "is_stream",
]


def write(
    stream: "RuleStream",
    path: Target,
    *,
    compact: bool = False,
    measures: Sequence[str] = (),
    counts_only: bool = False,
    progress: Progress = silent,
) -> None:
    """Write the rules, or with `compact` their families. Raises TooLargeError before it starts."""
    from .listing import Listing
    from .output import write_listing

    path = os.path.expanduser(path)
    form = check_target(path, compact=compact, counts_only=counts_only)
    write_listing(Listing(stream, compact, measures, counts_only), form, path, progress)


def write_itemsets(
    source: "StoredResult | ItemsetView",
    path: Target,
    *,
    counts_only: bool = False,
    progress: Progress = silent,
) -> None:
    """Write all the itemsets of a store, or those of a view."""
    from ..query.itemsets import ItemsetView
    from .listing import ItemsetListing
    from .output import write_listing

    view = source if isinstance(source, ItemsetView) else ItemsetView(source)
    if not view.stored.goal.itemsets:
        raise UsageError("This result holds no itemsets; mine again with --itemsets FILE.")
    path = os.path.expanduser(path)
    form = check_target(path, counts_only=counts_only, itemsets=True)
    write_listing(ItemsetListing(view, counts_only), form, path, progress)
