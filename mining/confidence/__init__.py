"""The top-down miner of Wang, He, Cheung and Chin, "Mining Confident Rules Without Support
Requirement". Section numbers in this package refer to that paper."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ...jit import Array
from ...model.goal import Goal
from ...scheduler import Pool
from ..checkpoint import Checkpoint
from ..estimate import Size, SizeEstimator
from ..miner import PLAIN_RULES, Cost, Miner

_SPARE_MEMORY = 32 << 20  # of each process's fixed allowance, for planning a level
_PROBE_SECONDS = 5e-9  # to look one tuple up in one C-bucket
_PROJECTION_SECONDS = 2.5e-8  # to drop one attribute from one rule


class ConfidenceMiner(Miner):
    name = "confidence"
    scope = "a table's class rules, without --general or --min-improvement"

    def supports(self) -> bool:
        return self.goal.predicts_class(self.rows) and not self.goal.compares_subsets

    def fits_memory(self) -> bool:
        from .buckets import MAX_ATTRIBUTES
        from .planning import planning_bytes

        attributes = len(self.table.cardinalities) - 1
        widest = planning_bytes(attributes)
        return attributes <= MAX_ATTRIBUTES and widest <= self.engine.memory // 2 + _SPARE_MEMORY

    def is_preferred(self, sizes: SizeEstimator) -> bool:
        """The estimate is rough, so near the line it is the gain from families that decides."""
        if self.goal.max_length or self.goal.min_count > 1 or not self.fits_memory():
            return False
        if sizes.bound(self.goal).rules.sum() <= PLAIN_RULES:
            return True
        size = sizes.estimate(self.goal)
        plain = float(self._kept(size).sum())
        if plain <= 0.8 * PLAIN_RULES:
            return True
        return plain <= PLAIN_RULES and plain < 4 * float(size.families.sum())

    def cost(self, size_of: Callable[[Goal], Size]) -> Cost:
        """Neither a count nor a length prunes this search."""
        size = size_of(replace(self.goal, min_count=1, max_length=None))
        rules = self._kept(size)
        probes = size.triples * (rules > 0)
        seconds = probes * _PROBE_SECONDS + rules * np.arange(len(rules)) * _PROJECTION_SECONDS
        return Cost(rules * self.table.tuples.record_bytes, seconds)

    def run(self, pool: Pool, checkpoint: Checkpoint) -> None:
        from .miner import mine_confident

        plan = self.engine.blocking, self.engine.hash, self.engine.blocking_seed or 0
        mine_confident(pool, checkpoint, self.table, self.goal, self.partition, *plan)

    def _kept(self, size: Size) -> Array:
        """The rules of each length, with those that name a missing cell: it keeps them too."""
        with_missing = self.table.tuples.records << min(len(self.table.cardinalities) - 1, 900)
        return size.rules * max(1.0, with_missing / max(float(size.triples.sum()), 1.0))
