"""How the memory budget is shared out."""

from fractions import Fraction
from typing import NamedTuple

from ..storage import BufferManager, PageStore

SMALLEST_PAGE = 256
LARGEST_PAGE = 128 << 10


class Budget(NamedTuple):
    """`m1` and `m2` are the bytes of each worker's own buffers."""

    workers: int
    m1: int
    m2: int

    @classmethod
    def split(cls, memory: int, workers: int, m1_share: Fraction = Fraction(1, 2)) -> "Budget":
        return cls(workers, memory // workers, 0).divided(m1_share)

    @property
    def memory(self) -> int:
        """Of one worker."""
        return self.m1 + self.m2

    def divided(self, m1_share: Fraction) -> "Budget":
        """The same memory, with that share of it in M1."""
        m1 = int(self.memory * m1_share)
        return self._replace(m1=m1, m2=self.memory - m1)

    def buffers(self, store: PageStore) -> BufferManager:
        return BufferManager(store, self.m1, self.m2)


def page_bytes_for(memory: int) -> int:
    """A power of two of about 1/256 of the budget: large pages are faster, small ones fit."""
    return min(max(1 << (memory >> 9).bit_length(), SMALLEST_PAGE), LARGEST_PAGE)
