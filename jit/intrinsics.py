"""Machine instructions that kernels can call.

The Python bodies define what each one means; `lowering` gives its LLVM form.
"""

import struct

from .signature import Array

GOLDEN = 0x9E3779B97F4A7C15
_WORD = (1 << 64) - 1


def popcount(word: int) -> int:
    """The number of set bits among the 64."""
    return (word & _WORD).bit_count()


def lowest_bit(word: int) -> int:
    """The position of the lowest set bit of a word that is not 0."""
    return (word & -word).bit_length() - 1


def scramble(word: int) -> int:
    """A 63-bit multiplicative hash. Its high bits are the well-mixed ones."""
    return (word * GOLDEN & _WORD) >> 1


def product_at_least(a: int, b: int, c: int, d: int) -> bool:
    """Whether a * b >= c * d, with no overflow."""
    return a * b >= c * d


def product_shifted(a: int, b: int, shift: int) -> int:
    """The low word of a * b >> shift, where neither is negative and the shift is under 128."""
    return ((a * b >> shift) + (1 << 63) & _WORD) - (1 << 63)


def float_bits(value: float) -> int:
    """The word that holds a double."""
    return int(struct.unpack("q", struct.pack("d", value))[0])


def copy_32(target: Array, at: int, source: Array, start: int) -> None:
    """Copy 32 bytes between byte arrays, each of which must have them."""
    target[at : at + 32] = source[start : start + 32]


def prefetch(array: Array, index: int) -> None:
    """Start loading an element into the cache. The index may be out of range."""
