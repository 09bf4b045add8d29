"""The open-addressing hash table of packed records, with linear probing.

A slot holds the index of an entry, and an entry is a record. Entry 0 stands for "not found": a
kernel adds to it as to any other, which spares the loops a branch that cannot be predicted.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from ..jit import Array, Records, jitable, kernel
from ..jit.intrinsics import lowest_bit, scramble
from ..storage import Buffer

RUN = 512  # records that `find_all` takes at once
_ROOMY_SLOTS = 1 << 17  # fit the second-level cache


class HashTable(NamedTuple):
    """An entry's key is its bits under a mask, and its last word is the caller's value."""

    entries: Records  # int64[capacity + 1, words + 1]
    slots: Array  # uint32, a power of two of them, at least 2 for each entry
    rows: Array  # uint32[RUN]: the records that `find_all` lists
    found: Array  # uint32[RUN]: and their entries
    collided: Array  # uint32[RUN]: its working space


def index_bytes(record_bytes: int) -> int:
    """The most that `new_index` needs for each entry."""
    return record_bytes + 16


@contextmanager
def new_index(buffer: Buffer, capacity: int, width: int, room: int = 0) -> Iterator[HashTable]:
    """An index that is sparser, and so faster, when `room` or else the buffer has any to spare."""
    with buffer.array((capacity + 1, width)) as entries:
        least = power_of_two(2 * capacity)
        wanted = power_of_two(_slots_wanted(capacity))
        spare = room - entries.nbytes if room else buffer.free
        size = max(least, min(wanted, power_of_two(spare // 16)))
        with buffer.array((size,), np.uint32) as slots:
            yield HashTable(entries, slots, *np.empty((3, RUN), np.uint32))


def power_of_two(least: int) -> int:
    return 1 << max(least - 1, 1).bit_length()


@jitable
def _slots_wanted(entries: int) -> int:
    """A collision costs more than a probe, until the slots outgrow the cache."""
    return max(4 * entries, min(32 * entries, _ROOMY_SLOTS))


@kernel
def clear(slots: Array, entries: int) -> int:
    """Empty as many slots as suit this many entries, and return their number."""
    wanted = min(_slots_wanted(entries), len(slots))
    size = 2
    while size < wanted:
        size *= 2
    slots[:size] = 0
    return size


@kernel
def hash_of(records: Records, row: int, mask: Array) -> int:
    mixed = 0
    for word in range(records.shape[1] - 1):
        mixed = scramble((mixed >> 20) ^ (records[row, word] & mask[word]))
    return mixed


@kernel
def differs(entries: Records, entry: int, records: Records, row: int, mask: Array) -> bool:
    difference = 0
    for word in range(records.shape[1] - 1):
        difference |= (entries[entry, word] ^ records[row, word]) & mask[word]
    return difference != 0


@kernel
def home(slots: Array, records: Records, row: int, mask: Array) -> Any:
    """The slot at which the search for a record starts."""
    return np.uint64(hash_of(records, row, mask)) >> np.uint64(63 - lowest_bit(len(slots)))


@kernel
def find(slots: Array, entries: Records, records: Records, row: int, mask: Array) -> Any:
    """The slot whose entry equals the record under the mask, or else the empty one for it."""
    slot = home(slots, records, row, mask)
    while (slots[slot] != 0) & differs(entries, slots[slot], records, row, mask):
        slot = (slot + np.uint64(1)) & np.uint64(len(slots) - 1)
    return slot


@kernel
def find_all(index: HashTable, records: Records, mask: Array) -> Any:
    """Look up at most RUN records under the mask, and return how many are listed in `rows`.

    Those that are not listed have no entry. `found` has the entry of each that is, or 0. Only the
    few whose first probe collides take a branch.
    """
    entries, slots, rows, found, collided = index
    listed = collisions = np.uint64(0)
    for row in range(len(records)):
        rows[listed] = row
        found[listed] = entry = slots[home(slots, records, row, mask)]
        listed += np.uint64(entry != 0)
    for n in range(listed):
        collided[collisions] = n
        collisions += np.uint64(differs(entries, found[n], records, rows[n], mask))
    for n in collided[:collisions]:
        found[n] = slots[find(slots, entries, records, rows[n], mask)]
    return listed


@kernel
def copy_record(target: Records, at: int, source: Records, row: int) -> None:
    for word in range(source.shape[1]):
        target[at, word] = source[row, word]
