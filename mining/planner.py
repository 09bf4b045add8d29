"""Chooses the miner, and refuses early a job whose result would not fit."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import NoReturn

import numpy as np

from ..errors import TooLargeError, UsageError
from ..model.goal import Goal
from ..model.rows import Rows, Table
from ..options.base import size_text
from .confidence.cluster import MAX_ATTRIBUTES
from .confidence.recipes import PLANNING_BYTES
from .estimate import Estimate
from .tuples import frequencies

PLAIN_RULES = 50_000_000  # above this, rules are stored as families
_WORTH_ESTIMATING = 2_000_000  # nodes in one of Apriori's levels
_QUICK_NODES, _QUICK_TRIPLES = 2e7, 2e11  # a job of some seconds, to suggest in place of another
_SPARE_MEMORY = 32 << 20  # of each process's fixed allowance, for planning a level


@dataclass
class Planner:
    rows: Rows
    goal: Goal
    estimate: Estimate
    asked: str  # --algorithm
    memory: int
    max_bytes: int
    limit_name: str  # what sets `max_bytes`, as a message says it

    def choose(self) -> str:
        rows, goal = self.rows, self.goal
        if isinstance(rows, Table) and goal.predicts_class(rows) and not self._needs_apriori:
            algorithm = self._best_for(rows) if self.asked == "auto" else self.asked
        elif self.asked in ("auto", "apriori"):
            algorithm = "apriori"
        else:
            raise UsageError(
                f"--algorithm {self.asked} finds only a table's class rules, without --general, "
                "--min-improvement or --itemsets; use --algorithm apriori."
            )
        if isinstance(rows, Table):
            self._check(rows, algorithm)
        return algorithm

    def foresee(self, nodes: int) -> None:
        """Nothing bounds baskets beforehand, so their search is estimated once a level is large."""
        if nodes >= _WORTH_ESTIMATING:
            self._require(self._apriori_bytes())

    def refuse(self, needed: float | None = None) -> NoReturn:
        estimate = self.estimate
        lengths = np.arange(len(estimate.nodes))
        quick = (
            (np.cumsum(estimate.nodes * (60 + 6 * lengths)) <= self.max_bytes / 2)
            & (np.cumsum(estimate.nodes) <= _QUICK_NODES)
            & (np.cumsum(estimate.triples) <= _QUICK_TRIPLES)
        )
        remedy: dict[str, object] = {
            "max_length": max(1, min(int(quick.sum()), len(quick) - 1) - 1)
        }
        if self.asked not in ("auto", "apriori"):
            remedy["algorithm"] = "auto"
        rules = f" has about {estimate.rules.sum():.2g} rules and" if estimate.rules.any() else ""
        size = f"about {size_text(needed)}" if needed else "more"
        raise TooLargeError(
            f"This search{rules} needs {size} on disk, but {self.limit_name} is "
            f"{size_text(self.max_bytes)}.",
            remedy,
        )

    @property
    def _needs_apriori(self) -> bool:
        return self.goal.compares_subsets or self.goal.itemsets

    def _best_for(self, table: Table) -> str:
        if self.goal.max_length is not None and self.goal.max_length < len(table.cardinalities) - 1:
            return "apriori"
        few = self._most_rules(table) <= PLAIN_RULES
        if self.goal.min_count > 1:
            return "apriori" if few or self.estimate.nodes.sum() <= PLAIN_RULES else "families"
        if self._directory_fits(table) and (few or self._suits_plain_rules(table)):
            return "confidence"
        return "families"

    def _suits_plain_rules(self, table: Table) -> bool:
        """The estimate is rough, so near the line it is the gain from families that decides."""
        plain = self._plain_rules(table)
        if plain <= 0.8 * PLAIN_RULES:
            return True
        return plain <= PLAIN_RULES and plain < 4 * float(self.estimate.families.sum())

    def _check(self, table: Table, algorithm: str) -> None:
        if algorithm == "confidence" and not self._directory_fits(table):
            raise TooLargeError(
                f"The bucket ids of {len(table.cardinalities) - 1} columns would not fit --memory.",
                {"algorithm": "families"},
            )
        words = table.layout.words
        if algorithm == "apriori":
            if self._most_nodes(table) * (60 + 4 * len(table.cardinalities)) > self.max_bytes:
                self._require(self._apriori_bytes())
        elif self._most_rules(table) * 8 * (2 * words + 1) <= self.max_bytes:
            return
        elif algorithm == "confidence":
            self._require(self._plain_rules(table) * 8 * (words + 1))
        else:
            records = self.estimate.rules if self.goal.max_length else self.estimate.families
            self._require(records.sum() * 8 * (2 * words + 1))

    def _apriori_bytes(self) -> float:
        """The rules, and the largest level. An itemset is one node for all of its rules."""
        nodes = self.estimate.nodes
        lengths = np.arange(len(nodes))
        levels = nodes * 4 * (lengths + 7) / (1 if self.goal.is_rooted else lengths + 1)
        return float(self.estimate.rules @ (16 + lengths) + levels.max())

    def _most_nodes(self, table: Table) -> int:
        columns = len(table.cardinalities)
        longest = min(self.goal.max_length or columns, columns)
        subsets = sum(math.comb(columns - 1, length) for length in range(longest + 1))
        return table.tuples.records * subsets * (1 if self.goal.predicts_class(table) else columns)

    def _require(self, needed: float) -> None:
        if needed > self.max_bytes:
            self.refuse(needed)

    def _most_rules(self, table: Table) -> int:
        """A bound that needs no sample: by rows, or by the antecedents that could be written."""
        values = [int(np.count_nonzero(counts)) for counts in frequencies(table)]
        classes = min(
            len(table.classes), int(1 / (self.goal.min_confidence or Fraction(1, 1 << 31)))
        )
        return min(table.tuples.records << len(values), classes * math.prod(n + 1 for n in values))

    def _plain_rules(self, table: Table) -> float:
        """The top-down miner also keeps the rules that name a missing cell."""
        with_missing = table.tuples.records * 2.0 ** (len(table.cardinalities) - 1)
        return float(self.estimate.rules.sum() * with_missing / max(self.estimate.triples.sum(), 1))

    def _directory_fits(self, table: Table) -> bool:
        columns = len(table.cardinalities) - 1
        widest = math.comb(columns, columns // 2) * math.ceil(columns / 2) * PLANNING_BYTES
        return columns <= MAX_ATTRIBUTES and widest <= self.memory // 2 + _SPARE_MEMORY
