"""Hands out the branches of a depth-first search, and again what a task leaves unfinished."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Generic, Protocol, TypeVar

from ...scheduler import Pool, Task
from ..checkpoint import UNREPORTED

_ROUND = 256  # branches for each worker, after which the unfinished ones go first


class _SavableBranch(Protocol):
    def to_plain(self) -> list[Any]: ...


B = TypeVar("B", bound=_SavableBranch)
T = TypeVar("T")


class Frontier(Generic[B]):
    """The branches that wait. A branch's number names its buckets, so no number is used twice."""

    def __init__(self, work: Callable[[B], float]) -> None:
        self.waiting: dict[int, B] = {}
        self._work, self._left, self._next_number = work, 0.0, 0

    def add(self, branches: Iterable[B]) -> None:
        for branch in branches:
            self.waiting[self._next_number] = branch
            self._left, self._next_number = self._left + self._work(branch), self._next_number + 1

    def results(self, pool: Pool, task: Callable[[int, B], Task[T]]) -> Iterator[tuple[B, T]]:
        """Each branch as its task ends. The caller adds what that left, before it saves."""
        while self.waiting:
            numbers = sorted(self.waiting)[-_ROUND * pool.budget.workers :]
            tasks = [task(number, self.waiting[number]) for number in numbers]
            for index, result in pool.as_completed(UNREPORTED, tasks):
                branch = self.waiting.pop(numbers[index])
                self._left -= self._work(branch)
                yield branch, result

    @property
    def done(self) -> float:
        """The share of the work."""
        return min(max(1 - self._left, 0), 1) if self.waiting else 1

    def to_plain(self) -> list[Any]:
        return [self._next_number, [(n, branch.to_plain()) for n, branch in self.waiting.items()]]

    def restore(self, plain: Sequence[Any], branch_of: Callable[[list[Any]], B]) -> None:
        self._next_number, self.waiting = plain[0], {n: branch_of(each) for n, each in plain[1]}
        self._left = sum(map(self._work, self.waiting.values()))
