"""Chooses the miner, and refuses a search that would be too large or take too long."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import NoReturn

import numpy as np

from ..errors import TooLargeError, UsageError
from ..jit import Array
from ..model.goal import Goal
from ..model.rows import Rows, Table
from ..options.base import size_text
from ..options.engine import Engine
from ..options.search import duration_text
from .apriori import AprioriMiner
from .confidence import ConfidenceMiner
from .estimate import SizeEstimator
from .families import ColumnsMiner, ItemsMiner
from .miner import Cost, Miner
from .top import TopMiner

# `auto` takes the first that is preferred, and else the last that supports the search.
MINERS: list[type[Miner]] = [TopMiner, ConfidenceMiner, AprioriMiner, ItemsMiner, ColumnsMiner]

_WORTH_ESTIMATING = 60  # seconds that a search might take
QUICK = 30  # seconds that a search may take, to be offered in place of another
_HOPELESS = 10  # times the limit, which is beyond any error of a close estimate
_MARGIN = 2  # for the error of an estimate, so that what is offered is not refused in its turn
_EXPORTED_RULE, _EXPORTED_ITEM = 250, 90  # bytes around the items' text, in the wordiest format


def choose(
    rows: Rows,
    goal: Goal,
    engine: Engine,
    partition: Mapping[int, int] | None,
    sizes: SizeEstimator,
) -> Miner:
    miners = [miner(rows, goal, engine, partition) for miner in MINERS]
    able = [miner for miner in miners if miner.supports()]
    if engine.algorithm == "auto" or goal.kind != "rules":
        return next((miner for miner in able[:-1] if miner.is_preferred(sizes)), able[-1])
    named = [miner for miner in miners if miner.name == engine.algorithm]
    asked = next((miner for miner in reversed(named) if miner in able), named[0])
    if goal.top:
        raise UsageError("--top has a search of its own, so leave out --algorithm.")
    if asked not in able:
        raise UsageError(
            f"--algorithm {asked.name} finds only {asked.scope}; use --algorithm {able[-1].name}."
        )
    return asked


@dataclass
class Limits:
    """Holds one search to its limits of size and time."""

    miner: Miner
    sizes: SizeEstimator
    free_bytes: int  # on the store's disk
    max_seconds: float
    item_bytes: Callable[[], float]  # how long an item's text is, on average
    seconds: Array | None = None  # by length on one core, once the search has been estimated

    @property
    def max_bytes(self) -> int:
        return min(self.miner.engine.max_size, self.free_bytes)

    def check(self) -> None:
        """Before the search."""
        miner = self.miner
        if not miner.fits_memory():
            auto = self._auto(miner.goal)
            fits = self._fits(auto.cost(self.sizes.estimate))
            remedy: dict[str, object] = {"algorithm": auto.name} if fits else self._remedy()
            message = f"The {miner.name} miner's plan for this many columns would not fit --memory."
            raise TooLargeError(message, remedy)
        if miner.is_bounded:
            most = miner.cost(self.sizes.bound)
            if not self._fits(most) or most.seconds.sum() > _WORTH_ESTIMATING:
                self.review()

    def review(self, *, closely: bool = False) -> None:
        """Estimate the search, and refuse it if a close estimate agrees that it does not fit.

        `closely` is for a search that has proved long, so that its time is worth a better estimate.
        """
        cost = self.miner.cost(self.sizes.estimate)
        if closely:
            cost = cost._replace(seconds=self.miner.cost(self.sizes.close_estimate).seconds)
        if closely or self.seconds is None:
            self.seconds = cost.seconds
        if not self._fits(cost) and not self._fits(self.miner.cost(self.sizes.close_estimate)):
            self.refuse()

    def refuse_if_hopeless(self) -> None:
        """For a search that has grown large. A first sample can miss a few very long baskets."""
        if self.miner.cost(self.sizes.close_estimate).nbytes.sum() > _HOPELESS * self.max_bytes:
            self.refuse()

    def refuse(self) -> NoReturn:
        """Raise the error for a search that is estimated not to fit, or has outgrown its room."""
        if self.miner.goal.top:
            raise TooLargeError(
                f"This search needs more than {size_text(self.max_bytes)} on disk; lower --top or "
                "--max-length, or raise --max-size.",
                {},
            )
        engine, cost = self.miner.engine, self.miner.cost(self.sizes.close_estimate)
        nbytes, seconds = float(cost.nbytes.sum()), self._elapsed(cost)
        needs = []
        if nbytes > self.max_bytes or seconds <= self.max_seconds:
            size = f"about {size_text(nbytes)}" if nbytes > self.max_bytes else "more"
            limit = "--max-size" if engine.max_size <= self.free_bytes else "the free space"
            needs.append(f"needs {size} on disk, but {limit} is {size_text(self.max_bytes)}.")
        if seconds > self.max_seconds:
            needs.append(
                f"would take about {duration_text(seconds)}, but --max-time is "
                f"{duration_text(self.max_seconds)}."
            )
        goal, count = self.miner.goal, self._found().sum()
        noun = "rules" if goal.kind == "rules" else "itemsets"
        text = f"This search has about {count:.2g} {noun} and " if count else "This search "
        text += " It ".join(needs)
        if isinstance(self.miner.rows, Table) and goal.kind == "rules":
            text += " Use `discover` for the few rules that matter, which needs no limit."
        if seconds > self.max_seconds:
            text += " Give --max-time none to insist."
        raise TooLargeError(text, self._remedy() if goal.kind == "rules" else {})

    def stop(self) -> NoReturn:
        """Raise the error for a search that cannot be estimated, and has run out of time."""
        raise TooLargeError(
            f"This search has not ended within --max-time, which is "
            f"{duration_text(self.max_seconds)}. Give --max-time none to insist."
        )

    def exported_bytes(self) -> tuple[float, float]:
        """The most that a rule takes in a file, and then each of its items."""
        return _EXPORTED_RULE, _EXPORTED_ITEM + 2 * self.item_bytes()

    @property
    def room(self) -> int:
        """The bytes that an offered search, or an export of it, may take."""
        return min(self.miner.engine.max_size, self.free_bytes // 2)

    def _found(self) -> Array:
        """By antecedent length, the rules or the itemsets that the search is estimated to give."""
        goal = self.miner.goal
        rules = (
            np.zeros(1) if goal.is_condensed else self.sizes.close_estimate(goal.as_rules()).rules
        )
        return rules if goal.kind == "rules" else rules / (np.arange(len(rules)) + 1)

    def _elapsed(self, cost: Cost) -> float:
        return float(cost.seconds.sum()) / self.miner.engine.cores

    def _fits(self, cost: Cost) -> bool:
        return cost.nbytes.sum() <= self.max_bytes and self._elapsed(cost) <= self.max_seconds

    def _auto(self, goal: Goal) -> Miner:
        engine = replace(self.miner.engine, algorithm="auto")
        return choose(self.miner.rows, goal, engine, None, self.sizes)

    def _remedy(self) -> dict[str, object]:
        """Options under which the search is quick, and it and any export of it fit.

        That is the greatest length that does, or else length 1 with the limits that it needs.
        """
        goal, engine = self.miner.goal, self.miner.engine
        shortest = self._auto(replace(goal, max_length=1))
        cost = replace(shortest, goal=goal).cost(self.sizes.close_estimate)
        rules = self.sizes.close_estimate(goal).rules
        rules = np.pad(rules, (0, len(cost.nbytes) - len(rules)))
        each, an_item = self.exported_bytes()
        exported = rules * (each + (np.arange(len(rules)) + 1) * an_item)
        nbytes = np.cumsum(np.maximum(_MARGIN * cost.nbytes, exported))
        seconds = np.cumsum(cost.seconds) * _MARGIN / engine.cores
        fitting = int(((nbytes <= self.room) & (seconds <= min(QUICK, self.max_seconds))).sum()) - 1

        remedy: dict[str, object] = {}
        if engine.algorithm not in ("auto", shortest.name):
            remedy["algorithm"] = "auto"
        longest = len(rules) - 1
        length = min(fitting, longest - 1)
        if length < 1:
            is_slow = seconds[:2].max() > self.max_seconds
            outgrown = self.max_bytes if longest <= 1 and not is_slow else 0
            needed = max(nbytes[:2].max(), _MARGIN * outgrown)
            if needed > self.free_bytes // 2:
                return {}
            if needed > engine.max_size:
                remedy["max_size"] = f"{math.ceil(needed / (1 << 20))}MB"
            if is_slow:
                remedy["max_time"] = "none"
        return {"max_length": max(1, length)} | remedy
