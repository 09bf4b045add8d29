"""How the memory budget is shared out."""

from fractions import Fraction
from typing import NamedTuple

from ..storage import Buffer, BufferManager, PageStore

SMALLEST_PAGE = 256
LARGEST_PAGE = 128 << 10


class Budget(NamedTuple):
    """`m1` and `m2` are the bytes of each worker's own buffers."""

    workers: int
    m1: int
    m2: int

    @classmethod
    def split(cls, memory: int, workers: int, m1_share: Fraction) -> "Budget":
        m1 = int(memory * m1_share)
        return cls(workers, m1 // workers, (memory - m1) // workers)

    def buffers(self, store: PageStore) -> BufferManager:
        return BufferManager(store, self.m1, self.m2)


class BothBuffers(Buffer):
    """What is free of M2 and M1 as one buffer. It charges M2 first, and M1 for the rest."""

    def __init__(self, buffers: BufferManager) -> None:
        super().__init__("M1 and M2", buffers.m1.free + buffers.m2.free)
        self._m1, self._m2, self._in_m1 = buffers.m1, buffers.m2, 0

    def take(self, nbytes: int) -> None:
        super().take(nbytes)
        overflow = max(0, nbytes - self._m2.free)
        self._m2.take(nbytes - overflow)
        self._m1.take(overflow)
        self._in_m1 += overflow

    def give_back(self, nbytes: int) -> None:
        super().give_back(nbytes)
        overflow = min(nbytes, self._in_m1)
        self._m2.give_back(nbytes - overflow)
        self._m1.give_back(overflow)
        self._in_m1 -= overflow


def page_bytes_for(memory: int) -> int:
    """A power of two of about 1/256 of the budget: large pages are faster, small ones fit."""
    return min(max(1 << (memory >> 9).bit_length(), SMALLEST_PAGE), LARGEST_PAGE)
