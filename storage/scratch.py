"""A page store for what a query cannot hold in memory."""

import tempfile
from pathlib import Path

from .store import PageStore


def scratch_store() -> PageStore:
    """Its files have no names, so their space comes back however the process ends."""
    with tempfile.TemporaryDirectory(prefix="rulevault-") as folder:
        return PageStore.create(Path(folder))
