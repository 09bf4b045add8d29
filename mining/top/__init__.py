"""The exact search for the K non-redundant rules with the smallest Fisher p."""

from collections.abc import Callable

import numpy as np

from ...model.goal import Goal
from ...scheduler import Pool
from ..checkpoint import Checkpoint
from ..estimate import Size
from ..miner import Cost, Miner


class TopMiner(Miner):
    name = "top"
    scope = "the rules of --top"
    applies_lift = True

    def supports(self) -> bool:
        return self.goal.top is not None

    def cost(self, size_of: Callable[[Goal], Size]) -> Cost:
        """Zero, as the result is small and the time cannot be estimated beforehand."""
        return Cost(*np.zeros((2, len(self.rows.item_counts) + 1)))

    def run(self, pool: Pool, checkpoint: Checkpoint) -> None:
        from .miner import mine_top

        mine_top(pool, checkpoint, self.rows, self.goal)
