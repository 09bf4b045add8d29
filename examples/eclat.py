"""An out-of-core, parallel Eclat on RuleVault's workers, with records of varying length.

A class is the frequent itemsets that differ only in their last item. Their row lists are one
bucket, which is streamed, so only a row list has to fit a buffer. Run it as
`python examples/eclat.py`, with a Dask scheduler's address if you have one.
"""

import itertools
import sys

import numpy as np

from rulevault.scheduler import Workers
from rulevault.storage import Extent, PageStore, Ragged, RaggedBucket, temporary_folder


def grow(buffers, index, prefix, items, rows, min_count):
    """Yield the frequent itemsets that start with `prefix` and `items[index]`, with counts."""
    store, itemset, children = buffers.store, (*prefix, items[index]), []
    later = iter(items[index + 1 :])
    with rows.part(store, index, index + 1).held(buffers, buffers.m2) as (own,):
        yield itemset, len(own)
        for lists in rows.part(store, index + 1, len(items)).scan(buffers):
            shared = {next(later): np.intersect1d(own, each, assume_unique=True) for each in lists}
            frequent = {item: both for item, both in shared.items() if len(both) >= min_count}
            if frequent:
                children += frequent
                records = Ragged.of(frequent.values(), np.uint32)
                below = RaggedBucket.append(
                    store, "rows", len(itemset) + 1, itemset, records, scratch=True
                )
    for child in range(len(children)):
        yield from grow(buffers, child, itemset, children, below, min_count)
    if children:
        store.drop(*below.buckets)


def mine_item(buffers, index, items, rows, min_count):
    """A task: write the itemsets that start with one item, and their counts, under its own id."""
    store, found = buffers.store, grow(buffers, index, (), items, rows, min_count)
    while batch := dict(itertools.islice(found, 256)):
        itemsets = RaggedBucket.append(store, "itemsets", 0, index, Ragged.of(batch, np.uint32))
        counts = store.append("counts", 0, index, np.array(list(batch.values())))
    return itemsets, counts


def eclat(workers, row_lists, min_count):
    """Yield each frequent itemset and its count, given each item with its rising row numbers."""
    store, items, rows = workers.store, [], None
    for item, numbers in row_lists:
        if len(numbers) >= min_count:
            items.append(item)
            rows = RaggedBucket.append(store, "rows", 1, (), Ragged.of([numbers], np.uint32))
    for itemsets, counts in workers.map(mine_item, range(len(items)), items, rows, min_count):
        for piece in itemsets.pieces(store, workers.budget.m1):
            its_counts = Extent(counts, piece.ends.start, piece.ends.stop)
            yield from zip(piece.read(store).tolist(), store.read(its_counts).tolist(), strict=True)


def made_up_row_lists(baskets=5000, items=30):
    chance = np.random.default_rng(0)
    for item in range(items):
        yield item, np.flatnonzero(chance.random(baskets) < 0.7 / (1 + item / 5))


if __name__ == "__main__":
    cluster = sys.argv[1] if sys.argv[1:] else None
    with (
        temporary_folder() as folder,
        PageStore.create(folder, 4096) as store,
        Workers(store, memory="128KB", workers=2, cluster=cluster) as workers,
    ):
        for itemset, count in eclat(workers, made_up_row_lists(), min_count=1000):
            print(itemset, count)
        print(workers.summary())
