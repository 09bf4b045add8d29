"""A store folder's life: a draft grows beside the finished result, then replaces it in one step.

STORE/data.mdb        the finished result; never written again, so readers need no locks
STORE/draft/          the run in progress, a PageStore of its own
STORE/rulevault.lock  marks the folder as a store; the writer holds a lock on it
"""

import os
import shutil
from pathlib import Path

from ..errors import DamagedStoreError, UsageError
from .environment import DATA, LOCK
from .lock import MARKER, WriterLock
from .store import PageStore

DRAFT = "draft"


class Vault:
    """The writer's hold on a store folder."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).absolute()
        is_ours = (self.path / MARKER).exists() and not (self.path / LOCK).exists()
        if not is_ours and self.path.exists() and (self.path.is_file() or any(self.path.iterdir())):
            raise UsageError(
                f"{path} exists and is not a RuleVault store; give --store a new or empty folder."
            )
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            self._lock = WriterLock(self.path)
        except OSError as error:
            raise UsageError(f"Cannot make a store at {path}: {error.strerror}.") from error

    def close(self) -> None:
        self._lock.release()

    @staticmethod
    def read(path: str | os.PathLike[str]) -> PageStore:
        """Open a folder's finished result."""
        if not Path(path, DATA).exists() and Path(path, DRAFT).exists():
            raise UsageError(
                f"The store {path} holds an unfinished run; run the same command again to finish it."
            )
        return PageStore.open(path)

    def finished(self) -> PageStore | None:
        return PageStore.open(self.path) if (self.path / DATA).exists() else None

    def draft(self) -> PageStore | None:
        """The unfinished run, if there is one that can be continued."""
        try:
            return PageStore.open(self.path / DRAFT, writable=True)
        except (UsageError, DamagedStoreError):
            return None

    def new_draft(self, page_bytes: int, name: str = DRAFT) -> PageStore:
        self.discard(name)
        return PageStore.create(self.path / name, page_bytes)

    def discard(self, name: str = DRAFT) -> None:
        shutil.rmtree(self.path / name, ignore_errors=True)

    def publish(self, draft: PageStore, *, durable: bool) -> PageStore:
        """Make the draft the finished result, and open that."""
        draft.seal(durable=durable)
        (draft.path / DATA).replace(self.path / DATA)
        self.discard()
        return PageStore.open(self.path, trusted=True)
