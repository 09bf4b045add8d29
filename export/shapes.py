"""How many rows each record makes, worked out once for all the records of one shape."""

import functools
import math
from typing import NamedTuple

import numpy as np

from ..jit import Array
from ..model.families import Families, lengths, optional_counts

COUNTLESS = 1 << 900  # a float cannot hold many more rows
_BITS = 15


class FamilyShape(NamedTuple):
    """The item counts that decide how many rules a family has.

    It stands for the rules that add from `fewest` to `most` of its optional items.
    """

    base: int
    optional: int
    fewest: int
    most: int

    def rules(self, max_length: int) -> int:
        added = range(self.fewest, min(self.most, max_length - self.base) + 1)
        return sum(math.comb(self.optional, each) for each in added)

    def rows(self, compact: bool) -> int:
        is_whole = (self.fewest, self.most) == (0, self.optional)
        return 1 if compact and is_whole else _all_rules(self)


@functools.lru_cache(maxsize=4096)
def _all_rules(shape: FamilyShape) -> int:
    return shape.rules(shape.base + shape.most)


def count_rows(some: Families, compact: bool = False) -> tuple[Array, dict[FamilyShape, int]]:
    """The rows that each record makes, as floats, and how many records have each shape."""
    base = lengths(some.batch)
    if not some.batch.has_optional:
        tally = enumerate(np.bincount(base).tolist())
        return np.ones(len(base)), {FamilyShape(length, 0, 0, 0): n for length, n in tally if n}
    optional, (fewest, most) = optional_counts(some.batch), some.window()
    keys = ((most << _BITS | fewest) << _BITS | optional) << _BITS | base
    distinct, copies = np.unique(keys, return_counts=True)
    shapes = [
        FamilyShape(*((key >> _BITS * n) % (1 << _BITS) for n in range(4)))
        for key in distinct.tolist()
    ]
    rows = np.array([min(shape.rows(compact), COUNTLESS) for shape in shapes], float)
    return rows[np.searchsorted(distinct, keys)], dict(zip(shapes, copies.tolist(), strict=True))
