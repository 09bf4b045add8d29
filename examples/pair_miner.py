"""Somebody else's miner on RuleVault's workers: which pages do the same visitors view?

It partitions its own records into T-buckets, and each task holds a T-block in M1 and its counters
in M2. Run it as `python examples/pair_miner.py`, with a Dask scheduler's address if you have one.
"""

import sys

import numpy as np

from rulevault.scheduler import Workers
from rulevault.storage import PageStore, temporary_folder

VIEW = np.dtype([("visitor", "<u4"), ("page", "<u2")])
PAIR = np.dtype([("first", "<u2"), ("second", "<u2"), ("visitors", "<u4")])


def count_pairs(buffers, block, pages):
    """A task: how many of one T-block's visitors saw each pair of pages."""
    with buffers.block(block) as views, buffers.m2.array((pages, pages), np.uint32) as together:
        visitors, rows = np.unique(views["visitor"], return_inverse=True)
        with buffers.m2.array((pages, len(visitors)), bool) as seen:
            seen[:] = False
            seen[views["page"], rows] = True
            for page in range(pages):
                together[page] = seen[:, seen[page]].sum(axis=1)
        return together


def mine_pairs(workers, views, pages, min_visitors):
    """Write the pairs of pages that enough visitors saw both of, and return their bucket."""
    t_buckets = workers.partition(views, key=lambda records: records["visitor"])
    together = sum(workers.map(count_pairs, workers.blocks(t_buckets), pages))
    workers.store.drop(*t_buckets)
    first, second = np.nonzero(np.triu(together, 1) >= min_visitors)
    pairs = np.rec.fromarrays([first, second, together[first, second]], dtype=PAIR)
    return workers.store.write("pairs", 2, 0, np.asarray(pairs))


def made_up_views(batches=10, size=4000, pages=40):
    chance = np.random.default_rng(0)
    for _ in range(batches):
        views = np.empty(size, VIEW)
        views["visitor"] = chance.integers(0, 5000, size)
        views["page"] = chance.zipf(1.5, size) % pages
        yield views


if __name__ == "__main__":
    cluster = sys.argv[1] if sys.argv[1:] else None
    with temporary_folder() as folder, PageStore.create(folder, 4096) as store:
        for batch in made_up_views():
            views = store.append("views", 0, 0, batch)
        with Workers(store, memory="512KB", workers=2, cluster=cluster, m1=0.25) as workers:
            pairs = mine_pairs(workers, views, pages=40, min_visitors=1500)
            print(workers.summary())
        for first, second, visitors in store.read(pairs).tolist():
            print(f"pages {first} and {second}: {visitors} visitors")
