"""The replacement policy of the paper's section 3.3: a C-bucket stays in M2 until its hyperedge is
empty, that is, until no unread T-block matches it."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from ..jit import Array
from ..storage import Bucket, BufferManager
from .blocking import Schedule


class Match(NamedTuple):
    """A C-bucket in M2 and a T-block in M1. Do not keep the arrays: their room is reused."""

    bucket: Bucket  # as the caller named it
    candidates: Array  # its records, with every change that was made to them so far
    tuples: Array
    ranges: Array  # int64[n, 2]: the tuples that it matches
    hyperedge_is_empty: bool  # if so, this is its last match, and the records are then discarded


def replace_when_hyperedge_is_empty(
    buffers: BufferManager,
    schedule: Schedule,
    c_buckets: Mapping[int, Sequence[Bucket]],
    count: Callable[[Match], None],
    write_back: Callable[[Bucket, Array], Bucket],
) -> None:
    """Read each T-block once, and `count` each of the C-buckets, given by cell, that match it.

    A C-bucket that finds no room to stay is saved by `write_back`, and that copy is read next time.
    """
    unread = Counter(cell for block in schedule for cell in block.matches)  # of each hyperedge
    copies: dict[Bucket, Bucket] = {}

    def visit(bucket: Bucket, tuples: Array, ranges: Array, hyperedge_is_empty: bool) -> None:
        latest = copies.get(bucket, bucket)
        with buffers.pinned(latest, keep=not hyperedge_is_empty) as candidates:
            count(Match(bucket, candidates, tuples, ranges, hyperedge_is_empty))
            if not hyperedge_is_empty and not buffers.holds(latest):
                copies[bucket] = write_back(bucket, candidates)

    for block in schedule:
        with buffers.block(block.extents) as tuples:
            for cell, ranges in block.matches.items():
                unread[cell] -= 1
                for bucket in c_buckets[cell]:
                    visit(bucket, tuples, ranges, hyperedge_is_empty=not unread[cell])
        del tuples  # or it would still be in memory while the next is read
