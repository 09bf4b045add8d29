"""Turns a threshold on a measure into one on the count, which costs almost nothing to test.

A rule can do no better than one with the same count and no exceptions, and that one does better as
its count rises. So the least count that could reach it is found by bisection.
"""

from collections.abc import Callable

import numpy as np

from ..jit import Array
from . import measures
from .layout import MAX_ROWS
from .stored import StoredResult

NEVER = MAX_ROWS + 1  # a count that no rule reaches


def raised_counts(
    stored: StoredResult, least: Array, measure: str, clears: Callable[[Array, Array], Array]
) -> Array:
    """Raise `least`, by consequent, to the first count at which `clears(score, count)` can hold."""
    total, confidence = stored.rows.total, stored.goal.min_confidence
    wanted = np.flatnonzero(least < NEVER)
    sizes, which = np.unique(stored.rows.item_counts[wanted], return_inverse=True)
    if measure == "chi_squared" and confidence * total < int(sizes.max(initial=0)):
        return least  # it also rewards a rule that makes its consequent less likely
    low, high = np.ones_like(sizes), sizes + 1
    while (low < high).any():
        counts = matched = np.minimum((low + high) // 2, sizes)
        if measure == "coverage":
            matched = np.minimum(np.ceil(counts / max(float(confidence), 1 / total)), total)
        passes = clears(measures.sort_score(measure, counts, matched, sizes, total), counts)
        low, high = np.where(passes, low, counts + 1), np.where(passes, counts, high)
    raised = least.copy()
    raised[wanted] = np.maximum(least[wanted], np.where(low > sizes, NEVER, low)[which])
    return raised


def counts_to_reach(stored: StoredResult, least: Array, measure: str, lowest: float) -> Array:
    return raised_counts(stored, least, measure, lambda scores, _: scores >= lowest)
