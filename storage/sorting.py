"""Sorts any number of keys inside a budget: sorted runs go to a scratch store, and are merged."""

import contextlib
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ..errors import TooLargeError
from ..jit import Array, Records, kernel
from ..options.base import size_text
from ..options.engine import Resources
from .bucket import Bucket
from .scratch import scratch_store
from .store import PageStore

_SMALLEST_BUDGET = 4 << 20
_BLOCK_BYTES = 64 << 10  # of each run, while it is merged
_YIELDED_BYTES = 512 << 10


def check_room(count: int, words: int, resources: Resources) -> None:
    """Raise TooLargeError unless so many keys can be sorted."""
    nbytes, budget = count * words * 8, _budget(resources)
    if 2 * nbytes <= budget:
        return
    folder = tempfile.gettempdir()
    free = shutil.disk_usage(folder).free
    merged_twice = 2 * nbytes // budget >= _fan_in(budget)
    nbytes *= 2 if merged_twice else 1
    if nbytes > min(free, resources.max_size):
        limit = f"--max-size is {size_text(resources.max_size)}"
        limit = f"{folder} has {size_text(free)} free" if free < resources.max_size else limit
        raise TooLargeError(
            f"Sorting {count:,} rules takes {size_text(nbytes)} of disk, and {limit}; "
            "add --top 100000 or a filter, or leave out --sort.",
            {"top": 100_000},
        )


def sort(blocks: Iterable[Array], count: int, words: int, resources: Resources) -> Iterator[Array]:
    """The `count` rows of the blocks, which are int64[row, words], in rising order."""
    budget, nbytes = _budget(resources), 8 * words * count
    with contextlib.ExitStack() as stack:
        spills = 2 * nbytes > budget
        store = stack.enter_context(contextlib.closing(scratch_store())) if spills else None
        yield from sort_in(store, "run", blocks, words, min(budget, 2 * nbytes))


def sort_in(
    store: Any, kind: str, blocks: Iterable[Array], words: int, budget: int
) -> Iterator[Array]:
    """As `sort`. Rows beyond half the budget make it use the store's scratch buckets of a kind."""
    stored: list[Bucket] = []
    for run, is_last in _sorted_runs(blocks, max(1, budget // (16 * words)), words):
        if is_last and not stored:
            step = max(1, _YIELDED_BYTES // (8 * words))
            yield from (run[at : at + step] for at in range(0, len(run), step))
            return
        stored.append(store.write(kind, 0, len(stored), run, scratch=True))
    del run  # which holds the buffers
    made, fan_in = len(stored), _fan_in(budget)
    while len(stored) > fan_in:
        group, stored = stored[:fan_in], stored[fan_in:]
        writer = store.writer(kind, 0, made, group[0].empty(0), scratch=True)
        for keys in _merged(store, group):
            writer.append(keys)
        stored, made = [*stored, writer.close()], made + 1
    yield from _merged(store, stored)


def _budget(resources: Resources) -> int:
    """The other half is for whoever takes the sorted rules."""
    return max(resources.memory // 2, _SMALLEST_BUDGET)


def _fan_in(budget: int) -> int:
    return max(2, budget // (2 * _BLOCK_BYTES))


def _sorted_runs(
    blocks: Iterable[Array], capacity: int, words: int
) -> Iterator[tuple[Array, bool]]:
    """Each run, which is valid until the next is asked for, and whether it is the last."""
    buffers = np.empty((2, capacity, words), np.int64)

    def in_order(filled: int) -> Array:
        sides = buffers[0, :filled], buffers[1, :filled]
        if words == 1:
            sides[0].sort(axis=0)
            return sides[0]
        return sides[_merge_sort(*sides)]

    filled = 0
    for block in blocks:
        while len(block):
            if filled == capacity:
                yield in_order(filled), False
                filled = 0
            taken, block = block[: capacity - filled], block[capacity - filled :]
            buffers[0, filled : filled + len(taken)] = taken
            filled += len(taken)
    yield in_order(filled), True


def _merged(store: PageStore, runs: list[Bucket]) -> Iterator[Array]:
    """Drops the runs at its end."""
    pieces = [iter(run.pieces(_BLOCK_BYTES)) for run in runs]
    block = max(1, _BLOCK_BYTES // runs[0].record_bytes)
    heads = runs[0].empty(block * len(runs))
    spans = np.zeros((len(runs), 2), np.int64)  # the rows of `heads` that each run has left
    heap = np.empty(len(runs), np.int64)
    room = _YIELDED_BYTES // runs[0].record_bytes + 1
    out, filled, dry = runs[0].empty(room), 0, [*range(len(runs))]
    while True:
        for run in dry:
            piece = next(pieces[run], None)
            rows = 0 if piece is None else len(store.read(piece, heads[run * block :]))
            spans[run] = (run * block, run * block + rows) if rows else (1, 0)
        added = _merge(heads, spans, heap, out[filled:])
        filled, dry = filled + added, np.flatnonzero(spans[:, 0] == spans[:, 1]).tolist()
        if filled and (filled == room or not added):
            yield out[:filled]
            out, filled = runs[0].empty(room), 0
        if not added:
            store.drop(*runs)
            return


@kernel
def _is_before(keys: Records, row: int, other: int) -> bool:
    for word in range(keys.shape[1] - 1):
        if keys[row, word] != keys[other, word]:
            return bool(keys[row, word] < keys[other, word])
    return bool(keys[row, keys.shape[1] - 1] < keys[other, keys.shape[1] - 1])


@kernel
def _merge_sort(keys: Records, spare: Records) -> int:
    """Sort `keys`, and return 0 if the outcome is there and 1 if it is in `spare`."""
    side, width, rows = 0, 1, len(keys)
    while width < rows:
        start = 0
        while start < rows:
            middle, stop = min(start + width, rows), min(start + 2 * width, rows)
            left, right = start, middle
            for at in range(start, stop):
                from_right = right < stop and (left == middle or _is_before(keys, right, left))
                row = right if from_right else left
                right, left = right + from_right, left + 1 - from_right
                for word in range(keys.shape[1]):
                    spare[at, word] = keys[row, word]
            start = stop
        keys, spare, side, width = spare, keys, 1 - side, 2 * width
    return side


@kernel
def _merge(heads: Records, spans: Array, heap: Array, out: Records) -> int:
    """Move the lowest keys to `out` until it fills or a span empties, and return how many."""
    live = 0
    for run in range(len(spans)):
        if spans[run, 0] < spans[run, 1]:
            heap[live] = run
            live += 1
    for place in range(live // 2):
        _sink(heads, spans, heap, live // 2 - 1 - place, live)
    for filled in range(len(out) if live else 0):
        run = heap[0]
        for word in range(heads.shape[1]):
            out[filled, word] = heads[spans[run, 0], word]
        spans[run, 0] += 1
        if spans[run, 0] == spans[run, 1]:
            return filled + 1
        _sink(heads, spans, heap, 0, live)
    return len(out) if live else 0


@kernel
def _sink(heads: Records, spans: Array, heap: Array, place: int, live: int) -> None:
    run = heap[place]
    while 2 * place + 1 < live:
        child = 2 * place + 1
        if child + 1 < live:
            child += _is_before(heads, spans[heap[child + 1], 0], spans[heap[child], 0])
        if _is_before(heads, spans[run, 0], spans[heap[child], 0]):
            break
        heap[place], place = heap[child], child
    heap[place] = run
