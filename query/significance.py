"""Critical p-values that allow for every rule that the search could have found.

Alpha is shared equally among the lengths, and each length's share among all the rules of that
length that the data's items can form. By Bonferroni's inequality, the chance that any independent
rule passes is then at most alpha. The layers keep the countless long rules from drowning a short
one.
"""

import math

import numpy as np

from ..jit import Array
from ..model.rows import Table
from ..model.stored import Stored


def critical_merits(stored: Stored, alpha: float) -> Array:
    """float64[length - 1]: the -log p that a rule needs.

    It never falls with length, so the significant rules of a family are those up to some length.
    """
    rows, goal = stored.rows, stored.goal
    if isinstance(rows, Table):
        sizes = rows.cardinalities[:-1] if goal.predicts_class(rows) else rows.cardinalities
        longest = len(sizes)
    else:
        sizes = (1,) * len(rows.item_counts)  # a product is a column with one value
        longest = max(
            (int(heads[:, 0].max()) for heads in stored.store.scan(rows.heads)), default=0
        )
    layers = min(longest, goal.max_length or longest)
    found = max((len(each.layout.sizes) - 1 for each in stored.rules), default=0)
    tests = max(1, layers * len(goal.consequents or rows.item_counts))
    merits = _log_antecedents(sizes, min(layers, found))[1:] + math.log(tests) - math.log(alpha)
    return np.maximum.accumulate(merits)


def _log_antecedents(sizes: tuple[int, ...], longest: int) -> Array:
    """By length from 0, the log of the ways to take one value from each of so many columns."""
    logs = np.full(longest + 1, -np.inf)
    logs[0] = 0.0
    for size in filter(None, sizes):
        logs[1:] = np.logaddexp(logs[1:], logs[:-1] + math.log(size))
    return logs
