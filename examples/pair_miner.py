"""Somebody else's miner on RuleVault's storage: which pages do the same visitors view?

It keeps its own record types in the page store, holds a T-block in M1 and its counters in M2, and
reads the I/O counts at the end. Run it as `python examples/pair_miner.py`.
"""

import tempfile

import numpy as np

from rulevault.storage import BufferManager, PageStore

VIEW = np.dtype([("visitor", "<u4"), ("page", "<u2")])
PAIR = np.dtype([("first", "<u2"), ("second", "<u2"), ("visitors", "<u4")])
BUCKETS = 16


def load(store, batches):
    """Hash views by visitor, so that each visitor is whole within one T-bucket."""
    for views in batches:
        for bucket in range(BUCKETS):
            store.append("views", 0, bucket, views[views["visitor"] % BUCKETS == bucket])


def mine_pairs(store, pages, min_visitors, memory=256 << 10):
    """Write the pairs of pages that enough visitors saw both of, and return their bucket."""
    buffers = BufferManager(store, m1_bytes=memory // 2, m2_bytes=memory // 2)
    with buffers.m2.array((pages, pages), np.uint32) as together:
        together[:] = 0
        for bucket in store.buckets("views"):
            with buffers.block([bucket.whole()]) as views:
                visitors, rows = np.unique(views["visitor"], return_inverse=True)
                with buffers.m2.array((len(visitors), pages), np.uint32) as seen:
                    seen[:] = 0
                    seen[rows, views["page"]] = 1
                    together += seen.T @ seen
        first, second = np.nonzero(np.triu(together, 1) >= min_visitors)
        pairs = np.rec.fromarrays([first, second, together[first, second]], dtype=PAIR)
    return store.write("pairs", 2, 0, np.asarray(pairs))


def made_up_views(batches=10, size=4000, pages=40):
    chance = np.random.default_rng(0)
    for _ in range(batches):
        views = np.empty(size, VIEW)
        views["visitor"] = chance.integers(0, 5000, size)
        views["page"] = chance.zipf(1.5, size) % pages
        yield views


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, PageStore.create(folder, 4096) as store:
        load(store, made_up_views())
        before = store.io()
        pairs = mine_pairs(store, pages=40, min_visitors=1500)
        print(store.io() - before)
        with BufferManager(store, 0, 1 << 16).pinned(pairs) as found:
            for first, second, visitors in found.tolist():
                print(f"pages {first} and {second}: {visitors} visitors")
