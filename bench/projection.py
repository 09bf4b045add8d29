"""The search space of projection-based pruning alone, which the engine never enumerates."""

from collections import defaultdict

import numpy as np

from rulevault.model.layout import MASK, SHIFT
from rulevault.model.stored import StoredResult


def projections(stored: StoredResult) -> dict[int, int]:
    """By length, how many distinct rules come of dropping one item from a confident rule.

    `stored` holds plain class rules of a table whose keys fit one word.
    """
    layout = stored.rows.layout
    assert layout.words == 1
    by_length = defaultdict(list)
    for found in stored.rules:
        by_length[found.bucket.level] += [p[:, 0].copy() for p in stored.store.scan(found.bucket)]
    masks = layout.fields[1:, MASK] << layout.fields[1:, SHIFT]
    counts = {}
    for length, parts in by_length.items():
        if length > 1 and parts:
            keys = np.concatenate(parts)
            shorter = np.sort(np.concatenate([keys[keys & mask != 0] & ~mask for mask in masks]))
            counts[length - 1] = 1 + int(np.count_nonzero(np.diff(shorter)))
    return counts
