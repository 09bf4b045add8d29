"""The depth-first miner, which stores the confident class rules as disjoint families."""

from collections.abc import Callable
from fractions import Fraction

from ...model.goal import Goal
from ...scheduler import Pool
from ..checkpoint import Checkpoint
from ..estimate import Size
from ..miner import ClassRuleMiner, Cost

_SCAN_SECONDS = 6e-9  # to group and tally one tuple of one word; more words add less each
_VISIT_SECONDS = 4e-8


class FamiliesMiner(ClassRuleMiner):
    name = "families"

    def cost(self, size_of: Callable[[Goal], Size]) -> Cost:
        size, words = size_of(self.goal), self.table.layout.words
        scans = size.scanned * _SCAN_SECONDS * words**0.5
        return Cost(size.families * 8 * (2 * words + 1), scans + size.visited * _VISIT_SECONDS)

    def m1_share(self, memory: int) -> Fraction:
        """M2 holds only the output."""
        return Fraction(4, 5)

    def run(self, pool: Pool, checkpoint: Checkpoint) -> None:
        from .miner import mine_families

        mine_families(pool, checkpoint, self.table, self.goal)
