"""The depth-first miner, which sets aside as optional any item that all of a node's rows have.

The search by columns finds a table's class rules, and stores them as families. The search by items
finds any rules or itemsets, and stores them one by one.
"""

from collections.abc import Callable
from fractions import Fraction

import numpy as np

from ...model.goal import Goal
from ...model.rows import Table
from ...scheduler import Pool
from ..checkpoint import Checkpoint
from ..estimate import Size, SizeEstimator
from ..miner import PLAIN_RULES, Cost, Miner

NAME = "families"

_SCAN_SECONDS = 1.2e-8  # to group and tally one tuple of one word; more words add less each
_VISIT_SECONDS = 6e-8
_NODE_SECONDS = 8e-8
_RECORD_SECONDS = 5e-8  # to store one plain rule or itemset
_CANDIDATE_SECONDS = 1e-8
_WORD_SECONDS = 7e-10
_CELL_ROOM = 32  # bytes of the budget, as each of a few workers holds all the rows and their index
_AMPLE_M2 = 16 << 20


def items_m1_share(memory: int) -> Fraction:
    """M2 holds only the output, and the pages that rows are dealt into."""
    return max(Fraction(3, 5), 1 - Fraction(_AMPLE_M2, memory))


class ColumnsMiner(Miner):
    name = NAME

    def supports(self) -> bool:
        return self.goal.predicts_class(self.rows) and not self.goal.compares_subsets

    def cost(self, size_of: Callable[[Goal], Size]) -> Cost:
        size, words = size_of(self.goal), self.table.layout.words
        scans = size.scanned * _SCAN_SECONDS * words**0.5
        return Cost(size.families * 8 * (2 * words + 1), scans + size.visited * _VISIT_SECONDS)

    def m1_share(self, memory: int) -> Fraction:
        """M2 holds only the output."""
        return Fraction(4, 5)

    def run(self, pool: Pool, checkpoint: Checkpoint) -> None:
        from .columns.miner import mine_families

        mine_families(pool, checkpoint, self.table, self.goal)


class ItemsMiner(Miner):
    name = NAME
    scope = "rules without --general or --min-improvement"
    applies_lift = True

    def supports(self) -> bool:
        return not self.goal.compares_subsets

    def is_preferred(self, sizes: SizeEstimator) -> bool:
        """For a table's class rules, where a limit on length or count leaves few of them.

        Rows that outgrow M1 are copied for each of their items, and by columns only for one.
        """
        if not self.goal.predicts_class(self.rows):
            return True
        goal, cells = self.goal, self.table.records * (len(self.table.cardinalities) + 1)
        if (not goal.max_length and goal.min_count == 1) or cells * _CELL_ROOM > self.engine.memory:
            return False
        if sizes.bound(goal).rules.sum() <= PLAIN_RULES:
            return True
        size, other = sizes.estimate(goal), ColumnsMiner(self.rows, goal, self.engine)
        if size.nodes.sum() <= PLAIN_RULES:
            return True
        mine, others = (miner.cost(sizes.estimate).seconds.sum() for miner in (self, other))
        return bool(size.rules.sum() <= PLAIN_RULES and mine < others)

    @property
    def is_bounded(self) -> bool:
        return isinstance(self.rows, Table) and self.goal.kind == "rules"

    def cost(self, size_of: Callable[[Goal], Size]) -> Cost:
        goal = self.goal
        if goal.is_condensed:  # a sample does not tell how many there are
            return Cost(*np.zeros((2, 2)))
        size = size_of(goal.as_rules())
        lengths = np.arange(len(size.nodes))
        rules_a_record = 1 if goal.kind == "rules" else lengths + 1
        records = size.rules / rules_a_record
        key_words = np.array([goal.layout(self.rows, length).words for length in lengths.tolist()])
        counting = size.nodes * _NODE_SECONDS
        counting += size.candidates * _CANDIDATE_SECONDS + size.words * _WORD_SECONDS
        seconds = records * _RECORD_SECONDS + counting / rules_a_record
        return Cost(records * 8 * (key_words + 1), seconds)

    def m1_share(self, memory: int) -> Fraction:
        return items_m1_share(memory)

    def run(self, pool: Pool, checkpoint: Checkpoint) -> None:
        from .items.miner import mine_items

        mine_items(pool, checkpoint, self.rows, self.goal)
