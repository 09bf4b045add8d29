"""Critical p-values that allow for every rule that the search could have found.

Alpha is shared among the lengths, in proportion to 1 / (length * (length + 1)), and each length's
share among all the rules of that length that the data's items can form. By Bonferroni's inequality,
the chance that any independent rule passes is then at most alpha. Layering by length keeps the
countless long rules from drowning a short one.
"""

import math

import numpy as np

from ..jit import Array
from ..mining.rows import Table
from .stored import Stored


def critical_merits(stored: Stored, alpha: float) -> Array:
    """float64[length - 1]: the -log p that a rule needs.

    It never falls with length, so the significant rules of a family are those up to some length.
    """
    rows, goal = stored.rows, stored.goal
    # A basket's product is a column with one value.
    sizes = rows.cardinalities if isinstance(rows, Table) else (1,) * len(rows.item_counts)
    consequents = len(goal.consequents or rows.item_counts)
    if goal.predicts_class(rows):
        sizes = sizes[:-1]
    deepest = min(len(sizes), goal.max_length or len(sizes))
    needed = min(deepest, max((len(each.layout.sizes) - 1 for each in stored.rules), default=0))

    lengths = np.arange(1, needed + 1)
    shares = alpha * (deepest + 1) / max(deepest, 1) / (lengths * (lengths + 1))
    space = _log_antecedents(sizes, needed)[1:] + math.log(max(consequents, 1))
    return np.maximum.accumulate(space - np.log(shares))


def _log_antecedents(sizes: tuple[int, ...], longest: int) -> Array:
    """By length from 0, the log of the ways to take one value from each of so many columns."""
    logs = np.full(longest + 1, -np.inf)
    logs[0] = 0.0
    for size in filter(None, sizes):
        logs[1:] = np.logaddexp(logs[1:], logs[:-1] + math.log(size))
    return logs
