"""Hash partitioning (the paper's section 3).

A cell is a vector with one entry for each partitioned attribute: 0 for "any", or else the hash of a
value, from 1. It is written as one mixed-radix number. A T-bucket's cell has no 0. The paper's id
of a C-bucket is its cell together with its set of attributes.
"""

import heapq
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..errors import UsageError
from ..jit import Array
from ..storage import Bucket, BucketId, BufferManager, Chain
from .budget import SMALLEST_PAGE

MAX_CELLS = 100_000
_PLANNED_CELLS = 4096


@dataclass(frozen=True, eq=False)
class Partition:
    attributes: tuple[int, ...]
    sizes: tuple[int, ...]  # hash values of each
    hashes: tuple[Array, ...]  # for each, int64[code]: the value's hash, from 1

    @classmethod
    def of(
        cls, sizes: Mapping[int, int], frequencies: Sequence[Array], hashing: str = "balanced"
    ) -> "Partition":
        """Hash attribute a into `sizes[a]` buckets. `frequencies[a][code]` counts its tuples."""
        chosen = {a: min(size, int(np.count_nonzero(frequencies[a]))) for a, size in sizes.items()}
        chosen = {attribute: size for attribute, size in chosen.items() if size > 1}
        if math.prod(size + 1 for size in chosen.values()) > MAX_CELLS:
            raise UsageError(
                f"--partition gives more than {MAX_CELLS:,} bucket ids; use fewer buckets."
            )
        hash_of = {"balanced": balanced_hash, "remainder": _remainder_hash}[hashing]
        hashes = tuple(hash_of(frequencies[a], size) + 1 for a, size in chosen.items())
        return cls(tuple(chosen), tuple(chosen.values()), hashes)

    @property
    def strides(self) -> list[int]:
        """The first attribute is the most significant digit."""
        return [math.prod(q + 1 for q in self.sizes[n + 1 :]) for n in range(len(self.sizes))]

    def cells(self, codes: Callable[[int], Array], tuples: int) -> Array:
        """The cell of each tuple, given a function from an attribute to the tuples' codes."""
        cells = np.zeros(tuples, np.int64)
        for attribute, hashes, stride in zip(
            self.attributes, self.hashes, self.strides, strict=True
        ):
            cells += (hashes * stride)[codes(attribute)]
        return cells

    def digits(self, cells: Array) -> Array:
        """int64[cell, partitioned attribute]"""
        strides, sizes = np.array(self.strides, np.int64), np.array(self.sizes, np.int64)
        digits: Array = cells[:, None] // strides % (sizes + 1)
        return digits

    def project(self, cells: Array, dropped: Array) -> Array:
        """Each cell with "any" for the attribute at the same index of `dropped`."""
        for attribute, size, stride in zip(self.attributes, self.sizes, self.strides, strict=True):
            cells = cells - (dropped == attribute) * (cells // stride % (size + 1) * stride)
        return cells


def balanced_hash(frequencies: Array, size: int) -> Array:
    """Send each value, the commonest first, to the lightest of `size` buckets."""
    hashes = np.zeros(len(frequencies), np.int64)
    loads = [(0, bucket) for bucket in range(size)]
    for code in np.argsort(-frequencies, kind="stable").tolist():
        load, bucket = loads[0]
        hashes[code] = bucket
        heapq.heapreplace(loads, (load + int(frequencies[code]), bucket))
    return hashes


def _remainder_hash(frequencies: Array, size: int) -> Array:
    """The paper's hash (section 4.5), of a value's place in its column. Code 1 is the first."""
    return (np.arange(len(frequencies)) - 1) % size


def plan_partition(
    frequencies: Sequence[Array], blocks: int, buckets: int, *, fine: bool = False, cuts: int = 1
) -> Partition:
    """Aim at `buckets` T-buckets that fall into `blocks` T-blocks along few attributes.

    Every C-bucket that has those attributes then matches one T-block only. They are the most evenly
    spread ones, because the most candidates have them. The other attributes are cut coarsely, so
    that a C-bucket which lacks one of them is still small. A `fine` partition is for T-buckets
    so small that this is no concern. It cuts as few attributes as it can, because a rule is read
    once more for each. With more `cuts`, that many attributes can each divide T into the blocks.
    """
    cut, least = (max(4, math.isqrt(buckets)), 2) if fine else (4, 1)
    blocks *= math.ceil(cut / blocks) if fine else 1
    spread = [float(counts.sum() / counts.max()) for counts in frequencies]
    sizes: dict[int, int] = {}
    reached = 1.0
    for attribute in sorted(range(len(spread)), key=lambda attribute: -spread[attribute]):
        wanted = blocks / reached if reached < blocks else min(buckets / reached, cut)
        wanted = max(wanted, blocks) if 0 < len(sizes) < cuts else wanted
        room = _PLANNED_CELLS // math.prod(size + 1 for size in sizes.values()) - 1
        size = min(math.ceil(wanted), math.ceil(spread[attribute]), room)
        if size > 1 and (reached < blocks or wanted > least):
            sizes[attribute] = size
            reached *= size if spread[attribute] > 0.9 * size else spread[attribute]
    return Partition.of(sizes, frequencies)


def scatter(
    buffers: BufferManager,
    source: Bucket | Chain,
    label: Callable[[Array], Array],
    labels: int,
    name: Callable[[int], BucketId],
) -> dict[int, Bucket]:
    """Partition a bucket's records into scratch buckets by label, leaving out those labelled -1.

    `labels` is about how many there are: each has a page in M2.
    """
    store, writers = buffers.store, {}
    page_bytes = min(max(buffers.m2.free // labels, SMALLEST_PAGE), store.page_bytes)
    with buffers.m2.hold(min(page_bytes * labels, buffers.m2.free)):
        for extent in source.pieces(min(buffers.m1.free // 4, 2 << 20)):
            sorting_bytes = min(3 * extent.nbytes, buffers.m1.free - extent.nbytes)
            with buffers.block([extent]) as records, buffers.m1.hold(sorting_bytes):
                keys = label(records) + 1
                order = np.argsort(keys.astype(np.min_scalar_type(keys.max())), kind="stable")
                keys, records = keys[order], records.take(order, axis=0)
            starts = np.flatnonzero(np.diff(keys, prepend=0))
            for key, run in zip(
                (keys[starts] - 1).tolist(), np.split(records, starts)[1:], strict=True
            ):
                if key not in writers:
                    where = extent.bucket.kind, extent.bucket.level, name(key)
                    writers[key] = store.writer(*where, run, scratch=True, page_bytes=page_bytes)
                writers[key].append(run)
    return {key: writers[key].close() for key in sorted(writers)}
