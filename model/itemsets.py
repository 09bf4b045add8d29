"""The one form in which itemsets are stored.

A record is a key in a positional layout, with the items rising from field 1 and the last one in
field 0, and then a word whose low half is the count. Version 0.1.0 left the high half in use.
"""

from typing import NamedTuple, cast

import numpy as np

from ..jit import Array
from ..storage import Bucket
from .layout import Layout, count_of

ITEMSETS = "itemsets"


class ItemsetBatch(NamedTuple):
    layout: Layout
    records: Array

    @property
    def counts(self) -> Array:
        return cast(Array, count_of(self.records[:, -1]))

    def items(self) -> Array:
        """int32[record, place]: rising, with NO_ITEM in any places that a shorter one leaves."""
        return np.roll(self.layout.unpack(self.records), -1, axis=1)


class ItemsetBucket(NamedTuple):
    """Itemsets of one length, which is the bucket's level."""

    bucket: Bucket
    layout: Layout
    max_count: int  # lets a query skip the bucket


def itemset_layout(items: int, length: int) -> Layout:
    return Layout.of_baskets(items, length - 1)
