"""A store folder's life: a draft grows beside the finished result, then replaces it in one step.

STORE/data.mdb        the finished result; never written again, so readers need no locks
STORE/draft/          the run in progress, a PageStore of its own
STORE/incoming/       the input as it is read, before it is known whether the draft has the same
STORE/rulevault.lock  marks the folder as a store; the writer holds a lock on it

Only what RuleVault made is deleted. Where the user has a `draft`, ours is `draft-1`, and so on.
"""

import itertools
import os
import re
import shutil
import stat
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

from ..errors import DamagedStoreError, UsageError
from .environment import DATA, LOCK, remove_files
from .lock import MARKER, WriterLock
from .store import DISPOSABLE, SCRATCH, PageStore

DRAFT = "draft"
INCOMING = "incoming"


class StoreFolder:
    """A store folder, locked for one run of `mine` to write."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).absolute()
        self._is_new = not self.path.exists()
        is_ours = (self.path / MARKER).exists() and not (self.path / LOCK).exists()
        if not (is_ours or self._is_new) and (self.path.is_file() or any(self.path.iterdir())):
            raise UsageError(
                f"{path} exists and is not a RuleVault store; give --store a new or empty folder."
            )
        try:
            self.path.mkdir(0o700, parents=True, exist_ok=True)
            self._lock = WriterLock(self.path)
        except (PermissionError, NotADirectoryError) as error:
            raise UsageError(f"Cannot make a store at {path}: {error.strerror}.") from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Unlock. A folder that was made for a run which stored nothing is removed."""
        _discard(self._folder(INCOMING))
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
        """The result of the last run that ended, if there is one."""
        return PageStore.open(self.path) if (self.path / DATA).exists() else None

    def draft(self) -> PageStore | None:
        """The unfinished run, if there is one and every page of it is sound."""
        with suppress(UsageError, DamagedStoreError), ExitStack() as stack:
            draft = stack.enter_context(PageStore.open(self._folder(DRAFT), writable=True))
            draft.check()
            stack.pop_all()
            return draft
        return None

    def discard_draft(self) -> None:
        _discard(self._folder(DRAFT))

    def incoming(self, page_bytes: int) -> PageStore:
        """An empty store to read the input into."""
        _discard(self._folder(INCOMING))
        folder = self._folder(INCOMING)
        folder.mkdir(0o700)
        (folder / DISPOSABLE).touch()
        return PageStore.create(folder, page_bytes)

    def adopt(self, incoming: PageStore) -> PageStore:
        """Make the incoming store the draft."""
        incoming.close()
        self.discard_draft()
        folder = incoming.path.rename(self._folder(DRAFT))
        draft = PageStore.open(folder, writable=True, trusted=True)
        draft.apply(incoming.take_changes())
        return draft

    def publish(self, draft: PageStore, *, durable: bool) -> PageStore:
        """Make the draft the finished result, and open that."""
        draft.seal(durable=durable)
        if (self.path / DATA).exists():
            _copy_permissions(self.path / DATA, draft.path / DATA)
        (draft.path / DATA).replace(self.path / DATA)
        _discard(draft.path)
        return PageStore.open(self.path, trusted=True)

    def _folder(self, name: str) -> Path:
        """RuleVault's own folder of this name, or else a place for one that nothing has taken."""
        for mark in self.path.glob(f"{name}*/{DISPOSABLE}"):
            if re.fullmatch(rf"{name}(-\d+)?", mark.parent.name) and not mark.parent.is_symlink():
                return mark.parent
        places = (self.path / (f"{name}-{n}" if n else name) for n in itertools.count())
        return next(place for place in places if not os.path.lexists(place))


def _discard(folder: Path) -> None:
    if folder.exists():
        remove_files(folder / SCRATCH)
        remove_files(folder, MARKER, DISPOSABLE)


def _copy_permissions(old: Path, new: Path) -> None:
    """Give `new` the owner, group, mode and access list of `old`, and never more readers."""
    status = old.stat()
    for owner in ((-1, status.st_gid), (status.st_uid, -1)):
        with suppress(OSError):
            os.chown(new, *owner)
    with suppress(PermissionError):  # a file system with no permissions, such as FAT
        shutil.copystat(old, new)
        new.touch()
        if new.stat().st_gid != status.st_gid:
            new.chmod(stat.S_IMODE(status.st_mode) & ~stat.S_IRWXG)
