"""The bottom-up miner: Apriori over a trie, as in CAREN."""

from collections.abc import Callable
from fractions import Fraction

import numpy as np

from ...jit import Array
from ...model.goal import Goal
from ...model.rows import Table
from ...scheduler import Pool
from ..checkpoint import Checkpoint
from ..estimate import Size, SizeEstimator
from ..miner import Cost, Miner

_CANDIDATE_SECONDS = 3e-9
_WORD_SECONDS = 7e-10  # to intersect and count one word of a bitmap
_ITEM_SECONDS = 2e-8  # to judge and store one item of one node


class AprioriMiner(Miner):
    name = "apriori"

    def supports(self) -> bool:
        return self.goal.kind == "rules"

    def is_preferred(self, sizes: SizeEstimator) -> bool:
        """Never: `auto` falls back on it for the searches that compare a rule with its subsets."""
        return False

    def cost(self, size_of: Callable[[Goal], Size]) -> Cost:
        """The rules, and the two largest levels that are stored at once."""
        goal, size = self.goal, size_of(self.goal)
        lengths = np.arange(len(size.nodes))
        # Without roots, one node is an itemset, and stands for all of its rules.
        rules_a_node = 1 if goal.is_rooted else lengths + 1
        nodes = size.nodes / rules_a_node
        levels = nodes * 4 * (lengths + 7) * (lengths != goal.max_length)
        scratch = np.diff(np.maximum.accumulate(levels + np.append(0, levels[:-1])), prepend=0)
        words = [goal.layout(self.rows, length).words for length in lengths.tolist()]
        record_bytes = 8.0 * (np.array(words) + 1)
        nbytes = size.rules * record_bytes + scratch
        counting = size.candidates * _CANDIDATE_SECONDS + size.words * _WORD_SECONDS
        seconds: Array = counting / rules_a_node + nodes * (lengths + 3) * _ITEM_SECONDS
        return Cost(nbytes, seconds)

    def m1_share(self, memory: int) -> Fraction:
        """Each worker wants all the rows."""
        rows, count = self.rows, self.rows.records
        items = (
            count * len(rows.cardinalities) if isinstance(rows, Table) else rows.contents.records
        )
        return min(max(Fraction(9 * (count + items), memory), Fraction(1, 5)), Fraction(1, 2))

    def run(self, pool: Pool, checkpoint: Checkpoint) -> None:
        from .miner import mine_apriori

        mine_apriori(pool, checkpoint, self.rows, self.goal)
