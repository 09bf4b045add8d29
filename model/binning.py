"""Equal-frequency bins."""

import math

import numpy as np

from ..jit import Array


def equal_frequency_starts(counts: Array, bins: int) -> list[int]:
    """Given the rows of each value in order, the values that start the second and later bins.

    No bin is empty. Where ties overfill one, the later bins share what is left equally.
    """
    through = np.cumsum(counts)
    if bins >= len(through):
        return list(range(1, len(through)))
    edges, edge = [], 0
    for left in range(bins, 1, -1):
        done = int(through[edge - 1]) if edge else 0
        goal = done + (int(through[-1]) - done) / left
        at = int(np.searchsorted(through, math.ceil(goal)))
        nearer_before = at > 0 and goal - through[at - 1] < through[at] - goal
        edge = min(max(edge + 1, at + 1 - int(nearer_before)), len(through) - left + 1)
        edges.append(edge)
    return edges


def class_sampling_rates(sizes: Array, most: int) -> Array:
    """The share of each class to keep so that `most` rows are left, cutting the largest first."""
    rising = np.sort(sizes)
    limit = ((most - np.cumsum(rising) + rising) / np.arange(len(sizes), 0, -1)).max()
    shares: Array = np.minimum(1, limit / np.maximum(sizes, 1))
    return shares
