"""What the planner asks of a miner.

A miner is a folder whose `__init__.py` has a subclass of `Miner`, listed in `planner.MINERS`. That
module stays light, since every run imports it: `run` imports the search and its kernels.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import ClassVar, NamedTuple

from ..jit import Array
from ..model.goal import Goal
from ..model.rows import Rows, Table
from ..options.engine import Engine
from ..scheduler import Pool
from .checkpoint import Checkpoint
from .estimate import Size, SizeEstimator

PLAIN_RULES = 50_000_000  # above this, rules are better stored as families


class Cost(NamedTuple):
    """The estimated cost of a search, as float[antecedent length]: what each length adds."""

    nbytes: Array  # to the store's files
    seconds: Array  # on one core


@dataclass(frozen=True)
class Miner(ABC):
    """One way to find the rules that `goal` asks for."""

    name: ClassVar[str]  # as --algorithm has it
    scope: ClassVar[str] = "any rules"  # ends the sentence "It finds only ..."
    applies_lift: ClassVar[bool] = False  # whether it leaves out rules below the lowest lift

    rows: Rows
    goal: Goal
    engine: Engine
    partition: Mapping[int, int] | None = None  # `engine.partition`, by column index

    @abstractmethod
    def supports(self) -> bool:
        """Whether it can find these rules at all. Nothing else is called unless it can."""

    def fits_memory(self) -> bool:
        """Whether what it cannot page fits the budget."""
        return True

    def is_preferred(self, sizes: SizeEstimator) -> bool:
        """Whether `auto` should take it before the miners that are listed after it."""
        return True

    @property
    def is_bounded(self) -> bool:
        """Whether it is estimated before it starts. If not, it asks once it has proved large."""
        return isinstance(self.rows, Table)

    @abstractmethod
    def cost(self, size_of: Callable[[Goal], Size]) -> Cost:
        """The cost, as far as `size_of` tells: it gives either upper bounds or estimates."""

    def m1_share(self, memory: int) -> Fraction:
        """The part of one worker's `memory` that should hold rows."""
        return Fraction(1, 2)

    @abstractmethod
    def run(self, pool: Pool, checkpoint: Checkpoint) -> None:
        """Add what it finds to the checkpoint, going on from its resume point."""

    @property
    def table(self) -> Table:
        """The rows, for a miner that supports only tables."""
        assert isinstance(self.rows, Table)
        return self.rows
