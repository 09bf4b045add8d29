"""A store folder's life: a draft grows beside the finished result, then replaces it in one step.

STORE/data.mdb        the finished result; never written again, so readers need no locks
STORE/draft/          the run in progress, a PageStore of its own
STORE/rulevault.lock  marks the folder as a store; the writer holds a lock on it
"""

import os
import shutil
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

from ..errors import DamagedStoreError, UsageError
from .environment import DATA, LOCK
from .lock import MARKER, WriterLock
from .store import PageStore

DRAFT = "draft"
INCOMING = "incoming"


class Vault:
    """The writer's hold on a store folder."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).absolute()
        self._is_new = not self.path.exists()
        is_ours = (self.path / MARKER).exists() and not (self.path / LOCK).exists()
        if not (is_ours or self._is_new) and (self.path.is_file() or any(self.path.iterdir())):
            raise UsageError(
                f"{path} exists and is not a RuleVault store; give --store a new or empty folder."
            )
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            self._lock = WriterLock(self.path)
        except (PermissionError, NotADirectoryError) as error:
            raise UsageError(f"Cannot make a store at {path}: {error.strerror}.") from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Let go. A folder that was made for a run which stored nothing is removed."""
        self._discard(INCOMING)
        with suppress(OSError):
            if os.listdir(self.path) == [MARKER]:
                (self.path / MARKER).unlink()
                if self._is_new:
                    self.path.rmdir()
        self._lock.release()

    @staticmethod
    def read(path: str | os.PathLike[str]) -> PageStore:
        """Open a folder's finished result."""
        if not Path(path, DATA).exists() and Path(path, MARKER).exists():
            raise UsageError(
                f"The store {path} has no finished result; run the same command again to finish it."
            )
        return PageStore.open(path)

    def finished(self) -> PageStore | None:
        return PageStore.open(self.path) if (self.path / DATA).exists() else None

    def draft(self) -> PageStore | None:
        """The unfinished run, if there is one and every page of it is sound."""
        with suppress(UsageError, DamagedStoreError), ExitStack() as stack:
            draft = stack.enter_context(PageStore.open(self.path / DRAFT, writable=True))
            draft.check()
            stack.pop_all()
            return draft
        return None

    def incoming(self, page_bytes: int) -> PageStore:
        self._discard(INCOMING)
        return PageStore.create(self.path / INCOMING, page_bytes)

    def adopt(self, incoming: PageStore) -> PageStore:
        """Make the incoming store the draft."""
        incoming.close()
        self._discard(DRAFT)
        incoming.path.rename(self.path / DRAFT)
        draft = PageStore.open(self.path / DRAFT, writable=True, trusted=True)
        draft.apply(incoming.take_changes())
        return draft

    def publish(self, draft: PageStore, *, durable: bool) -> PageStore:
        """Make the draft the finished result, and open that."""
        draft.seal(durable=durable)
        (draft.path / DATA).replace(self.path / DATA)
        self._discard(draft.path.name)
        return PageStore.open(self.path, trusted=True)

    def _discard(self, name: str) -> None:
        shutil.rmtree(self.path / name, ignore_errors=True)
