"""Many strings in two arrays, and the hash table that numbers them.

Per cell it beats Arrow's trim and dictionary_encode 3.6 times on short values and 1.7 times on
nearly unique ones, and takes 1.4 times as long on long ones. `model.hashing` cannot serve, as its
keys have a fixed width.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..jit import Array, kernel
from ..jit.intrinsics import scramble
from ..model.layout import high_of
from ..model.rows import starts_of

UNKNOWN = -1

_SHORT = 7  # bytes of a string that is its own key
_LONG = 1 << 62  # marks a key that is only a hash
_FNV_PRIME = 0x100000001B3


class Texts(NamedTuple):
    """String k is the UTF-8 in `data[offsets[k] : offsets[k + 1]]`."""

    offsets: Array  # int32
    data: Array  # uint8

    @classmethod
    def of(cls, strings: Iterable[str]) -> "Texts":
        strings = list(strings)
        joined = "".join(strings).encode(errors="replace")
        lengths = np.fromiter(map(len, strings), np.int32, len(strings))
        if lengths.sum() != len(joined):  # some character takes more than a byte
            lengths[:] = [len(string.encode(errors="replace")) for string in strings]
        return cls(starts_of(lengths).astype(np.int32), np.frombuffer(joined, np.uint8))

    @classmethod
    def from_arrow(cls, array: Any) -> "Texts":
        """A view of a string array that has no nulls."""
        if not len(array):
            return cls.of([])
        _, offsets, data = array.buffers()
        ends = np.frombuffer(offsets, np.int32, len(array) + 1, array.offset * 4)
        return cls(ends, np.frombuffer(data or b"", np.uint8))

    @property
    def size(self) -> int:
        return len(self.offsets) - 1

    def to_arrow(self) -> Any:
        return pa.Array.from_buffers(pa.string(), self.size, [None, *map(pa.py_buffer, self)])

    def to_list(self) -> list[str]:
        strings: list[str] = self.to_arrow().to_pylist()
        return strings

    def at(self, index: int) -> str:
        return self.data[self.offsets[index] : self.offsets[index + 1]].tobytes().decode()

    def head(self, count: int) -> "Texts":
        return Texts(self.offsets[: count + 1], self.data)

    def where(self, chosen: Array) -> "Texts":
        if chosen.all():
            return self
        lengths = np.diff(self.offsets)
        data = self.data[self.offsets[0] : self.offsets[-1]][np.repeat(chosen, lengths)]
        return Texts(starts_of(lengths[chosen]).astype(np.int32), data)

    def fingerprints(self) -> Array:
        """int64[string, 2]: 126 bits of hash."""
        prints = np.empty((self.size, 2), np.int64)
        _fingerprint(self, prints)
        return prints


class _Table(NamedTuple):
    slots: Array  # int32[a power of 2]: a code + 1, or 0. At most half are in use.
    keys: Array  # int64[code]
    offsets: Array
    data: Array


class Dictionary:
    """Numbers distinct strings from 0, in order of arrival, without the ASCII space around them."""

    def __init__(self, texts: Texts | None = None) -> None:
        self.size = 0
        self._table = _EMPTY
        if texts is not None:
            self.add(texts)

    @property
    def text_bytes(self) -> int:
        return int(self._table.offsets[self.size])

    def values(self) -> Texts:
        offsets, data = self._table.offsets[: self.size + 1], self._table.data[: self.text_bytes]
        return Texts(offsets.copy(), data.copy())

    def add(self, texts: Texts) -> Array:
        """int32[string]: its code, which is new if the string is."""
        strings = self.size + texts.size
        nbytes = self.text_bytes + int(texts.offsets[-1] - texts.offsets[0])
        if strings > len(self._table.keys) or nbytes > len(self._table.data):
            held = Texts(self._table.offsets, self._table.data).head(self.size)
            self._table = _new_table(strings + self.size, nbytes + self.text_bytes)
            self.size = 0
            if held.size:
                self.add(held)
        codes = np.empty(texts.size, np.int32)
        self.size = _look_up(self._table, self.size, texts, codes, True)
        return codes

    def find(self, texts: Texts) -> Array:
        """int32[string]: its code, or UNKNOWN."""
        codes = np.empty(texts.size, np.int32)
        _look_up(self._table, self.size, texts, codes, False)
        return codes


def _new_table(strings: int, nbytes: int) -> _Table:
    slots = np.zeros(1 << (2 * strings + 8).bit_length(), np.int32)
    offsets = np.empty(strings + 1, np.int32)
    offsets[0] = 0
    return _Table(slots, np.empty(strings, np.int64), offsets, np.empty(nbytes, np.uint8))


_EMPTY = _new_table(0, 0)


@kernel
def _is_space(byte: int) -> bool:
    return (byte <= 32) and (byte == 32 or 9 <= byte <= 13)


@kernel
def _key(data: Array, start: int, stop: int) -> int:
    key = stop - start
    if key <= _SHORT:
        for at in range(start, stop):
            key = key << 8 | data[np.uint64(at)]
        return key
    for at in range(start, stop):
        key = (key ^ data[np.uint64(at)]) * _FNV_PRIME
    return key & (_LONG - 1) | _LONG


@kernel
def _holds(table: _Table, code: int, data: Array, start: int, stop: int) -> bool:
    first = table.offsets[code]
    if table.offsets[code + 1] - first != stop - start:
        return False
    difference = 0
    for at in range(stop - start):
        difference |= table.data[np.uint64(first + at)] ^ data[np.uint64(start + at)]
    return difference == 0


@kernel
def _look_up(table: _Table, size: int, texts: Texts, codes: Array, insert: int) -> int:
    """Fill `codes`, and return the new size. To insert, the table must have room for every text."""
    data, mask = texts.data, len(table.slots) - 1
    for index in range(len(codes)):
        start, stop = int(texts.offsets[index]), int(texts.offsets[index + 1])
        while start < stop and _is_space(data[np.uint64(start)]):
            start += 1
        while start < stop and _is_space(data[np.uint64(stop - 1)]):
            stop -= 1
        key = _key(data, start, stop)
        slot = (scramble(key ^ high_of(key)) >> 31) & mask
        while True:
            code = table.slots[np.uint64(slot)] - 1
            if code == UNKNOWN:
                break
            same_key = table.keys[np.uint64(code)] == key
            if same_key and (key < _LONG or _holds(table, code, data, start, stop)):
                break
            slot = (slot + 1) & mask
        if code == UNKNOWN and insert:
            code, size = size, size + 1
            table.slots[slot], table.keys[code] = size, key
            first = table.offsets[code]
            for at in range(stop - start):
                table.data[first + at] = data[start + at]
            table.offsets[size] = first + stop - start
        codes[index] = code
    return size


@kernel
def _fingerprint(texts: Texts, prints: Array) -> None:
    for index in range(len(prints)):
        first, second = 1, 2
        for at in range(texts.offsets[index], texts.offsets[index + 1]):
            first = scramble(first ^ first >> 29 ^ texts.data[at])
            second = scramble((second ^ second >> 35) + texts.data[at] + 1)
        prints[index, 0], prints[index, 1] = scramble(first ^ first >> 29), second
